"""Keeping a plate covered in the frames where the search misses it.

A plate is followed by its looks from each frame in which it was found, both forwards and backwards
in time. Lengths are in frames and not in seconds, so that they also bound the memory.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

import cv2
import numpy as np

from platestream_locate.sweep import Finding
from platestream_shared.arrays import Floats, Pixels, shared_area
from platestream_shared.messages import Box

LOOK_AHEAD, RELEASED_AT_ONCE = 24, 12
"""A frame is let go once so many later ones have been searched."""
MAX_FOLLOWED, FOLLOWED_PER_FINDING = 60, 4
"""For how many frames a plate is followed. A doubtful one has to earn them."""
MAX_COASTED, COASTING_GROWTH = 4, 0.06
"""Where its looks are lost too, the cover keeps its course for so many frames, and grows."""
TEMPLATE_WIDTH, SURROUNDINGS = 48, 1.4
"""A plate's looks are so many pixels wide, and span so many times its cover."""
MAX_JUMP = 0.8
"""How far from its course a plate is sought, in widths of its cover."""
MIN_LIKENESS, STALE_LIKENESS = 0.6, 0.85
MIN_CONTRAST = 2
SAME_PLATE, MAX_SIZE_CHANGE = 0.3, 2.5


@dataclass
class SearchedFrame[Picture]:
    picture: Picture
    grey: Pixels
    findings: list[Finding]
    followed: list[Box] = field(default_factory=list)

    @property
    def boxes(self) -> list[Box]:
        return [finding.box for finding in self.findings] + self.followed


class Follower[Picture]:
    """Takes a video's frames in order, and gives them back later with `followed` filled in."""

    def __init__(self) -> None:
        self._held: list[SearchedFrame[Picture]] = []
        self._forwards = _Pass()

    def add(self, searched: SearchedFrame[Picture]) -> list[SearchedFrame[Picture]]:
        self._forwards.step(searched.grey, searched.findings, searched.followed)
        self._held.append(searched)
        if len(self._held) < LOOK_AHEAD + RELEASED_AT_ONCE:
            return []
        return self._release(RELEASED_AT_ONCE)

    def finish(self) -> list[SearchedFrame[Picture]]:
        return self._release(len(self._held))

    def _release(self, count: int) -> list[SearchedFrame[Picture]]:
        released, self._held = self._held[:count], self._held[count:]
        backwards = _Pass()
        for searched in reversed(self._held):  # their turn comes when more is known
            backwards.step(searched.grey, searched.findings, [])
        for searched in reversed(released):
            backwards.step(searched.grey, searched.findings, searched.followed)
        return released


class _Pass:
    """The plates that are being followed in one direction of time."""

    def __init__(self) -> None:
        self._trails: list[_Trail] = []

    def step(self, grey: Pixels, findings: list[Finding], followed: list[Box]) -> None:
        unclaimed = list(findings)
        missed = []
        for trail in self._trails:
            if finding := _nearest(trail.expected(), unclaimed):
                unclaimed.remove(finding)
                trail.found(finding, grey)
            else:
                missed.append(trail)
        for trail in missed:
            box = trail.sought(grey)
            if finding := _nearest(box, unclaimed):
                unclaimed.remove(finding)
                trail.found(finding, grey)
            elif _nearest(box, findings):
                self._trails.remove(trail)  # another trail has the same plate
            else:
                trail.missed(box, followed)
        self._trails = [trail for trail in self._trails if len(trail.gap) < MAX_FOLLOWED]
        self._trails += [_Trail(finding, grey) for finding in unclaimed]


class _Trail:
    """One plate. Its boxes are arrays here, to be moved and mixed."""

    def __init__(self, finding: Finding, grey: Pixels) -> None:
        self._box = self._last_found = np.array(finding.box)
        self._velocity = np.zeros(4)
        self._looks = _Template(grey, self._box)
        self._coasted = 0
        self._credit = _credit(finding)
        self.gap: list[list[Box]] = []
        """The `followed` of each frame since the last finding."""

    def expected(self) -> Floats:
        expected: Floats = self._box + self._velocity
        return expected

    def found(self, finding: Finding, grey: Pixels) -> None:
        box = np.array(finding.box)
        if self._coasted:  # it was lost on the way, so a straight line is the best guess
            line = np.linspace(self._last_found, box, len(self.gap) + 2)[1:-1]
            for between, followed in zip(line, self.gap, strict=True):
                _add(between, followed)
        self._velocity = _shift(self._last_found, box) / (len(self.gap) + 1)
        self._box = self._last_found = box
        self._looks = _Template(grey, box)
        self._coasted = 0
        self.gap = []
        self._credit += _credit(finding)

    def sought(self, grey: Pixels) -> Floats:
        """Where the plate seems to be in a frame that has no finding on its course."""
        if self._has_cover():
            box, likeness = self._looks.most_alike(grey, self.expected())
            if likeness >= MIN_LIKENESS:
                self._velocity = _shift(self._box, box)
                if likeness < STALE_LIKENESS:
                    self._looks = _Template(grey, box)
                return box
        self._coasted += 1
        return self.expected()

    def missed(self, box: Floats, followed: list[Box]) -> None:
        self._box = box
        if self._has_cover():
            _add(_scaled(box, 1 + 2 * COASTING_GROWTH * self._coasted), followed)
        self.gap.append(followed)

    def _has_cover(self) -> bool:
        return len(self.gap) < self._credit and self._coasted <= MAX_COASTED


def _credit(finding: Finding) -> int:
    return MAX_FOLLOWED if finding.sure else FOLLOWED_PER_FINDING


def _nearest(box: Floats, findings: Iterable[Finding]) -> Finding | None:
    own = box.tolist()
    best = None
    most_shared = SAME_PLATE
    for finding in findings:
        shared = shared_area(own, finding.box)
        size_change = (finding.box[2] - finding.box[0]) / (own[2] - own[0])
        if shared > most_shared and 1 / MAX_SIZE_CHANGE < size_change < MAX_SIZE_CHANGE:
            best, most_shared = finding, shared
    return best


def _add(box: Floats, followed: list[Box]) -> None:
    left, top, right, bottom = box.tolist()
    followed.append((left, top, right, bottom))


def _centre(box: Floats) -> Floats:
    centre: Floats = (box[:2] + box[2:]) / 2
    return centre


def _shift(start: Floats, end: Floats) -> Floats:
    return np.tile(_centre(end) - _centre(start), 2)


def _scaled(box: Floats, factor: float) -> Floats:
    centre = np.tile(_centre(box), 2)
    scaled: Floats = centre + (box - centre) * factor
    return scaled


class _Template:
    """A small picture of a plate and its surroundings."""

    def __init__(self, grey: Pixels, box: Floats) -> None:
        width, height = (box[2:] - box[:2]) * SURROUNDINGS
        self._step = width / TEMPLATE_WIDTH
        self._size = np.array([TEMPLATE_WIDTH, max(1, round(height / self._step))])
        self._template = self._view(grey, box, self._size)

    def most_alike(self, grey: Pixels, near: Floats) -> tuple[Floats, float]:
        """The place around `near` that looks most like this, and how much so."""
        if self._template.std() < MIN_CONTRAST:  # a blank patch is like anything
            return near, 0
        reach = round(MAX_JUMP * TEMPLATE_WIDTH / SURROUNDINGS)
        scene = self._view(grey, near, self._size + 2 * reach)
        likenesses = cv2.matchTemplate(scene, self._template, cv2.TM_CCOEFF_NORMED)
        _, likeness, _, place = cv2.minMaxLoc(likenesses)
        return near + np.tile(np.subtract(place, reach) * self._step, 2), likeness

    def _view(self, grey: Pixels, around: Floats, size: Floats) -> Pixels:
        """Each sample is the mean of four, so that fine print does not alias."""
        left, top = _centre(around) - size * self._step / 2
        fine = cv2.warpAffine(
            grey,
            np.array([[self._step / 2, 0, left], [0, self._step / 2, top]]),
            (size * 2).tolist(),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        return cv2.resize(fine, size.tolist(), interpolation=cv2.INTER_AREA)
