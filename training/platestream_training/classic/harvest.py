"""From plates with known text to labelled glyphs, cut by the services' own stages."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from platestream_classify.svm import Machines
from platestream_refine.lattice import odds_against_junk, predecessors
from platestream_segment.binarize import binarize
from platestream_segment.glyphs import glyphs
from platestream_segment.segment import segment
from platestream_shared.alphabet import GLYPH_CLASSES, JUNK, fold
from platestream_shared.arrays import Floats
from platestream_shared.messages import Frame, Options, Sighting, array_of
from platestream_training.classic.database import GlyphDatabase

SAME_SPAN = 0.7
"""A span that overlaps a character's own this much is no example of junk."""
UNLIKE = 0.03
"""A plate is left out if more than two glyphs have worse odds than this for their labels."""


@dataclass(frozen=True)
class KnownPlate:
    sighting: Sighting
    text: str


def cut_up(plates: list[KnownPlate]) -> None:
    sightings = [plate.sighting for plate in plates]
    glyphs(
        segment(
            binarize(
                [Frame(source="", captured_at=0, options=Options(), route=[], sightings=sightings)]
            )
        )
    )


def harvest(plates: list[KnownPlate], machines: Machines | None) -> GlyphDatabase:
    """Label the spans of plates that are cut up already.

    With classifiers, the text is aligned to the spans. Without, as at the very first round,
    only plates are used that fall into exactly as many pieces as they have characters.
    """
    parts = []
    for plate in plates:
        text = fold(plate.text)
        pictures = array_of(plate.sighting.glyphs)
        if len(pictures) < len(text) or not set(text) <= set(GLYPH_CLASSES):
            continue
        if machines:
            chosen = _aligned(plate.sighting, text, machines.first_level(pictures))
        else:
            chosen = _counted(plate.sighting, len(text))
        if chosen:
            labels = _junk(plate.sighting, chosen) | dict(zip(chosen, text, strict=True))
            indices = sorted(labels)
            parts.append(
                GlyphDatabase(
                    pictures[indices],
                    np.array([labels[i] for i in indices]),
                    np.full(len(indices), plate.text),
                )
            )
    return GlyphDatabase.joined(parts)


def _spans(sighting: Sighting) -> list[tuple[int, int]]:
    """All rows' spans on one axis."""
    return [
        (1000 * index + start, 1000 * index + end)
        for index, row in enumerate(sighting.rows)
        for start, end in row.spans
    ]


def _counted(sighting: Sighting, length: int) -> list[int]:
    spans = _spans(sighting)
    whole = [
        index
        for index, (start, end) in enumerate(spans)
        if not any(a <= start and end <= b and (a, b) != (start, end) for a, b in spans)
    ]
    apart = all(spans[left][1] <= spans[right][0] for left, right in pairwise(whole))
    return whole if apart and len(whole) == length else []


def _aligned(sighting: Sighting, text: str, scores: Floats) -> list[int]:
    odds = odds_against_junk(scores)[:, [GLYPH_CLASSES.index(c) for c in text]] + 1e-4
    gains = np.log(odds).tolist()
    # best[i][k]: the best way to find the first k characters among the first i spans.
    best: list[list[tuple[float, list[int]]]] = [[(0.0, []), *[(-math.inf, [])] * len(text)]]
    for span, before in enumerate(predecessors(sighting.rows)):
        taken = [
            (gain + total, [*path, span])
            for gain, (total, path) in zip(gains[span], best[before], strict=False)
        ]
        best.append([best[-1][0], *map(max, best[-1][1:], taken, strict=True)])
    total, chosen = best[-1][-1]
    if total == -math.inf:
        return []
    own = odds[chosen, range(len(text))]
    return chosen if (own < UNLIKE).sum() <= 2 and total > 0 and own.min() > 3e-4 else []


def _junk(sighting: Sighting, chosen: list[int]) -> dict[int, str]:
    spans = _spans(sighting)
    characters = [spans[index] for index in chosen]
    return {
        index: JUNK
        for index, (start, end) in enumerate(spans)
        if all(
            (min(end, b) - max(start, a)) / (max(end, b) - min(start, a)) < SAME_SPAN
            for a, b in characters
        )
    }
