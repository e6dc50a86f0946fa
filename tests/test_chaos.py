import pytest

from tests.support.chaos import chaos


@pytest.mark.parametrize(("faults", "sentinel"), [(7, False), (2, True)])
def test_every_photo_ends_with_exactly_one_result(tmp_path, faults, sentinel):
    report = chaos(tmp_path, 200, faults, seed=1, sentinel=sentinel)
    assert report["faults"] == faults
    assert report["equal"] + report["visible errors"] == report["sent"] >= 200
    assert report["visible errors"] < 5
    assert report["leftovers"] == 0
