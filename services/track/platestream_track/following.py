"""Sparing the readers a confirmed plate, while it looks as it did when they last read it."""

from dataclasses import dataclass

import cv2

from platestream_shared.arrays import Pixels, shared_area
from platestream_shared.messages import Frame, Sighting
from platestream_shared.resizing import halved
from platestream_shared.results import Plate
from platestream_track.position import Position
from platestream_track.track import Track
from platestream_track.tracker import Tracker

READ_AGAIN_SECONDS = 1.0
MAX_GROWTH = 1.5
"""A nearer view may correct the text, and makes better evidence."""
MAX_HIDDEN = 0.2
SLACK_X, SLACK_Y = 3, 2
"""Crops are compared at a quarter of their size, shifted by up to so many pixels."""
MIN_LIKENESS = 0.6
"""A correlation. It tells a plate from a cover, and the place tells it from the next plate."""
SLOW_SPEED, SKIP_SECONDS = 5.0, 0.3
"""While known plates move at under so many widths a second, frames this close are left out."""
JUST_SEEN_SECONDS = 0.5


@dataclass(frozen=True)
class LastRead:
    plate: Plate
    look: Pixels
    width: float
    time: float


class Follower:
    """For one camera, in the process that both reads and tracks its frames."""

    def __init__(self) -> None:
        self._reads: dict[str, LastRead] = {}
        """By their text."""

    def take_known(self, frame: Frame, tracker: Tracker) -> list[tuple[Plate, Sighting]]:
        """Take the sightings that need no reading out of a frame that `locate` has done."""
        time = frame.captured_at
        self._reads = {
            text: read
            for text, read in self._reads.items()
            if 0 <= time - read.time < READ_AGAIN_SECONDS
        }
        known = [
            (track.expected_at(time), self._reads[track.text])
            for track in tracker.tracks
            if track.visible and _needs_no_reads(track) and track.text in self._reads
        ]
        if not known:
            return []
        boxes = [sighting.box(frame) for sighting in frame.sightings]
        followed, unread = [], []
        for sighting, box in zip(frame.sightings, boxes, strict=True):
            position = Position.of(box, time)
            alone = sum(shared_area(box, b) > 0 for b in boxes) == 1
            here = [read for expected, read in known if expected.overlaps(position)]
            if alone and len(here) == 1 and _looks_the_same(here[0], sighting):
                plate = here[0].plate.model_copy(update={"box": box, "quad": sighting.quad})
                sighting.followed = True
                followed.append((plate, sighting))
            else:
                unread.append(sighting)
        frame.sightings = unread
        return followed

    def remember(self, frame: Frame) -> None:
        """The frame has been through `refine`."""
        for plate, sighting in zip(frame.plates, frame.sightings, strict=True):
            if plate.confirmed:
                read = LastRead(plate, _look(sighting), sighting.width, frame.captured_at)
                self._reads[plate.text] = read


def can_skip(tracker: Tracker, seconds_since_read: float) -> bool:
    """Whether a frame can add little: slow traffic that is all known explains its motion."""
    near = [t for t in tracker.tracks if tracker.clock - t.last.time <= JUST_SEEN_SECONDS]
    moving = [track for track in near if track.visible and not track.resting]
    return (
        0 <= seconds_since_read < SKIP_SECONDS
        and bool(moving)
        and all(track.reported for track in near)
        and all(_needs_no_reads(track) and track.speed < SLOW_SPEED for track in moving)
    )


def _needs_no_reads(track: Track) -> bool:
    """Until a pass is told, and so can open a gate, every frame of it is read."""
    return track.reported and track.sure and not track.on_trial


def _looks_the_same(read: LastRead, sighting: Sighting) -> bool:
    if sighting.cut_off or sighting.hidden > MAX_HIDDEN or sighting.width > MAX_GROWTH * read.width:
        return False
    middle = read.look[SLACK_Y:-SLACK_Y, SLACK_X:-SLACK_X]
    likeness = cv2.matchTemplate(_look(sighting), middle, cv2.TM_CCOEFF_NORMED)
    return bool(likeness.max() >= MIN_LIKENESS)


def _look(sighting: Sighting) -> Pixels:
    return halved(sighting.crop.array, 2)
