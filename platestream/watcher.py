"""Watching recordings or a camera in this process."""

import logging
import os
import threading
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path

from platestream.reader import Reader, shared_reader
from platestream.runtime.cores import usable_cores
from platestream.runtime.passes import Passes, Watcher
from platestream.runtime.recordings import OnProgress, read_recordings
from platestream.runtime.sources import is_folder, path_of, resolve
from platestream_shared.definitions import Camera
from platestream_shared.engines import Engine
from platestream_shared.errors import InputError, SetupError

log = logging.getLogger(__name__)

Location = str | os.PathLike[str]


def watch(
    source: Location | Iterable[Location],
    *,
    engine: str = Engine.FUSED,
    region: str | None = None,
    reader: Reader | None = None,
    threads: int | None = None,
    rate: float | None = None,
    rotate: int | None = None,
    flip: str | None = None,
    certificate: str | None = None,
    follow: bool | None = None,
    announce: bool = False,
    pictures: str | os.PathLike[str] | None = None,
    stop: threading.Event | None = None,
    on_error: Callable[[InputError], None] | None = None,
    on_progress: OnProgress | None = None,
) -> Passes:
    """Each vehicle's pass, when it has gone. Leaving the loop ends the work.

    Args:
        source: a video, a folder of videos, several of those, or one camera or upload folder.
        engine, region: as for `Reader`.
        reader: one with further settings, in place of those two.
        threads: how many cores recordings may use. The default is all.
        rate, rotate, flip, certificate: as for a camera of the site file.
        follow: whether to wait for pictures in a folder, or to read its videos. By default a
            folder is followed unless it holds videos and no pictures.
        announce: also give a pass as soon as it is confirmed.
        pictures: a folder to save each pass's best frame in.
        stop: setting it ends the open passes, and then the loop.
        on_error: is given each bad recording's error, and the rest go on. Without it, a bad one
            in a folder or list gives a warning.
        on_progress: is told the share of the recordings that is done, perhaps on another thread.

    Raises:
        InputError: if the one file or camera that was given cannot be read, or is cut off.
    """
    if threads is not None and threads < 1:
        raise SetupError("threads must be at least 1")
    if isinstance(source, str | os.PathLike):
        sources = [source]
        one_file = not Path(source).is_dir()
    else:
        sources = list(source)
        one_file = False
    settings = {"rate": rate, "rotate": rotate, "flip": flip, "certificate": certificate}
    found = resolve(sources, settings, follow)
    watcher = Watcher(
        reader or shared_reader(engine, region),
        announce=announce,
        pictures=Path(pictures) if pictures else None,
        stop=stop or threading.Event(),
    )
    if isinstance(found, Camera):
        return watch_live(watcher, found, "follow=False")
    on_error = on_error or (_raise if one_file else _warn)
    return read_recordings(watcher, found, threads or usable_cores(), on_error, on_progress)


def watch_live(watcher: Watcher, camera: Camera, not_to_follow: str) -> Passes:
    """`not_to_follow` is how the user would ask for a folder's videos."""
    if is_folder(camera):
        folder = path_of(camera)
        if watcher.pictures and watcher.pictures.resolve().is_relative_to(Path(folder).resolve()):
            raise SetupError(f"{watcher.pictures}: pictures saved there would be read as uploads")
        log.warning(
            "%r is followed as an upload folder: its pictures are read, and more are waited for. "
            "To read its videos instead, give %s",
            folder,
            not_to_follow,
        )
    return watcher.live(camera)


def _raise(error: InputError) -> None:
    raise error


def _warn(error: InputError) -> None:
    warnings.warn(str(error), stacklevel=3)
