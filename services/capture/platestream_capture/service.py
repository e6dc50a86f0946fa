"""The `capture` worker: its cameras' frames into Redis, and their health beside them."""

import logging
import threading
import time
from collections.abc import Callable, Iterator

from prometheus_client import REGISTRY
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from platestream_capture.feed import Captured, Feed
from platestream_capture.frame_queue import FrameQueue
from platestream_capture.leases import Leases
from platestream_capture.preview import Preview
from platestream_capture.sending import Destination, StreamSender
from platestream_shared import metrics
from platestream_shared.chores import ErrorReporter
from platestream_shared.definitions import Camera
from platestream_shared.streams.broker import Broker
from platestream_shared.streams.cameras import CameraKeys, report_health
from platestream_shared.supervision import give_up

log = logging.getLogger(__name__)

ROUND_SECONDS, PARTING_SECONDS = 1.0, 2.0
CROWDED_PAUSE, FAILURE_PAUSE, IDLE_SECONDS = 0.01, 0.25, 5.0
HUNG_ROUNDS = 60
"""Rounds are counted, not seconds, so that a process that was suspended is not hung."""
type DestinationOf = Callable[[Broker, str, str], Destination]
"""Is given the camera's name and the worker's."""


class RunningCamera:
    """A camera has a thread that decodes and one that sends, so none holds up another."""

    def __init__(
        self, broker: Broker, feed: Feed, worker: str, for_video: DestinationOf = StreamSender
    ) -> None:
        name = feed.camera.name
        self.feed = feed
        self._queue = FrameQueue(feed)
        self._preview = Preview(CameraKeys(broker, name))
        self._for_stills = StreamSender(broker, name, worker)
        self._for_video = for_video(broker, name, worker)
        self._dropped = threading.Event()
        self._rounds_on_frame = 0
        self.sender = threading.Thread(target=self._send_all, daemon=True)
        self.sender.start()

    def drop(self) -> None:
        self.feed.stop.set()
        self._dropped.set()

    def check_progress(self) -> None:
        self._rounds_on_frame += 1
        if self._rounds_on_frame > HUNG_ROUNDS and self.sender.is_alive():
            give_up(f"a frame of camera {self.feed.camera.name!r} has taken a minute")

    def _send_all(self) -> None:
        attempts = ErrorReporter(f"camera {self.feed.camera.name!r}")
        while not self._queue.drained:
            self._rounds_on_frame = 0
            captured = self._queue.oldest(IDLE_SECONDS)
            if self._dropped.is_set():
                self._queue.abandon()
                attempts.succeeded()  # its problems go with it
                return
            pause = FAILURE_PAUSE
            with attempts:
                if self._for_video.may_preview:
                    self._preview.update(captured, up=self.feed.health.up)
                else:
                    self._preview.withhold()
                pause = 0 if captured is None or self._send(captured) else CROWDED_PAUSE
            if pause:
                time.sleep(pause)
        with attempts:
            self._for_video.close()

    def _send(self, captured: Captured) -> bool:
        stills = self.feed.kind in ("folder", "scanner")
        if not (self._for_stills if stills else self._for_video).send(captured):
            return False
        self._queue.sent(captured)
        return True


def run_capture(
    broker: Broker,
    cameras: Callable[[], dict[str, Camera]],
    feed_of: Callable[[Camera], Feed],
    stop: threading.Event,
    for_video: DestinationOf = StreamSender,
) -> None:
    """`cameras` may change at any time, and each feed has a `stop` of its own."""
    running: dict[str, RunningCamera] = {}
    REGISTRY.register(_CameraMetrics(running))
    leases = Leases(broker)
    attempts = ErrorReporter("capture")
    log.info("capturing from up to %d cameras", len(cameras()))
    while not stop.is_set():
        metrics.HEARTBEAT.beat()
        for each in running.values():
            each.check_progress()
        wanted = cameras()
        with attempts:
            # A video file would be decoded again from its start.
            files = {name for name, each in running.items() if each.feed.kind == "file"}
            leases.renew(list(wanted), files)
            held = {name: wanted[name] for name in leases.held}
            for name in [n for n, each in running.items() if each.feed.camera != held.get(n)]:
                running.pop(name).drop()
                if name not in wanted:
                    leases.retire(name)
            for name in held.keys() - running.keys():
                running[name] = RunningCamera(broker, feed_of(held[name]), leases.worker, for_video)
            report_health(broker, [each.feed.check_health() for each in running.values()])
            leases.sweep(list(wanted))
        stop.wait(ROUND_SECONDS)
    for each in running.values():
        each.feed.stop.set()
    deadline = time.monotonic() + PARTING_SECONDS
    for each in running.values():
        each.sender.join(max(0, deadline - time.monotonic()))
    leases.leave()


class _CameraMetrics(Collector):
    def __init__(self, running: dict[str, RunningCamera]) -> None:
        self.running = running

    def collect(self) -> Iterator[Metric]:
        for kind, name, words in (
            (GaugeMetricFamily, "up", "Whether it works"),
            (GaugeMetricFamily, "frame_age_seconds", "Time since its last frame"),
            (CounterMetricFamily, "frames", "Frames taken from it"),
            (CounterMetricFamily, "reconnects", "Connections that failed"),
            (CounterMetricFamily, "shed", "Live frames that the workers had no room for"),
        ):
            family = kind(f"platestream_camera_{name}", words, labels=["camera"])
            for feed in [each.feed for each in list(self.running.values())]:
                if (value := getattr(feed.health, name)) is not None:
                    family.add_metric([feed.camera.name], float(value))
            yield family
