"""Uploads that cannot be read. One may still be on its way, so each is tried again."""

import heapq
import logging
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from platestream_capture.uploads.timing import Upload

log = logging.getLogger(__name__)

RETRY_SECONDS, MAX_RETRY_SECONDS = 0.25, 3600.0
COMPLAIN_SECONDS = 30.0
MAX_NAMED, NAMING_SECONDS = 100, 3600.0
"""So many are named in the log in so long, lest a folder of them fill it."""


class Failure(NamedTuple):
    upload: Upload
    since: float
    reported: bool


class UnreadableUploads:
    def __init__(self, camera: str, folder: Path) -> None:
        self._camera, self._folder = camera, folder
        self.problem: str | None = None
        """It lasts until the camera's next picture."""
        self._failures: dict[str, Failure] = {}
        self._retries: list[tuple[float, Upload]] = []
        self._reported = 0
        self._counted_since = time.monotonic()

    def add(self, upload: Upload, reason: str) -> None:
        now = time.monotonic()
        path = upload.file.path
        _, since, reported = self._failures.get(path, Failure(upload, now, reported=False))
        overdue = now - since >= COMPLAIN_SECONDS
        if overdue and not reported:
            self._report(os.path.relpath(path, self._folder), reason)
        self._failures[path] = Failure(upload, since, reported=overdue)
        pause = min(max(RETRY_SECONDS, now - since), MAX_RETRY_SECONDS)
        heapq.heappush(self._retries, (now + pause, upload))

    def discard(self, path: str) -> None:
        """It has been read, or has changed or gone."""
        self._failures.pop(path, None)

    def due(self) -> Iterator[Upload]:
        while self._retries and self._retries[0][0] <= time.monotonic():
            _, upload = heapq.heappop(self._retries)
            failure = self._failures.get(upload.file.path)
            if failure and failure.upload is upload:
                yield upload

    def _report(self, name: str, reason: str) -> None:
        if time.monotonic() - self._counted_since > NAMING_SECONDS:
            self._reported, self._counted_since = 0, time.monotonic()
        self._reported += 1
        if self._reported <= MAX_NAMED:
            log.warning("camera %r cannot read the upload %r: %s", self._camera, name, reason)
        elif self._reported == MAX_NAMED + 1:
            log.warning("camera %r has more unreadable uploads than are named", self._camera)
        self.problem = f"an upload cannot be read, and the log names it: {reason}"
