"""A folder that cameras upload into."""

import logging
import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from hashlib import blake2b
from pathlib import Path

from platestream_capture.photos import capture, pictures_in
from platestream_capture.pictures import CameraDown, Nothing, Still
from platestream_shared.errors import InputError
from platestream_shared.messages import Options
from platestream_shared.pictures import decode

log = logging.getLogger(__name__)

LOOK_SECONDS = 0.25
IDLE_SHARE = 0.05
"""Of the time, at most this much goes into listing a folder, however large it has grown."""
COMPLAIN_SECONDS = 60.0
UPLOAD_SECONDS = 5.0
"""How far a file's time may lie behind ours when we first see it whole."""


class Ledger:
    """The uploads that were sent, so that a restart neither skips nor repeats one."""

    def __init__(self, file: Path | None) -> None:
        if file:
            file.parent.mkdir(parents=True, exist_ok=True)
        self._book = sqlite3.connect(
            file or ":memory:", isolation_level=None, check_same_thread=False
        )
        self._book.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
            "CREATE TABLE IF NOT EXISTS sent (key TEXT PRIMARY KEY) WITHOUT ROWID"
        )
        self._lock = threading.Lock()
        self.taken = {key for (key,) in self._book.execute("SELECT key FROM sent")}

    def note_sent(self, key: str) -> None:
        with self._lock:
            self._book.execute("INSERT OR IGNORE INTO sent VALUES (?)", (key,))

    def keep_only(self, present: set[str]) -> None:
        gone = self.taken - present
        self.taken -= gone
        with self._lock:
            self._book.executemany("DELETE FROM sent WHERE key = ?", ((key,) for key in gone))


@dataclass(frozen=True, order=True)
class Upload:
    written: float
    path: str
    key: str


def uploads(folder: Path, ledger: Ledger, stop: threading.Event) -> Iterator[Still | Nothing]:
    """Oldest first. A file waits until it has stopped growing and decodes to its end."""
    seen_before: set[str] = set()
    broken: dict[str, float | None] = {}
    while not stop.is_set():
        looked = time.monotonic()
        present, complete = _listed(folder)
        listing = time.monotonic() - looked
        keys = {upload.key for upload in present}
        if complete and keys:  # an empty folder may be a share that is not mounted
            ledger.keep_only(keys)
        broken = {key: since for key, since in broken.items() if key in keys}
        for upload in sorted(
            u for u in present if u.key in seen_before and u.key not in ledger.taken
        ):
            if upload.key in broken and broken[upload.key] is None:
                continue
            try:
                data = _whole(upload.path)
            except InputError as error:
                if looked - (broken.setdefault(upload.key, looked) or looked) > COMPLAIN_SECONDS:
                    log.warning("an upload cannot be read, and waits until it changes: %s", error)
                    broken[upload.key] = None
                continue
            ledger.taken.add(upload.key)
            moment = min(upload.written, time.time())
            yield Still(moment, upload.key, data, partial(ledger.note_sent, upload.key))
        seen_before = keys
        yield Nothing(time.time() - UPLOAD_SECONDS)
        stop.wait(max(LOOK_SECONDS, listing / IDLE_SHARE))


def _listed(folder: Path) -> tuple[list[Upload], bool]:
    """The pictures there now, and whether every part of the folder could be listed."""
    if not folder.is_dir() or not os.access(folder, os.R_OK):
        raise CameraDown("the folder is gone or cannot be read")
    found, complete = [], True
    for path in pictures_in(os.fspath(folder)):
        try:
            if not isinstance(path, str):
                raise PermissionError
            status = os.stat(path)  # noqa: PTH116  (a Path for each file would double the cost)
        except OSError:
            complete = False
            continue
        identity = f"{path[len(os.fspath(folder)) :]} {status.st_size} {status.st_mtime_ns}"
        found.append(
            Upload(
                status.st_mtime, path, blake2b(os.fsencode(identity), digest_size=12).hexdigest()
            )
        )
    return found, complete


def _whole(path: str) -> bytes:
    frame = capture(path, Options())
    if not isinstance(frame.picture, bytes):
        raise InputError("it cannot be opened")
    decode(frame.picture)
    return frame.picture
