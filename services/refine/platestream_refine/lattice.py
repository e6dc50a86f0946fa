"""From the scores of overlapping spans to whole texts."""

from bisect import bisect_right
from operator import itemgetter

import numpy as np

from platestream_shared.alphabet import CHINESE, GLYPH_CLASSES, PROVINCES
from platestream_shared.arrays import Floats
from platestream_shared.messages import Hypotheses, TextRow

BEAM = 8
DOUBT = 0.03
"""Added to a span's chance of being junk. It bounds what leaving out a character can cost."""
MIN_ODDS = 0.02
OVERLAP = 2
"""Neighbouring characters may share this many columns."""
TREE_WEIGHT = 0.25


def combined(svm: Floats, tree: Floats) -> Floats:
    scores: Floats = svm * tree.astype(float) ** TREE_WEIGHT
    scores /= scores.sum(1, keepdims=True)
    return scores


def odds_against_junk(scores: Floats) -> Floats:
    odds: Floats = scores[:, :-1] / (scores[:, -1:] + DOUBT)
    return odds


def predecessors(rows: list[TextRow]) -> list[int]:
    """For each span, how many spans lie wholly before it."""
    before: list[int] = []
    for row in rows:
        ends = [end for _, end in row.spans]
        first = len(before)
        for index, (start, _) in enumerate(row.spans):
            before.append(first + min(index, bisect_right(ends, start + OVERLAP)))
    return before


def read_lattice(rows: list[TextRow], scores: Floats) -> Hypotheses:
    """The likeliest texts, each summed over the ways to pick spans that do not overlap."""
    odds = odds_against_junk(scores)
    options: list[list[tuple[str, float]]] = [[] for _ in odds]
    floor = np.maximum(MIN_ODDS, 0.01 * odds.max(1, keepdims=True, initial=0))
    at, columns = np.nonzero(odds > floor)
    for span, column, value in zip(
        at.tolist(), columns.tolist(), odds[at, columns].tolist(), strict=True
    ):
        options[span].append((GLYPH_CLASSES[column], value))
    beams = [{"": 1.0}]
    for choices, before in zip(options, predecessors(rows), strict=True):
        if not choices:
            beams.append(beams[-1])
            continue
        grown = beams[-1].copy()
        for text, weight in beams[before].items():
            if len(text) > 1 and text[-1] in CHINESE:
                continue  # such a character ends a plate
            for character, value in choices:
                if not text or character not in PROVINCES:
                    longer = text + character
                    grown[longer] = grown.get(longer, 0) + weight * value
        beams.append(dict(sorted(grown.items(), key=itemgetter(1), reverse=True)[:BEAM]))
    total = sum(beams[-1].values())
    return [(text, weight / total) for text, weight in beams[-1].items()]
