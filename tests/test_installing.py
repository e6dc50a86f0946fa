"""`init`, `service` and `doctor`, as an installer uses them."""

import os
import pty
import re
import select
import stat
import subprocess
import sys
from base64 import b64encode
from contextlib import suppress

import pytest

from platestream.cli.interview import checked_region, checked_timezone
from platestream.operating.site_file import new_site_file
from platestream_serve.db.database import Database
from platestream_shared.config import load_config
from platestream_shared.streams.broker import Broker
from tests.support.basics import COMMAND, DAY, Process, program, run, until
from tests.support.pipeline import event
from tests.support.servers import certificate, http_server
from tests.test_erasure import report_on
from tests.test_store import store

PASSWORD = "p@ss: #/?%41"
IN_UTC = os.environ | {"TZ": "UTC"}
AN_HOUR_BEHIND = [
    sys.executable,
    "-c",
    "import time; time.time = lambda real=time.time: real() - 3600; import platestream.__main__",
]


def camera(request):
    login = b64encode(f"viewer:{PASSWORD}".encode()).decode()
    if request.path != "/snapshot":
        request.reply(404)
    elif request.headers.get("Authorization") != f"Basic {login}":
        request.reply(401)
    else:
        request.reply(200, DAY.read_bytes(), "image/jpeg")


def at_a_terminal(folder, command, dialogue):
    """Types each answer once its question shows. Returns all that was shown."""
    ours, theirs = pty.openpty()
    ends = dict.fromkeys(["stdin", "stdout", "stderr"], theirs)
    child = subprocess.Popen(command, cwd=folder, env=IN_UTC, start_new_session=True, **ends)
    os.close(theirs)
    shown, answered = "", 0
    try:
        with suppress(OSError):  # it has ended
            while select.select([ours], [], [], 60)[0]:
                shown += os.read(ours, 4096).decode()
                if dialogue and dialogue[0][0] in shown[answered:] and shown.endswith(": "):
                    os.write(ours, f"{dialogue.pop(0)[1]}\n".encode())
                    answered = len(shown)
        assert (dialogue, child.wait(10)) == ([], 0), shown
    finally:
        child.kill()
        os.close(ours)
    return shown


def test_init_says_what_is_wrong_and_asks_until_it_has_a_picture(tmp_path):
    with http_server(camera, certificate(tmp_path)) as url, http_server(camera) as plain:
        dialogue = [
            ("The camera's address", "camera.local"),
            ("begins like rtsp://", f"{plain}/wrong"),
            ("nothing at that path", f"{url}/snapshot"),
            ("fingerprint", "y"),
            ("user name", "viewer"),
            ("password", PASSWORD),
            ("The camera works", "Norwey"),
            ("did you mean Norway?", "norway"),
            ("The time zone", "Europe/Osloo"),
            ("did you mean Europe/Oslo?", "oslo"),
        ]
        assert PASSWORD not in at_a_terminal(tmp_path, [*COMMAND, "init"], dialogue)
        found = run("doctor", cwd=tmp_path).stdout
    assert re.search("ok +camera entrance", found)
    assert re.findall(r"WARN +(\w+) +(\w+ is running)?", found) == [("workers", "none is running")]
    config = load_config(file := tmp_path / "site.yaml")
    assert (config.region, str(config.timezone)) == ("no", "Europe/Oslo")
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert "--force" in run("init", cwd=tmp_path, status=2).stderr


def test_without_a_terminal_init_needs_every_answer_and_writes_nothing_until_then(tmp_path):
    flags = ["--camera", tmp_path, "--country", "any"]
    done = run("init", *flags, cwd=tmp_path, env=IN_UTC, stdin=subprocess.DEVNULL, status=2)
    assert "give --timezone" in done.stderr and not any(tmp_path.iterdir())
    assert checked_region("US-CA, mx") == "us-ca,mx"
    assert checked_timezone("new york") == "America/New_York"


@pytest.mark.parametrize("name", ["null", "~", "010", "a: b # c", "*x", "'ü\"", " [x] ", "<<"])
def test_what_was_typed_stays_text_in_the_site_file(tmp_path, name):
    text = new_site_file({"name": name, "source": f"rtsp://a:{name}@b"}, None, "UTC")
    (tmp_path / "site.yaml").write_text(text)
    (written,) = load_config(tmp_path / "site.yaml").cameras
    assert (written.name, written.source.get_secret_value()) == (name, f"rtsp://a:{name}@b")


def test_systemd_reads_the_unit_s_paths_as_they_are(tmp_path):
    (folder := tmp_path / 'car park 100%h $HOME "ü"').mkdir()
    (folder / "site.yaml").write_text(
        "port: 443\ndatabase: postgresql://a:s3cret@b/c\n"
        "cameras: [{name: a, source: /usr/local, after_reading: delete}]"
    )
    run("service", "--out", unit := tmp_path / "platestream.service", cwd=folder)
    assert "s3cret" not in unit.read_text()
    verify = {"command": [program("systemd-analyze"), "verify"]}
    assert unit.name not in run(unit, **verify).stderr  # it only warns of most mistakes
    parsed = run(unit, **verify, env=os.environ | {"SYSTEMD_LOG_LEVEL": "debug"}).stdout
    assert f"WorkingDirectory: {folder}\n" in parsed
    assert f"RequiresMountsFor: {folder}/platestream-data " in parsed
    assert re.search("ReadWritePaths: -?/usr/local\n", parsed)
    assert re.search("AmbientCapabilities:.* cap_net_bind_service", parsed)
    assert "100%h" in next(line for line in parsed.splitlines() if "--config" in line)


def test_doctor_tells_of_zones_small_plates_the_time_zone_and_clocks(tmp_path, redis, postgres):
    (tmp_path / "site.yaml").write_text(f"""
        redis: {redis.url}
        database: {(url := postgres.new_database())}
        cameras: [{{name: gate, source: .}}]
        gates: [{{name: bar, cameras: [gate], http: {{url: "http://127.0.0.1:1"}}}}]
    """)
    database, passing = Database.at(url, tmp_path), event("SMALL1")
    failure = report_on(passing, "relay failed")
    store(database, passing, failure, config=load_config(tmp_path / "site.yaml"))
    with Process([*AN_HOUR_BEHIND, "worker", "refine", "--redis", redis.url], tmp_path / "log"):
        until(Broker(redis.url).problems)
        found = run("doctor", command=AN_HOUR_BEHIND, cwd=tmp_path, env=IN_UTC, status=1).stdout
    lines = [" ".join(line.split()) for line in found.splitlines()]
    for start in [
        "WARN zones gate 'bar' has none on camera 'gate'",
        "WARN camera gate Plates are only 82 pixels wide",
        "WARN time zone there is none for 'main'",
        "FIX clocks this machine's is 3600 s behind Redis's and 3600 s behind PostgreSQL's",
        "FIX Redis the clock of",
        "FIX gates gate 'bar' failed the last time it was to open",
        "WARN workers A part of the system has stopped (track, store, notify)",
    ]:
        assert any(line.startswith(start) for line in lines), found


def test_commands_find_the_site_s_data_from_its_folder_and_from_elsewhere(tmp_path):
    (site := tmp_path / "site").mkdir()
    (site / "site.yaml").write_text("data_dir: big-disk")
    run("migrate", cwd=site)
    assert sorted(path.name for path in site.iterdir()) == ["big-disk", "site.yaml"]
    (site / "site.yaml").write_text("")
    (site / "big-disk").rename(site / "platestream-data")
    run("backup", "site.zip", "--config", "site/site.yaml", cwd=tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["site", "site.zip"]
