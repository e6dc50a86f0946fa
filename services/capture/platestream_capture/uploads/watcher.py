"""Finding the new and changed pictures in a folder, at a cost that does not grow with the old.

Notifications name them on a local disk. On a share, a directory is listed when its own time
changes. The directories and files that changed last are looked at every time, and all others in
turn, which also makes up for any notification that was lost. All slow work is done in slices.
"""

import math
import os
import stat
import time
from collections import OrderedDict, deque
from dataclasses import dataclass, field
from typing import NamedTuple

from platestream_capture.ledger import file_key
from platestream_capture.photos import SUFFIXES
from platestream_capture.pictures import CameraDown
from platestream_capture.uploads.notifications import Notifications
from platestream_capture.uploads.slices import Rescan, Work, work_on

PROMPT_SECONDS = 5.0
"""A file is seen to arrive if it was known not to be there this long before."""
RECENT_DIRECTORIES, RECENT_FILES = 16, 8
SLICE_SECONDS, SHORT_SLICE_SECONDS = 0.05, 0.005
NAMES_PER_STEP = 1000
COARSE_SECONDS = 2.0
"""Some file systems keep times in such steps, so a change may not alter a directory's time."""
UNCHANGED_PAUSE, NOTIFIED_PAUSE = 5, 100
"""Between two listings that are only a precaution, in times as long as one takes."""
RETRY_SECONDS = 5.0
NEVER = -math.inf
GONE = (FileNotFoundError, NotADirectoryError)
SYSTEM_FOLDERS = {"@eaDir", "#recycle", "$RECYCLE.BIN", "lost+found"}
"""Where file servers keep thumbnails and what was deleted."""


class FoundFile(NamedTuple):
    path: str
    key: int
    size: int
    modified_ns: int
    changed: float
    """When the file server last wrote or moved it, by its own clock, which no uploader can set."""
    server_time: float
    """The latest time that this clock is known to have shown."""
    noticed: float
    prompt: bool

    @property
    def modified(self) -> float:
        return self.modified_ns / 1e9


@dataclass(eq=False, slots=True)
class Directory:
    path: str
    parent: Directory | None
    known_at: float
    """The last moment at which `files` was complete, by the wall clock."""
    server_time: float = 0
    """That of the directories above it, until its first listing."""
    files: dict[str, int | None] = field(default_factory=dict)
    """Their keys, once they have been examined."""
    stamp: tuple[int, int] | None = None
    """Its times when it was last listed."""
    stamped_at: float = NEVER
    """When these were first seen."""
    listed_at: float = NEVER
    listing_seconds: float = 0
    queued: bool = False
    notified: bool = False
    """Its latest picture came with a notification."""


class FolderWatcher:
    def __init__(self, camera: str, root: str, ignored: str | None = None) -> None:
        self.surveyed = False
        """Whether everything that was there at the start has been reported."""
        self.unreadable: dict[str, float] = {}
        """The subfolders and files that cannot be looked at, with when to try again."""
        self._ignored = ignored
        self._identity = _identity(_status_of(root))
        self._notifications = Notifications(camera)
        self._directories: dict[str, Directory] = {}
        self._recent_directories: OrderedDict[Directory, None] = OrderedDict()
        self._recent_files: OrderedDict[tuple[Directory, str], None] = OrderedDict()
        self._newest_directory = self._newest_file = 0.0
        """Of what is there at the start, the newest count as recent."""
        self._urgent: deque[Work] = deque()
        self._unhurried: deque[Work] = deque()
        self._old_files: deque[Work] = deque()
        self._found: list[FoundFile] = []
        self._looked = time.time()
        self._directory_sweep = Rescan(self._check_directories)
        self._file_sweep = Rescan(self._check_files)
        self._root = Directory(root, None, NEVER)
        self._add(self._root)

    @property
    def busy(self) -> bool:
        return bool(self._urgent or self._unhurried or self._old_files)

    def changes(self) -> list[FoundFile]:
        """Since the last call. Raises `OSError` if the folder itself cannot be read."""
        previous = self._looked
        self._looked = time.time()
        if _identity(_status_of(self._root.path)) != self._identity:
            raise CameraDown("its folder was replaced or mounted anew, and is opened again")
        self._hear(previous)
        for directory, name in list(self._recent_files):
            self._examine(directory, name, previous)
        for directory in {self._root, *self._recent_directories}:
            self._check(directory)
        self._directory_sweep.advance()
        if self.surveyed:
            self._file_sweep.advance()
        work_on(self._urgent, SLICE_SECONDS)
        spare = SHORT_SLICE_SECONDS if self._urgent else SLICE_SECONDS
        work_on(self._unhurried, spare)
        if not self._unhurried:
            work_on(self._old_files, spare)
        self.surveyed |= not (self._unhurried or self._old_files)
        return self._take_found()

    def look_again(self, found: FoundFile) -> list[FoundFile]:
        """What a file has changed into since it was reported, if anything."""
        path, name = os.path.split(found.path)
        if directory := self._directories.get(path):
            self._examine(directory, name, found.noticed)
        return self._take_found()

    def keys(self) -> set[int]:
        directories = self._directories.values()
        return {key for each in directories for key in each.files.values() if key is not None}

    def close(self) -> None:
        self._notifications.close()

    def _take_found(self) -> list[FoundFile]:
        found, self._found = self._found, []
        return found

    def _hear(self, since: float) -> None:
        for notice in self._notifications.read():
            if notice is None:
                for each in self._directories.values():
                    each.notified = False
                continue
            path, name, is_directory = notice
            if not (directory := self._directories.get(path)):
                continue
            if is_directory:
                changed = self._check(directory)
                self._add_below(directory, name, since, changed)
            elif _is_picture(name):
                directory.notified = True
                self._examine(directory, name, since)

    def _add(self, directory: Directory) -> None:
        self._directories[directory.path] = directory
        self._notifications.follow(directory.path)
        self._queue(directory, urgent=_is_prompt(directory.known_at))

    def _add_below(self, parent: Directory, name: str, since: float, server_time: float) -> None:
        path = _joined(parent, name)
        if path not in self._directories and path != self._ignored and not _is_hidden(name):
            self._add(Directory(path, parent, since, server_time))

    def _drop(self, directory: Directory, error: OSError) -> None:
        if directory is self._root:
            raise error
        self._recent_directories.pop(directory, None)
        if not isinstance(error, GONE):
            self.unreadable[directory.path] = time.monotonic() + RETRY_SECONDS
            directory.stamp = None
        elif self._directories.get(directory.path) is directory:
            del self._directories[directory.path]
            self.unreadable.pop(directory.path, None)
            for name in directory.files if self.unreadable else ():
                self.unreadable.pop(_joined(directory, name), None)

    def _check(self, directory: Directory) -> float:
        """Have it listed if it has changed. Returns when it last did, by the server's clock."""
        began = time.time()
        now = time.monotonic()
        if now < self.unreadable.get(directory.path, now):
            return 0
        try:
            status = _status_of(directory.path)
        except OSError as error:
            self._drop(directory, error)
            return 0
        if directory.queued:
            return status.st_ctime
        changed = _stamp(status) != directory.stamp
        unsure = directory.listed_at < directory.stamped_at + COARSE_SECONDS
        if changed:
            self._touch(directory)
        else:
            directory.known_at = began
        pause = NOTIFIED_PAUSE if directory.notified else UNCHANGED_PAUSE
        rested = now >= directory.listed_at + pause * directory.listing_seconds
        if changed and not directory.notified:
            self._queue(directory, urgent=True)
        elif (changed or unsure) and rested:
            self._queue(directory, urgent=not directory.notified)
        return status.st_ctime

    def _queue(self, directory: Directory, *, urgent: bool) -> None:
        directory.queued = True
        (self._urgent if urgent else self._unhurried).append(self._list(directory))

    def _list(self, directory: Directory) -> Work:
        began = time.time()
        started = time.monotonic()
        # Old files are examined later, so that the next listing need not wait for them.
        postponed = directory.listed_at == NEVER and not _is_prompt(directory.known_at)
        unexamined = []
        try:
            self._notifications.follow(directory.path)  # it may have been made anew
            status = _status_of(directory.path)
            server_time = max(directory.server_time, status.st_ctime)
            with os.scandir(directory.path) as entries:
                for count, entry in enumerate(entries, 1):
                    if count % NAMES_PER_STEP == 0:
                        yield
                    if (name := entry.name) in directory.files:
                        continue
                    if entry.is_dir(follow_symlinks=False):
                        self._add_below(directory, name, directory.known_at, server_time)
                    elif _is_picture(name) and postponed:
                        directory.files[name] = None
                        unexamined.append(name)
                    elif _is_picture(name):
                        directory.notified = False
                        self._examine(directory, name, directory.known_at, server_time)
                        yield
        except OSError as error:
            self._drop(directory, error)
        else:
            self.unreadable.pop(directory.path, None)
            recent = not postponed or status.st_ctime >= self._newest_directory
            if recent and _stamp(status) != directory.stamp:
                self._newest_directory, directory.stamped_at = status.st_ctime, started
                self._touch(directory)
            directory.stamp = _stamp(status)
            directory.known_at = began
            directory.server_time = 0
            directory.listed_at, directory.listing_seconds = started, time.monotonic() - started
        directory.queued = False
        if unexamined:
            place = 0 if directory in self._recent_directories else len(self._old_files)
            self._old_files.insert(place, self._examine_old(directory, unexamined, server_time))

    def _examine_old(self, directory: Directory, names: list[str], server_time: float) -> Work:
        while names:
            self._examine(directory, names.pop(), NEVER, server_time)
            yield

    def _examine(
        self, directory: Directory, name: str, since: float, server_time: float = 0
    ) -> None:
        """Report it if it differs from what it was at `since`."""
        path = _joined(directory, name)
        self.unreadable.pop(path, None)
        try:
            status = os.stat(path)  # noqa: PTH116  (a Path for each file would double the cost)
        except GONE:
            directory.files.pop(name, None)
            self._recent_files.pop((directory, name), None)
            return
        except OSError:
            directory.files[name] = None  # the sweep tries again
            self.unreadable[path] = 0
            return
        key = file_key(name, status)
        if directory.files.get(name) == key:
            return
        directory.files[name] = key
        if not stat.S_ISREG(status.st_mode):  # opening a pipe would wait for ever
            return
        changed = status.st_ctime
        prompt = _is_prompt(since)
        times = (status.st_mtime_ns, changed, max(changed, server_time), time.time())
        self._found.append(FoundFile(path, key, status.st_size, *times, prompt))
        if since > NEVER or changed >= self._newest_file:
            self._newest_file = changed
            _make_recent(self._recent_files, (directory, name), RECENT_FILES)

    def _touch(self, directory: Directory | None) -> None:
        """The next day's directory will appear in one of those above it."""
        while directory:
            _make_recent(self._recent_directories, directory, RECENT_DIRECTORIES)
            directory = directory.parent

    def _check_directories(self, _: float) -> Work:
        for directory in list(self._directories.values()):
            self._check(directory)
            yield

    def _check_files(self, since: float) -> Work:
        """A file that is overwritten or deleted may leave no other trace."""
        for directory in list(self._directories.values()):
            for name in list(directory.files):
                examined = directory.files.get(name) is not None
                self._examine(directory, name, since if examined else NEVER)
                yield
            yield


def _make_recent[Item](recent: OrderedDict[Item, None], item: Item, limit: int) -> None:
    recent[item] = None
    recent.move_to_end(item)
    if len(recent) > limit:
        recent.popitem(last=False)


def _status_of(directory: str) -> os.stat_result:
    """NFS answers `stat` from a cache for up to a minute, but asks the server on `open`."""
    handle = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
    try:
        return os.fstat(handle)
    finally:
        os.close(handle)


def _identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino


def _stamp(status: os.stat_result) -> tuple[int, int]:
    return status.st_mtime_ns, status.st_ctime_ns


def _joined(directory: Directory, name: str) -> str:
    return f"{directory.path}/{name}"


def _is_prompt(since: float) -> bool:
    return abs(time.time() - since) <= PROMPT_SECONDS


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name in SYSTEM_FOLDERS


def _is_picture(name: str) -> bool:
    return name[name.rfind(".") :].lower() in SUFFIXES and not _is_hidden(name)
