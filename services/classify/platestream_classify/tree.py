"""The decision tree (B7) and its JSON file."""

import json
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, FiniteFloat, model_validator

from platestream_classify.attributes import NAMES
from platestream_shared.alphabet import GLYPH_CLASSES
from platestream_shared.arrays import Floats, Ints
from platestream_shared.errors import explained
from platestream_shared.results import Model

ROOT = 0
MAX_DEPTH = 100
SMOOTHING = 2.0
"""Imagined glyphs per leaf, spread over all classes, so that no class is ever ruled out."""
Side = Annotated[int, Field(ge=3, le=64)]


class Question(Model):
    attribute: str
    at_most: FiniteFloat
    yes: int
    no: int


class Leaf(Model):
    counts: Annotated[dict[str, Annotated[int, Field(gt=0, lt=2**40)]], Field(min_length=1)]
    """How many glyphs of each class came here in training."""

    @property
    def answer(self) -> str:
        return max(self.counts, key=self.counts.__getitem__)


class Tree(Model):
    """Build a new one to change it: every instance is checked to be a whole tree."""

    version: Literal[1] = 1
    grid: tuple[Side, Side]
    nodes: dict[int, Question | Leaf]

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        reached = set[int]()
        level = [ROOT]
        known = set(NAMES)
        for _ in range(MAX_DEPTH):
            below = []
            for number in level:
                if number not in self.nodes:
                    raise ValueError(f"there is no node {number}")
                if number in reached:
                    raise ValueError(f"node {number} is reached twice")
                reached.add(number)
                node = self.nodes[number]
                if isinstance(node, Question):
                    if node.attribute not in known:
                        raise ValueError(f"node {number}: there is no attribute {node.attribute}")
                    below += [node.yes, node.no]
                elif unknown := node.counts.keys() - _COLUMNS.keys():
                    raise ValueError(f"node {number}: {min(unknown)} is not among {GLYPH_CLASSES}")
            level = below
        if level:
            raise ValueError(f"the tree is more than {MAX_DEPTH} levels deep")
        if lost := self.nodes.keys() - reached:
            raise ValueError(f"node {min(lost)} cannot be reached")
        return self

    @classmethod
    def load(cls, path: Path) -> Self:
        with explained(path):
            return cls.model_validate(json.loads(path.read_bytes()))

    def save(self, path: Path) -> None:
        """One node a line, to read and to diff."""
        nodes = ",\n".join(f'"{n}":{node.model_dump_json()}' for n, node in self.nodes.items())
        partial = path.with_suffix(".partial")
        text = f'{{"version":{self.version},"grid":{list(self.grid)},"nodes":{{\n{nodes}\n}}}}\n'
        partial.write_text(text, encoding="utf-8")
        partial.replace(path)

    def path(self, values: Floats) -> list[int]:
        """The nodes that one attribute vector passes, from the root to its leaf."""
        numbers = [ROOT]
        while isinstance(node := self.nodes[numbers[-1]], Question):
            agreed = float(values[NAMES.index(node.attribute)]) <= node.at_most
            numbers.append(node.yes if agreed else node.no)
        return numbers

    def leaves(self, values: Floats) -> Ints:
        """For a stack of attribute vectors, the positions in `nodes` of their leaves."""
        columns, limits, branches, root = self._questions
        flat = values.ravel()
        starts = np.arange(len(values)) * values.shape[1]
        at = np.full(len(values), root)
        while True:
            before = at
            for _ in range(4):  # a leaf leads to itself, so a few steps too many do no harm
                at = branches[2 * at + (flat[starts + columns[at]] > limits[at])]
            if (at == before).all():
                return at

    def probabilities(self, values: Floats) -> Floats:
        answers: Floats = self._answers[self.leaves(values)]
        return answers

    @cached_property
    def _questions(self) -> tuple[Ints, Floats, Ints, int]:
        place = {number: index for index, number in enumerate(self.nodes)}
        column = {name: index for index, name in enumerate(NAMES)}
        columns, limits, yes, no = zip(
            *(
                (column[node.attribute], node.at_most, place[node.yes], place[node.no])
                if isinstance(node, Question)
                else (0, 0.0, index, index)
                for index, node in enumerate(self.nodes.values())
            ),
            strict=True,
        )
        return np.array(columns), np.array(limits), np.column_stack([yes, no]).ravel(), place[ROOT]

    @cached_property
    def _answers(self) -> Floats:
        table = np.full((len(self.nodes), len(_COLUMNS)), SMOOTHING / len(_COLUMNS), np.float32)
        for index, node in enumerate(self.nodes.values()):
            if isinstance(node, Leaf):
                table[index, [_COLUMNS[label] for label in node.counts]] += list(
                    node.counts.values()
                )
        shares: Floats = table / table.sum(1, keepdims=True)
        return shares


_COLUMNS = {label: index for index, label in enumerate(GLYPH_CLASSES)}
