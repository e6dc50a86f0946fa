"""Gao's classifiers at run time: one matrix for wavelet basis and K-L, then an RBF SVM."""

from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from platestream_shared.alphabet import CHINESE as CHINESE_CHARACTERS
from platestream_shared.alphabet import DIGITS, GLYPH_CLASSES, JUNK, PROVINCES, SERIAL_LETTERS
from platestream_shared.arrays import Bools, Floats, Pixels, softmax
from platestream_shared.errors import explained

ANY_CHINESE = "#"
CLASSES = {
    "alphanumeric": DIGITS + SERIAL_LETTERS + ANY_CHINESE + JUNK,
    "chinese": CHINESE_CHARACTERS,
    "letter": SERIAL_LETTERS,
    "digit": DIGITS,
}
MAY_BE_CHINESE = 0.02
"""From this chance on, a glyph also goes to the Chinese classifier."""
# Where each group lies among GLYPH_CLASSES.
_DIGITS = slice(0, len(DIGITS))
_LETTERS = slice(_DIGITS.stop, _DIGITS.stop + len(SERIAL_LETTERS))
_PROVINCES = slice(_LETTERS.stop, _LETTERS.stop + len(PROVINCES))
_CHINESE = slice(_LETTERS.stop, -len(JUNK))
GLYPHS_AT_ONCE = 64
VERSION = 1
STEP = 16
"""Features are whole numbers, this many to the unit: sums of their products are then exact."""


@dataclass(frozen=True)
class Machine:
    """One SVM per class against the rest, all on the same support vectors."""

    projection: Floats
    offset: Floats
    vectors: Floats
    gamma: Floats
    coefficients: Floats
    intercepts: Floats
    sharpness: Floats
    """Turns margins into log-odds."""

    def features(self, glyphs: Pixels) -> Floats:
        flat = glyphs.reshape(len(glyphs), len(self.projection))
        whole: Floats = np.rint((flat @ self._exact[0] + self.offset) * STEP).astype(np.float32)
        return whole

    def kernel(self, features: Floats) -> Floats:
        # One product gives every squared distance: |x|^2 - 2xv + |v|^2.
        terms = np.ones((len(features), len(self._expanded)), features.dtype)
        terms[:, :-2], terms[:, -2] = features, np.vecdot(features, features)
        distances: Floats = terms @ self._expanded
        distances *= np.float32(-self.gamma / STEP**2)
        return np.exp(distances, out=distances)

    def margins(self, glyphs: Pixels) -> Floats:
        features = self.features(glyphs)
        margins = np.empty((len(glyphs), len(self.intercepts)))
        for start in range(0, len(glyphs), GLYPHS_AT_ONCE):
            part = slice(start, start + GLYPHS_AT_ONCE)
            # In double precision, a glyph's answer does not depend on the rest of its batch.
            margins[part] = self.kernel(features[part]) @ self._exact[1]
        shifted: Floats = margins + self.intercepts
        return shifted

    def probabilities(self, glyphs: Pixels) -> Floats:
        return softmax(self.margins(glyphs) * self.sharpness)

    @cached_property
    def _exact(self) -> tuple[Floats, Floats]:
        return self.projection.astype(float), self.coefficients.astype(float)

    @cached_property
    def _expanded(self) -> Floats:
        vectors = self.vectors.astype(np.float32).T
        squares = (vectors * vectors).sum(0, keepdims=True)
        return np.vstack([-2 * vectors, np.ones_like(squares), squares])


class Machines(dict[str, Machine]):
    """The four classifiers, by their names in `CLASSES`."""

    @classmethod
    def load(cls, path: Path) -> Self:
        with explained(path), np.load(path, allow_pickle=False) as stored:
            if stored["version"] != VERSION:
                raise ValueError(f"format version {stored['version']} is not known")
            return cls(
                (name, Machine(*(stored[f"{name}.{field.name}"] for field in fields(Machine))))
                for name in CLASSES
            )

    def save(self, path: Path) -> None:
        arrays = {
            f"{name}.{field.name}": getattr(machine, field.name)
            for name, machine in self.items()
            for field in fields(Machine)
        }
        np.savez(path, version=VERSION, **arrays)

    def first_level(self, glyphs: Pixels) -> Floats:
        """Probabilities of `GLYPH_CLASSES`; what looks Chinese goes on to that classifier."""
        general = self["alphanumeric"].probabilities(glyphs)
        scores = np.zeros((len(glyphs), len(GLYPH_CLASSES)))
        scores[:, : _LETTERS.stop], scores[:, -1] = general[:, : _LETTERS.stop], general[:, -1]
        chinese = general[:, -2] > MAY_BE_CHINESE
        if chinese.any():
            which = self["chinese"].probabilities(glyphs[chinese])
            scores[chinese, _CHINESE] = which * general[chinese, -2:-1]
        return scores

    def by_position(self, glyphs: Pixels, scores: Floats, office: Bools, serial: Bools) -> None:
        """On a Chinese plate, let the specialists decide among letters and among digits."""
        for name, columns, chosen in (("letter", _LETTERS, office), ("digit", _DIGITS, serial)):
            if chosen.any():
                share = scores[chosen, columns].sum(1, keepdims=True)
                scores[chosen, columns] = share * self[name].probabilities(glyphs[chosen])


def province_odds(scores: Floats) -> Floats:
    odds: Floats = scores[:, _PROVINCES].sum(1)
    return odds
