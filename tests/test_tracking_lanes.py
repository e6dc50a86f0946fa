"""Direction, doubt, and what becomes of a camera's state."""

import math
from random import Random

import msgpack
import pytest

from platestream_shared.health import CameraHealth
from platestream_shared.messages import PassEvent
from platestream_shared.streams.broker import key, stream
from platestream_shared.streams.cameras import HEALTH, CameraKeys, camera_health, report_health
from platestream_shared.streams.consumer import Consumer
from platestream_track.handler import TrackHandler
from platestream_track.tracker import Tracker
from tests.support.pipeline import event, read, seen
from tests.test_tracking import all_events, drive, empty, events, passes

PLATE = "ZA123AB"


def filmed(path, random, *, yaw=0, height=1.0, text=PLATE, confidence=0.99):
    """A camera `height` metres above the plate, turned by `yaw`. Places are (across, along)."""
    turn, frames = math.radians(yaw), []
    for number, (across, along) in enumerate(path):
        depth = along * math.cos(turn) + across * math.sin(turn)
        side = across * math.cos(turn) - along * math.sin(turn)
        width = round(1600 * 0.52 * math.cos(turn) / depth + random.gauss(0, 0.7))
        x, y = 640 + 1600 * side / depth - width / 2, round(200 + 1600 * height / depth)
        plate = read(text, x + random.gauss(0, 0.7), confidence, y=y, width=width)
        frames.append(seen(number / 5, plate))
    return frames


def steps(start, end, speed):
    count = round(5 * abs(end - start) / speed)
    return [start + (end - start) * n / count for n in range(count + 1)]


@pytest.mark.parametrize("speed", [0.8, 1.5, 4])
@pytest.mark.parametrize(("yaw", "height"), [(0, 0), (0, 2), (15, 0.5), (25, 1)])
def test_direction_is_right_at_the_announcement(speed, yaw, height):
    random, beside = Random(0), 8 * math.tan(math.radians(yaw))
    paths = {
        "approaching": [(beside, along) for along in steps(12, 5, speed)],
        "leaving": [(beside, along) for along in steps(5, 12, speed)],
        "stationary": [(beside, 8)] * 20,
    }
    if not yaw:
        paths["right"] = [(across, 8) for across in steps(-2, 2, speed)]
        paths["left"] = paths["right"][::-1]
    for direction, path in paths.items():
        reported = events(filmed(path, random, yaw=yaw, height=height))
        assert [e.vehicle.direction for e in reported] == [direction] * 2


def test_one_that_backs_out_has_left_but_one_that_backs_up_a_little_and_waits_has_not():
    def direction(*along):
        return passes(filmed([(0, each) for each in along], Random(0)))[0].direction

    arrival = [*steps(12, 5, 2), *[5] * 10]
    assert direction(*arrival) == "approaching"
    assert direction(*arrival, *steps(5, 12, 1.5)) == "leaving"
    assert direction(*arrival, *steps(5, 12, 1.5), *steps(12, 5, 2)) == "approaching"
    assert direction(*arrival, *steps(5, 6.5, 1), *[6.5] * 10) == "approaching"


def test_a_plate_that_narrows_as_it_turns_past_the_camera_has_not_left():
    widths = [70, 80, 92, 106, 120, 110, 98, 85, 72]
    views = [read(PLATE, 500 - 40 * n, y=200 + 30 * n, width=w) for n, w in enumerate(widths)]
    reported = events([seen(n / 5, view) for n, view in enumerate(views)])
    assert [e.vehicle.direction for e in reported] == ["approaching"] * 2


def test_corners_that_jump_to_the_plate_s_frame_are_no_movement():
    widths = [120, 120, 120, 120, 134, 120, 134, 134, 120, 120, 120, 120]
    frames = [seen(n / 5, read(PLATE, 300 - w / 2, width=w)) for n, w in enumerate(widths)]
    assert [e.vehicle.direction for e in events(frames)] == ["stationary"] * 2


@pytest.mark.parametrize("view", [read(PLATE, 100, 0.8), read("ZA12", 100, 0.9, reason="partial")])
def test_a_doubtful_plate_is_told_once_after_about_two_seconds_and_then_closed(view):
    standing = [seen(0.6 + n, key="", unchanged=True) for n in range(1, 9)]
    reported, closed = all_events([seen(n / 5, view) for n in range(4)] + standing)
    assert (reported.vehicle.confirmed, reported.vehicle.closed) == (False, False)
    assert 1 <= (reported.vehicle.last_seen - reported.vehicle.first_seen).total_seconds() <= 2
    assert (closed.vehicle.id, closed.vehicle.closed) == (reported.vehicle.id, True)


def test_a_barely_legible_plate_is_told_if_it_drove_up_and_a_sign_never():
    arrival = [(0, along) for along in [*steps(12, 5, 2), *[5] * 10]]
    assert len(all_events(filmed(arrival, Random(0), confidence=0.3))) == 2
    assert all_events(filmed([(0, 5)] * 40, Random(0), confidence=0.3)) == []


def test_a_standing_vehicle_is_the_same_pass_after_hours_without_frames():
    before = [seen(n / 5, (PLATE, 100)) for n in range(15)]
    after = [seen(9000 + n / 5, (PLATE, 100)) for n in range(15)]
    assert len(passes(before + after)) == 1
    gone = [seen(9000 + n / 5) for n in range(4)] + empty(9001, 9006)
    assert [e.stayed for e in events(before + gone) if e.vehicle.closed] == [False]
    assert [e.stayed for e in events(before + empty(3, 99)) if e.vehicle.closed] == [True]


def test_the_lane_holds_a_vehicle_that_is_not_yet_a_pass():
    tracker = Tracker(camera="gate")
    assert tracker.feed(seen(0, ("KE999XY", 100, 0.4))) == []
    assert [(v.vehicle.text, v.reported) for v in tracker.lane().vehicles] == [("KE999XY", False)]


def tracked(broker, frames=()):
    """Offers the frames, lets `track` work, and takes what it has for `store`."""
    camera, consumer = CameraKeys(broker, "gate"), Consumer(broker, ["track"])
    consumer.join()
    for frame in frames:
        assert camera.offer(frame)
    TrackHandler(broker)(consumer.take())
    consumer.leave()
    stored = broker.redis.xrange(name := stream(camera.partition, "store"))
    broker.redis.delete(name)
    return [PassEvent.unpack(fields[b"body"]).vehicle for _, fields in stored]


def test_an_unreadable_state_costs_no_later_vehicle(broker, caplog):
    tracked(broker, drive(PLATE, 0))
    broker.redis.hset(key(broker.partitions[0], "camera:gate", "state"), "state", b"\xc1")
    assert [v.text for v in tracked(broker, drive("KE999XY", 5))] == ["KE999XY"]
    assert "tracked afresh" in caplog.text


def test_every_key_of_a_camera_expires_and_retiring_it_closes_its_pass(broker):
    camera, frames = CameraKeys(broker, "gate"), drive(PLATE, 0)
    broker.execute(c for f in frames for c in camera.keeping(f.camera.key, b"its portrait"))
    assert not tracked(broker, frames[:1])
    own = list(broker.redis.scan_iter("*camera:gate*"))
    assert len(own) == 3 and all(broker.redis.ttl(name) > 0 for name in own)
    (announced,) = tracked(broker, frames[1:])
    assert camera.abandoned and camera.retire("a worker") and not camera.abandoned
    assert [(v.id, v.closed) for v in tracked(broker)] == [(announced.id, True)]
    broker.redis.config_set("rdbcompression", "no")
    left = b"".join(map(broker.redis.dump, broker.redis.scan_iter("*camera:gate*")))
    assert left and PLATE.encode() not in left and b"its portrait" not in left


def test_fields_of_a_later_release_are_ignored(broker):
    ours = event(PLATE)
    later = msgpack.unpackb(ours.pack()) | {"colour": "red"}
    later["vehicle"]["axles"] = 2
    assert PassEvent.unpack(msgpack.packb(later)) == ours
    report_health(broker, [CameraHealth(name="gate")])
    broker.redis.hset(HEALTH, "gate", broker.redis.hget(HEALTH, "gate")[:-1] + b',"codec":1}')
    assert [camera.name for camera in camera_health(broker)] == ["gate"]
