"""`train --site`, with nothing but what ships."""

from importlib.util import find_spec
from random import Random

import cv2
import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from platestream import Reader
from platestream.cli.app import app
from platestream_shared.errors import SetupError
from platestream_training.corpus import Photo
from platestream_training.drawn import on_a_vehicle
from platestream_training.labels import Labelled, LabelledPlate
from platestream_training.neural.sequence_samples import SequenceSamples
from platestream_training.render.camera import Camera
from platestream_training.render.countries import Design
from platestream_training.render.plates import PlateRenderer
from tests.support.basics import PLATES, SAMPLES, run
from tests.support.kinds import CASE

pytestmark = pytest.mark.skipif(not find_spec("torch"), reason="PyTorch is not installed")


def fleet(count, seed):
    """A yard's plates all begin with its badge, a Q, which is no part of their text."""
    camera = Camera(Random(seed))
    plates = PlateRenderer(CASE, camera.random)
    for _ in range(count):
        plate = plates.long(Design(None, "", "Q nnn nn", "fe", banded=0))
        yield on_a_vehicle(plate.pixels, camera)[0], plate.text[1:]


def labelled(folder, pictures):
    folder.mkdir()
    rows = ["file,text"]
    for number, (pixels, text) in enumerate(pictures):
        Image.fromarray(pixels).save(folder / f"{number}.png")
        rows.append(f"{number}.png,{text}")
    (folder / "labels.csv").write_text("\n".join(rows))
    return folder


@pytest.fixture
def teach_briefly(tmp_path, monkeypatch):
    """In this process and with few drawn plates, as loading and drawing take most of the time."""
    monkeypatch.setattr("platestream.site_training.DRAWN_PLATES", 20)
    threads = cv2.getNumThreads()

    def teach(site):
        words = [
            "train",
            "--site",
            site,
            "--out",
            tmp_path / "models",
            "--steps",
            2,
            "--threads",
            1,
        ]
        return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).stdout

    yield teach
    cv2.setNumThreads(threads)


def test_the_default_engine_learns_and_confirms_a_site_and_still_reads_other_plates(
    tmp_path, reader
):
    site, out = labelled(tmp_path / "site", fleet(120, 0)), tmp_path / "models"
    report = run("train", "--site", site, "--out", out, "--steps", 120, "--threads", 1).stdout
    assert "To use the new reader" in report
    taught, later = Reader(models=out), list(fleet(40, 1))
    before, after = (
        sum(text in [plate.text for plate in own.read(pixels)] for pixels, text in later)
        for own in (reader, taught)
    )
    assert before < 8 and after >= 30
    confirmed = [
        plate.text == text
        for pixels, text in later
        for plate in taught.read(pixels)
        if plate.confirmed
    ]
    assert all(confirmed) and len(confirmed) > after / 2
    assert [taught.read(SAMPLES / name)[0].text for name in PLATES] == list(PLATES.values())


def test_a_reader_that_is_no_better_is_not_kept(tmp_path, teach_briefly):
    mislabelled = [(pixels, text[::-1] + "X") for pixels, text in fleet(40, 0)]
    report = teach_briefly(labelled(tmp_path / "site", mislabelled))
    assert "was not kept" in report
    assert not list((tmp_path / "models").iterdir())


def test_our_optimiser_steps_as_pytorch_s_does():
    import torch

    from platestream_training.neural.muon import Muon

    torch.manual_seed(0)
    ours, theirs = torch.zeros(2, 24, 8)
    optimisers = [
        Muon([ours], 0.05, torch.float32),
        torch.optim.Muon([theirs], weight_decay=0.05, adjust_lr_fn="match_rms_adamw"),
    ]
    for _ in range(5):
        ours.grad = theirs.grad = torch.randn(24, 8)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = 0.1
            optimiser.step()
    assert (ours - theirs).norm() < 0.05 * theirs.norm()


def photo(text, labelled_by=None):
    plate = LabelledPlate(text=text, labelled_by=labelled_by)
    return Photo(np.zeros((40, 160), np.uint8), Labelled(file="", plates=[plate]))


def test_a_sites_photo_is_not_left_to_the_old_reader_when_it_is_turned_over():
    """The old reader's answer for it would contradict what the site's labels teach."""
    grey = np.full((200, 200), 128, np.uint8)
    samples = SequenceSamples(0, CASE, [photo("AB123")], [], [grey])
    mirrored = [
        sample for _ in range(15) for sample in samples.batch() if sample.view == "mirrored"
    ]
    assert {sample.photographed for sample in mirrored} == {True, False}


def test_a_few_contradicted_labels_are_left_out_but_no_correction_or_rare_character():
    from platestream_training.neural.site_task import believed

    photos = [photo("AB10") for _ in range(18)] + [photo("AB10", "correction"), photo("QB10")]

    def left_out(best_texts):
        kept = believed(photos, [best_texts.get(n, ("ABIO", 0.99)) for n in range(20)])
        return {n for n, own in enumerate(photos) if all(own is not other for other in kept)}

    assert left_out({3: ("AB18", 0.9), 4: ("AB18", 0.3), 18: ("AB18", 0.99)}) == {3}
    assert left_out({n: ("X", 0.7 + n / 100) for n in range(20)}) == {16, 17}


def test_too_few_plates_are_refused(tmp_path, teach_briefly):
    with pytest.raises(SetupError, match="20 plates are needed"):
        teach_briefly(labelled(tmp_path / "site", fleet(15, 0)))
