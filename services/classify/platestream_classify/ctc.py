"""The likeliest texts in a network's per-step probabilities."""

from collections import defaultdict
from itertools import groupby
from operator import itemgetter

import numpy as np

from platestream_classify.labels import GAP, TOKENS, UNKNOWN
from platestream_shared.arrays import Floats
from platestream_shared.messages import Hypotheses

BEAM, STATES = 8, 8
NEGLIGIBLE = 0.004
_PRINTS = ["", *(token.strip(GAP) for token in TOKENS)]


def beam_search(steps: Floats) -> Hypotheses:
    """Prefix search over (steps, classes) probabilities, where class 0 is the blank.

    Gaps are left out of the texts, and texts with a character of another script out of the list.
    """
    # Most steps are plain blanks, and of several in a row one does as well as all.
    silent = steps[:, 0] > 1 - NEGLIGIBLE
    skipped = np.concatenate([[False], silent[1:] & silent[:-1]])
    silence = float(steps[skipped, 0].prod())
    steps = steps[~skipped]
    options: list[list[tuple[str, float]]] = [[] for _ in steps]
    at, labels = np.divmod(np.flatnonzero(steps > NEGLIGIBLE), steps.shape[1])
    for step, label, p in zip(
        at.tolist(), labels.tolist(), steps[at, labels].tolist(), strict=True
    ):
        options[step].append((_PRINTS[label], p))
    # A state is a text and what the last step printed, which decides if a repeat is new.
    beam = {("", ""): 1.0}
    for choices in options:
        grown: dict[tuple[str, str], float] = {}
        for (text, last), so_far in beam.items():
            for character, p in choices:
                state = text if character == last else text + character, character
                grown[state] = grown.get(state, 0) + so_far * p
        beam = grown
        if len(choices) > 1 and len(grown) > 2:
            chances = sorted(grown.values(), reverse=True)[:STATES]
            least = max(chances[-1], NEGLIGIBLE * chances[0])
            beam = dict([(s, p) for s, p in grown.items() if p >= least][: 2 * STATES])
    texts: dict[str, float] = defaultdict(float)
    for (text, _), p in beam.items():
        if UNKNOWN not in text:
            texts[text] += p * silence
    return likeliest(texts)


def layout(rows: Floats) -> str:
    """The likeliest path through (rows, columns, classes), with its gaps and row breaks."""
    lines = (
        "".join(TOKENS[label - 1] for label, _ in groupby(row) if label)
        for row in rows.argmax(2).tolist()
    )
    return "|".join(filter(None, lines))


def likeliest(texts: dict[str, float]) -> Hypotheses:
    return sorted(texts.items(), key=itemgetter(1), reverse=True)[:BEAM]
