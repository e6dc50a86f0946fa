"""The command that stands in for OpenALPR's."""

import sys
from functools import partial
from pathlib import Path

from haalpr import HAAlpr

from tests.support.basics import DAY, DAY_PLATE, PLATES, SAMPLES, rows, run

ALPR = Path(sys.executable).with_name("alpr")
alpr = partial(run, command=[ALPR])


def test_the_real_home_assistant_client_gets_the_plate():
    (candidates,) = HAAlpr(binary=str(ALPR), country="eu").recognize_byte(DAY.read_bytes())
    assert max(candidates, key=candidates.get) == DAY_PLATE


def test_json_has_openalpr_s_fields():
    (report,) = rows(alpr("-j", "-n", 1, DAY, "-c", "kr2", "-p", "ro"))
    (plate,) = report["results"]
    assert (report["data_type"], report["img_width"], plate["plate"]) == (
        "alpr_results",
        480,
        DAY_PLATE,
    )
    assert (plate["matches_template"], len(plate["coordinates"]), len(plate["candidates"])) == (
        1,
        4,
        1,
    )
    assert 90 < plate["confidence"] <= 100


def test_names_on_standard_input_a_folder_and_a_video():
    assert alpr("stdin", input=f"{DAY}\nmissing.jpg\n".encode()).stdout.startswith("plate0: ")
    assert str(DAY) in alpr("-j", SAMPLES).stdout.splitlines()
    late = alpr("--seek", 16_000, SAMPLES / "traffic.mp4").stdout
    assert PLATES["haze.jpg"] in late and DAY_PLATE not in late


def test_a_file_of_another_kind_and_a_bad_flag_fail():
    assert "not a JPEG" in alpr(SAMPLES / "labels.csv", status=1).stderr
    assert "usage" in alpr("--colour", status=1).stderr
