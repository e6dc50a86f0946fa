"""Cuts along a row of text.

Janota cuts at the gaps of the column profile. That fails on characters that touch and on
characters of separate strokes, so this also offers other spans, and the classifiers choose.
"""

from itertools import pairwise
from operator import itemgetter

import cv2
import numpy as np

from platestream_segment.binarize import INK
from platestream_shared.arrays import Bools, Ints, Pixels

Span = tuple[int, int]

MAX_SPANS = 40
# In widths of the row's usual character.
NARROWEST_JOINED, WIDEST_JOINED, WIDEST_WHOLE, TOUCHING = 0.65, 1.35, 1.8, 1.25
SPECK = 0.3
"""A span whose fullest column has less than this part of the text's height is a speck."""


def runs(filled: Bools) -> list[Span]:
    """The stretches between the gaps of a profile."""
    padded = np.zeros(len(filled) + 2, bool)
    padded[1:-1] = filled
    edges = (padded[1:] != padded[:-1]).nonzero()[0].tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def spans(strip: Pixels, top: int, bottom: int, width: float) -> list[Span]:
    """Every span that may hold one character `width` wide, ordered by right end."""
    height = bottom - top
    mask = (strip >= INK).view(np.uint8)
    profile = _column_sums(mask[top + 1 : bottom - 1])
    # The sides of a frame go on above and below the text; a 1 or an I does not.
    edge = strip.shape[1] // 8
    through = _column_sums(mask) >= len(strip) - 1
    through[edge:-edge] = False
    profile[through] = 0
    counts = profile.tolist()
    weights = _column_sums(strip[top:bottom]).tolist()
    found: set[Span] = set()
    pieces: list[Span] = []
    for start, end in runs(profile > 1):
        if end - start <= WIDEST_WHOLE * width:
            found.add((start, end))
        if end - start <= TOUCHING * width:
            pieces.append((start, end))
            continue
        cuts = [start, *_valleys(weights, start, end, width), end]
        pieces += pairwise(cuts)
        step = round(width)
        found |= {(start, cuts[1]), (cuts[-2], end), (start, start + step), (end - step, end)}
    for index, (start, _) in enumerate(pieces):
        for _, end in pieces[index : index + 5]:
            if end - start > WIDEST_JOINED * width:
                break
            if end - start >= NARROWEST_JOINED * width:
                found.add((start, end))
    kept: list[Span] = []
    for start, end in sorted(found, key=itemgetter(1, 0)):
        least = SPECK if end - start > 0.5 * width else 2 * SPECK
        if end - start <= 1 or max(counts[start:end]) < least * height:
            continue
        if all(abs(start - a) + abs(end - b) > 2 for a, b in kept[-3:]):
            kept.append((start, end))
    return kept[:MAX_SPANS]


def _column_sums(picture: Pixels) -> Ints:
    return cv2.reduce(picture, 0, cv2.REDUCE_SUM, dtype=cv2.CV_32S).ravel()


def _valleys(weights: list[int], start: int, end: int, width: float) -> list[int]:
    """The thinnest columns of a run that is too wide for one character."""
    apart = max(2, round(0.3 * width))
    chosen: list[int] = []
    lows = [
        x
        for x in range(start + apart - 1, end - apart + 1)
        if weights[x - 1] >= weights[x] < weights[x + 1]
    ]
    for x in sorted(lows, key=weights.__getitem__):
        if len(chosen) < 1.7 * (end - start) / width and all(abs(x - c) >= apart for c in chosen):
            chosen.append(x)
    return sorted(chosen)
