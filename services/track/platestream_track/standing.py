"""Leaving a standing plate alone while its own pixels stay the same, whatever moves around it."""

from dataclasses import dataclass

import cv2

from platestream_shared.arrays import Pixels
from platestream_shared.messages import Box
from platestream_shared.resizing import halved
from platestream_track.track import Track
from platestream_track.tracker import Tracker

CHANGED_LEVELS, CHANGED_SHARE = 12, 0.02
"""A plate has changed if this share of it has, by so many grey levels."""
READS_AFTER_CHANGE = 4
SURE_SECONDS, DOUBTFUL_SECONDS = 10.0, 1.0
"""How often a plate is read although it stands still."""
DOUBT_SECONDS = 30.0
"""One that is still not confirmed after standing for so long is read as rarely as a sure one."""
LOST_SECONDS = 3.0
"""A standing plate that was not found is looked for until then, though nothing moves there."""


@dataclass
class Patch:
    """How a plate has looked since it last changed."""

    box: Box
    pixels: Pixels
    reads: int = 0
    read_at: float = 0


class StandingPlates:
    def __init__(self) -> None:
        self._patches: dict[str, Patch] = {}
        """By track."""

    def sort(self, tracker: Tracker, pixels: Pixels, time: float) -> tuple[list[Box], list[Box]]:
        """For a frame about to be searched: places to leave alone, and to look at anyway."""
        patches, self._patches = self._patches, {}
        spared, wanted = [], []
        for track in tracker.tracks:
            box = track.last.box
            in_doubt = _in_doubt(track, time)
            if not (track.visible and track.resting and track.reported):
                if in_doubt:
                    wanted.append(box)
                continue
            patch = patches.get(track.id)
            if patch is None or not _is_the_same(patch, pixels):
                patch = Patch(box, _cut(pixels, box))
            self._patches[track.id] = patch
            patience = DOUBTFUL_SECONDS if in_doubt else SURE_SECONDS
            if patch.reads >= READS_AFTER_CHANGE and 0 <= time - patch.read_at < patience:
                spared.append(box)
            else:
                patch.reads, patch.read_at = patch.reads + 1, time
                wanted.append(box)
        return spared, wanted


def _in_doubt(track: Track, time: float) -> bool:
    if not track.visible:
        return track.resting and time - track.last.time < LOST_SECONDS
    return (track.on_trial or not track.sure) and time - track.rest.time < DOUBT_SECONDS


def _cut(pixels: Pixels, box: Box) -> Pixels:
    """At half its size, which evens out the grain."""
    left, top, right, bottom = (max(0, round(edge)) for edge in box)
    part = pixels[top:bottom, left:right]
    return halved(part) if min(part.shape) >= 2 else part.copy()


def _is_the_same(patch: Patch, pixels: Pixels) -> bool:
    if not patch.pixels.size:
        return False
    difference = cv2.absdiff(patch.pixels, _cut(pixels, patch.box))
    return bool((difference > CHANGED_LEVELS).mean() < CHANGED_SHARE)
