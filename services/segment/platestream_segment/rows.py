"""Where the rows of text lie, and each one levelled into a strip of standard height."""

from functools import cache
from statistics import median
from typing import NamedTuple

import cv2
import numpy as np

from platestream_segment.binarize import INK
from platestream_shared.arrays import Ints, Pixels

STRIP_HEIGHT, TEXT_HEIGHT = 40, 30
MARGIN = (STRIP_HEIGHT - TEXT_HEIGHT) // 2
DROP = 0.2
"""Janota's rule: the text ends where the row profile falls by this part of the width."""
WIDEST_TWO_ROW_PLATE = 2.7
MAX_BLOBS = 40
_FRAME_LINE = np.ones((1, 49), np.uint8)
_LEANS = np.array([0, 2, -2, 4, -4, 6, -6, 9, -9])  # pixels from a strip's bottom to its top
_SLABS = 5


class Blob(NamedTuple):
    x: float
    y: float
    width: int
    height: int


class Line(NamedTuple):
    middle: float
    """The height of the text's middle at x = 0."""
    slope: float
    height: float
    character_width: float


def text_limits(profile: Ints, width: float, reach: int = 0) -> tuple[int, int]:
    """Janota's search from the centre outward: the first row of text and the one after its last.

    Drops within `reach` of the centre are the characters' own bars, and are passed over.
    """
    rows = profile.tolist()
    centre = len(profile) // 2

    def ends(inner: int, outer: int) -> bool:
        return bool(rows[inner] - rows[outer] > DROP * width or rows[outer] == 0)

    top = next((y for y in range(centre - reach, 0, -1) if ends(y, y - 1)), 0)
    last = len(rows) - 1
    return top, next((y for y in range(centre + reach, last) if ends(y, y + 1)), last) + 1


def find_lines(ink: Pixels, aspect: float) -> list[Line]:
    """One or two lines, the upper first."""
    height, width = ink.shape
    mask: Pixels = (ink >= INK).view(np.uint8)
    mask = mask - cv2.morphologyEx(mask, cv2.MORPH_OPEN, _FRAME_LINE)
    stats = cv2.connectedComponentsWithStats(mask, connectivity=4)[2]
    blobs = [
        Blob(x + w / 2, y + h / 2, w, h)
        for x, y, w, h, area in stats[1:].tolist()
        if 0.17 * height < h < 0.95 * height and 2 < w < 0.45 * width and area > 2 * h
    ][:MAX_BLOBS]
    stretch = width / height / aspect
    main = _best_row(blobs)
    if len(main) < 2:  # the characters hang together, or on the frame
        top, bottom = text_limits(mask.sum(1, dtype=int), width, reach=height // 6)
        return [Line((top + bottom) / 2, 0, bottom - top, 0.5 * (bottom - top) * stretch)]
    lines = [_line_through(main, stretch)]
    first = lines[0]
    if aspect < WIDEST_TWO_ROW_PLATE and first.height < 0.53 * height:
        apart = [
            blob
            for blob in blobs
            if abs(blob.y - first.middle - first.slope * blob.x)
            > 0.45 * (first.height + blob.height)
            and blob.height > (0.5 if blob.y < height / 2 else 0.7) * first.height
        ]
        off_centre = abs(first.middle + first.slope * width / 2 - height / 2) > 0.12 * height
        if off_centre and (other := _best_row(apart)):
            lines.append(_line_through(other, stretch))
    return sorted(lines, key=lambda line: line.middle + line.slope * width / 2)


def _best_row(blobs: list[Blob]) -> list[Blob]:
    """The weightiest set of blobs of one height on one line; bolts and emblems are not in it."""
    weights = [blob.height * min(blob.width, 24) for blob in blobs]
    best = list[Blob]()
    best_weight = 0
    for x, y, _, height in blobs:
        taller, higher = 0.13 * height + 1, 0.12 * height
        row, row_weight = [], 0
        for blob, weight in zip(blobs, weights, strict=True):
            alike = abs(blob.height - height) < taller
            if alike and abs(blob.y - y) < higher + 0.12 * abs(blob.x - x):
                row.append(blob)
                row_weight += weight
        if row_weight > best_weight:
            best, best_weight = row, row_weight
    return best


def _line_through(blobs: list[Blob], stretch: float) -> Line:
    blobs = sorted(blobs, key=lambda blob: blob.x)
    pairs = [
        (a, b) for a, b in zip(blobs, blobs[len(blobs) // 2 :], strict=False) if b.x - a.x > 25
    ]
    slope = median((b.y - a.y) / (b.x - a.x) for a, b in pairs) if pairs else 0
    height = median(blob.height for blob in blobs)
    expected = 0.52 * height * stretch
    widths = [blob.width for blob in blobs if 0.55 * expected < blob.width < 1.6 * expected]
    middle = median(blob.y - slope * blob.x for blob in blobs)
    return Line(middle, slope, height, median([*widths, expected]))


def straighten(ink: Pixels, line: Line) -> Pixels:
    """The line's text level, upright and `TEXT_HEIGHT` high."""
    strip = _strip(ink, line, 0)
    text = strip[MARGIN:-MARGIN]
    slabs = text.reshape(_SLABS, -1, text.shape[1]).sum(1, dtype=int)
    # Upright strokes give the spikiest column profile.
    profiles = slabs.take(_leaning_columns(text.shape[1])).sum(0)
    lean = int(_LEANS[np.vecdot(profiles, profiles).argmax()])
    return _strip(ink, line, lean) if lean else strip


@cache
def _leaning_columns(width: int) -> Ints:
    """By slab, lean and column: where that column crosses the slab, counted through all slabs."""
    shifts = np.rint(np.outer(np.linspace(0.4, -0.4, _SLABS), _LEANS)).astype(int)
    slab_starts = np.arange(_SLABS)[:, None] * width
    crossings: Ints = np.add.outer(slab_starts + shifts, np.arange(4, width - 4))
    return crossings


def _strip(ink: Pixels, line: Line, lean: int) -> Pixels:
    centre, zoom, shear = (STRIP_HEIGHT - 1) / 2, line.height / TEXT_HEIGHT, -lean / TEXT_HEIGHT
    matrix = np.array(
        [[1, shear, -shear * centre], [line.slope, zoom, line.middle - 0.5 - zoom * centre]]
    )
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(ink, matrix, (ink.shape[1], STRIP_HEIGHT), flags=flags)
