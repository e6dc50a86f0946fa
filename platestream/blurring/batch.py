"""`platestream.blur`: many files, on all cores, each of which may fail by itself."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import lru_cache
from pathlib import Path

import av

from platestream.blurring.job import Blurred, JobContext
from platestream.blurring.photos import blur_photo
from platestream.blurring.planning import Task, plan
from platestream.blurring.processes import BlurPhoto, in_processes
from platestream.blurring.video import blur_video
from platestream.blurring.writing import is_copy_of, whole_or_nothing
from platestream.runtime.cores import usable_cores
from platestream.runtime.parallel import can_fork
from platestream_capture.photos import Unreadable
from platestream_locate.sweep import Sweep
from platestream_shared.errors import InputError, SetupError, explained
from platestream_shared.pictures import MAX_BYTES
from platestream_shared.stages import ONE_THREAD, Resources

AnyPath = str | os.PathLike[str]
QUEUED_PER_THREAD = 4
MIN_PHOTOS_FOR_PROCESSES = 8


def blur(
    paths: AnyPath | Iterable[AnyPath],
    out: AnyPath,
    *,
    overwrite: bool = False,
    threads: int | None = None,
) -> list[Blurred]:
    """Copy photos, videos and folders of them into the folder `out`, with every plate covered.

    A file that fails gets no copy and has `error` set, and the rest go on.

    Args:
        overwrite: replace what is in `out` under the same names, though never an original.
        threads: how many cores to use. By default, all.

    Raises:
        SetupError: if `out` cannot be made, or is one of the folders to copy.
    """
    return list(Batch(paths, out, overwrite=overwrite, threads=threads).run())


class Batch:
    def __init__(
        self,
        paths: AnyPath | Iterable[AnyPath],
        out: AnyPath,
        *,
        overwrite: bool,
        threads: int | None,
    ) -> None:
        if threads is not None and threads < 1:
            raise SetupError("threads must be at least 1")
        several = [paths] if isinstance(paths, str | bytes | os.PathLike) else paths
        self.tasks = plan(map(os.fsdecode, several), Path(out))
        with explained(out):
            Path(out).mkdir(parents=True, exist_ok=True)
        self._originals = {_identity(task.name) for task in self.tasks}
        self._overwrite = overwrite
        self._threads = threads or usable_cores()

    def run(self, on_progress: Callable[[float], None] = lambda _: None) -> Iterator[Blurred]:
        """In order. Photos are done side by side; a video has all the cores to itself."""
        job = JobContext(_sweep(), self._threads, on_progress)
        running: deque[Future[Blurred]] = deque()
        with (
            ONE_THREAD,
            self._photo_workers(job) as work,
            ThreadPoolExecutor(self._threads) as pool,
        ):
            try:
                for task in self.tasks:
                    alone = isinstance(task, Task) and task.is_video
                    while len(running) > (0 if alone else QUEUED_PER_THREAD * self._threads):
                        yield running.popleft().result()
                    if alone:
                        yield self._do(task, job, work)
                    else:
                        running.append(pool.submit(self._do, task, job, work))
                while running:
                    yield running.popleft().result()
            finally:
                job.stop.set()
                pool.shutdown(cancel_futures=True)

    def _photo_workers(self, job: JobContext) -> AbstractContextManager[BlurPhoto]:
        def work(original: Path, report: Blurred) -> tuple[bytes, Blurred]:
            return blur_photo(original.read_bytes(), job, report), report

        photos = sum(isinstance(task, Task) and not task.is_video for task in self.tasks)
        if self._threads > 1 and photos >= MIN_PHOTOS_FOR_PROCESSES and can_fork():
            return in_processes(work, min(self._threads, photos))
        return nullcontext(work)

    def _do(self, task: Task | Unreadable, job: JobContext, work: BlurPhoto) -> Blurred:
        if isinstance(task, Unreadable):
            return Blurred(task.name, error=f"{task.name}: {task.reason}")
        try:
            return self._copy(task, job, work)
        except Exception as error:  # the encoders raise errors of many kinds
            return Blurred(task.name, error=f"{task.name}: {_reason(error, task)}")

    def _copy(self, task: Task, job: JobContext, work: BlurPhoto) -> Blurred:
        original = Path(task.name)
        report = Blurred(task.name, str(task.target))
        size = original.stat().st_size
        if not original.is_file():
            raise InputError("it is a pipe or a device, not a file")
        if task.target.exists():
            if _identity(task.target) in self._originals:
                raise InputError(f"its copy would replace the original {task.target}")
            if not self._overwrite:
                if not is_copy_of(task.target, original):
                    raise InputError(
                        f"{task.target} exists, and is not known to be its blurred copy: "
                        "remove it, or use --overwrite"
                    )
                report.unchanged = True
                return report
        if size > MAX_BYTES and not task.is_video:
            raise InputError(f"the file is larger than the limit of {MAX_BYTES // 10**6} MB")
        with whole_or_nothing(task.target, original) as partial:
            if task.is_video:
                blur_video(original, partial, job, report)
            else:
                data, report = work(original, report)
                partial.write_bytes(data)
        return report


@lru_cache(maxsize=1)
def _sweep() -> Sweep:
    return Sweep(Resources())


def _identity(path: AnyPath) -> tuple[int, int] | None:
    """The same for all names and links of a file."""
    with suppress(OSError, ValueError):
        state = Path(path).stat()
        return state.st_dev, state.st_ino
    return None


def _reason(error: Exception, task: Task) -> str:
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, OSError | av.FFmpegError) and error.strerror:
        cause = error.strerror.lower()
        if error.filename and Path(str(error.filename).removeprefix("file:")) == Path(task.name):
            return cause
    else:
        cause = " ".join(str(error).split()) or type(error).__name__
    return f"{task.target} cannot be written ({cause})"
