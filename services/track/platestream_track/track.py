"""One plate followed through a camera's frames."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime
from hashlib import blake2b
from typing import Self

from rapidfuzz.distance import Levenshtein

from platestream_shared.alphabet import fold
from platestream_shared.messages import NO_CROP, FrameInfo, InLane, PassEvent, Raster, Sighting
from platestream_shared.results import Direction, Model, Pass, Plate, Reason
from platestream_track.motion import JITTER, Motion
from platestream_track.obstruction import LONG_RUN, Obstruction
from platestream_track.position import Position
from platestream_track.votes import SUPPORT, Votes, is_part_of

SHARP_WIDTH = 120
"""A wider plate than this, in pixels, reads no better."""
DOUBTFUL_WEIGHT, CUT_OFF_WEIGHT, MIN_WEIGHT = 0.5, 0.05, 1e-4
"""Of a read's vote, against 1 for a confirmed one."""
UNREADABLE_WORTH, CUT_OFF_WORTH = 1e-5, 1e-6
"""As evidence. A read with a reason may have no confidence, and any clear read is better."""
MUCH_BETTER = 2.0
"""Evidence that was sent is replaced only by some of this many times its quality."""
LINGER = 8.0
"""How long a moving plate may be out of sight and still be the same pass."""
RESTING_SECONDS, RESTING_REACH = 1.5, 0.4
CRAWL = 0.15
"""A step of more plate widths than this is no jitter."""
RESTING_LINGER = (45.0, 900.0)
"""The same for one that stood still: four times as long as it has stood, within these bounds."""
MISSES = 2
"""So many frames without it show that it has gone."""
PARKED_SECONDS = 60.0
"""One that has stood for so long and then vanishes in place is hidden, or in the dark."""


@dataclass(frozen=True)
class Read:
    plate: Plate
    sighting: Sighting
    info: FrameInfo
    position: Position

    @classmethod
    def of(cls, plate: Plate, sighting: Sighting, info: FrameInfo, time: float) -> Self:
        return cls(plate, sighting, info, Position.of(plate.box, time))

    @property
    def weight(self) -> float:
        size = min(1, self.sighting.width / SHARP_WIDTH)
        trust = 1 if self.plate.confirmed else DOUBTFUL_WEIGHT
        if self.sighting.cut_off:
            trust = CUT_OFF_WEIGHT
        return max(MIN_WEIGHT, (self.plate.confidence * size) ** 2 * trust)


class Evidence(Model):
    text: str
    quality: float
    frame_key: str
    crop: Raster
    """`NO_CROP` once it and its frame's picture have been sent, or are lost."""
    box: tuple[int, int, int, int]
    region: str | None = None
    """Only a track that an earlier release has stored has it here, and not among its votes."""


class Track(Model):
    id: str
    still: bool
    recording: bool
    first: Position
    before: Position
    last: Position
    rest: Position
    """Where it has stayed near, and since when."""
    evidence: Evidence
    votes: Votes
    """The reads that have no reason."""
    obstruction: Obstruction | None = None
    """Those that have one."""
    whole: tuple[Position, Position] | None = None
    """Where it was first and last seen clear of the frame's edge."""
    visible: bool = True
    announced: str = ""
    """The text that it was last announced with."""
    announced_printed: str | None = None
    beside: list[str] = []
    """Tracks that were in a frame with it, and so are other plates."""
    motion: Motion | None = None
    """None until it has been seen clear of the frame's edge."""
    withheld: bool = False
    """Its announcement waits until its direction is known."""
    doubted: bool = False
    """It was reported as doubtful."""
    misses: int = 0
    """Frames since the last one that showed it."""
    spared_until: float = 0
    stand_ins: list[str] = []
    """Once its pass is erased, these are all that it knows its plate by."""

    @classmethod
    def begun_by(cls, read: Read, place: int) -> Self:
        origin = f"{read.info.name}\n{read.info.key}\n{place}".encode()
        positions = dict.fromkeys(("first", "before", "last", "rest"), read.position)
        track = cls(
            id=blake2b(origin, digest_size=12).hexdigest(),
            still=read.info.still,
            recording=read.info.recording,
            evidence=_evidence(read),
            votes=Votes(),
            **positions,
        )
        track.add(read)
        return track

    def add(self, read: Read) -> None:
        if not (read.sighting.followed and self.reported):
            self._vote(read)
            self.evidence = max(self.evidence, _evidence(read), key=self._worth)
        if not read.sighting.cut_off:
            positions = sorted(
                [*(self.whole or ()), read.position], key=lambda position: position.time
            )
            self.whole = positions[0], positions[-1]
        if read.position.time >= self.last.time:
            self.before, self.last, self.visible = self.last, read.position, True
            self.misses = 0
            self._move(read)
            # A piece of a plate has another centre and width, though nothing has moved.
            piece = (
                self.rest.overlaps(read.position)
                if read.plate.reason or self.reason
                else self.shows_part(read.plate.text)
            )
            if self.rest.apart(read.position) > RESTING_REACH and not piece:
                self.rest = read.position

    def stay_until(self, time: float) -> None:
        self.before = self.last
        self.last = self.last.model_copy(update={"time": max(time, self.last.time)})
        if self.motion:
            self.motion.stay_until(time)

    @property
    def reading(self) -> tuple[Votes, Reason | None]:
        """The reads that give its text, and why that is not a whole plate's."""
        if self.obstruction is None or self.announced or self.obstruction.trial is None:
            return self.votes, None
        return self.obstruction.verdict(self.votes)

    @property
    def text(self) -> str:
        return self.reading[0].text

    @property
    def reason(self) -> Reason | None:
        return self.reading[1]

    @property
    def trial_text(self) -> str:
        return self._trial.text if self._trial else ""

    @property
    def hindered(self) -> bool:
        """Whether its text is too little to follow it by."""
        if self.announced or self._trial is None:
            return False
        return self._trial.reads < LONG_RUN or self.reason is not None

    @property
    def on_trial(self) -> bool:
        """Whether a read with a reason has come, and no clear ones have overruled it yet."""
        return self._trial is not None

    @property
    def hidden(self) -> bool:
        """Whether most of its latest reads have a reason, even if it was confirmed before."""
        return self.obstruction is not None and self.obstruction.firm and self._trial is not None

    def errors(self, text: str) -> int:
        return Levenshtein.distance(fold(text), fold(self.text))

    def shows_part(self, text: str) -> bool:
        """Whether `text` is what would be read of this plate with some of it hidden."""
        return len(text) < len(self.text) and is_part_of(text, self.text)

    def expected_at(self, time: float, longest: float = 0.6) -> Position:
        """Where it is if it has driven on, for `longest` seconds at most."""
        step = self.last.time - self.before.time
        ahead = min(time - self.last.time, longest) / step if 0 < step < 1 else 0
        x, y = self.last.x - self.before.x, self.last.y - self.before.y
        return self.last.model_copy(
            update={"x": self.last.x + x * ahead, "y": self.last.y + y * ahead, "time": time}
        )

    @property
    def stride(self) -> float:
        """How far it moved between its last two frames, in plate widths."""
        return 0 if self.resting else self.last.apart(self.before)

    @property
    def speed(self) -> float:
        """The same, for a second."""
        seconds = self.last.time - self.before.time
        return self.stride / seconds if seconds > 0 else math.inf

    @property
    def resting(self) -> bool:
        return self.last.time - self.rest.time >= RESTING_SECONDS

    @property
    def sure(self) -> bool:
        unproven = self.on_trial and not self.announced
        return not unproven and self.votes.sure(0 if self.still else SUPPORT)

    @property
    def has_new_text(self) -> bool:
        """Whether it is sure of another plate than the one that it was last announced as."""
        if not self.sure:
            return False
        printed = self.votes.trait("printed") if self.announced_printed else None
        other_gap = printed is not None and fold(printed) != fold(self.announced_printed or "")
        return other_gap or fold(self.announced) != fold(self.votes.text)

    @property
    def is_a_pass(self) -> bool:
        """Whether it will be a pass, whatever is read from now on."""
        return self.doubted or bool(self.announced)

    @property
    def reported(self) -> bool:
        return self.doubted or (bool(self.announced) and not self.withheld)

    @property
    def settled(self) -> bool:
        """Whether its direction is known. A single picture has none to wait for."""
        return self.still or (self.motion is not None and self.motion.settled)

    @property
    def direction(self) -> Direction:
        motion = self.motion
        if motion is None:
            first, last = self.whole or (self.first, self.last)
            (motion := Motion.at(first)).add(last, 0)
        return motion.direction(resting=self.resting)

    def confirm(self) -> None:
        self.announced, self.announced_printed = self.votes.text, self.votes.trait("printed")
        self.withheld = True

    @property
    def deadline(self) -> float:
        if not self.resting:
            return self.last.time + LINGER
        shortest, longest = RESTING_LINGER
        linger = min(max(shortest, 4 * (self.last.time - self.rest.time)), longest)
        return max(self.last.time + linger, self.spared_until)

    def event(self, camera: str, *, closed: bool) -> PassEvent:
        """It takes the evidence along, which no later event sends again."""
        parked = self.last.time - self.rest.time >= PARKED_SECONDS
        event = PassEvent(
            vehicle=self._pass(camera, closed=closed),
            frame_key=self.evidence.frame_key,
            crop=self.evidence.crop,
            recording=self.recording,
            stayed=closed and not self.still and (parked or self.misses < MISSES),
        )
        if event.pictured:
            sent = {"crop": NO_CROP, "quality": MUCH_BETTER * self.evidence.quality}
            self.evidence = self.evidence.model_copy(update=sent)
        return event

    @property
    def holds_picture(self) -> bool:
        return self.evidence.crop != NO_CROP

    def without_pictures(self) -> Self:
        """A copy for a worker that lacks its frames. If none was sent, any read's will do."""
        if not self.holds_picture:
            return self
        lost = {"crop": NO_CROP} if self.reported else {"crop": NO_CROP, "text": "", "quality": 0}
        return self.model_copy(update={"evidence": self.evidence.model_copy(update=lost)})

    def in_lane(self, camera: str) -> InLane:
        whole = self.whole[1] if self.whole else self.last
        vehicle = self._pass(camera, closed=False)
        halted = self.before.time < self.last.time and self.last.apart(self.before) <= JITTER
        vehicle.confirmed &= not (self.has_new_text or self.withheld)
        return InLane(
            vehicle=vehicle,
            x=self.last.x,
            y=self.last.y,
            size=whole.size,
            reported=self.reported,
            settled=self.settled,
            visible=self.visible,
            resting=self.resting or halted,
            hidden=self.hidden,
            still=self.still,
            recording=self.recording,
            beside=self.beside,
        )

    def _pass(self, camera: str, *, closed: bool) -> Pass:
        votes, reason = self.reading
        region = votes.trait("region") or self.evidence.region
        return Pass(
            id=self.id,
            camera=camera,
            text=votes.text,
            confidence=round(votes.agreeing.confidence * (1 if self.sure else votes.majority), 4),
            confirmed=self.sure,
            first_seen=datetime.fromtimestamp(round(self.first.time, 3), UTC),
            last_seen=datetime.fromtimestamp(round(self.last.time, 3), UTC),
            direction=self.direction,
            region=region,
            box=self.evidence.box,
            closed=closed,
            reason=reason,
            state=votes.trait("state") if region in ("us", None) else None,
            printed=votes.trait("printed"),
        )

    @property
    def _trial(self) -> Votes | None:
        return self.obstruction.trial if self.obstruction else None

    def _vote(self, read: Read) -> None:
        if read.plate.reason:
            self.obstruction = self.obstruction or Obstruction.after(self.votes, read.position)
            driving = self.last.apart(read.position) > CRAWL or read.position == self.first
            self.obstruction.add(
                read.plate,
                read.weight,
                read.position,
                driving_past_edge=read.sighting.cut_off and driving,
            )
        elif self.obstruction is None or (trial := self.obstruction.trial) is None:
            self.votes.add(read.plate, read.weight)
        else:
            trial.add(read.plate, read.weight)
            if not self.announced:  # strays must not wear away a text that is confirmed
                self.votes.add(read.plate, read.weight)
            if self.obstruction.overruled(read.position, still=self.still):
                if self.announced:
                    self.votes.absorb(trial.tallies)
                elif self.obstruction.firm:
                    self.votes = trial
                self.obstruction.trial = None

    def _worth(self, evidence: Evidence) -> tuple[int, float]:
        return -self.errors(evidence.text), evidence.quality

    def _move(self, read: Read) -> None:
        """Only views of as much of the plate as it is known by can be compared."""
        known = 0 if self.reason else len(self.text)
        unlike = read.plate.reason == "partial" or len(read.plate.text) != known
        if read.sighting.cut_off or (known and unlike):
            return
        self.motion = self.motion or Motion.at(read.position, known)
        self.motion.add(read.position, known)


def _evidence(read: Read) -> Evidence:
    worth = read.weight
    if read.plate.reason:
        worth = CUT_OFF_WORTH if read.sighting.cut_off else UNREADABLE_WORTH
    return Evidence(
        text=read.plate.text,
        quality=worth * read.sighting.width,
        frame_key=read.info.key,
        crop=read.sighting.crop,
        box=read.plate.box,
    )
