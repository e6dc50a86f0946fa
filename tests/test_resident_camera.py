"""A camera that is read and tracked in the process that decodes it."""

import threading
from collections import Counter
from random import Random

import av
import numpy as np
import pytest
import yaml
from redis import ConnectionError

from platestream.runtime.camera_reading import CameraReader
from platestream.runtime.resident_camera import ResidentCamera
from platestream_capture import preview
from platestream_capture.decoding import frames_in, spare_decoding, video_of
from platestream_capture.feed import Feed
from platestream_capture.frames import picture_of
from platestream_capture.motion import MotionGate
from platestream_shared.definitions import Camera
from platestream_shared.messages import Options, PassEvent
from platestream_shared.pictures import decode
from platestream_shared.streams.broker import Broker, stream
from platestream_shared.streams.cameras import CameraKeys
from platestream_shared.streams.consumer import Consumer
from platestream_shared.streams.erasure import Erasure, TrackedVehicles, is_stand_in, stand_in
from platestream_track.handler import TrackHandler
from platestream_track.tracker import Tracker
from tests.support.basics import PLATES, SAMPLES, until, workers
from tests.support.lanes import BARRIER, BESIDE, FAR, HEIGHT, WIDTH, Car, scene, slovak
from tests.support.servers import RedisServer

OWN, OTHER = "ZA123AB", "KE987XY"


class Film:
    """Drawn scenes as a camera's frames, five a second, through the motion gate."""

    def __init__(self, start=1e9):
        camera = Camera(name="gate", source="rtsp://camera")
        self.time, self._gate = start, MotionGate(camera)
        self._feed = Feed(camera, Options(), threading.Event())

    def of(self, *cars, frames=1):
        for _ in range(frames):
            self.time += 0.2
            frame = av.VideoFrame.from_ndarray(scene(cars), "gray").reformat(format="yuv420p")
            if captured := self._feed._captured(picture_of(frame, None, self.time), self._gate):
                yield captured

    def driving_up(self, text, *others):
        for along in np.linspace(FAR, BARRIER, 12):
            yield from self.of(Car(text, along), *others)


class InProcess:
    def __init__(self, reader):
        self.tracker, self.plates_read = Tracker(camera="gate"), Counter()
        self._reader = CameraReader(reader.stages, self._count)

    def _count(self, stage, frames, _):
        if stage == "refine":
            self.plates_read.update(plate.text for frame in frames for plate in frame.plates)

    def take(self, frames):
        for captured in frames:
            if frame := self._reader.read(captured, self.tracker):
                self.tracker.feed(frame)

    def in_view(self):
        return {seen.vehicle.text: seen for seen in self.tracker.lane().vehicles if seen.visible}


def test_a_parked_car_is_not_read_again_for_each_one_that_passes_yet_stays_in_view(reader):
    film, camera, parked = Film(), InProcess(reader), Car(OTHER, 5.5, BESIDE)
    camera.take(film.of(parked, frames=10))
    before = camera.plates_read[OTHER]
    camera.take(film.driving_up(OWN, parked))
    seen = camera.in_view()
    assert set(seen) == {OWN, OTHER} and seen[OTHER].vehicle.id in seen[OWN].beside
    assert camera.plates_read[OTHER] - before <= 3 and camera.plates_read[OWN] < 9
    camera.take(film.of(Car(OWN, BARRIER), frames=3))
    assert set(camera.in_view()) == {OWN}


@pytest.mark.parametrize("seed", range(4))
def test_a_followed_plate_is_read_again_as_soon_as_it_is_covered(reader, seed):
    film, camera, text = Film(), InProcess(reader), slovak(Random(seed))
    for along in np.linspace(7, 5.5, 9):
        camera.take(film.of(Car(text, along)))
    assert 2 <= camera.plates_read[text] <= 4 and camera.in_view()[text].reported
    camera.take(film.of(Car(text, 5.4, covered=True), frames=5))
    assert camera.in_view()[text].hidden


def test_a_fast_car_behind_a_known_one_loses_no_frame(reader):
    film, camera = Film(), InProcess(reader)
    for across in (1.1, 0.55, 0):
        camera.take(film.of(Car(OTHER, BARRIER, across)))
    for across in (1.0, 0.4):
        camera.take(film.of(Car(OWN, BARRIER, across)))
    assert camera.in_view()[OWN].vehicle.confirmed


@pytest.fixture
def server(tmp_path):
    with RedisServer(tmp_path) as redis:
        yield Broker(redis.url)


def resident(reader, broker, worker="first"):
    broker.redis.set(CameraKeys(broker, "gate")._lease, worker)
    return ResidentCamera(reader.stages, broker, "gate", worker)


def send(camera, frames):
    assert all([camera.send(captured) for captured in frames])  # noqa: C419


def events_in(broker):
    entries = broker.redis.xrange(stream(broker.partition_of("camera:gate"), "store"))
    return [PassEvent.unpack(fields[b"body"]) for _, fields in entries]


def story(broker):
    return [(event.vehicle.text, event.vehicle.closed) for event in events_in(broker)]


def test_a_pass_s_picture_crosses_redis_once_and_no_other_frame_does(reader, server):
    film, camera = Film(), resident(reader, server)
    for across in np.linspace(0.8, -0.2, 15):
        send(camera, film.of(Car(OWN, BARRIER, across)))
    send(camera, film.of(frames=60))
    announced, closed = events_in(server)
    assert decode(announced.picture).shape == (HEIGHT, WIDTH) and announced.pictured
    assert closed.vehicle.closed and not closed.pictured and closed.picture is None
    assert server.redis.info()["total_net_input_bytes"] < 70_000


def test_a_much_nearer_view_replaces_the_picture(reader, server):
    film, camera = Film(), resident(reader, server)
    send(camera, [*film.driving_up(OWN), *film.of(frames=60)])
    announced, closed = events_in(server)
    assert closed.picture and closed.picture != announced.picture
    assert closed.vehicle.box[3] > announced.vehicle.box[3]


@pytest.mark.parametrize("frames_before", [1, 2, 12])
def test_another_worker_goes_on_with_the_pass_and_the_first_is_shut_out(
    reader, server, frames_before
):
    film, first = Film(), resident(reader, server)
    frames = list(film.driving_up(OWN))
    send(first, frames[:frames_before])
    second, film = resident(reader, server, "second"), Film(film.time)
    send(second, [*frames[frames_before:], *film.of(Car(OWN, BARRIER), frames=10)])
    stale = Film(film.time).of(Car(OTHER, BARRIER), frames=4)
    assert not any(first.send(captured) for captured in stale)
    send(second, film.of(frames=300))
    assert story(server) == [(OWN, False), (OWN, True)]
    assert len({event.vehicle.id for event in events_in(server)}) == 1
    assert events_in(server)[0].picture


@pytest.mark.parametrize("seed", range(4))
def test_commits_that_fail_or_lose_their_answer_change_no_event(reader, server, seed, monkeypatch):
    random, commit, film = Random(seed), CameraKeys.commit, Film()

    def unreliable(self, *arguments):
        luck = random.random()
        done = luck > 0.2 and commit(self, *arguments)
        if luck < 0.4:
            raise ConnectionError
        return done

    monkeypatch.setattr(CameraKeys, "commit", unreliable)
    camera = resident(reader, server)
    for captured in [*film.driving_up(OWN), *film.driving_up(OTHER), *film.of(frames=60)]:
        until(lambda captured=captured: camera.send(captured), tolerating=[ConnectionError])
    assert story(server) == [(OWN, False), (OTHER, False), (OWN, True), (OTHER, True)]
    assert all(event.picture for event in events_in(server)[:2])


def test_an_open_pass_outlives_a_redis_that_has_lost_everything(reader, server):
    film, camera = Film(), resident(reader, server)
    send(camera, film.driving_up(OWN))
    server.redis.flushall()
    assert CameraKeys(server, "gate").lease("first")
    send(camera, film.of(frames=60))
    assert story(server) == [(OWN, True)]


def test_an_erasure_reaches_the_state_in_memory(reader, server):
    film, camera, keys = Film(), resident(reader, server), TrackedVehicles(server, "gate")
    send(camera, [*film.driving_up(OWN), *film.of(Car(OWN, BARRIER), frames=5)])
    (announced,) = events_in(server)
    (consumer := Consumer(server, ["track"])).join()
    server.execute(keys.erasing(Erasure(passes={announced.vehicle.id: stand_in(OWN)})))
    TrackHandler(server)(consumer.take())
    for across in np.linspace(0.02, 0.3, 15):
        send(camera, film.of(Car(OWN, BARRIER, across)))
        assert OWN.encode() not in keys.lane() + keys.load([])[0].packed
        assert not camera.may_preview
    send(camera, film.of(frames=300))
    _, closed = events_in(server)
    assert is_stand_in(closed.vehicle.text) and not closed.pictured and camera.may_preview


def test_a_frame_that_a_stage_fails_on_goes_to_the_queue(reader, server):
    def broken(_):
        raise ValueError

    server.redis.set(CameraKeys(server, "gate")._lease, "first")
    camera = ResidentCamera(reader.stages | {"refine": broken}, server, "gate", "first")
    send(camera, Film().of(Car(OWN, BARRIER)))
    assert server.backlog("locate").length == 1


def test_previews_are_renewed_only_for_a_viewer_who_gets_a_fresh_one(server, monkeypatch):
    monkeypatch.setattr(preview, "WATCHED_SECONDS", 0)
    monkeypatch.setattr(preview, "ASK_SECONDS", 0)
    shown = preview.Preview(keys := CameraKeys(server, "gate"))
    first, *later = Film().driving_up(OWN)
    for captured in (first, *later):
        shown.update(captured, up=True)
    assert keys.preview() == first.evidence()

    def renew():
        until(keys.is_watched)
        shown.update(None, up=True)

    threading.Thread(target=renew).start()
    assert keys.watch_preview() == later[-1].evidence()


def test_separate_workers_give_the_same_passes(tmp_path, server):
    def passes_by(*groups):
        folder = tmp_path / str(len(groups))
        folder.mkdir()
        camera = {"name": "gate", "source": str(SAMPLES / "traffic.mp4")}
        (folder / "site.yaml").write_text(yaml.safe_dump({"cameras": [camera]}))
        flags = ["--config", folder / "site.yaml", "--data-dir", folder]
        server.redis.flushall()
        with workers(f"redis://127.0.0.1:{port}", folder, *groups, flags=flags):
            until(lambda: sum(closed for _, closed in story(server)) == len(PLATES))
        closings = [event.vehicle for event in events_in(server) if event.vehicle.closed]
        return [(vehicle.text, vehicle.confirmed, vehicle.direction) for vehicle in closings]

    port = server.redis.connection_pool.connection_kwargs["port"]
    assert passes_by("capture all track") == passes_by("capture", "all", "track")


def test_frames_that_nothing_refers_to_are_left_out_and_the_others_are_unharmed(tmp_path):
    with av.open(tmp_path / "b.mp4", "w") as file:
        options = {"preset": "veryfast", "x264-params": "bframes=3:b-adapt=0"}
        video = file.add_stream("libx264", 25, options, width=WIDTH, height=HEIGHT)
        for along in np.linspace(FAR, BARRIER, 40):
            file.mux(video.encode(av.VideoFrame.from_ndarray(scene([Car(OWN, along)]), "gray")))
        file.mux(video.encode())

    def decoded(wanted):
        frames = {}
        with av.open(tmp_path / "b.mp4") as file:
            video = video_of(file)
            for number, packet in enumerate(file.demux(video)):
                spare_decoding(video, spare=not wanted(number))
                frames |= {frame.pts: frame.to_ndarray().tobytes() for frame in frames_in(packet)}
        return frames

    every, some = decoded(lambda _: True), decoded(lambda number: number % 5 == 0)
    assert len(every) == 40 and 20 < len(some) < 30 and some.items() <= every.items()
