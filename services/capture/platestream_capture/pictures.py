"""What every kind of camera delivers."""

from collections.abc import Callable
from dataclasses import dataclass

from platestream_shared.arrays import Pixels


@dataclass(frozen=True)
class Still:
    """A picture that was taken by itself: an upload or a scan."""

    time: float
    key: str
    data: bytes
    on_sent: Callable[[], None] | None = None


@dataclass(frozen=True)
class VideoFrame:
    time: float
    luma: Pixels
    jpeg: Callable[[], bytes]
    """Encodes it, which is worth doing only if something has moved."""


@dataclass(frozen=True)
class Nothing:
    """The camera works, and up to this time it has had nothing to show."""

    time: float


Picture = Still | VideoFrame | Nothing


class CameraDown(Exception):
    """Its text is safe to log: it never quotes the camera's address."""
