"""The message that passes from stage to stage. Each stage fills in its part."""

import math
from collections.abc import Iterator
from typing import Any, Literal, Self

import msgpack
import numpy as np
from numpy.typing import NDArray
from pydantic import Field, ValidationError

from platestream_shared.engines import READING_STAGES, Engine
from platestream_shared.errors import UnreadableMessage
from platestream_shared.results import Model, Pass, Plate, Point, Reason, Result

Hypotheses = list[tuple[str, float]]
"""Texts with their probabilities, likeliest first."""
Polygon = list[Point]
"""In parts of the frame's width and height."""
Box = tuple[float, float, float, float]
"""Left, top, right and bottom, in pixels."""


class Message(Model):
    """What is kept in Redis: versioned, and packed as MessagePack.

    Unknown fields are ignored, so a release may add some, with defaults, beside the one before it.
    """

    version: Literal[1] = 1

    def pack(self) -> bytes:
        # File names need not be valid Unicode.
        packed: bytes = msgpack.packb(
            self.model_dump(), datetime=True, unicode_errors="surrogateescape"
        )
        return packed

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        try:
            fields = msgpack.unpackb(packed, timestamp=3, unicode_errors="surrogateescape")
            return cls.model_validate(fields, extra="ignore")
        except ValidationError as error:
            newer = error.errors()[0]["loc"] == ("version",)
            raise UnreadableMessage("unknown version" if newer else "malformed message") from None
        except ValueError:
            raise UnreadableMessage("malformed message") from None


class Raster(Model):
    """An array as bytes."""

    shape: tuple[int, ...]
    dtype: Literal["|u1", "<f4"]
    data: bytes

    @classmethod
    def of(cls, array: NDArray[Any]) -> Self:
        return cls(shape=array.shape, dtype=array.dtype.str, data=array.tobytes())

    @property
    def array(self) -> NDArray[Any]:
        return np.frombuffer(self.data, self.dtype).reshape(self.shape)


NO_CROP = Raster(shape=(1, 1), dtype="|u1", data=b"\0")


class TextRow(Model):
    """One row of text, levelled, with the column spans that may each hold a character."""

    strip: Raster | None
    top: int
    bottom: int
    character_width: float
    spans: list[tuple[int, int]]
    """Ordered by their right ends. They overlap where there is more than one way to cut."""


class Sighting(Model):
    """Something that looks like a plate."""

    quad: list[Point]
    aspect: float
    width: float
    score: float
    cut_off: bool
    crop: Raster
    ink: Raster | None = None
    rows: list[TextRow] = []
    glyphs: Raster | None = None
    attributes: Raster | None = None
    tree: Raster | None = None
    """Like `svm`: per glyph, the probability of each of `GLYPH_CLASSES`."""
    svm: Raster | None = None
    sequence: Hypotheses | None = None
    sequence_score: float = 1.0
    hidden: float = 0
    """The locator's chance that something covers a part."""
    doubts: dict[Reason, float] = {}
    """The reader's chance of each reason why the text cannot be read whole."""
    layout: str = ""
    """The reader's best text with `|` between its rows, and `-` at a gap between letters."""
    countries: dict[str, float] = {}
    """Like `states`: the chances that the reader gives, leaving out the slight ones."""
    states: dict[str, float] = {}
    followed: bool = False
    """It was not read: its plate is that of a moment ago, which looked the same."""

    def box(self, frame: Frame) -> tuple[int, int, int, int]:
        xs, ys = zip(*self.quad, strict=True)
        right = min(math.ceil(max(xs)), frame.width or 0)
        bottom = min(math.ceil(max(ys)), frame.height or 0)
        return max(0, int(min(xs))), max(0, int(min(ys))), right, bottom


class Options(Model):
    """The sender's choices. They travel with the frame, so that any worker can serve anyone."""

    engine: Engine = Engine.FUSED
    region: str | None = None
    strict: bool = False
    threshold: int | None = Field(default=None, ge=0, le=255)
    """A fixed grey level for `binarize`, in place of the one that follows the light."""
    zones: list[Polygon] = []
    """If there are any, a plate's centre has to lie in one."""
    masks: list[Polygon] = []


class FrameInfo(Model):
    """What `track` needs to know of a camera's frame."""

    name: str
    key: str
    """The same whenever this picture is sent. Empty in a marker, which has no picture."""
    still: bool = False
    """It was taken by itself, so no other frame may show the same vehicle."""
    recording: bool = False
    unchanged: bool = False
    """Nothing has moved since the frame before, so the picture was not sent."""
    moved: list[Box] | None = None
    """If given, all else is as in the frames before, so only these parts are searched."""
    standing: list[Box] = []
    """Plates that look as they did, though they may lie in a part that has moved."""
    last: bool = False


class Frame(Message):
    source: str
    captured_at: float
    options: Options
    route: list[str]
    """The stages still to come."""
    picture: bytes | Raster | None = None
    """An image file's bytes, or grey pixels. `locate` drops it."""
    pixels: Any = Field(default=None, exclude=True)
    """In place of `picture`, the grey array of a frame that stays in one process."""
    width: int | None = None
    height: int | None = None
    sightings: list[Sighting] = []
    """After `refine`, only a camera's frame has any: one for each of `plates`."""
    plates: list[Plate] = []
    more_plates: bool = False
    """The picture shows more plates than `locate` hands on, so some were not read."""
    agreed: list[bool] = Field(default=[], exclude=True)
    """For the metrics: per plate, whether the network and the papers' readers agreed."""
    error: str | None = None
    camera: FrameInfo | None = None
    evidence: bytes | None = Field(default=None, exclude=True)
    """A camera's picture, if it shows a plate. It is put aside and does not travel."""

    def fail(self, reason: str) -> None:
        self.error = f"{self.source}: {reason}"
        self.picture, self.sightings, self.plates = None, [], []
        self.route = [stage for stage in self.route if stage not in READING_STAGES]

    def result(self) -> Result:
        return Result(
            file=self.source,
            width=self.width,
            height=self.height,
            plates=self.plates,
            more_plates=self.more_plates,
            error=self.error,
        )


class InLane(Model):
    """A vehicle whose pass is open, as it is at this moment."""

    vehicle: Pass
    x: float = 0
    y: float = 0
    size: float = 1
    """The root of its plate's area, which plates of all shapes have about alike."""
    reported: bool = True
    """It was announced, or reported as doubtful. One that was not can still be in the way."""
    settled: bool = True
    """Its direction is known."""
    visible: bool = True
    resting: bool = False
    hidden: bool = False
    """Something covers its plate, so it may be another vehicle by now."""
    still: bool = False
    recording: bool = False
    beside: list[str] = []
    """The passes that it has been in one frame with."""


class Lane(Message):
    """What a camera has before it. Each one replaces the one before."""

    camera: str
    time: float
    vehicles: list[InLane]


class PassEvent(Message):
    """A pass is announced once it is confirmed, and closed under the same id when it is over.

    One that is neither confirmed nor closed has been in view for a while, and is doubtful.
    """

    vehicle: Pass
    frame_key: str
    crop: Raster
    recording: bool = False
    """It was seen in a video file, so it must never open a gate."""
    picture: bytes | None = None
    """The best frame, as an image file."""
    lane: Lane | None = None
    """At the time of an event that does not close it."""
    stayed: bool = False
    """It has closed without the vehicle being seen to go."""

    @property
    def pictured(self) -> bool:
        """Pictures come with a pass's first event, and with a later one if they are much better."""
        return self.crop != NO_CROP


def sightings_of(frames: list[Frame]) -> list[Sighting]:
    return [sighting for frame in frames for sighting in frame.sightings]


def array_of(raster: Raster | None) -> NDArray[Any]:
    """A field that an earlier stage must have filled."""
    if raster is None:
        raise ValueError("the message skipped an earlier stage")
    return raster.array


def share_out(
    sightings: list[Sighting], per_glyph: NDArray[Any]
) -> Iterator[tuple[Sighting, Raster]]:
    """Split what was computed for all the glyphs of a batch among their plates."""
    start = 0
    for sighting in sightings:
        end = start + sum(len(row.spans) for row in sighting.rows)
        yield sighting, Raster.of(per_glyph[start:end])
        start = end
