"""Glyph databases (B8): labelled glyphs for learning and testing, in one `.npz` file."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from platestream_shared.alphabet import GLYPH_CLASSES, GLYPH_SHAPE
from platestream_shared.arrays import Bools, Pixels
from platestream_shared.errors import explained

VERSION = 1


@dataclass(frozen=True)
class GlyphDatabase:
    glyphs: Pixels
    labels: NDArray[np.str_]
    plates: NDArray[np.str_]
    """The text of the plate that each glyph was cut from."""

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, chosen: Bools | slice) -> Self:
        return type(self)(self.glyphs[chosen], self.labels[chosen], self.plates[chosen])

    def of_plates(self, wanted: Callable[[str], bool]) -> Self:
        return self[np.array([wanted(text) for text in self.plates.tolist()], bool)]

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(
            np.concatenate(
                [np.empty((0, *GLYPH_SHAPE), np.uint8), *(part.glyphs for part in parts)]
            ),
            np.concatenate([np.empty(0, "U1"), *(part.labels for part in parts)]),
            np.concatenate([np.empty(0, "U1"), *(part.plates for part in parts)]),
        )

    @classmethod
    def load(cls, path: Path) -> Self:
        with explained(path), np.load(path, allow_pickle=False) as stored:
            if stored["version"] != VERSION:
                raise ValueError(f"format version {stored['version']} is not known")
            database = cls(stored["glyphs"], stored["labels"], stored["plates"])
            if not len(database):
                raise ValueError("the database holds no glyphs")
            return database

    def save(self, path: Path) -> None:
        with path.open("wb") as file:
            np.savez_compressed(
                file, version=VERSION, glyphs=self.glyphs, labels=self.labels, plates=self.plates
            )

    def counts(self) -> dict[str, int]:
        counts = Counter(self.labels.tolist())
        return {label: counts[label] for label in GLYPH_CLASSES if label in counts}

    def sheet(self, per_class: int = 48) -> Pixels:
        """A picture with a row of examples for each class."""
        height, width = GLYPH_SHAPE
        classes = list(self.counts())
        cells = np.full((len(classes), height + 2, per_class, width + 2), 90, np.uint8)
        for row, label in zip(cells, classes, strict=True):
            own = self.glyphs[self.labels == label]
            own = own[:: max(1, len(own) // per_class)][:per_class]
            row[1:-1, : len(own), 1:-1] = 255 - own.swapaxes(0, 1)
        return cells.reshape(len(classes) * (height + 2), -1)
