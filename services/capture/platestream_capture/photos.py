"""The `capture` stage for stills: files, folders, bytes and pictures in memory."""

import logging
import os
import time
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image

from platestream_shared.arrays import Pixels
from platestream_shared.errors import InputError
from platestream_shared.messages import Frame, Options, Raster
from platestream_shared.pictures import MAX_BYTES, check_size, to_grey

log = logging.getLogger(__name__)

SUFFIXES = set(
    ".jpg .jpeg .jpe .jfif .mpo .png .heic .heif .hif .avif .webp .gif .bmp .tif .tiff".split()
)
MAX_KINDS_NAMED = 8


@dataclass(frozen=True)
class NamedBytes:
    name: str
    data: bytes


@dataclass(frozen=True)
class Unreadable:
    name: str
    reason: str


Source = str | os.PathLike[str] | bytes | NamedBytes | Unreadable | Image.Image | Pixels


def expand(sources: Iterable[Source]) -> Iterator[Source]:
    """Replace each folder by the pictures in it and below it, and log what that leaves out."""
    for source in sources:
        if not (isinstance(source, str | os.PathLike) and os.path.isdir(source)):  # noqa: PTH112
            yield source
            continue
        folder = os.fspath(source)
        yield from files_in(folder, SUFFIXES) or [
            Unreadable(folder, "the folder holds no pictures")
        ]


def files_in(folder: str, suffixes: Container[str]) -> list[str | Unreadable]:
    """In order of name, subfolders last. Whatever else is there is counted in the log."""
    found: list[str | Unreadable] = []
    skipped = Counter[str]()
    to_visit = [folder]
    while to_visit:
        parent = to_visit.pop()
        subfolders = []
        try:
            with os.scandir(parent) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            found.append(Unreadable(parent, _reason(error)))
            continue
        for entry in entries:
            if kind := _skipped_as(entry, suffixes):
                skipped[kind] += 1
            elif entry.is_dir(follow_symlinks=False):
                subfolders.append(entry.path)
            else:
                found.append(entry.path)
        to_visit += reversed(subfolders)
    if skipped:
        log.warning("%r: skipped %d (%s)", folder, skipped.total(), _summary(skipped))
    return found


def _skipped_as(entry: os.DirEntry[str], suffixes: Container[str]) -> str | None:
    if entry.name.startswith("."):
        return "hidden"
    if entry.is_dir(follow_symlinks=False):
        return None
    if entry.is_symlink() and os.path.isdir(entry):  # noqa: PTH112
        return "linked folder"
    suffix = os.path.splitext(entry.name)[1].lower()  # noqa: PTH122  (a Path for each is slow)
    if suffix not in suffixes:
        return suffix if suffix[1:].isalnum() else "without a suffix"
    # Opening a pipe would wait for ever. A broken link is let through, to get its error.
    if not entry.is_file(follow_symlinks=False) and _is_special(Path(entry)):
        return "pipe or device"
    return None


def _is_special(path: Path) -> bool:
    return os.path.exists(path) and not path.is_file()  # noqa: PTH110  (Path's may raise)


def _summary(skipped: Counter[str]) -> str:
    kinds = [f"{count} {kind}" for kind, count in skipped.most_common(MAX_KINDS_NAMED)]
    if len(skipped) > MAX_KINDS_NAMED:
        kinds.append("and others")
    return ", ".join(kinds)


def capture(source: Source, options: Options) -> Frame:
    """A frame ready for `locate`, or one that carries an error."""
    frame = Frame(
        source=_name(source), captured_at=time.time(), options=options, route=options.engine.stages
    )
    try:
        frame.picture = _picture(source)
    except (InputError, OSError) as error:
        frame.fail(_reason(error))
    return frame


def read_limited(file: BinaryIO) -> bytes:
    """At most one byte more than the limit, so that an endless input cannot fill the memory."""
    chunks, room = [], MAX_BYTES + 1
    while room and (chunk := file.read(min(room, 1 << 22))):
        chunks.append(chunk)
        room -= len(chunk)
    return b"".join(chunks)


def _reason(error: Exception) -> str:
    return error.strerror.lower() if isinstance(error, OSError) and error.strerror else str(error)


def _name(source: Source) -> str:
    if isinstance(source, NamedBytes | Unreadable):
        return source.name
    if isinstance(source, str | os.PathLike):
        return os.fspath(source)
    return "<image>" if isinstance(source, Image.Image) else f"<{type(source).__name__}>"


def _picture(source: Source) -> bytes | Raster:
    match source:
        case Unreadable():
            raise InputError(source.reason)
        case NamedBytes():
            return _picture(source.data)
        case str() | os.PathLike():
            with Path(source).open("rb", buffering=0) as file:
                size = os.fstat(file.fileno()).st_size
                _check_length(size)
                return _picture(file.read() if size else read_limited(file))
        case bytes() | bytearray() | memoryview():
            _check_length(len(source))
            return bytes(source)
        case Image.Image():
            check_size(*source.size)
            return Raster.of(to_grey(source, keep=True))
        case np.ndarray():
            return _picture(_as_image(source))
    raise TypeError(f"cannot read a {type(source).__name__}: give a path, bytes, image or array")


def _check_length(length: int) -> None:
    if length > MAX_BYTES:
        raise InputError(f"the file is larger than the limit of {MAX_BYTES // 10**6} MB")


def _as_image(array: Pixels) -> Image.Image:
    grey = array.ndim == 2 and array.dtype in (np.uint8, np.uint16)
    colour = array.ndim == 3 and array.shape[2] in (3, 4) and array.dtype == np.uint8
    if not (grey or colour):
        raise InputError(
            f"an array must be uint8 RGB, RGBA or grey, not {array.dtype} of shape {array.shape}"
        )
    check_size(array.shape[1], array.shape[0])
    return Image.fromarray(array)
