"""Each camera's gates are decided by one `notify` worker, and only that one hears its lanes."""

import threading
from contextlib import suppress
from hashlib import blake2b

from platestream_serve.site.layout import Layout
from platestream_shared.streams.broker import Broker
from platestream_shared.streams.cameras import CameraKeys
from platestream_shared.streams.connection import REDIS_FAILURES
from platestream_shared.streams.shard_channels import KeyFollower
from platestream_shared.streams.worker_group import WorkerGroup

SILENCE_MS = 1500
"""After this, the others take over a worker's cameras. If two decide, still only one fires."""


class LaneShare:
    def __init__(self, broker: Broker, done: threading.Event) -> None:
        self.broker = broker
        self._group = WorkerGroup(broker, "gates", SILENCE_MS)
        self._follower = KeyFollower(broker, "the lanes", done)
        self._basis: object = None
        self._keys: list[str] = []
        self.cameras: set[str] = set()

    def renew(self, layout: Layout) -> None:
        """Show life, and take on this worker's share of the cameras that have a gate."""
        gated = layout.gated_cameras
        workers = self._group.roll_call(gated).keys()
        if (basis := (gated, set(workers), self.broker.partitions)) != self._basis:
            own = [
                camera
                for camera in gated
                if max(workers, key=lambda worker: _affinity(worker, camera)) == self._group.worker
            ]
            self._keys = [CameraKeys(self.broker, name).lane_key for name in own]
            self.cameras = set(own)
            self._basis = basis
        self._follower.follow(self._keys)

    def news(self, seconds: float) -> list[bytes]:
        """The latest lane of each camera that has a new one, or nothing after `seconds`."""
        return list(self._follower.take(seconds).values())

    def leave(self) -> None:
        with suppress(*REDIS_FAILURES):
            self._group.leave()


def _affinity(worker: str, camera: str) -> bytes:
    """The highest wins, so a worker that comes or goes moves only its own cameras."""
    return blake2b(f"{worker}\n{camera}".encode(), digest_size=8).digest()
