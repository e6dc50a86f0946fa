"""From a folded text to the plate's own: O or 0, I or 1, and marks."""

import math
from collections import defaultdict
from itertools import product

from platestream_refine.origin import Origin
from platestream_shared.alphabet import CHINESE, fold, unmarked
from platestream_shared.messages import Hypotheses

TWIN_DOUBT = {"0": 0.12, "1": 0.05}
"""The chance that O is 0, or I is 1, whatever the network saw."""
MAX_SPELLINGS = 16
UNKNOWN_FORMATS = 3
"""The odds that any spelling has from all the formats that are not listed."""
MAX_ODDS, AT_HOME = 3000, 100_000
TRUST_IN_FORMATS = 0.7
"""Below 1, as the network has learned some of them too."""


def spell(text: str, sequence: Hypotheses | None, origin: Origin) -> str:
    seen = [(own, p) for own, p in sequence or [] if fold(own) == text]
    if TWIN_DOUBT.keys().isdisjoint(text) and all(own == text for own, _ in seen):
        return text
    spellings = [("", 1.0)]
    for place, character in enumerate(text):
        if character not in TWIN_DOUBT and all(own[place] == character for own, _ in seen):
            spellings = [(start + character, weight) for start, weight in spellings]
            continue
        choices = _choices(text, place, seen).items()
        grown = [(start + c, weight * p) for (start, weight), (c, p) in product(spellings, choices)]
        spellings = sorted(grown, key=lambda item: -item[1])[:MAX_SPELLINGS]
    formats = origin.formats
    shapes = formats.fitting(text, either_twin=True)

    def odds(spelled: str) -> float:
        fitting = formats.fitting(spelled, shapes)
        # A Chinese character is as good as a hint.
        if origin.at_home(fitting) or (fitting and not set(text).isdisjoint(CHINESE)):
            return AT_HOME
        return min(origin.odds(fitting, len(text)), MAX_ODDS)

    def worth(spelling: tuple[str, float]) -> float:
        # Few formats list their marked letters, so one may stand where a plain letter can.
        best = max(map(odds, {spelling[0], unmarked(spelling[0])}))
        return spelling[1] * math.pow(UNKNOWN_FORMATS + best, TRUST_IN_FORMATS)

    return max(spellings, key=worth)[0]


def _choices(text: str, place: int, seen: Hypotheses) -> dict[str, float]:
    character = text[place]
    total = sum(p for _, p in seen)
    chances: dict[str, float] = defaultdict(float)
    for own, p in seen:
        chances[own[place]] += p / total
    if character not in TWIN_DOUBT:
        return chances
    letter = "OI"[int(character)]
    if not seen:
        chances[letter] = 0.6 if _between_letters(text, place) else 0.1
        chances[character] = 1 - chances[letter]
    # A mark that was clearly seen leaves little doubt.
    doubt = TWIN_DOUBT[character] * max(0.02, chances[character] + chances[letter])
    return chances | {twin: max(doubt, chances[twin]) for twin in (character, letter)}


def _between_letters(text: str, place: int) -> bool:
    neighbours = text[max(0, place - 1) : place] + text[place + 1 : place + 2]
    return text.isascii() and neighbours.isalpha()
