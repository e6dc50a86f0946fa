"""The `locate` stage (A2): every plate's corners and rectified crop."""

import cv2
import numpy as np

from platestream_locate.corners import CornerFitter
from platestream_locate.finder import Finder, Guess
from platestream_locate.geometry import CROP_WINDOW, bounds, box_quad, sides
from platestream_shared.arrays import Pixels, Quad, shared_area
from platestream_shared.errors import InputError
from platestream_shared.inference import Network
from platestream_shared.messages import Frame, Polygon, Raster, Sighting, array_of
from platestream_shared.pictures import decode
from platestream_shared.stages import Resources

MOST_GUESSES, MOST_PLATES, CROWD = 64, 32, 4
NARROWEST, LOWEST = 30, 8
"""Below this size in pixels, nothing can be read."""
FIRST_PASS_SCORE, LOWEST_SCORE, SURE = 0.1, 0.4, 0.8
WIDEST_CROP, WHOLE_SCORE = 320, 0.6
MOST_PASSES = 3
SETTLED = 0.06
"""Corners that moved less than this part of the plate's width need no further pass."""


class Locate:
    def __init__(self, resources: Resources) -> None:
        def network(name: str) -> Network:
            return Network(resources.model(name, __file__), resources.provider)

        self._find = Finder(network("finder.onnx"))
        self._fit = CornerFitter(network("corners.onnx"))

    def __call__(self, frames: list[Frame]) -> list[Frame]:
        for frame in frames:
            picture, frame.picture = frame.picture, None
            try:
                pixels = decode(picture) if isinstance(picture, bytes) else array_of(picture)
            except InputError as error:
                frame.fail(str(error))
                continue
            frame.height, frame.width = pixels.shape
            frame.sightings = [s for s in self.sightings(pixels) if _watched(s, frame)]
            if frame.camera and frame.sightings and isinstance(picture, bytes):
                frame.evidence = picture
        return frames

    def sightings(self, pixels: Pixels) -> list[Sighting]:
        height, width = pixels.shape
        if width < NARROWEST or height < LOWEST:
            return []
        plates = self._settle(pixels, _new(self._find(pixels), []))
        if len(plates) >= CROWD:
            plates += self._settle(pixels, _new(self._find.closer(pixels), plates))
        whole, widths = box_quad((0, 0, width, height)), [sides(quad)[0] for quad, _ in plates]
        may_be_a_crop = 0.8 < width / height < 8 and min(widths, default=width) > 0.3 * width
        if may_be_a_crop:
            plates += self._settle(pixels, [whole])
        plates = _distinct(plates)[:MOST_PLATES]
        # A crop may have lost the border that the networks go by, so it is also read as it stands.
        if (
            may_be_a_crop
            and width <= WIDEST_CROP
            and not any(_fills(quad, width) for quad, _ in plates)
        ):
            plates.append((whole, WHOLE_SCORE))
        return [sighting_at(pixels, quad, score) for quad, score in plates]

    def _settle(self, pixels: Pixels, guesses: list[Quad]) -> list[tuple[Quad, float]]:
        """Fit corners again and again, each time on a better rectified view."""
        plates = []
        for attempt in range(1, MOST_PASSES + 1):
            if not guesses:
                break
            fitted, moving = self._fit(pixels, guesses), []
            for guess, (quad, score) in zip(guesses, fitted, strict=True):
                if score < FIRST_PASS_SCORE or not _plausible(quad):
                    continue
                settled = attempt > 1 and np.abs(quad - guess).max() < SETTLED * sides(quad)[0]
                if not settled and attempt < MOST_PASSES:
                    moving.append(quad)
                elif score >= LOWEST_SCORE:
                    plates.append((quad, score))
            guesses = moving
        return plates


def _new(guesses: list[Guess], plates: list[tuple[Quad, float]]) -> list[Quad]:
    known = [bounds(quad) for quad, _ in plates]
    return [
        box_quad(guess.box)
        for guess in guesses
        if guess.box[2] - guess.box[0] >= NARROWEST
        and all(shared_area(guess.box, box) < 0.5 for box in known)
    ][:MOST_GUESSES]


def _watched(sighting: Sighting, frame: Frame) -> bool:
    def within(polygons: list[Polygon]) -> bool:
        centre = np.mean(sighting.quad, 0) / (frame.width, frame.height)
        return any(
            cv2.pointPolygonTest(np.array(p, np.float32), centre, False) >= 0 for p in polygons
        )

    zones, masks = frame.options.zones, frame.options.masks
    return (not zones or within(zones)) and not (masks and within(masks))


def _fills(quad: Quad, width: int) -> bool:
    return sides(quad)[0] > 0.95 * width


def _plausible(quad: Quad) -> bool:
    width, height = sides(quad)
    return width >= NARROWEST and height >= LOWEST and cv2.isContourConvex(quad)


def _distinct(plates: list[tuple[Quad, float]]) -> list[tuple[Quad, float]]:
    """Of overlapping plates keep one. Size counts, as a piece of a plate looks like a plate.

    So does the recess around one. A much narrower plate inside another is left to the readers.
    """
    kept: list[tuple[Quad, float]] = []
    for quad, score in sorted(plates, key=lambda p: -p[1] * cv2.contourArea(p[0]) ** 0.25):
        rivals = [other for other, _ in kept if shared_area(bounds(quad), bounds(other)) >= 0.6]
        if all(score > SURE and sides(quad)[0] < 0.7 * sides(rival)[0] for rival in rivals):
            kept.append((quad, score))
    return kept


def _cut_off(quad: Quad, frame_width: int, frame_height: int) -> bool:
    """Whether the frame's edge may hide a part. A crop of a plate has no scene to be cut from."""
    left, top, right, bottom = bounds(quad)
    width, height = sides(quad)
    if right - left > 0.8 * frame_width and bottom - top > 0.5 * frame_height:
        return False
    beside, above = min(left, frame_width - right), min(top, frame_height - bottom)
    return beside < 0.04 * width or above < 0.04 * height


def sighting_at(pixels: Pixels, quad: Quad, score: float) -> Sighting:
    width, height = sides(quad)
    return Sighting(
        quad=[(round(x, 1), round(y, 1)) for x, y in quad.tolist()],
        aspect=width / height,
        width=width,
        score=score,
        cut_off=_cut_off(quad, *pixels.shape[::-1]),
        crop=Raster.of(CROP_WINDOW.cut(pixels, quad)),
    )
