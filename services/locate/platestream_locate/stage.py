"""The `locate` stage (A2): every plate's corners and rectified crop."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from platestream_locate.corners import CornerFitter, Fit
from platestream_locate.finder import Detection, Finder
from platestream_locate.geometry import CROP_WINDOW, bounds, box_quad, sides
from platestream_locate.interlace import combed_part, is_combed, one_field
from platestream_shared.arrays import Pixels, Quad, shared_area
from platestream_shared.errors import InputError
from platestream_shared.inference import Network
from platestream_shared.messages import Box, Frame, Polygon, Raster, Sighting, array_of
from platestream_shared.pictures import decode
from platestream_shared.stages import Resources

MAX_GUESSES, MAX_PLATES, CROWD = 64, 32, 4
NARROWEST, LOWEST = 30, 8
"""Below this size in pixels, nothing can be read."""
FIRST_PASS_SCORE, LOWEST_SCORE, SURE = 0.1, 0.4, 0.8
LENIENCY = 0.4
"""What is left of those two thresholds where the finder is sure."""
SAME_WIDTH, SAME_HEIGHT = 0.2, 0.45
WIDEST_CROP, WHOLE_SCORE = 320, 0.6
SAME_PLACE = 0.5
MAX_PASSES = 3
TOUCHED = 0.3
"""From this chance on, the place above or below a plate is searched for another."""
SETTLED = 0.08
"""Corners that moved less than this part of the plate's width need no further pass."""
CROP_ASPECTS, CROP_SHARE = (0.8, 8), 0.3
"""A picture of such a shape may be a crop, unless a plate has less than this part of its width."""
FILLING = 0.95
"""A plate with this part of the picture's width fills it."""
NEIGHBOUR_STEP = 1.1
"""From a plate to one that touches it, in plate heights."""
OVERLAPPING, MUCH_NARROWER = 0.6, 0.7
SCENELESS_WIDTH, SCENELESS_HEIGHT = 0.8, 0.5
"""A plate with more than these parts of the picture has no scene around it."""
EDGE_MARGIN = 0.04
"""Nearer to the picture's edge than this part of its size, a plate may be cut."""


class RoughOutline(NamedTuple):
    """A place to fit corners to."""

    quad: Quad
    sure: bool = False


class Scope(NamedTuple):
    """Which plates are wanted."""

    parts: list[Box] | None = None
    """If given, only those that touch one of these."""
    known: Sequence[Box] = ()
    """None at these places."""


EVERYWHERE = Scope()


class Locate:
    def __init__(self, resources: Resources) -> None:
        def network(name: str) -> Network:
            return Network(resources.model(name, __file__), resources.provider)

        self._find = Finder(network("finder.onnx"))
        self._fit = CornerFitter(network("corners.onnx"))

    def __call__(self, frames: list[Frame]) -> list[Frame]:
        for frame in frames:
            picture = frame.picture
            try:
                pixels = _take_pixels(frame)
            except InputError as error:
                frame.fail(str(error))
                continue
            frame.height, frame.width = pixels.shape
            found = self.sightings(pixels, _scope_of(frame))
            watched = [sighting for sighting in found if _watched(sighting, frame)]
            frame.sightings, frame.more_plates = watched[:MAX_PLATES], len(watched) > MAX_PLATES
            if frame.camera and frame.sightings and isinstance(picture, bytes):
                frame.evidence = picture
        return frames

    def sightings(self, pixels: Pixels, scope: Scope = EVERYWHERE) -> list[Sighting]:
        height, width = pixels.shape
        if width < NARROWEST or height < LOWEST:
            return []
        found = self._search(pixels, scope)
        combed = combed_part(pixels)
        if not (combed and (combed_parts := _within(combed, scope.parts))):
            return found
        # One field has half the detail, so it serves only for the plates that are combed.
        in_field = self._search(one_field(pixels), Scope(combed_parts, scope.known))
        from_field = [sighting for sighting in in_field if is_combed(pixels, _box(sighting))]
        taken = [_box(sighting) for sighting in from_field]
        return from_field + [
            sighting
            for sighting in found
            if all(shared_area(_box(sighting), box) < SAME_PLACE for box in taken)
        ]

    def _search(self, pixels: Pixels, scope: Scope) -> list[Sighting]:
        (height, width), (parts, known) = pixels.shape, scope
        guesses = self._find(pixels, parts)
        plates = self._settle(pixels, _new(guesses, known))
        # If the finder barely saw the plates that are there, it may well have missed others.
        if len(plates) >= CROWD or (plates and guesses[0].score < SURE):
            found = [*known, *(bounds(fit.quad) for fit in plates)]
            plates += self._settle(pixels, _new(self._find.closer(pixels, parts), found))
        plates += self._settle(pixels, _neighbours(plates))
        whole = box_quad((0, 0, width, height))
        widths = [sides(fit.quad)[0] for fit in plates]
        may_be_a_crop = CROP_ASPECTS[0] < width / height < CROP_ASPECTS[1]
        may_be_a_crop &= min(widths, default=width) > CROP_SHARE * width
        may_be_a_crop &= parts is None or any(_fills(box_quad(part), width) for part in parts)
        if may_be_a_crop:
            plates += self._settle(pixels, [RoughOutline(whole)])
        plates = _distinct(plates)
        # A crop may have lost the border that the networks go by, so it is also read as it stands.
        if (
            may_be_a_crop
            and width <= WIDEST_CROP
            and not any(_fills(fit.quad, width) for fit in plates)
        ):
            plates.append(Fit(whole, WHOLE_SCORE, max((fit.hidden for fit in plates), default=0)))
        return [sighting_at(pixels, fit.quad, fit.score, fit.hidden) for fit in plates]

    def filling(self, pixels: Pixels) -> list[Sighting]:
        """The plate that about fills the picture, if there is one. It needs no search."""
        height, width = pixels.shape
        if width < NARROWEST or height < LOWEST:
            return []
        fits = self._settle(pixels, [RoughOutline(box_quad((0, 0, width, height)), sure=True)])
        return [sighting_at(pixels, fit.quad, fit.score, fit.hidden) for fit in fits]

    def _settle(self, pixels: Pixels, guesses: list[RoughOutline]) -> list[Fit]:
        """Fit corners again and again, each time on a better rectified view."""
        plates = []
        for attempt in range(1, MAX_PASSES + 1):
            if not guesses:
                break
            fitted = self._fit(pixels, [guess.quad for guess in guesses])
            moving = []
            for guess, fit in zip(guesses, fitted, strict=True):
                # A plate with much bare paper looks like a sign here; the readers can tell.
                leniency = LENIENCY if guess.sure else 1
                if fit.score < FIRST_PASS_SCORE * leniency or not _plausible(fit.quad):
                    continue
                moved = np.abs(fit.quad - guess.quad).max() / sides(fit.quad)[0]
                if attempt == 1 or (moved >= SETTLED and attempt < MAX_PASSES):
                    moving.append(guess._replace(quad=fit.quad))
                elif fit.score >= LOWEST_SCORE * leniency:
                    plates.append(fit)
            guesses = _once_each(moving)
        return plates


def _box(sighting: Sighting) -> Box:
    return bounds(np.array(sighting.quad, np.float32))


def _within(area: Box, parts: list[Box] | None) -> list[Box]:
    """What lies in `area` of the parts that are searched."""
    if parts is None:
        return [area]
    return [
        (max(left, area[0]), max(top, area[1]), min(right, area[2]), min(bottom, area[3]))
        for left, top, right, bottom in parts
        if shared_area((left, top, right, bottom), area)
    ]


def _take_pixels(frame: Frame) -> Pixels:
    picture, pixels = frame.picture, frame.pixels
    frame.picture = frame.pixels = None
    if isinstance(picture, bytes):
        return decode(picture)
    return array_of(picture) if pixels is None else np.ascontiguousarray(pixels)


def _new(guesses: list[Detection], known: Sequence[Box]) -> list[RoughOutline]:
    outlines = [
        RoughOutline(box_quad(guess.box), guess.score > SURE)
        for guess in guesses
        if guess.box[2] - guess.box[0] >= NARROWEST
        and all(shared_area(guess.box, box) < SAME_PLACE for box in known)
    ]
    return _once_each(outlines[:MAX_GUESSES])


def _once_each(outlines: list[RoughOutline]) -> list[RoughOutline]:
    """Two levels of the search often find the same plate."""
    kept: dict[tuple[float, ...], RoughOutline] = {}
    for outline in outlines:
        box = bounds(outline.quad)
        width, height = box[2] - box[0], box[3] - box[1]
        reach = [SAME_WIDTH * width, SAME_HEIGHT * height] * 2
        if not any(
            all(abs(a - b) < near for a, b, near in zip(box, other, reach, strict=True))
            for other in kept
        ):
            kept[box] = outline
    return list(kept.values())


def _neighbours(plates: list[Fit]) -> list[RoughOutline]:
    """The finder takes two plates that touch for one."""
    guesses = []
    for fit in plates:
        down = (fit.quad[2:] - fit.quad[1::-1]).mean(0) * np.float32(NEIGHBOUR_STEP)
        beside = [(fit.above, fit.quad - down), (fit.below, fit.quad + down)]
        guesses += [RoughOutline(quad) for chance, quad in beside if chance > TOUCHED]
    return guesses


def _scope_of(frame: Frame) -> Scope:
    """Where a camera saw something move, which is within its zones; else the zones, if any."""
    if frame.camera and frame.camera.moved is not None:
        return Scope(frame.camera.moved, frame.camera.standing)
    size = np.array([frame.width, frame.height])
    return Scope([bounds(size * zone) for zone in frame.options.zones] or None)


def _watched(sighting: Sighting, frame: Frame) -> bool:
    def within(polygons: list[Polygon]) -> bool:
        centre = (np.mean(sighting.quad, 0) / np.array([frame.width, frame.height])).tolist()
        return any(
            cv2.pointPolygonTest(np.array(p, np.float32), centre, False) >= 0 for p in polygons
        )

    zones, masks = frame.options.zones, frame.options.masks
    return (not zones or within(zones)) and not (masks and within(masks))


def _fills(quad: Quad, width: int) -> bool:
    return sides(quad)[0] > FILLING * width


def _plausible(quad: Quad) -> bool:
    width, height = sides(quad)
    return width >= NARROWEST and height >= LOWEST and cv2.isContourConvex(quad)


def _distinct(plates: list[Fit]) -> list[Fit]:
    """Of overlapping plates keep one. Size counts, as a piece of a plate looks like a plate.

    So does the recess around one. A much narrower plate inside another is left to the readers.
    """
    kept: list[Fit] = []
    for fit in sorted(plates, key=lambda fit: -fit.score * cv2.contourArea(fit.quad) ** 0.25):
        box = bounds(fit.quad)
        width = sides(fit.quad)[0]
        rivals = [
            other.quad for other in kept if shared_area(box, bounds(other.quad)) >= OVERLAPPING
        ]
        if all(fit.score > SURE and width < MUCH_NARROWER * sides(rival)[0] for rival in rivals):
            kept.append(fit)
    return kept


def _cut_off(quad: Quad, frame_width: int, frame_height: int) -> bool:
    """Whether the frame's edge may hide a part. A crop of a plate has no scene to be cut from."""
    left, top, right, bottom = bounds(quad)
    width, height = sides(quad)
    is_wide = right - left > SCENELESS_WIDTH * frame_width
    if is_wide and bottom - top > SCENELESS_HEIGHT * frame_height:
        return False
    beside, above = min(left, frame_width - right), min(top, frame_height - bottom)
    return beside < EDGE_MARGIN * width or above < EDGE_MARGIN * height


def sighting_at(pixels: Pixels, quad: Quad, score: float, hidden: float = 0) -> Sighting:
    width, height = sides(quad)
    return Sighting(
        quad=[(round(x, 1), round(y, 1)) for x, y in quad.tolist()],
        aspect=width / height,
        width=width,
        score=score,
        hidden=hidden,
        cut_off=_cut_off(quad, *pixels.shape[::-1]),
        crop=Raster.of(CROP_WINDOW.cut(pixels, quad)),
    )
