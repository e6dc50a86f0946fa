"""Erasing a vehicle that its camera still sees."""

import stat
import time
from contextlib import closing, suppress
from random import Random

import pytest

from platestream_serve.access.candidates import GateCandidate
from platestream_serve.access.decision_data import DecisionData
from platestream_serve.access.erased_texts import ErasedTexts
from platestream_serve.db.database import Database
from platestream_serve.history import deletion, passes
from platestream_serve.site.layout import Layout
from platestream_shared.config import Config
from platestream_shared.messages import InLane, Lane
from platestream_shared.streams.erasure import Erasure, is_stand_in, stand_in
from platestream_track.tracker import Tracker
from tests.support import lanes
from tests.support.basics import until
from tests.support.pipeline import event, read, seen, system
from tests.support.servers import RtspServer, receiver
from tests.test_erasure import OTHER, PLATE, report_on
from tests.test_gates import Installation
from tests.test_store import put_on_list, store

LAYOUT = Layout(
    Config(
        cameras=[{"name": "gate", "source": "a"}],
        gates=[{"name": "bar", "cameras": ["gate"], "http": {"url": "http://127.0.0.1/"}}],
    )
)


def feed(tracker, start, frames):
    return [
        e for n, plates in enumerate(frames) for e in tracker.feed(seen(start + n / 5, *plates))
    ]


def erased_while_standing(*reads):
    tracker = Tracker(camera="gate")
    feed(tracker, 0, [[plate] for plate in reads or [(PLATE, 100)]] * 20)
    tracker.erase(Erasure(passes={tracker.tracks[0].id: stand_in(PLATE)}))
    return tracker


@pytest.mark.parametrize("seed", range(5))
def test_the_tracker_keeps_no_text_of_it_through_misreads_and_records_its_neighbour(seed):
    random, tracker = Random(seed), erased_while_standing()

    def view(x):
        poor = [("NSG970", x, 0.85), read("NSG9", x, reason="partial")]
        return random.choice([(PLATE, x)] * 4 + poor)

    places = [100] * 50 + list(range(100, 700, 40))
    events = feed(tracker, 4, [[view(x), read("KE123AB", 900, y=50)] for x in places])
    assert "NSG9" not in repr(tracker) + repr(tracker.lane()) and len(tracker.tracks) == 2
    closed = [each.vehicle.text for each in events + tracker.finish() if each.vehicle.closed]
    assert closed == [stand_in(PLATE), "KE123AB"]


@pytest.mark.parametrize(("text", "x"), [(PLATE, 600), (OTHER, 100)])
def test_its_next_visit_and_the_next_car_in_its_place_are_recorded(text, x):
    tracker = erased_while_standing()
    events = feed(tracker, 4, [[]] * 50 + [[(text, x)]] * 20) + tracker.finish()
    closed = [each.vehicle.text for each in events if each.vehicle.closed]
    assert closed == [stand_in(PLATE), text]


def test_erasing_does_not_settle_a_doubt():
    tracker = erased_while_standing((PLATE, 100, 0.96), (OTHER, 100, 0.94), (OTHER, 100, 0.94))
    assert [(is_stand_in(track.text), track.sure) for track in tracker.tracks] == [(True, False)]


def decision(database, lane, remembered=None):
    with database.reading() as connection:
        camera, (gate,) = LAYOUT.cameras["gate"], LAYOUT.gate_targets("gate")
        case = GateCandidate(
            DecisionData(connection), LAYOUT, camera, lane, lane.vehicles[-1], remembered
        )
    return "served" if case.served(gate) else case.decision(gate).reason


def lane_of(*vehicles):
    return Lane(camera="gate", time=time.time(), vehicles=list(vehicles))


def test_its_gate_opens_neither_twice_nor_too_seldom(database):
    for plate in (PLATE, OTHER):
        put_on_list(database, "allow", plate)
    first = event(PLATE, time.time() - 1)
    store(database, first, report_on(first))
    deletion.erase(database, PLATE)
    assert decision(database, lane_of(InLane(vehicle=first.vehicle))) == "served"
    let_in = InLane(vehicle=first.vehicle, size=100, resting=True, visible=False)
    assert decision(database, lane_of(let_in, InLane(vehicle=event(OTHER).vehicle))) == "listed"
    standing = lane_of(InLane(vehicle=event(PLATE, direction="stationary").vehicle))
    assert decision(database, standing) == "parked"
    store(database, event(stand_in(PLATE), id=first.vehicle.id, closed=True))
    assert decision(database, standing) == "listed"


def test_a_waiting_vehicle_keeps_its_correction_and_one_that_is_forgotten_stays_out(tmp_path):
    database = Database.at(None, tmp_path)
    put_on_list(database, "allow", OTHER)
    store(database, doubtful := event(PLATE, confirmed=False))
    with database.writing() as connection:
        corrected = passes.correct(connection, doubtful.vehicle.id, OTHER)
    deletion.erase(database, OTHER)
    nameless = InLane(vehicle=event(stand_in(OTHER), id=corrected.id).vehicle)
    lane = ErasedTexts().restore(lane_of(nameless))
    assert [decision(database, lane, known) for known in (corrected, None)] == [
        "listed",
        "doubtful",
    ]
    database.engine.dispose()


def files_with(folder, *secrets):
    names = []
    for file in folder.rglob("*"):
        with suppress(IsADirectoryError):
            content = file.read_bytes()
            names += [file.name] * any(secret in content for secret in secrets)
    return names


def test_up_forgets_a_waiting_car_lets_it_in_once_and_records_its_next_visit(tmp_path):
    (data := tmp_path / "data" / "redis").mkdir(0o755, parents=True)
    with (
        RtspServer(tmp_path) as rtsp,
        receiver() as (url, received, failing),
        closing(lanes.Lane(rtsp, "bar")) as lane,
    ):
        lane.name = "bar"
        config = {
            "region": "eu",
            "cameras": [{"name": "bar", "source": lane.url, "role": "entry"}],
            "gates": [{"name": "bar", "cameras": ["bar"], "http": {"url": f"{url}/bar"}}],
        }
        with system(tmp_path, config, "--threads", 1) as up:
            assert not any(path.stat().st_mode & stat.S_IRWXO for path in (data, up.data))
            site = Installation(up, rtsp, url, received, failing)
            text = site.plate()
            site.await_camera("bar")
            car = lane.add(text).drive(lanes.BARRIER)
            first = site.record(lane, text, "not listed")
            picture = up.api.get(f"/v1/passes/{first['id']}/picture").content
            # A piece, as the database splits a picture over its pages.
            secrets = first["text"].encode(), text[1:].encode(), picture[-300:-100]
            up.api.get("/v1/passes", params={"text": text[1:], "match": "partial"})
            assert any(name.endswith(".aof") for name in files_with(up.data, secrets[2]))

            assert up.api.get(f"/v1/plates/{text}").json() == {"passes": 1}
            with up.api.stream("GET", "/v1/events?events=erased") as live:
                lines = live.iter_lines()
                next(lines)
                assert up.api.delete(f"/v1/plates/{text}").json() == {"passes": 1}
                told = next(line for line in lines if line.startswith("data"))
            assert first["id"] in told and first["text"] not in told
            until(lambda: not files_with(up.data, *secrets), tolerating=[FileNotFoundError])
            car.head_for(lanes.BARRIER + 0.5, speed=0.2)  # so that its frames are read
            for _ in range(25):
                time.sleep(0.1)
                with suppress(FileNotFoundError):
                    assert files_with(up.data, *secrets[:2]) == []
            car.drive(lanes.BARRIER, speed=1)
            assert site.calls(lane) == 0

            site.listed(text)
            until(lambda: site.calls(lane))
            lane.leave(car)
            assert site.passes(lane) == []
            time.sleep(9)  # a vehicle that is back sooner is on the same visit
            assert site.calls(lane) == 1
            lane.add(text).drive(lanes.BARRIER)
            second = site.record(lane, text, "listed")
            assert (len(site.passes(lane)), site.calls(lane)) == (1, 2)
            deleting = f"/v1/passes/{second['id']}"
            assert [up.api.delete(deleting).status_code for _ in "ab"] == [204, 404]
        assert "Traceback" not in up.output and " fails: " not in up.output, up.output
    assert len(received["bar"]) == 2
