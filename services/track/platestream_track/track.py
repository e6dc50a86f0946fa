"""One plate followed through a camera's frames."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime
from hashlib import blake2b
from typing import Self

from rapidfuzz.distance import Levenshtein

from platestream_shared.alphabet import fold
from platestream_shared.messages import PassEvent, Raster, Shot, Sighting
from platestream_shared.results import Direction, Model, Pass, Plate
from platestream_track.votes import Votes

SHARP_WIDTH = 120
"""A wider plate than this, in pixels, reads no better."""
LINGER = 8.0
"""How long a moving plate may be out of sight and still be the same pass."""
RESTING_SECONDS, RESTING_REACH = 1.5, 0.4
RESTING_LINGER = (45.0, 900.0)
"""The same for one that stood still: four times as long as it has stood, within these bounds."""


class Spot(Model):
    x: float
    y: float
    width: float
    time: float

    def apart(self, other: "Spot") -> float:
        """In plate widths. A change of size counts too."""
        width = max(self.width, other.width)
        return (
            math.hypot(self.x - other.x, self.y - other.y, 2 * (self.width - other.width)) / width
        )


@dataclass(frozen=True)
class Read:
    plate: Plate
    sighting: Sighting
    shot: Shot
    spot: Spot

    @classmethod
    def of(cls, plate: Plate, sighting: Sighting, shot: Shot, time: float) -> Self:
        left, top, right, bottom = plate.box
        spot = Spot(
            x=(left + right) / 2, y=(top + bottom) / 2, width=max(1, right - left), time=time
        )
        return cls(plate, sighting, shot, spot)

    @property
    def weight(self) -> float:
        size = min(1, self.sighting.width / SHARP_WIDTH)
        doubt = 0.05 if self.sighting.cut_off else 1 if self.plate.confirmed else 0.5
        return max(1e-4, (self.plate.confidence * size) ** 2 * doubt)


class Evidence(Model):
    text: str
    quality: float
    frame_key: str
    crop: Raster
    box: tuple[int, int, int, int]
    region: str | None


class Track(Model):
    id: str
    still: bool
    recording: bool
    first: Spot
    before: Spot
    last: Spot
    rest: Spot
    """Where it has stayed near, and since when."""
    evidence: Evidence
    votes: Votes
    whole: tuple[Spot, Spot] | None = None
    """Where it was first and last seen clear of the frame's edge."""
    visible: bool = True
    announced: str = ""
    """The text that it was last announced with."""
    beside: list[str] = []
    """Tracks that were in a frame with it, and so are other plates."""

    @classmethod
    def begun_by(cls, read: Read, place: int) -> Self:
        origin = f"{read.shot.name}\n{read.shot.key}\n{place}".encode()
        spots = dict.fromkeys(("first", "before", "last", "rest"), read.spot)
        track = cls(
            id=blake2b(origin, digest_size=12).hexdigest(),
            still=read.shot.still,
            recording=read.shot.recording,
            evidence=_evidence(read),
            votes=Votes(),
            **spots,
        )
        track.add(read)
        return track

    def add(self, read: Read) -> None:
        self.votes.add(read.plate, read.weight)
        if not read.sighting.cut_off:
            spots = sorted([*(self.whole or ()), read.spot], key=lambda spot: spot.time)
            self.whole = spots[0], spots[-1]
        self.evidence = max(self.evidence, _evidence(read), key=self._worth)
        if read.spot.time >= self.last.time:
            self.before, self.last, self.visible = self.last, read.spot, True
            if self.rest.apart(read.spot) > RESTING_REACH and not self.shows_part(read.plate.text):
                self.rest = read.spot

    def stay_until(self, time: float) -> None:
        self.before = self.last
        self.last = self.last.model_copy(update={"time": max(time, self.last.time)})

    def errors(self, text: str) -> int:
        return Levenshtein.distance(fold(text), fold(self.votes.text))

    def shows_part(self, text: str) -> bool:
        """Whether `text` is what would be read of this plate with an end of it hidden."""
        missing = len(self.votes.text) - len(text)
        return missing > 0 and self.errors(text) <= missing + (len(text) > 3)

    def expected_at(self, time: float) -> Spot:
        step = self.last.time - self.before.time
        ahead = min(time - self.last.time, 0.6) / step if 0 < step < 1 else 0
        x, y = self.last.x - self.before.x, self.last.y - self.before.y
        return Spot(
            x=self.last.x + x * ahead, y=self.last.y + y * ahead, width=self.last.width, time=time
        )

    @property
    def resting(self) -> bool:
        return self.last.time - self.rest.time >= RESTING_SECONDS

    @property
    def sure(self) -> bool:
        return self.votes.sure(one_is_enough=self.still)

    @property
    def deadline(self) -> float:
        if not self.resting:
            return self.last.time + LINGER
        shortest, longest = RESTING_LINGER
        return self.last.time + min(max(shortest, 4 * (self.last.time - self.rest.time)), longest)

    def event(self, camera: str, *, closed: bool) -> PassEvent:
        vehicle = Pass(
            id=self.id,
            camera=camera,
            text=self.votes.text,
            confidence=round(
                self.votes.agreeing.confidence * (1 if self.sure else self.votes.majority), 4
            ),
            confirmed=self.sure,
            first_seen=datetime.fromtimestamp(round(self.first.time, 3), UTC),
            last_seen=datetime.fromtimestamp(round(self.last.time, 3), UTC),
            direction=self._direction(),
            region=self.evidence.region,
            box=self.evidence.box,
            closed=closed,
        )
        return PassEvent(
            vehicle=vehicle,
            frame_key=self.evidence.frame_key,
            crop=self.evidence.crop,
            recording=self.recording,
        )

    def _worth(self, evidence: Evidence) -> tuple[int, float]:
        return -self.errors(evidence.text), evidence.quality

    def _direction(self) -> Direction:
        first, last = self.whole or (self.first, self.last)
        growth = math.log(last.width / first.width)
        across, down = last.x - first.x, last.y - first.y
        if abs(growth) > 0.25:
            return "approaching" if growth > 0 else "leaving"
        if max(abs(across), 2 * abs(down)) < last.width:
            return "stationary"
        if abs(across) > 2 * abs(down):
            return "right" if across > 0 else "left"
        return "approaching" if down > 0 else "leaving"


def _evidence(read: Read) -> Evidence:
    return Evidence(
        text=read.plate.text,
        quality=read.weight * read.sighting.width,
        frame_key=read.shot.key,
        crop=read.sighting.crop,
        box=read.plate.box,
        region=read.plate.region,
    )
