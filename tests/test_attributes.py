"""Janota's attributes, against the paper's figure and a point-by-point reading of its words."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from platestream_classify.attribute_vector import AttributeVector
from platestream_classify.attributes import NAMES, attributes, distance_fields

FIGURE_5 = """
123456 654321 111111 211112
100001 100001 200002 100001
001200 002100 001100 003300
001200 002100 002200 002200
001200 002100 003300 001100
100001 100001 100001 100001
001200 002100 001100 004400
001200 002100 002200 003300
001200 002100 003300 002200
001200 002100 004400 001100
100001 100001 100001 100001
"""
FIELDS = np.array(
    [[list(map(int, row)) for row in line.split()] for line in FIGURE_5.split("\n")[1:-1]]
).swapaxes(0, 1)
EIGHT = FIELDS[0] == 0


def test_figure_5():
    assert np.array_equal(np.concatenate(distance_fields(EIGHT[None])), FIELDS)
    assert AttributeVector.of(EIGHT)["enclosed"] == pytest.approx(14 / 66)


def regions(ink):
    height, width = ink.shape
    values = dict.fromkeys(NAMES[:15], 0)
    for y, x in zip(*np.nonzero(~ink), strict=True):
        rays = {"left": ink[y, :x], "right": ink[y, x:], "top": ink[:y, x], "bottom": ink[y:, x]}
        for name in [f"open_{side}" for side, ray in rays.items() if not ray.any()] or ["enclosed"]:
            for prefix in ("", "upper_" if y < height // 2 else "lower_"):
                values[prefix + name] += 1 / (height * width)
    return values


def edge(side, lines, nearer, further):
    distances = [[*line, True].index(True) for line in lines.tolist()]
    turns = [nearer if b < a else further if b > a else "straight" for a, b in pairwise(distances)]
    values = {
        f"{side}_edge_{turn}": turns.count(turn) / len(lines)
        for turn in (nearer, further, "straight")
    }
    slopes = {f"{side}_edge_{turn}_{n}": 0 for turn in (nearer, further) for n in (1, 2, 3, 4)}
    if heading := next((turn for turn in turns if turn != "straight"), None):
        counts = {nearer: 0, further: 0} | {heading: 1}
        for turn in ["straight", *turns]:
            if turn not in ("straight", heading):
                heading = turn
                counts[turn] += 1
            if counts[heading] <= 4:
                slopes[f"{side}_edge_{heading}_{counts[heading]}"] += 1 / len(lines)
    return values | slopes


def fullest(name, lines, thirds):
    shares, cuts = lines.mean(1), [round(len(lines) * n / 3) for n in range(4)]
    parts = {
        f"fullest_{name}_{t}_third": shares[a:b].max()
        for t, (a, b) in zip(thirds.split(), pairwise(cuts), strict=True)
    }
    return {f"fullest_{name}": shares.max()} | parts


@given(
    arrays(bool, st.tuples(st.just(2), st.integers(3, 16), st.integers(3, 12)), fill=st.nothing())
)
def test_every_attribute_follows_its_definition(stack):
    for ink, values in zip(stack, attributes(stack), strict=True):
        expected = (
            regions(ink)
            | edge("left", ink, "leftward", "rightward")
            | edge("right", ink[:, ::-1], "rightward", "leftward")
            | edge("top", ink.T, "upward", "downward")
            | edge("bottom", ink.T[:, ::-1], "downward", "upward")
            | fullest("row", ink, "top middle bottom")
            | fullest("column", ink.T, "left middle right")
        )
        assert dict(zip(NAMES, values, strict=True)) == pytest.approx(expected, abs=1e-6)


def test_a_vector_is_extended_reduced_and_saved(tmp_path):
    vector = AttributeVector.of(EIGHT)
    vector["ink"] = EIGHT.mean()
    del vector["enclosed"]
    vector.save(tmp_path / "vector.json")
    assert list(AttributeVector.load(tmp_path / "vector.json")) == [*NAMES[1:], "ink"]
