"""The package as users get it."""

import shutil
import sys
import tomllib

from platestream_shared.stages import MODEL_FILES
from tests.support.basics import DAY, DAY_PLATE, PLATES, ROOT, run


def test_the_image_s_install_steps_give_a_program_that_works_outside_the_checkout(tmp_path):
    source, target = tmp_path / "source", tmp_path / "platestream"
    source.mkdir()
    for name in (
        line[1:] for line in (ROOT / ".dockerignore").read_text().split() if line[0] == "!"
    ):
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
    build_stage = (ROOT / "Dockerfile").read_text().split("\nFROM ")[0]
    steps = build_stage.replace("\\\n", "").replace("RUN python ", f"RUN {sys.executable} ")
    for step in (line[4:] for line in steps.splitlines() if line.startswith("RUN ")):
        run("-c", step.replace("/opt/platestream", str(target)), command=["sh"], cwd=source)
    shutil.rmtree(source)
    installed = {"command": [target / "bin" / "platestream"], "cwd": tmp_path}
    assert DAY_PLATE in run("read", DAY, "--annotate", "drawn", **installed).stdout
    assert run("explain", DAY, **installed).stdout == "day.html\n"
    release = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert run("--version", **installed).stdout == f"platestream {release}\n"
    assert f"newTag: {release}}}" in (ROOT / "k8s" / "kustomization.yaml").read_text()
    assert "up to date" in run("migrate", **installed).stdout
    (packages,) = target.glob("lib/*/site-packages")
    assert not any((packages / name).exists() for name in ("shared", "services", "torch"))
    assert not list(packages.glob("**/tests"))
    assert (packages / "platestream_serve" / "console" / "static" / "live.js").exists()
    models = {file.name: file.stat().st_size for file in packages.glob("platestream_*/models/*")}
    assert set(models) == set(MODEL_FILES) and sum(models.values()) < 10**7


def test_the_demo_prints_every_sample_s_plate():
    printed = run(ROOT / "samples" / "demo.py", command=[sys.executable]).stdout
    assert all(plate in printed for plate in PLATES.values())
