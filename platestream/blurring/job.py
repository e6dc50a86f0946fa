"""What the work on one file is given, and what it reports."""

from collections.abc import Callable
from dataclasses import dataclass, field
from threading import Event

from platestream.blurring.covers import Area
from platestream_locate.sweep import Sweep


@dataclass
class Blurred:
    """What became of one file."""

    file: str
    """As it was given."""
    output: str | None = None
    """The copy. None if there is an `error`."""
    error: str | None = None
    unchanged: bool = False
    """An earlier run made the copy, so nothing was done or counted."""
    frames: int = 0
    """Of a video or an animation, or a document's pages. A photo has one."""
    frames_covered: int = 0
    boxes: list[Area] = field(default_factory=list)
    """What is covered in a single photo, as it is viewed."""
    left_out: list[str] = field(default_factory=list)
    """The streams and further pictures that the copy lacks."""


class Stopped(Exception):
    """The caller has gone, perhaps on Ctrl-C."""


@dataclass(frozen=True)
class JobContext:
    sweep: Sweep
    threads: int
    on_progress: Callable[[float], None]
    """Is told what part of a video is done."""
    stop: Event = field(default_factory=Event)
