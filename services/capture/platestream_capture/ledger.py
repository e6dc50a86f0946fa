"""The files that were sent, so that a restart neither skips nor repeats one."""

import os
import sqlite3
import threading
from collections.abc import Collection
from contextlib import closing
from hashlib import blake2b
from itertools import islice
from pathlib import Path

from platestream_shared.errors import explained
from platestream_shared.sent import SentFile, SentRecord

SAVE_SECONDS, PRUNE_SECONDS = 0.5, 5.0
"""How often to call `save` and `prune`."""
BATCH = 5000
"""Notes in one transaction, which holds up the storing of passes."""


def key_of(*parts: bytes) -> int:
    digest = blake2b(digest_size=8)
    for part in parts:
        digest.update(part)
    return int.from_bytes(digest.digest(), signed=True)


def file_key(name: str, status: os.stat_result) -> int:
    """It stays the same when the file is moved, and costs no reading."""
    return key_of(os.fsencode(f"{name} {status.st_size} {status.st_mtime_ns}"))


class Ledger:
    """Notes wait in memory for `save`, so no camera waits for a busy database or a full disk.

    Without a `record` they stay there, and last as long as the process.
    """

    def __init__(self, record: SentRecord | None = None) -> None:
        self.record = record
        self._unsaved: dict[tuple[str, int], SentFile] = {}
        self._contents: set[tuple[str, int | None]] = set()
        self._forgotten: list[SentFile] = []
        self._to_prune: dict[str, set[int]] = {}
        self._lock, self._saving = threading.Lock(), threading.Lock()

    def find(self, camera: str, keys: Collection[int]) -> dict[int, SentFile]:
        # Memory first: a note leaves it only once the record has it.
        found = {key: file for key in keys if (file := self._unsaved.get((camera, key)))}
        stored = self.record.find(camera, keys) if self.record and keys else []
        return {file.key: file for file in stored} | found

    def has_content(self, camera: str, content: int) -> bool:
        if (camera, content) in self._contents:
            return True
        return self.record is not None and self.record.has_content(camera, content)

    def note(self, file: SentFile) -> None:
        with self._lock:
            self._unsaved[file.camera, file.key] = file
            self._contents.add((file.camera, file.content))

    def forget(self, file: SentFile) -> None:
        with self._lock:
            self._unsaved.pop((file.camera, file.key), None)
            self._contents.discard((file.camera, file.content))
            if self.record:
                self._forgotten.append(file)

    def ask_to_prune(self, camera: str, present: set[int]) -> None:
        if self.record:
            self._to_prune[camera] = present

    def prune(self) -> None:
        while self.record and self._to_prune:
            self.record.prune(*self._to_prune.popitem())

    def save(self) -> None:
        """What cannot be saved now stays for the next time."""
        with self._saving:
            while self._save_batch() >= BATCH:
                pass

    def _save_batch(self) -> int:
        with self._lock:
            sent = list(islice(self._unsaved.values(), BATCH))
            forgotten = self._forgotten[:BATCH]
        if not self.record or not (sent or forgotten):
            return 0
        self.record.save(sent, forgotten)
        with self._lock:
            del self._forgotten[: len(forgotten)]
            for file in sent:
                if self._unsaved.get((file.camera, file.key)) is file:
                    del self._unsaved[file.camera, file.key]
                    self._contents.discard((file.camera, file.content))
        return len(sent) + len(forgotten)


class EarlierLedger:
    """What release 0.1.0 noted of one camera, in its data folder. It is only read."""

    def __init__(self, data_dir: Path, camera: str) -> None:
        name = blake2b(camera.encode(), digest_size=8).hexdigest()
        self._file = data_dir / "uploads" / f"{name}.sqlite"

    def sent(self, files: list[tuple[str, int, int]]) -> list[bool]:
        """For each file: its path in the folder from the first slash, its size and its time."""
        if not files or not self._file.exists():
            return [False] * len(files)
        identities = (os.fsencode(f"{path} {size} {time}") for path, size, time in files)
        keys = (blake2b(identity, digest_size=12).hexdigest() for identity in identities)
        with explained(self._file), closing(sqlite3.connect(self._file)) as book:
            query = "SELECT 1 FROM sent WHERE key = ?"
            return [book.execute(query, (key,)).fetchone() is not None for key in keys]
