"""One glyph's attributes by name (B6)."""

import json
from pathlib import Path
from typing import Self

from platestream_classify.attributes import NAMES, attributes
from platestream_shared.arrays import Bools


class AttributeVector(dict[str, float]):
    """A dictionary: list it, find by name, extend by assignment and reduce with `del`."""

    @classmethod
    def of(cls, ink: Bools) -> Self:
        return cls(zip(NAMES, attributes(ink[None])[0].tolist(), strict=True))

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(json.loads(path.read_bytes()))

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(self, indent=1) + "\n")
