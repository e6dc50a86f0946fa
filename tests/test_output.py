"""Reasons, states and gaps on a terminal, in drawings and in other products' formats."""

import pytest
from PIL import Image

from platestream.cli.output import Format, print_passes, print_results
from platestream.explain.annotate import draw_plates
from platestream_serve.dialects import codeproject, openalpr, plate_recognizer
from platestream_shared.alphabet import MARKED
from platestream_shared.results import Result, WatchedPass
from tests.support.pipeline import event, read

PLATES = [
    read("", 0, reason="unknown script")[0],
    read("KX48", 0, 0.9, reason="partial", candidates=[])[0],
    read("7ABC123", 0, region="us", state="ca")[0],
    read("BNO1234", 0, region="de", printed="B-NO 1234")[0],
]
RESULT = Result(file="a.jpg", width=640, height=480, plates=PLATES)


def test_tables_say_why_and_where_from(capsys):
    print_results([RESULT], 1, as_json=False)
    mirrored = event("", reason="mirrored", confirmed=False).vehicle
    print_passes([WatchedPass(**dict(mirrored))], Format.TABLE)
    *table, vehicle = (" ".join(line.split()) for line in capsys.readouterr().out.splitlines()[1:])
    assert table == [
        "? 0.000 no - a.jpg (unknown script)",
        "KX48 0.900 no - a.jpg (partial)",
        "7ABC123 0.990 yes us-ca a.jpg",
        "B-NO 1234 0.990 yes de a.jpg",
    ]
    assert " ? " in vehicle and vehicle.endswith("gate (mirrored)")


def test_a_drawing_has_a_letter_for_each_marked_one():
    def drawn(text):
        image = Image.new("RGB", (1280, 400))
        draw_plates(image, [read(text, 0)[0]])
        return image.tobytes()

    assert drawn("\N{SNOWMAN}") == drawn("\N{COMET}")  # what the font lacks
    assert drawn("\N{SNOWMAN}") not in map(drawn, MARKED)


@pytest.mark.parametrize(
    ("plates", "regions"),
    [
        (lambda result: codeproject.predictions(result, 1)["predictions"], [None] * 2),
        (lambda result: openalpr.results(result, 1, 3, pattern=False)["results"], ["ca", "de"]),
        (
            lambda result: plate_recognizer.snapshot(result, 1, None, None, 1)["results"],
            [{"code": code, "score": 0} for code in ("us-ca", "de")],
        ),
    ],
)
def test_other_formats_leave_out_a_plate_that_is_not_whole(plates, regions):
    found = plates(RESULT)
    assert [plate["plate"].upper() for plate in found] == ["7ABC123", "BNO1234"]
    assert [plate.get("region") for plate in found] == regions
