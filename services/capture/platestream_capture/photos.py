"""The `capture` stage for stills: files, folders, bytes and pictures in memory."""

import os
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image

from platestream_shared.arrays import Pixels
from platestream_shared.errors import InputError
from platestream_shared.messages import Frame, Options, Raster
from platestream_shared.pictures import MOST_BYTES, check_size, to_grey

SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".webp", ".tif", ".tiff"}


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
    """Replace each folder by the pictures in it and below it, in order of name."""
    for source in sources:
        if isinstance(source, str | os.PathLike) and os.path.isdir(source):  # noqa: PTH112
            yield from pictures_in(os.fspath(source)) or [
                Unreadable(os.fspath(source), "the folder holds no pictures")
            ]
        else:
            yield source


def pictures_in(folder: str) -> list[Source]:
    found: list[Source] = []

    def refused(error: OSError) -> None:
        found.append(Unreadable(error.filename, _reason(error)))

    for parent, folders, names in os.walk(folder, onerror=refused):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        found += [
            os.path.join(parent, name)  # noqa: PTH118  (Path would rewrite the folder as given)
            for name in sorted(names)
            if not name.startswith(".") and Path(name).suffix.lower() in SUFFIXES
        ]
    return found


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
    chunks, room = [], MOST_BYTES + 1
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
    if length > MOST_BYTES:
        raise InputError(f"the file is larger than the limit of {MOST_BYTES // 10**6} MB")


def _as_image(array: Pixels) -> Image.Image:
    grey = array.ndim == 2 and array.dtype in (np.uint8, np.uint16)
    colour = array.ndim == 3 and array.shape[2] in (3, 4) and array.dtype == np.uint8
    if not (grey or colour):
        raise InputError(
            f"an array must be uint8 RGB, RGBA or grey, not {array.dtype} of shape {array.shape}"
        )
    check_size(array.shape[1], array.shape[0])
    return Image.fromarray(array)
