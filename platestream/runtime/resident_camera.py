"""`worker capture all track`: of a camera's video, only passes and lanes go through Redis."""

import logging
import threading
import time
from collections.abc import Mapping

from platestream.runtime.camera_reading import CameraReader
from platestream_capture.feed import Captured
from platestream_capture.sending import StreamSender
from platestream_shared import metrics
from platestream_shared.chores import place_of
from platestream_shared.stages import Stage
from platestream_shared.streams.broker import Broker
from platestream_shared.streams.erasure import TrackedVehicles
from platestream_shared.streams.routing import observe
from platestream_track.resident import ResidentTracker

log = logging.getLogger(__name__)

_ONE_AT_A_TIME = threading.Lock()
"""Frames that are read side by side on one core all end late, and evict each other's caches."""


class ResidentCamera:
    """A `Destination` for a camera's frames."""

    def __init__(self, stages: Mapping[str, Stage], broker: Broker, name: str, worker: str) -> None:
        self._camera = TrackedVehicles(broker, name)
        self._worker = worker
        self._reader = CameraReader(stages, observe)
        self._queue = StreamSender(broker, name, worker)
        self._tracking: ResidentTracker | None = None
        self._latest: Captured | None = None

    def send(self, captured: Captured) -> bool:
        if self._tracking is None:
            self._tracking = ResidentTracker(self._camera, self._worker, self._reader.picture)
        tracking = self._tracking
        if not tracking.commit():  # what an outage has left
            return False
        if captured is self._latest:
            return True
        try:
            with _ONE_AT_A_TIME:
                frame = self._reader.read(captured, tracking.tracker)
        except Exception as error:  # from the queue, it becomes a dead letter if it fails again
            log.error("a frame of camera %r failed: %s", self._camera.name, place_of(error))
            return self._queue.send(captured)
        if frame is None:
            return True
        started = time.perf_counter()
        self._latest = captured
        tracking.feed(frame)
        committed = tracking.commit()
        metrics.count("track", 1, time.perf_counter() - started)
        return committed

    @property
    def may_preview(self) -> bool:
        return not (self._tracking and self._tracking.tracker.erased)

    def close(self) -> None:
        if self._tracking:
            self._tracking.commit(parting=True)
