"""Which cameras this worker runs. Workers share them evenly, and take over a dead one's."""

import os
import time
from contextlib import suppress

from platestream_shared.streams.broker import Broker
from platestream_shared.streams.cameras import (
    LEASE_MS,
    CameraKeys,
    forget_health,
    renew_leases,
    tracked_cameras,
    unleased,
)
from platestream_shared.streams.connection import REDIS_FAILURES
from platestream_shared.streams.worker_group import WorkerGroup

SWEEP_SECONDS, SWEEP_SHARE = 10.0, 0.01
"""A sweep goes through all of Redis's keys, so it is given at most this share of the time."""
NEWCOMER_SECONDS = 10.0
"""Cameras move only to a worker that has just come, so adding or removing one moves no other."""
GATHERING_SECONDS = 3.0
"""A worker that starts leaves cameras for those that start with it, for at most this long."""


class Leases:
    def __init__(self, broker: Broker, expected: int | None = None) -> None:
        """`expected` is how many workers start together."""
        self.broker = broker
        self._group = WorkerGroup(broker, "capture", LEASE_MS)
        self.worker = self._group.worker
        self._expected = expected or _workers_expected()
        self._held: dict[str, CameraKeys] = {}
        self._met: dict[str, float] = {}
        self._sweeps = True
        self._abandoned: set[tuple[str, str]] = set()
        self._swept = time.monotonic()
        self._sweep_took = 0.0

    @property
    def held(self) -> list[str]:
        return list(self._held)

    def renew(self, wanted: list[str], unmovable: set[str]) -> None:
        """Bring `held` up to date. If Redis is away, it stays as it is."""
        known = set(wanted)
        own = [camera for name, camera in self._held.items() if name in known]
        self._held = {camera.name: camera for camera in renew_leases(own, self.worker)}
        moved = [camera for camera in self._held.values() if camera.has_moved]
        for camera in moved:  # it is taken again in the next round, in its new partition
            camera.retire(self.worker)
            del self._held[camera.name]
        counts = self._roll_call(wanted)
        quota = self._quota(len(wanted), counts)
        if self._has_newcomer():
            movable = [name for name in reversed(self._held) if name not in unmovable]
            for name in movable[: max(0, len(self._held) - quota)]:
                self._held.pop(name).release(self.worker)
        if len(self._held) < quota and sum(counts.values()) < len(wanted) and not moved:
            # Each begins elsewhere, so that they seldom reach for the same camera.
            start = len(wanted) * sorted(counts).index(self.worker) // len(counts)
            self._take(wanted[start:] + wanted[:start], quota)
        if len(self._held) != counts[self.worker]:
            self._roll_call(wanted)

    def retire(self, name: str) -> None:
        """Of a camera that has been removed. If this fails, a later sweep does it."""
        if CameraKeys(self.broker, name).retire(self.worker):
            forget_health(self.broker, name)

    def sweep(self, wanted: list[str]) -> None:
        """Close the passes that cameras have left behind while no worker ran them.

        They were removed or renamed, or they have another partition since the Cluster has grown.
        """
        started = time.monotonic()
        pause = max(SWEEP_SECONDS, self._sweep_took / SWEEP_SHARE)
        if not self._sweeps or started - self._swept < pause:
            return
        known, self._swept, abandoned = set(wanted), started, set()
        for camera in list(tracked_cameras(self.broker)):
            if (camera.name not in known or camera.has_moved) and camera.abandoned:
                abandoned.add(place := (camera.partition, camera.name))
                retired = place in self._abandoned and camera.retire(self.worker)
                if retired and camera.name not in known:
                    forget_health(self.broker, camera.name)
        self._abandoned, self._sweep_took = abandoned, time.monotonic() - started

    def leave(self) -> None:
        with suppress(*REDIS_FAILURES):
            self._group.leave()
            for camera in self._held.values():
                camera.release(self.worker)

    def _roll_call(self, wanted: list[str]) -> dict[str, int]:
        """How many cameras each worker has."""
        reports = self._group.roll_call(wanted, str(len(self._held)))
        now = time.monotonic()
        self._met = {worker: self._met.get(worker, now) for worker in reports}
        self._sweeps = self.worker == min(reports)
        return {worker: int(count) for worker, count in reports.items()}

    def _quota(self, cameras: int, counts: dict[str, int]) -> int:
        gathering = time.monotonic() - self._met[self.worker] < GATHERING_SECONDS
        if gathering and len(counts) < self._expected:
            return max(1, cameras // self._expected, len(self._held))
        share, left_over = divmod(cameras, len(counts))
        # Those that are left over stay with whoever has them.
        ranking = sorted(counts, key=lambda worker: (-counts[worker], worker))
        return share + (self.worker in ranking[:left_over])

    def _has_newcomer(self) -> bool:
        others = (met for worker, met in self._met.items() if worker != self.worker)
        return any(time.monotonic() - met < NEWCOMER_SECONDS for met in others)

    def _take(self, names: list[str], quota: int) -> None:
        others = [CameraKeys(self.broker, name) for name in names if name not in self._held]
        for camera in unleased(others, self.worker):
            if len(self._held) < quota and camera.lease(self.worker):
                self._held[camera.name] = camera


def _workers_expected() -> int:
    """`up` says how many it starts. Anyone else is likely to start one for each core."""
    told = os.environ.get("PLATESTREAM_CAPTURE_WORKERS", "")
    return (int(told) if told.isdecimal() else os.cpu_count()) or 1
