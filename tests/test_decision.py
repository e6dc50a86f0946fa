"""The decision, who is first, and a plate's identity."""

from datetime import UTC
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from platestream_serve.access import lists
from platestream_serve.access.decision import Arrival, decide
from platestream_serve.access.entries import NewEntry
from platestream_serve.access.lane import is_first
from platestream_serve.access.matching import Clock, Entry
from platestream_serve.history import deletion
from platestream_serve.site.layout import GateTarget
from platestream_shared.alphabet import ALPHABET, fold
from platestream_shared.definitions import Camera, Gate
from platestream_shared.identity import identity
from platestream_shared.messages import InLane, Lane
from tests.support.pipeline import event
from tests.test_store import found, put_on_list, states, store

NOON = 1800014400
"""Friday, 12:00 in UTC."""
PLATE, TWIN = "LM298AI", "LM298A1"
CYRILLIC = "\u0430 123-\u0432\u043e"


def allow(plate=PLATE, list="Residents", **more):
    return Entry(list, "allow", plate, **more)


def deny(plate=PLATE, **more):
    return Entry("Banned", "deny", plate, **more)


def reason(*entries, text=PLATE, ago=0, zone=UTC, faces="front", lists=None, seen=(), **more):
    how = {name: more.pop(name) for name in ("first", "parked") if name in more}
    arrival = Arrival(InLane(vehicle=event(text, NOON - ago, **more).vehicle, **dict(seen)), **how)
    gate = GateTarget("bar", Gate(name="bar", lists=lists, http={"url": "http://192.0.2.1"}))
    camera = Camera(name="gate", source="a", faces=faces)
    return decide(arrival, camera, gate, entries, Clock(NOON * 1000, zone)).reason


@pytest.mark.parametrize(
    ("expected", "entries", "facts"),
    [
        ("listed", [allow()], {}),
        ("listed", [allow()], {"direction": "stationary"}),
        ("listed", [allow()], {"direction": "leaving", "faces": "rear"}),
        ("listed", [allow()], {"direction": "leaving", "faces": "both"}),
        ("listed", [allow()], {"direction": "left", "faces": "any"}),
        ("wrong direction", [allow()], {"direction": "leaving"}),
        ("wrong direction", [allow()], {"faces": "rear"}),
        ("wrong direction", [allow()], {"direction": "right", "faces": "both"}),
        ("direction unknown", [allow()], {"seen": {"settled": False}}),
        ("recording", [allow()], {"seen": {"recording": True}}),
        ("doubtful", [allow()], {"confirmed": False}),
        ("unreadable", [allow()], {"reason": "partial"}),
        ("unreadable", [allow()], {"seen": {"hidden": True}}),
        ("not first", [allow()], {"first": False}),
        ("parked", [allow()], {"parked": True}),
        ("parked", [allow(schedule="Mon")], {"parked": True}),
        ("too late", [allow()], {"ago": 6}),
        ("too late", [allow()], {"ago": -60}),
        ("listed", [allow()], {"ago": 6, "seen": {"still": True}}),
        ("not listed", [Entry("Wanted", "watch", PLATE)], {}),
        ("not listed", [allow(sites=["depot"])], {}),
        ("not listed", [allow("LM29BAI", look_alikes=True), allow("LM298*")], {}),
        ("not for this gate", [allow()], {"lists": ["Staff"]}),
        ("listed", [allow(), allow(list="Staff")], {"lists": ["Staff"]}),
        ("denied", [allow(), deny()], {}),
        ("denied", [allow(), deny("LM2?8*")], {}),
        ("denied", [allow(TWIN), deny(TWIN)], {}),
        ("denied", [allow("A123BO"), deny("\u0410123\u0412\u041e")], {"text": "A123BO"}),
        ("listed", [allow(), deny(sites=["depot"]), deny(valid_until=1)], {}),
        ("listed", [allow(TWIN)], {}),
        ("listed", [allow(), deny(TWIN)], {}),
        ("denied", [allow(TWIN), deny()], {}),
        ("expired", [allow(TWIN), allow(valid_until=NOON * 1000)], {}),
        ("not yet valid", [allow(valid_from=NOON * 1000 + 1)], {}),
        ("listed", [allow(valid_until=1), allow(schedule="Fri 11:00-13:00")], {}),
        ("outside its schedule", [allow(schedule="11:00-13:00")], {"zone": ZoneInfo("Asia/Tokyo")}),
        ("no time zone", [allow(schedule="Fri")], {"zone": None}),
        ("denied", [allow(), deny(schedule="Mon")], {"zone": None}),
    ],
)
def test_the_reason(expected, entries, facts):
    assert reason(*entries, **facts) == expected


plates = st.text("O0I1B8DÖ", min_size=1, max_size=3)


@given(plates, st.lists(st.tuples(st.sampled_from([allow, deny]), plates), max_size=8))
def test_only_the_plate_s_own_allow_entry_opens_and_never_beside_its_own_deny_entry(text, listed):
    if reason(*(kind(plate) for kind, plate in listed), text=text) == "listed":
        assert any(kind is allow and identity(plate) == identity(text) for kind, plate in listed)
        assert (deny, text) not in listed
    else:
        assert (allow, text) not in listed or (deny, text) in listed


@given(st.text(ALPHABET), st.text())
def test_identity_is_what_tracking_goes_by_and_is_its_own(read, typed):
    assert identity(read) == fold(read) == identity(" ".join(read).lower())
    assert identity(identity(typed)) == identity(typed)


@pytest.mark.parametrize("typed", ["a123b0", "Á-I23 BÖ", CYRILLIC, "\u0391123\u0392\u039f"])
def test_one_plate_however_it_is_written(database, typed):
    put_on_list(database, "allow", typed)
    assert store(database, event("A123BO", camera="x"))[0].allowed
    store(database, event("A123BO", 1, "in"), event("AI23B0", 2, "out"), event("A123BD", 3))
    assert states(database, "A123BO") == [("left", 2000)]
    assert len(found(database, text=typed)) == len(found(database, list=f"allow {typed}")) == 3
    assert deletion.erase(database, typed) == 3


def test_patterns_in_searches_and_watch_lists(database):
    put_on_list(database, "watch", "wz 77*")
    put_on_list(database, "watch", "?B8", look_alikes=True)
    texts = ["WZ77", "WZ771AB", "AWZ771", "X88", "X888"]
    notices = store(database, *(event(text, n + 1) for n, text in enumerate(texts)))
    assert [[(m.plate, m.exact) for m in n.matches] for n in notices] == [
        *[[("WZ77*", False)]] * 2,
        [],
        [("?B8", False)],
        [],
    ]
    for wanted, expected in [
        ({"text": "WZ77*"}, {"WZ77", "WZ771AB"}),
        ({"text": "*Z77I*"}, {"WZ771AB", "AWZ771"}),
        ({"text": "X??"}, {"X88"}),
        ({"text": "Z?7", "match": "partial"}, {"WZ77", "WZ771AB", "AWZ771"}),
        ({"text": "XB*", "match": "look-alike"}, {"X88", "X888"}),
        ({"list": "watch wz 77*"}, {"WZ77", "WZ771AB"}),
        ({"list": "watch ?B8"}, {"X88"}),
    ]:
        assert {item.text for item in found(database, **wanted)} == expected


@pytest.mark.parametrize(
    ("entry", "why"),
    [
        ({"plate": "WZ77*"}, "whole plates"),
        ({"plate": "WZ\uff1f7"}, "whole plates"),
        ({"plate": "Ж123"}, "can never be read"),
        ({"plate": "*"}, "letters and digits"),
        ({"plate": "A11", "schedule": "Mon"}, "time zone"),
        ({"plate": "A11", "valid_until": "2030-01-01"}, "time zone"),
    ],
)
def test_an_allow_entry_that_could_not_work_is_refused_with_the_reason(entry, why):
    with pytest.raises(ValueError, match=why):
        NewEntry(**entry).row("allow", None)


def test_the_nearest_entries_are_those_of_the_site_best_first(database):
    for plate in ("ZA128AC", "ZA123A8", "ZA123AC", "KE999XY", "ZA456CD"):
        put_on_list(database, "allow", plate)
    put_on_list(database, "allow", "ZA123AB", sites=["depot"])
    with database.reading() as connection:
        nearest = [match.plate for match in lists.nearest(connection, "ZA123AB", "main")]
    assert nearest == ["ZA123A8", "ZA123AC", "ZA128AC"]


def car(id, size, y, *, came=0, gone=0, x=0, **more):
    vehicle = event(
        id, NOON - gone, id=id, first_seen=event("", NOON - 60 + came).vehicle.last_seen
    )
    return InLane(vehicle=vehicle.vehicle, x=x, y=y, size=size, visible=not gone, **more)


def firsts(*cars, faces="front"):
    lane = Lane(camera="gate", time=NOON, vehicles=cars)
    return "".join(each.vehicle.id for each in cars if is_first(each, lane, faces))


def test_who_is_first():
    near, far = car("n", 60, 300), car("f", 35, 180, came=5, beside=["n"])
    assert (firsts(near, far), firsts(near, far, faces="rear")) == ("n", "f")
    assert firsts(car("m", 38, 300), far) == "m"  # a motorcycle's small plate
    assert firsts(car("t", 60, 180), far) == "t"  # a truck's high one
    assert firsts(near, car("b", 58, 340)) == "nb"  # two plates on one bumper
    assert firsts(car("n", 60, 300, gone=1), far) == "f"  # it has driven on
    covered = car("n", 60, 300, gone=20, resting=True)
    assert firsts(covered, far) == ""
    assert firsts(covered, car("f", 58, 295, came=5, beside=["n"])) == "f"


places = st.tuples(st.integers(20, 90), st.integers(0, 400))


@given(places, places, st.sampled_from(["front", "rear"]))
def test_of_two_vehicles_in_view_exactly_one_is_first(one, other, faces):
    assert len(firsts(car("a", *one), car("b", *other, came=5), faces=faces)) == 1
