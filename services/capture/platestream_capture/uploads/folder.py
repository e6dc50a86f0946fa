"""A folder as a camera: each picture in it is sent once, and new ones go before old ones."""

import heapq
import os
import threading
import time
from collections import OrderedDict, deque
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from platestream_capture.ledger import EarlierLedger, Ledger, file_key, key_of
from platestream_capture.photos import read_limited
from platestream_capture.pictures import Idle, Still
from platestream_capture.uploads.tidying import FolderCleaner
from platestream_capture.uploads.timing import Timing, Upload
from platestream_capture.uploads.unreadable import UnreadableUploads
from platestream_capture.uploads.watcher import NEVER, FolderWatcher, FoundFile
from platestream_shared.definitions import Camera
from platestream_shared.errors import InputError
from platestream_shared.pictures import MAX_BYTES, decode
from platestream_shared.sent import SentFile

ROUND_SECONDS = 0.1
FRESH_SECONDS = 10.0
"""A picture that is no older may still open a gate."""
UPLOAD_SECONDS = 5.0
"""Markers stay this far behind, so that none overtakes a picture that is on its way."""
QUIET_SECONDS, BACKLOG_GAP_SECONDS = 10.0, 3.0
"""Going back in time ends the open passes. So old pictures wait for a lull among the new ones,
and markers for a lull among the old ones."""
STARVED_SECONDS, STARVED_TURN_SECONDS = 60.0, 3.0
"""If no lull comes for so long, the old pictures get a turn of this length."""
REWRITE_SECONDS, REMEMBERED_NAMES = 5.0, 64
"""A name that comes again within this time is that of a file that is being overwritten."""
PRUNE_SECONDS = 24 * 3600.0


class LastSent(NamedTuple):
    """What was last sent under a name."""

    note: SentFile
    digest: int
    time: float


class UploadFolder:
    def __init__(
        self, camera: Camera, folder: Path, ledger: Ledger, earlier: EarlierLedger | None
    ) -> None:
        self._name = camera.name
        self._folder = folder.resolve()
        self._ledger, self._earlier = ledger, earlier
        self._timing = Timing(camera.name)
        self._cleaner = FolderCleaner(camera, self._folder)
        # Only a lasting record goes with stored passes: `watch` and `doctor` leave files alone.
        self._tidies = camera.after_reading != "keep" and ledger.record is not None
        ignored = str(self._cleaner.archive) if self._cleaner.archive else None
        self._watcher = FolderWatcher(camera.name, str(self._folder), ignored)
        self._fresh: dict[str, Upload] = {}
        self._backlog: list[Upload] = []
        self._unreadable = UnreadableUploads(camera.name, self._folder)
        self._to_tidy: deque[FoundFile] = deque()
        self._latest: OrderedDict[str, LastSent] = OrderedDict()
        self._fresh_at = self._backlog_at = self._pruned_at = NEVER
        self._backlog_waits_since = time.monotonic()

    @property
    def problem(self) -> str | None:
        """What is wrong although it works."""
        if self._watcher.unreadable:
            return "a part of its folder cannot be read: check the permissions of what is in it"
        return self._cleaner.problem or self._unreadable.problem or self._timing.problem

    def pictures(self, stop: threading.Event) -> Iterator[Still | Idle]:
        with closing(self._watcher):
            while not stop.is_set():
                began = time.monotonic()
                # A new file waits one round, in which an uploader may still set its time.
                waiting = list(self._fresh)
                self._sort_in(self._watcher.changes())
                yield from self._old_ones()
                yield from self._new_ones(waiting)
                while self._to_tidy:
                    self._cleaner.tidy(self._to_tidy.popleft())
                for upload in self._unreadable.due():
                    self._queue(upload)
                self._prune()
                in_the_past = time.monotonic() - self._backlog_at < BACKLOG_GAP_SECONDS
                yield Idle(0 if in_the_past else time.time() - UPLOAD_SECONDS)
                if not self._watcher.busy:
                    stop.wait(began + ROUND_SECONDS - time.monotonic())

    def _sort_in(self, changes: list[FoundFile]) -> None:
        known = self._ledger.find(self._name, [file.key for file in changes])
        unknown = [file for file in changes if file.key not in known]
        for file in self._sent_by_earlier_release(unknown):
            known[file.key] = SentFile(self._name, file.key)
            self._ledger.note(known[file.key])
        for file in changes:
            self._fresh.pop(file.path, None)
            self._unreadable.discard(file.path)
            if file.key in known:
                self._tidy(file)
            else:
                self._queue(Upload(self._timing.taken(file), file))

    def _sent_by_earlier_release(self, files: list[FoundFile]) -> list[FoundFile]:
        if not self._earlier:
            return []
        start = len(str(self._folder))
        sent = self._earlier.sent([(f.path[start:], f.size, f.modified_ns) for f in files])
        return [file for file, was_sent in zip(files, sent, strict=True) if was_sent]

    def _queue(self, upload: Upload) -> None:
        if time.time() - upload.taken <= FRESH_SECONDS:
            self._fresh[upload.file.path] = upload
        else:
            heapq.heappush(self._backlog, upload)

    def _new_ones(self, paths: list[str]) -> Iterator[Still]:
        for upload in sorted(self._fresh.pop(path) for path in paths if path in self._fresh):
            still = self._read(upload)
            # A share's cache may hide that it was overwritten until it is opened.
            if newer := self._fresh.pop(upload.file.path, None):
                still = self._read(newer)
            if still:
                yield still
                self._fresh_at = time.monotonic()

    def _old_ones(self) -> Iterator[Still]:
        """Oldest first, for one turn."""
        now = time.monotonic()
        if self._backlog and self._watcher.surveyed:
            if now - self._fresh_at >= QUIET_SECONDS:
                turn = ROUND_SECONDS
            elif now - self._backlog_waits_since >= STARVED_SECONDS:
                turn = STARVED_TURN_SECONDS
            else:
                return
            while self._backlog and time.monotonic() < now + turn:
                if still := self._read(heapq.heappop(self._backlog)):
                    yield still
                    self._backlog_at = time.monotonic()
        self._backlog_waits_since = time.monotonic()

    def _read(self, upload: Upload) -> Still | None:
        """Nothing if it has changed or gone, is not whole, or has been sent in another place."""
        file = upload.file
        try:
            data = _contents(file)
            if data is not None:
                decode(data)
        except (InputError, OSError) as error:
            self._unreadable.add(upload, getattr(error, "strerror", None) or str(error))
            return None
        self._unreadable.discard(file.path)
        if data is None:
            self._sort_in(self._watcher.look_again(file))
            return None
        digest = key_of(data)
        # With its time: the same bytes uploaded again are a new picture, and moved ones are not.
        content = key_of(f"{digest} {file.modified_ns}".encode())
        note = SentFile(self._name, file.key, content)

        def on_sent() -> None:
            self._ledger.note(note)
            self._tidy(file)

        if self._is_repeat(file.path, note, digest) or self._ledger.has_content(
            self._name, content
        ):
            on_sent()
            return None
        self._unreadable.problem = None
        return Still(upload.taken, f"{content:x}", data, on_sent)

    def _is_repeat(self, path: str, note: SentFile, digest: int) -> bool:
        """Whether this picture has just been sent under this name, and only its time is new."""
        now = time.monotonic()
        before = self._latest.pop(path, None)
        repeat, sent_at = False, now
        if before and now - before.time < REWRITE_SECONDS:
            if before.note != note:
                self._ledger.forget(before.note)  # else a snapshot.jpg would fill the record
            if before.digest == digest:
                repeat, sent_at = True, before.time
        self._latest[path] = LastSent(note, digest, sent_at)
        if len(self._latest) > REMEMBERED_NAMES:
            self._latest.popitem(last=False)
        return repeat

    def _tidy(self, file: FoundFile) -> None:
        """The sender's thread calls this too, and must not wait for a disk."""
        if self._tidies:
            self._to_tidy.append(file)

    def _prune(self) -> None:
        now = time.monotonic()
        if self._watcher.surveyed and now - self._pruned_at > PRUNE_SECONDS:
            self._pruned_at = now
            present = self._watcher.keys()
            if present or self._tidies:  # an empty folder may be a share that is not mounted
                self._ledger.ask_to_prune(self._name, present)


def _contents(file: FoundFile) -> bytes | None:
    """None if it is no longer as it was found."""
    path = Path(file.path)
    try:
        with path.open("rb", buffering=0) as opened:
            data = read_limited(opened) if file.size <= MAX_BYTES else None
            if file_key(path.name, os.fstat(opened.fileno())) != file.key:
                return None
    except FileNotFoundError:
        return None
    if data is None:
        raise InputError(f"the file is larger than the limit of {MAX_BYTES // 10**6} MB")
    return data
