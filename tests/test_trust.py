"""Absolute floors for what is read, and ceilings for what is confirmed wrongly."""

import subprocess

import pytest

from platestream import Reader
from platestream_shared.alphabet import fold
from platestream_training.evaluation import Score, ScoredPhoto
from platestream_training.labels import Labelled, load_labels
from platestream_training.render.unusual import UnusualPlates
from tests.support import field, hardships, hidden, kinds, lorries
from tests.support.basics import DATA, DAY, DAY_PLATE, PLATES, ROOT, SAMPLES, needs_data

# Per cent read, per cent of the right reads confirmed, and the most wrong confirmations.
# The last count the wrong labels too, which benchmarks/trusted_labels.py lists.
FLOORS = {
    "eu": (100, 95, 0),
    "us": (92.5, 60, 1),
    "br": (98, 85, 0),
    "cn": (98.5, 92, 0),
    "two-row": (96.5, 91, 0),
    "crops-latin": (93.5, 81, 5),
    "crops-cn": (99, 95, 2),
    "crops-us": (97, 87, 1),
    "crops-world": (82.5, 78, 16),
    "uz": (96.5, 88, 4),
    "unseen": (95.5, 84, 9),
    "negatives": (98, 0, 1),
}
DRAWN_FLOORS = dict.fromkeys(kinds.LEGIBLE, 0.85) | {"stacked": 0.55}


@needs_data
@pytest.mark.parametrize("name", FLOORS)
def test_the_dev_sets(reader, name):
    labels = load_labels(DATA / "dev" / name)
    score = Score.of(
        list(map(ScoredPhoto, labels, reader.read_many(own.file for own in labels), strict=True))
    )
    read, confirmed, wrong = FLOORS[name]
    assert score.accuracy >= read
    assert (score.right_confirmed or 0) >= confirmed
    assert score.confirmed_wrong <= wrong


@needs_data
def test_hidden_plates_are_seldom_confirmed_as_others(reader):
    labels, wrong = hardships.read_when_clean(reader, one_in=4), []
    for cover in hidden.COVERS:
        reads = hidden.reads_of_hidden(reader, labels, cover)
        wrong += map(hidden.confirmed_as_another, reads, labels, strict=True)
    assert len(wrong) > 450 and sum(wrong) <= 0.02 * len(wrong)


@needs_data
def test_the_faults_from_the_field(reader):
    outcomes = list(field.outcomes(reader))
    assert [outcome.name for outcome in outcomes if outcome.wrongly_confirmed] == []
    missed, legible = (sum(len(getattr(o, own)) for o in outcomes) for own in ("missed", "legible"))
    assert missed <= 0.2 * legible


@needs_data
def test_no_iranian_plate_is_confirmed(reader):
    results = list(reader.read_many(DATA / "dev" / "crops-foreign"))
    plates = [plate for result in results for plate in result.plates]
    assert not any(plate.confirmed for plate in plates)
    assert sum(plate.reason == "unknown script" for plate in plates) > 0.9 * len(results)


@needs_data
@pytest.mark.parametrize(("place", "floor"), [("anywhere", 0.87), ("small and dark", 0.85)])
def test_a_plate_needs_no_car_around_it(reader, place, floor):
    assert sum(lorries.read_there(reader, place, 100)) >= 100 * floor


@pytest.mark.parametrize("name", kinds.LEGIBLE)
def test_drawn_plates_of_each_kind(reader, name):
    reads = [
        (reader.read(pixels), own.text) for pixels, own in kinds.drawn(kinds.LEGIBLE[name], 50)
    ]
    assert sum(text in [p.text for p in own] for own, text in reads) >= 50 * DRAWN_FLOORS[name]
    wrong = [p for own, text in reads for p in own if p.confirmed and fold(p.text) != fold(text)]
    assert len(wrong) <= 1


def test_german_plates_come_with_their_gaps(reader):
    reads = [
        ({plate.printed for plate in reader.read(pixels) if plate.confirmed}, own.line)
        for pixels, own in kinds.drawn(kinds.GERMAN, 50)
    ]
    assert all(printed <= {line.replace("@", "-")} for printed, line in reads)
    assert sum(bool(printed) for printed, _ in reads) >= 40


@pytest.mark.parametrize(
    ("kind", "reason"), [(UnusualPlates.foreign, "unknown script"), (kinds.GERMAN, "mirrored")]
)
def test_other_scripts_and_mirrors_are_named_and_not_confirmed(reader, kind, reason):
    pictures = kinds.drawn(kind, 50, mirrored=reason == "mirrored")
    plates = [plate for pixels, _ in pictures for plate in reader.read(pixels)]
    assert not any(plate.confirmed for plate in plates)
    assert sum(plate.reason == reason for plate in plates) >= 40


@pytest.mark.parametrize("cover", hidden.COVERS)
def test_the_samples_with_a_part_hidden(reader, cover):
    labels = [
        Labelled(
            file=SAMPLES / name, plates=[{"text": text, "box": reader.read(SAMPLES / name)[0].box}]
        )
        for name, text in PLATES.items()
    ] * 4
    reads = hidden.reads_of_hidden(reader, labels, cover)
    assert not any(map(hidden.confirmed_as_another, reads, labels, strict=True))
    assert any(plate.reason == "partial" for own in reads for plate in own)


@pytest.mark.parametrize("engine", ["fused", "classic"])
def test_a_model_folder_of_the_first_release_still_reads(tmp_path, engine):
    for service, name in [
        ("locate", "corners.onnx"),
        ("classify", "sequence.onnx"),
        ("refine", "confidence.json"),
    ]:
        path = f"8fa6420:services/{service}/platestream_{service}/models/{name}"
        shown = subprocess.run(["git", "show", path], cwd=ROOT, capture_output=True)
        if shown.returncode:
            pytest.skip("the clone lacks the first release")
        (tmp_path / name).write_bytes(shown.stdout)
    (plate,) = Reader(engine, "ro", models=tmp_path).read(DAY)
    assert (plate.text, plate.region, plate.reason) == (DAY_PLATE, "ro", None)
    assert plate.confirmed or engine == "classic"
