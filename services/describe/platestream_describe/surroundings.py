"""What the describer sees: a small colour picture of the vehicle around a plate."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from platestream_shared.arrays import Floats, Pixels

Box = Sequence[float]

PLATE_SIZE = 10
"""In the patch's pixels. A plate's size is the root of its area, which all shapes have alike."""
SIDE = 80
PLATE_CENTRE = (40, 56)
"""Most of a vehicle is above its plate."""
OUTSIDE = 128
"""The grey of what lies beyond the picture."""
BLOCK = 4
_GAINS = np.tile(np.array([1, 3, 3], np.float32) / 64, BLOCK**2)
"""Chroma is tripled, as dark paint has little of it."""


def plate_size(box: Box) -> float:
    return math.sqrt(max(box[2] - box[0], 1) * max(box[3] - box[1], 1))


def cut(picture: Pixels, box: Box, margin: int = 0) -> Pixels:
    """The patch around a plate in an RGB picture, with `margin` more pixels on each side."""
    side = SIDE + 2 * margin
    scale = PLATE_SIZE / plate_size(box)
    columns, patch_columns = _overlap(
        (box[0] + box[2]) / 2, PLATE_CENTRE[0] + margin, scale, picture.shape[1], side
    )
    rows, patch_rows = _overlap(
        (box[1] + box[3]) / 2, PLATE_CENTRE[1] + margin, scale, picture.shape[0], side
    )
    patch = np.full((side, side, 3), OUTSIDE, np.uint8)
    source, target = picture[rows, columns], patch[patch_rows, patch_columns]
    if source.size and target.size:
        target[:] = cv2.resize(source, target.shape[1::-1], interpolation=cv2.INTER_AREA)
    return patch


def _overlap(
    centre: float, patch_centre: int, scale: float, length: int, side: int
) -> tuple[slice, slice]:
    """Along one axis: the part of the picture that the patch shows, and where it shows it."""
    origin = centre - patch_centre / scale
    start, end = (min(max(round(edge), 0), length) for edge in (origin, origin + side / scale))
    first, last = (min(max(round((edge - origin) * scale), 0), side) for edge in (start, end))
    return slice(start, end), slice(first, last)


def as_input(patches: Pixels) -> Floats:
    """Luma and chroma, with each block's pixels as channels, which a network takes much faster.

    Brightness is left as it is, since it tells white from grey and black.
    """
    count = len(patches)
    blocks = SIDE // BLOCK
    converted = cv2.cvtColor(patches.reshape(-1, SIDE, 3), cv2.COLOR_RGB2YCrCb)
    in_blocks = converted.reshape(count, blocks, BLOCK, blocks, BLOCK * 3).swapaxes(2, 3)
    levels = in_blocks.reshape(count, blocks, blocks, -1).astype(np.float32)
    levels -= OUTSIDE
    levels *= _GAINS
    return levels.transpose(0, 3, 1, 2)
