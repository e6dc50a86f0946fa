"""The likeliest texts in a network's per-step probabilities."""

from collections import defaultdict
from itertools import islice

import numpy as np

from platestream_shared.alphabet import ALPHABET
from platestream_shared.arrays import Floats
from platestream_shared.messages import Hypotheses

BEAM, STATES = 8, 10
NEGLIGIBLE = 0.004


def beam_search(steps: Floats) -> Hypotheses:
    """Prefix search over (steps, 1 + len(ALPHABET)) probabilities, where class 0 is the blank."""
    options: list[list[tuple[str, float]]] = [[] for _ in steps]
    at, labels = np.nonzero(steps > NEGLIGIBLE)
    for step, label, p in zip(
        at.tolist(), labels.tolist(), steps[at, labels].tolist(), strict=True
    ):
        options[step].append((ALPHABET[label - 1] if label else "", p))
    # A state is a text and whether the last step printed, which decides if a repeat is new.
    beam = {("", False): 1.0}
    resting, silence = True, 1.0
    for choices in options:
        only_blank = len(choices) == 1 and not choices[0][0]
        if only_blank and resting:
            silence *= choices[0][1]
            continue
        resting = only_blank
        grown: dict[tuple[str, bool], float] = defaultdict(float)
        for (text, printing), so_far in beam.items():
            for character, p in choices:
                held = printing and text[-1] == character
                grown[text if held else text + character, bool(character)] += so_far * p
        beam = grown
        if len(grown) > 2:
            chances = sorted(grown.values(), reverse=True)[:STATES]
            least = max(chances[-1], NEGLIGIBLE * chances[0])
            beam = dict(islice(((s, p) for s, p in grown.items() if p >= least), 2 * STATES))
    texts: dict[str, float] = defaultdict(float)
    for (text, _), p in beam.items():
        texts[text] += p * silence
    return likeliest(texts)


def likeliest(texts: dict[str, float]) -> Hypotheses:
    return sorted(texts.items(), key=lambda item: -item[1])[:BEAM]
