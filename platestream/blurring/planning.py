"""Which files to copy, and the name that each copy gets."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from platestream_capture import photos, video
from platestream_capture.photos import Unreadable, files_in
from platestream_shared.errors import SetupError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Task:
    name: str
    """The original, as it was given."""
    target: Path

    @property
    def is_video(self) -> bool:
        return self.target.suffix.lower() in video.SUFFIXES


def plan(paths: Iterable[str], out: Path) -> list[Task | Unreadable]:
    """A file keeps its name, and what is in a folder keeps its path below that folder."""
    found = [each for path in paths for each in _expanded(path, out)]
    # Some file systems take IMG.JPG and img.jpg for one name.
    namesakes: defaultdict[str, set[Path]] = defaultdict(set)
    for task in found:
        if isinstance(task, Task):
            namesakes[str(task.target).casefold()].add(_absolute(task.name))

    planned: list[Task | Unreadable] = []
    owners: dict[Path, Path] = {}
    for task in found:
        if isinstance(task, Unreadable):
            planned.append(task)
            continue
        original = _absolute(task.name)
        target = task.target
        if len(rivals := namesakes[str(target).casefold()]) > 1:
            # They keep as much of their originals' paths as differs.
            target = out / original.relative_to(os.path.commonpath(list(rivals)))
        if target not in owners:
            owners[target] = original
            planned.append(Task(task.name, target))
        elif owners[target] != original:  # else it was given twice
            reason = f"its copy would have the same name as that of {owners[target]}"
            planned.append(Unreadable(task.name, reason))
    return planned


def _absolute(name: str) -> Path:
    return Path(os.path.abspath(name))  # noqa: PTH100  (a link keeps its own name)


def _expanded(path: str, out: Path) -> Iterator[Task | Unreadable]:
    if not os.path.isdir(path):  # noqa: PTH112  (Path's may raise)
        yield Task(path, out / Path(path).name)
        return
    folder = Path(path).resolve()
    real_out = out.resolve()
    if folder == real_out:
        raise SetupError(f"{out}: it holds the originals, so name another folder for the copies")
    inner_out = real_out.relative_to(folder) if real_out.is_relative_to(folder) else None
    found = files_in(path, photos.SUFFIXES | video.SUFFIXES)
    copies = 0
    for file in found:
        if isinstance(file, Unreadable):
            yield file
            continue
        below = Path(file).relative_to(path)
        if inner_out and below.is_relative_to(inner_out):
            copies += 1
        else:
            yield Task(file, out / below)
    if copies:
        log.warning("%r: skipped %d (in the folder for the copies)", path, copies)
    if len(found) == copies:
        yield Unreadable(path, "the folder holds no photos or videos")
