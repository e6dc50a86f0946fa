"""Many recordings on all cores. Each is read by one process, and its passes come in its turn."""

import multiprocessing
import os
import signal
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from functools import partial
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess

from platestream.runtime.feeds import LOOK_SECONDS, OnBytes
from platestream.runtime.parallel import become_worker, can_fork
from platestream.runtime.passes import Passes, Watcher
from platestream.runtime.sources import Recordings, path_of
from platestream_capture.photos import Unreadable
from platestream_capture.pictures import CameraDown
from platestream_capture.problems import CutOff
from platestream_shared.errors import InputError, SetupError
from platestream_shared.messages import Message
from platestream_shared.results import WatchedPass

STOP = b"stop"
DIED = "the process that read it has died, perhaps for want of memory"
type OnProgress = Callable[[float], None]


class BadRecording(InputError):
    """A file or folder that could not be read to its end."""

    def __init__(self, file: str, problem: str, *, cut_off: bool = False) -> None:
        super().__init__(f"{file}: {problem}")
        self.file, self.cut_off = file, cut_off


class Progress(Message):
    """One piece of news about a recording."""

    vehicle: WatchedPass | None = None
    bytes_read: int | None = None
    done: bool = False
    problem: str | None = None
    cut_off: bool = False
    setup_error: str | None = None
    """Something that no file is to blame for, such as a full disk."""


def read_recordings(
    watcher: Watcher,
    recordings: Recordings,
    threads: int,
    on_error: Callable[[BadRecording], None],
    on_progress: OnProgress | None = None,
) -> Passes:
    """`on_progress` is told the share that is done, perhaps on another thread."""
    job = _Job(watcher, recordings, threads, on_progress)
    in_processes = threads > 1 and len(recordings) > 1 and can_fork()
    with closing(_in_processes(job) if in_processes else _one_by_one(job)) as reports:
        for index, report in reports:
            if report.vehicle:
                yield report.vehicle
            elif report.setup_error:
                raise SetupError(report.setup_error)
            elif report.problem:
                on_error(BadRecording(job.files[index], report.problem, cut_off=report.cut_off))


class _Job:
    def __init__(
        self, watcher: Watcher, recordings: Recordings, threads: int, on_progress: OnProgress | None
    ) -> None:
        self.watcher, self.recordings, self.threads = watcher, recordings, threads
        self.files = [r.name if isinstance(r, Unreadable) else path_of(r) for r in recordings]
        self.sizes = [_size_of(file) for file in self.files]
        self._bytes_read = [0] * len(recordings)
        self._done = 0
        self._total = sum(self.sizes)
        self._on_progress = on_progress

    def reports(self, index: int, on_bytes: OnBytes) -> Generator[Progress]:
        """Read one recording. The last report is `done`."""
        recording = self.recordings[index]
        if isinstance(recording, Unreadable):
            yield Progress(done=True, problem=recording.reason)
            return
        # A file that is most of the work gets most of the cores for decoding it.
        threads = max(1, round(self.threads * self.sizes[index] / self._total))
        try:
            with closing(self.watcher.recorded(recording, threads, _seldom(on_bytes))) as passes:
                for vehicle in passes:
                    yield Progress(vehicle=vehicle)
        except CameraDown as fault:
            yield Progress(done=True, problem=str(fault), cut_off=isinstance(fault, CutOff))
        except SetupError as error:
            yield Progress(done=True, setup_error=str(error))
        else:
            yield Progress(done=True)

    def note_progress(self, index: int, bytes_read: int) -> None:
        bytes_read = min(bytes_read, self.sizes[index])  # a file may still be growing
        if bytes_read > self._bytes_read[index]:
            self._done += bytes_read - self._bytes_read[index]
            self._bytes_read[index] = bytes_read
            if self._on_progress:
                self._on_progress(self._done / self._total)


def _size_of(file: str) -> int:
    """At least 1, so that every file has a share of the work."""
    with suppress(OSError):
        return max(1, os.stat(file).st_size)  # noqa: PTH116
    return 1


def _seldom(on_bytes: OnBytes) -> OnBytes:
    due = 0.0

    def tell(bytes_read: int) -> None:
        nonlocal due
        if (now := time.monotonic()) >= due:
            due = now + LOOK_SECONDS
            on_bytes(bytes_read)

    return tell


def _one_by_one(job: _Job) -> Generator[tuple[int, Progress]]:
    for index, size in enumerate(job.sizes):
        if job.watcher.stop.is_set():
            return
        with closing(job.reports(index, partial(job.note_progress, index))) as reports:
            for report in reports:
                yield index, report
        job.note_progress(index, size)


def _in_processes(job: _Job) -> Generator[tuple[int, Progress]]:
    """In the order of the files, whichever is finished first."""
    waiting: defaultdict[int, deque[Progress]] = defaultdict(deque)
    turn = 0
    with closing(_Pool(job)) as pool:
        for index, report in pool.reports():
            if report.done or report.bytes_read is not None:
                job.note_progress(
                    index, job.sizes[index] if report.done else report.bytes_read or 0
                )
            if report.bytes_read is None:
                waiting[index].append(report)
            while waiting[turn]:
                due = waiting[turn].popleft()
                yield turn, due
                if due.done:
                    del waiting[turn]
                    turn += 1


class _Pool:
    """Unlike the standard pools, it hears from a task under way, and outlives a worker's death."""

    def __init__(self, job: _Job) -> None:
        self._job = job
        self._unread = deque(range(len(job.recordings)))
        self._workers: dict[Connection, BaseProcess] = {}
        self._reading: dict[Connection, int] = {}

    def reports(self) -> Iterator[tuple[int, Progress]]:
        stopping = False
        while self._unread or self._reading:
            if self._job.watcher.stop.is_set() and not stopping:
                stopping = True
                self._unread.clear()
                for connection in self._reading:
                    _tell(connection, STOP)
            self._hand_out()
            ready = wait(list(self._reading), LOOK_SECONDS)
            for connection in [c for c in self._reading if c in ready]:
                index = self._reading[connection]
                report = self._receive(connection)
                if report.done:
                    del self._reading[connection]
                yield index, report

    def close(self) -> None:
        for connection in list(self._workers):
            self._end(connection)

    def _hand_out(self) -> None:
        while self._unread and len(self._reading) < self._job.threads:
            idle = [connection for connection in self._workers if connection not in self._reading]
            connection = idle[0] if idle else self._start()
            self._reading[connection] = index = self._unread.popleft()
            _tell(connection, b"%d" % index)

    def _receive(self, connection: Connection) -> Progress:
        try:
            return Progress.unpack(connection.recv_bytes())
        except EOFError, OSError:
            self._end(connection)
            return Progress(done=True, problem=DIED)

    def _start(self) -> Connection:
        # A forked child shares the loaded models, and needs no guard in the user's script.
        context = multiprocessing.get_context("fork")
        ours, theirs = context.Pipe()
        worker = context.Process(target=_work, args=(self._job, theirs), daemon=True)
        worker.start()
        theirs.close()
        self._workers[ours] = worker
        return ours

    def _end(self, connection: Connection) -> None:
        worker = self._workers.pop(connection)
        worker.kill()
        worker.join()
        connection.close()


def _tell(connection: Connection, order: bytes) -> None:
    with suppress(OSError):  # a worker's death shows when it is next listened to
        connection.send_bytes(order)


def _work(job: _Job, connection: Connection) -> None:
    become_worker()
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    one_at_a_time = threading.Lock()

    def send(report: Progress) -> None:
        with one_at_a_time, suppress(OSError):  # without its parent, it is about to end
            connection.send_bytes(report.pack())

    def on_bytes(bytes_read: int) -> None:
        send(Progress(bytes_read=bytes_read))
        if connection.poll():  # the only order that comes during a file is to stop
            job.watcher.stop.set()

    while (order := connection.recv_bytes()) != STOP:
        for report in job.reports(int(order), on_bytes):
            send(report)
