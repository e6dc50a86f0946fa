"""The readers' texts and the plate formats, weighed into one ranking."""

import math
from collections import defaultdict
from dataclasses import dataclass
from itertools import product

from platestream_refine.formats import Formats
from platestream_shared.alphabet import fold
from platestream_shared.messages import Hypotheses

SHORTEST = 3
# What is left of a text's weight when it fits no format. Never zero: a format is only a prior.
OFF_FORMAT, OFF_EXPECTED_FORMAT = 0.4, 0.04
OFF_FORMAT_FOR_GLYPHS = 0.08
"""Glyph by glyph, nothing but a format tells a coat of arms from a character."""
# The papers' readers can raise a text of the network's by at most ((1 + floor) / floor) ** power.
CLASSIC_FLOOR, CLASSIC_POWER = 0.1, 0.5
TWIN_DOUBT = {"0": 0.15, "1": 0.05}
"""The chance that O is 0, or I is 1, whatever the network saw."""
CLEAR_SPELLING, MOST_SPELLINGS = 0.95, 16
MOST_ODDS = 300
UNKNOWN_FORMATS = 3
"""The odds that any spelling has from all the formats that are not listed."""


@dataclass(frozen=True)
class Weighed:
    text: str
    """With O as 0 and I as 1."""
    sequence: float | None
    classic: float | None
    prior: float
    probability: float


def _folded(texts: Hypotheses) -> dict[str, float]:
    merged: dict[str, float] = defaultdict(float)
    for text, probability in texts:
        merged[fold(text)] += probability
    return dict(merged)


@dataclass(frozen=True)
class Fusion:
    formats: Formats
    shapes: int
    hinted: bool
    strict: bool

    def rank(self, sequence: Hypotheses | None, classic: Hypotheses | None) -> list[Weighed]:
        by_network, by_glyphs = _folded(sequence or []), _folded(classic or [])
        lead = by_glyphs if sequence is None else by_network
        both = sequence is not None and classic is not None

        def support(text: str) -> float:
            return float((CLASSIC_FLOOR + by_glyphs.get(text, 0)) ** CLASSIC_POWER) if both else 1

        unusual = OFF_FORMAT_FOR_GLYPHS if sequence is None else OFF_FORMAT
        fits = {text: self.formats.fitting(text, self.shapes, either_twin=True) for text in lead}
        priors = {text: self._prior(text, shapes, unusual) for text, shapes in fits.items()}
        weights = {text: p * support(text) * priors[text] for text, p in lead.items()}
        unlisted = max(1e-6, 1 - sum(lead.values())) * support("?") * unusual
        total = sum(weights.values()) + unlisted
        return [
            Weighed(
                text,
                None if sequence is None else by_network[text],
                None if classic is None else by_glyphs.get(text, 0),
                priors[text],
                weight / total,
            )
            for text, weight in sorted(weights.items(), key=lambda item: -item[1])
            if len(text) >= SHORTEST and (fits[text] or not self.strict)
        ]

    def _prior(self, text: str, shapes: int, unusual: float) -> float:
        if shapes:
            return 1 if shapes & self.formats.telling else unusual
        return OFF_EXPECTED_FORMAT if self._expects_format(text) else unusual

    def spell(self, text: str, sequence: Hypotheses | None) -> str:
        """Settle each O or 0 and I or 1 in a folded text, by format and by the network."""
        places = [place for place, character in enumerate(text) if character in "01"]
        if not places:
            return text
        seen = [(t, p) for t, p in sequence or [] if fold(t) == text]
        options = []
        for place, character in enumerate(text):
            if place not in places:
                options.append([(character, 1.0)])
                continue
            if seen:
                letter = sum(p for t, p in seen if t[place] != character) / sum(p for _, p in seen)
            else:
                letter = 0.6 if self._among_letters(text, place) else 0.1
            letter = min(max(letter, TWIN_DOUBT[character]), 1 - TWIN_DOUBT[character])
            options.append([(character, 1 - letter), ("OI"[int(character)], letter)])
        shapes = self.formats.fitting(text, self.shapes, either_twin=True)
        clear = next((t for t, p in seen if p > CLEAR_SPELLING * sum(p for _, p in seen)), "")
        if self.formats.fitting(clear, shapes & self.formats.telling):
            return clear
        return self._best_fit(options, shapes, expected=self._expects_format(text))

    def _expects_format(self, text: str) -> bool:
        """A Chinese character is as good as a hint."""
        return self.hinted or self.strict or not text.isascii()

    def _best_fit(
        self, options: list[list[tuple[str, float]]], shapes: int, *, expected: bool
    ) -> str:
        spellings = [("", 1.0)]
        for choices in options:
            grown = [
                (text + c, weight * p) for (text, weight), (c, p) in product(spellings, choices)
            ]
            spellings = sorted(grown, key=lambda item: -item[1])[:MOST_SPELLINGS]

        def worth(spelling: tuple[str, float]) -> tuple[bool, float]:
            fitting = self.formats.fitting(spelling[0], shapes)
            odds = min(self.formats.odds(fitting), MOST_ODDS)
            return expected and odds >= 1, spelling[1] * math.sqrt(UNKNOWN_FORMATS + odds)

        return max(spellings, key=worth)[0]

    @staticmethod
    def _among_letters(text: str, place: int) -> bool:
        neighbours = text[max(0, place - 1) : place] + text[place + 1 : place + 2]
        return text.isascii() and neighbours.isalpha()
