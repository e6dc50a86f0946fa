"""Plate formats: the TOML files that state them, and matching a text against all at once."""

import math
import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Annotated

from pydantic import Field

from platestream_shared.alphabet import ALPHABET, DIGITS, LETTERS
from platestream_shared.errors import SetupError, explained
from platestream_shared.results import Model

SHIPPED = Path(__file__).parent / "regions"
STANDARD_SETS = {"L": LETTERS, "D": DIGITS, "A": LETTERS + DIGITS}
MOST_SHAPES, LONGEST = 5000, 16
"""Limits per pattern, once its choices and repeats are spelled out."""
SURE_REGION = 0.6
_TERM = re.compile(
    r"(?:\((?P<choices>[^()]+)\)|(?P<set>[^(){}]))(?:\{(?P<least>\d)(?:,(?P<most>\d))?\})?"
)
_TWINS = {"0": "0O", "O": "0O", "1": "1I", "I": "1I"}

Slots = tuple[str, ...]
"""For each position, the characters allowed there."""


class FormatEntry(Model):
    name: str
    pattern: str
    serial_letters: Annotated[int, Field(ge=0)] | None = None
    """The most letters among the pattern's `S` positions."""
    share: Annotated[float, Field(gt=0, le=1)] = 1
    """How common it is beside the region's usual plates."""


class RegionFile(Model):
    name: str
    group: str | None = None
    sets: dict[str, str] = {}
    formats: Annotated[list[FormatEntry], Field(min_length=1)]


@dataclass(frozen=True)
class Shape:
    region: str
    slots: Slots
    likelihood: float
    """Of any one text of this shape, given the region."""

    @property
    def odds(self) -> float:
        """How much likelier than chance the shape makes a text."""
        return self.likelihood * math.pow(len(DIGITS + LETTERS), len(self.slots))


def _spell_out(entry: FormatEntry, sets: dict[str, str]) -> list[Slots]:
    pattern = re.sub(r"[\s·.-]", "", entry.pattern)
    if not pattern or _TERM.sub("", pattern):
        raise ValueError(f"cannot read the pattern {entry.pattern!r}")
    shapes: list[Slots] = [()]
    serial = sets.get("S", "")
    serial_digits, serial_letters = re.sub(r"\D", "", serial), re.sub(r"\d", "", serial)
    for term in _TERM.finditer(pattern):
        if term["choices"]:
            options = [tuple(choice) for choice in term["choices"].split("|")]
        elif term["set"] not in sets:
            raise ValueError(
                f"{entry.pattern!r}: no set is called {term['set']}; "
                f"write ({term['set']}) for the character"
            )
        elif term["set"] == "S" and entry.serial_letters is not None:
            options = [(serial_digits,), ("S" + serial_letters,)]  # marked, to be counted
        else:
            options = [("".join(sorted(set(sets[term["set"]]))),)]
        least = int(term["least"] or 1)
        counts = range(least, int(term["most"] or least) + 1)
        if not 0 < len(shapes) * sum(len(options) ** n for n in counts) <= MOST_SHAPES:
            raise ValueError(f"{entry.pattern!r} must stand for 1 to {MOST_SHAPES} shapes")
        tails = [sum(parts, ()) for count in counts for parts in product(options, repeat=count)]
        shapes = [head + tail for head in shapes for tail in tails]
    if entry.serial_letters is not None:
        marked = "S" + serial_letters
        shapes = [
            tuple(serial_letters if slot == marked else slot for slot in shape)
            for shape in shapes
            if shape.count(marked) <= entry.serial_letters
        ]
    if max(map(len, shapes), default=0) > LONGEST:
        raise ValueError(f"{entry.pattern!r} is longer than {LONGEST} characters")
    if unknown := set("".join({slot for shape in shapes for slot in shape})) - set(ALPHABET):
        raise ValueError(f"{entry.pattern!r}: {min(unknown)!r} is not a character that can be read")
    return [shape for shape in shapes if all(shape)]


class Formats:
    """The shipped regions and the user's; a user's file replaces a shipped one of its name."""

    def __init__(self, own: Path | None = None) -> None:
        self._files = {
            path.stem.lower(): path
            for folder in filter(None, [SHIPPED, own])
            for path in sorted(folder.iterdir())
            if path.suffix.lower() == ".toml" and not path.name.startswith(".")
        }
        self._shapes: list[Shape] = []
        self._regions: dict[str, int] = defaultdict(int)  # each a bit per shape, as all masks here
        for code, path in self._files.items():
            with explained(path):
                self._add(
                    code, RegionFile.model_validate(tomllib.loads(path.read_text("utf-8-sig")))
                )
        self._allowing: dict[tuple[int, int, str], int] = {}

    def _add(self, code: str, region: RegionFile) -> None:
        first = len(self._shapes)
        for entry in region.formats:
            shapes = _spell_out(entry, STANDARD_SETS | region.sets)
            texts = sum(math.prod(map(len, slots)) for slots in shapes)
            self._shapes += [Shape(code, slots, entry.share / texts) for slots in shapes]
        for name in filter(None, [code, region.group]):
            self._regions[name.lower()] |= (1 << len(self._shapes)) - (1 << first)

    def of_region(self, region: str | None) -> int:
        """The shapes of a region, or of several with commas between, or all."""
        if region is None:
            return (1 << len(self._shapes)) - 1
        mask = 0
        for code in region.lower().replace(" ", "").split(","):
            if code not in self._regions:
                raise SetupError(
                    f"no region {code!r}; there are {', '.join(sorted(self._regions))}"
                )
            mask |= self._regions[code]
        return mask

    def fitting(self, text: str, among: int, *, either_twin: bool = False) -> int:
        """Those of the shapes that `text` fits; `either_twin` takes O as 0 and I as 1, and back."""
        for position, character in enumerate(text):
            key = (
                len(text),
                position,
                _TWINS.get(character, character) if either_twin else character,
            )
            if key not in self._allowing:
                slots = self._slots.get(key[:2], {})
                self._allowing[key] = sum(m for s, m in slots.items() if set(s) & set(key[2]))
            among &= self._allowing[key]
        return among if text else 0

    def odds(self, shapes: int) -> float:
        return sum(shape.odds for shape in self._each(shapes))

    def region(self, shapes: int) -> str | None:
        """The region that explains these shapes clearly better than the others do."""
        by_region: dict[str, float] = defaultdict(float)
        for shape in self._each(shapes):
            by_region[shape.region] += shape.likelihood
        enough = SURE_REGION * sum(by_region.values())
        return next((code for code, likelihood in by_region.items() if likelihood >= enough), None)

    def _each(self, shapes: int) -> Iterator[Shape]:
        while shapes:
            index = shapes.bit_length() - 1
            shapes ^= 1 << index
            yield self._shapes[index]

    @cached_property
    def telling(self) -> int:
        """The shapes that make a text likelier than chance. Those of chosen plates fit anything."""
        return sum(1 << index for index, shape in enumerate(self._shapes) if shape.odds >= 1)

    @cached_property
    def _slots(self) -> dict[tuple[int, int], dict[str, int]]:
        masks: dict[tuple[int, int], dict[str, int]] = defaultdict(lambda: defaultdict(int))
        for index, shape in enumerate(self._shapes):
            for position, slot in enumerate(shape.slots):
                masks[len(shape.slots), position][slot] |= 1 << index
        return masks
