"""A thorough search for whatever may be a plate, readable or not, so that it can be covered.

Unlike the `locate` stage it searches every pixel, takes doubtful guesses, and has no limit on
their number.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from platestream_locate.corners import CornerFitter, Fit
from platestream_locate.finder import CELL, Detection, Finder, shrink
from platestream_locate.geometry import bounds, box_quad
from platestream_locate.interlace import may_be_combed, one_field
from platestream_shared.arrays import Pixels, Quad, shared_area
from platestream_shared.inference import Network
from platestream_shared.messages import Box
from platestream_shared.stages import Resources

LOWEST_SCORE = 0.27
LOWEST_SIDEWAYS_SCORE = 0.45
TILE, OVERLAP = 1280, 96
"""A large picture is searched in tiles. A plate wider than the overlap shows on a coarser level."""
COARSEST = 64
"""The last level is the first whose longer side is within this."""
NARROWEST_ON_COARSE = 16
"""What is narrower than this on a shrunken level shows better on the one before."""
ENLARGING, MAX_PIXELS_TO_ENLARGE = 1.5, 640 * 360
NARROWEST_ENLARGED, WIDEST_ENLARGED = 16, 48
FITTED_AT_ONCE = 64
FIT_WEIGHT, SIZE_WEIGHT, SMALL, LARGE = 0.6, 0.8, 16, 128
"""Evidence is the sum of both networks' log odds, less some for each doubling of the size from
small to large: a large plate leaves less doubt, and a large false cover does more harm."""
LOWEST_EVIDENCE, SURE_EVIDENCE = -1.2, 1.5
UPRIGHT_EVIDENCE, SIDEWAYS_EVIDENCE = 3, 1.5
"""A plate with the first shows that the picture is upright, and with the second that it is not."""
NEARLY_AS_GOOD = 3
FITTED, SURE_FIT, SURE_GUESS = 0.3, 0.95, 0.5
MARGIN_X, MARGIN_Y, MARGIN_PIXELS = 0.05, 0.1, 0.75
SAME_PLACE, WITHIN = 0.6, 0.9
WIDEST_CROP_SHAPE, TALLEST_CROP_SHAPE = 8, 0.8


@dataclass(frozen=True)
class Finding:
    box: Box
    """What to cover, with a margin. It may reach beyond the picture."""
    sure: bool


@dataclass(frozen=True)
class _Suspect:
    guess: Detection
    fit: Fit
    evidence: float

    @property
    def is_fitted(self) -> bool:
        quad = self.fit.quad
        in_place = cv2.isContourConvex(quad) and shared_area(self.guess.box, bounds(quad)) > 0
        return self.fit.score >= FITTED and in_place


class Sweep:
    def __init__(self, resources: Resources) -> None:
        finder, corners = (
            Network(resources.model(name, __file__), resources.provider)
            for name in ("finder.onnx", "corners.onnx")
        )
        self._finder = Finder(finder, LOWEST_SCORE, max_cells=((TILE + OVERLAP) // CELL) ** 2)
        self._fit = CornerFitter(corners)

    def __call__(self, pixels: Pixels) -> list[Finding]:
        suspects = self._search(pixels)
        findings = _findings(suspects)
        if may_be_combed(pixels):  # each field shows a moving plate in another place
            for rows in (pixels, np.roll(pixels, -1, axis=0)):
                findings += _findings(self._search(one_field(rows)))
        if self._lies_on_its_side(pixels, _best(suspects)):
            findings += self._sideways(pixels)
        return _without_repeats(findings)

    def _search(self, pixels: Pixels) -> list[_Suspect]:
        guesses = [*self._guesses(pixels, pixels), *self._small_guesses(pixels)]
        height, width = pixels.shape
        if TALLEST_CROP_SHAPE < width / height < WIDEST_CROP_SHAPE:  # it may be a plate by itself
            guesses.append(Detection((0, 0, width, height), LOWEST_SCORE))
        suspects = self._suspects(pixels, guesses)
        return self._refitted(
            pixels, [each for each in suspects if each.evidence >= LOWEST_EVIDENCE]
        )

    def _lies_on_its_side(self, pixels: Pixels, best_upright: float) -> bool:
        """As one does that has lost its rotation tag. That is rare, so this is a quick look."""
        if best_upright >= UPRIGHT_EVIDENCE:
            return False
        turned = cv2.rotate(shrink(pixels, 2), cv2.ROTATE_90_CLOCKWISE)
        guesses = [g for g in self._guesses(turned, turned) if g.score >= LOWEST_SIDEWAYS_SCORE]
        suspects = self._suspects(turned, guesses) + self._suspects(turned, guesses, inverted=True)
        return _best(suspects) > max(best_upright, SIDEWAYS_EVIDENCE)

    def _sideways(self, pixels: Pixels) -> Iterator[Finding]:
        """From whichever quarter turn shows plates best."""
        height, width = pixels.shape
        clockwise = self._search(cv2.rotate(pixels, cv2.ROTATE_90_CLOCKWISE))
        anticlockwise = self._search(cv2.rotate(pixels, cv2.ROTATE_90_COUNTERCLOCKWISE))
        best = max(clockwise, anticlockwise, key=_best)
        for finding in _findings(best):
            left, top, right, bottom = finding.box
            if best is clockwise:
                yield Finding((top, height - right, bottom, height - left), finding.sure)
            else:
                yield Finding((width - bottom, left, width - top, right), finding.sure)

    def _guesses(self, level: Pixels, pixels: Pixels) -> Iterator[Detection]:
        """On each level, where the next is half as large, so that every plate shows on several."""
        zoom = np.tile(np.divide(pixels.shape, level.shape)[::-1], 2)
        for y in range(0, max(1, level.shape[0] - OVERLAP), TILE):
            for x in range(0, max(1, level.shape[1] - OVERLAP), TILE):
                tile = level[y : y + TILE + OVERLAP, x : x + TILE + OVERLAP]
                for guess in self._finder.unshrunk(tile):
                    if level is not pixels and guess.box[2] - guess.box[0] < NARROWEST_ON_COARSE:
                        continue
                    left, top, right, bottom = (np.add(guess.box, (x, y, x, y)) * zoom).tolist()
                    yield Detection((left, top, right, bottom), guess.score)
        if max(level.shape) > COARSEST:
            yield from self._guesses(shrink(level, 2), pixels)

    def _small_guesses(self, pixels: Pixels) -> Iterator[Detection]:
        """From an enlarged copy, if the picture is so small that this costs little."""
        if pixels.size > MAX_PIXELS_TO_ENLARGE:
            return
        enlarged = cv2.resize(
            pixels, None, fx=ENLARGING, fy=ENLARGING, interpolation=cv2.INTER_CUBIC
        )
        for guess in self._finder.unshrunk(enlarged):
            left, top, right, bottom = (edge / ENLARGING for edge in guess.box)
            if NARROWEST_ENLARGED < right - left < WIDEST_ENLARGED:
                yield Detection((left, top, right, bottom), guess.score)

    def _suspects(
        self, pixels: Pixels, guesses: list[Detection], *, inverted: bool = False
    ) -> list[_Suspect]:
        """With `inverted`, as plates that are upside down."""
        quads = [box_quad(guess.box) for guess in guesses]
        fits = self._fits(
            pixels, [np.roll(quad, 2, axis=0) for quad in quads] if inverted else quads
        )
        pairs = zip(guesses, fits, strict=True)
        return [_Suspect(guess, fit, _evidence(guess, fit)) for guess, fit in pairs]

    def _refitted(self, pixels: Pixels, suspects: list[_Suspect]) -> list[_Suspect]:
        """A coarse level's box is too large for one fit to bring it down to the plate."""
        fitted = [each for each in suspects if each.is_fitted]
        fits = self._fits(pixels, [each.fit.quad for each in fitted])
        refitted = [replace(each, fit=fit) for each, fit in zip(fitted, fits, strict=True)]
        return refitted + [each for each in suspects if not each.is_fitted]

    def _fits(self, pixels: Pixels, quads: list[Quad]) -> Iterator[Fit]:
        for start in range(0, len(quads), FITTED_AT_ONCE):
            yield from self._fit(pixels, quads[start : start + FITTED_AT_ONCE])


def _best(suspects: list[_Suspect]) -> float:
    return max((suspect.evidence for suspect in suspects), default=-math.inf)


def _findings(suspects: list[_Suspect]) -> list[Finding]:
    """Each plate's best view, and those nearly as good, since any may show only a part of it."""
    taken: list[tuple[Box, float]] = []
    for suspect in sorted(suspects, key=lambda suspect: -suspect.evidence):
        better = [other for box, other in taken if shared_area(suspect.guess.box, box) > SAME_PLACE]
        if not better:
            taken.append((_with_margin(_extent(suspect)), suspect.evidence))
        elif suspect.is_fitted and suspect.evidence >= max(better) - NEARLY_AS_GOOD:
            taken.append((_with_margin(bounds(suspect.fit.quad)), suspect.evidence))
    return [Finding(box, evidence >= SURE_EVIDENCE) for box, evidence in taken]


def _evidence(guess: Detection, fit: Fit) -> float:
    size = min(max(math.sqrt(_area(guess.box)), SMALL), LARGE)
    log_odds = _log_odds(guess.score) + FIT_WEIGHT * _log_odds(fit.score)
    return log_odds - SIZE_WEIGHT * math.log2(size / SMALL)


def _log_odds(chance: float) -> float:
    tiny = 1e-6
    return math.log((chance + tiny) / (1 - chance + tiny))


def _extent(suspect: _Suspect) -> Box:
    """The corners are the more exact. Where they may miss a part, the finder's box counts too."""
    guess, fit = suspect.guess, suspect.fit
    if not suspect.is_fitted:
        return guess.box
    plain = fit.score > SURE_FIT and max(fit.hidden, fit.above, fit.below) < FITTED
    if plain or guess.score < SURE_GUESS:
        return bounds(fit.quad)
    return _union(guess.box, bounds(fit.quad))


def _union(one: Box, other: Box) -> Box:
    lefts, tops, rights, bottoms = zip(one, other, strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)


def _area(box: Box) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])


def _with_margin(box: Box) -> Box:
    left, top, right, bottom = box
    x, y = MARGIN_X * (right - left) + MARGIN_PIXELS, MARGIN_Y * (bottom - top) + MARGIN_PIXELS
    return left - x, top - y, right + x, bottom + y


def _without_repeats(findings: list[Finding]) -> list[Finding]:
    """Views of one plate become one finding, which holds them all."""
    kept: list[Finding] = []
    for finding in sorted(findings, key=lambda finding: -_area(finding.box)):
        for index, larger in enumerate(kept):
            if shared_area(finding.box, larger.box) >= WITHIN:
                kept[index] = Finding(_union(finding.box, larger.box), finding.sure or larger.sure)
                break
        else:
            kept.append(finding)
    return kept
