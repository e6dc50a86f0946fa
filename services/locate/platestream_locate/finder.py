"""The first look: boxes that may be plates, from shrunken copies of the frame."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from platestream_locate.geometry import OUTSIDE
from platestream_shared.arrays import Floats, Pixels, shared_area
from platestream_shared.inference import Network
from platestream_shared.messages import Box
from platestream_shared.resizing import halved

CELL = 16
SMALLEST, LARGEST = 14, 128
"""The plate widths that the network knows, in pixels of its input."""
LEVEL_STEP = 4
SEARCH_PIXELS = 512 * 288
"""Frames shrink to this area, though never by more than `MAX_SHRINKING` a side."""
MAX_SHRINKING, CLOSER = 3, 1.5
MAX_CLOSER_PIXELS = 20_000_000
"""In a larger photo, the usual search is already many times finer than its vehicles need."""
LOWEST_SCORE = 0.33
MAX_CELLS = 400
SAME_PLATE = 0.6
"""Boxes that share more than this part of their area."""
BESIDE, ABOVE = 48, 24
"""Searched around a part of the frame, in the network's pixels, for plates that reach into it."""


@dataclass(frozen=True)
class Detection:
    box: Box
    score: float


def network_input(stack: Pixels) -> Floats:
    """Beyond-the-frame grey becomes zero, which is what convolutions pad with."""
    rows = stack.reshape(-1, stack.shape[2])
    scaled = cv2.addWeighted(rows, 1 / 64, rows, 0, -OUTSIDE / 64, dtype=cv2.CV_32F)
    return scaled.reshape(len(stack), 1, *stack.shape[1:])


def shrink(frame: Pixels, factor: float) -> Pixels:
    size = tuple(max(1, round(side / factor)) for side in frame.shape[::-1])
    while factor >= 2 and min(frame.shape) >= 2:
        frame = halved(frame)
        factor = factor / 2
    return cv2.resize(frame, size)


def _shrinking(frame: Pixels) -> float:
    return min(MAX_SHRINKING, max(1, math.sqrt(frame.size / SEARCH_PIXELS)))


def _levels(frame: Pixels) -> Iterator[Pixels]:
    level = shrink(frame, _shrinking(frame))
    yield level
    while level.shape[1] > LARGEST and len(level) >= 2 * CELL:
        yield (level := shrink(level, LEVEL_STEP))


class Finder:
    def __init__(
        self, network: Network, lowest_score: float = LOWEST_SCORE, max_cells: int = MAX_CELLS
    ) -> None:
        self._lowest_logit = math.log(lowest_score / (1 - lowest_score))
        self._max_cells = max_cells
        self._network = network

    def unshrunk(self, picture: Pixels) -> list[Detection]:
        """One search of a picture as it is, for plates from `SMALLEST` to `LARGEST`."""
        return self._search(picture, picture)

    def __call__(self, frame: Pixels, parts: list[Box] | None = None) -> list[Detection]:
        """Guesses in the frame's pixels, best first. With `parts`, those that touch one."""
        guesses = [guess for level in _levels(frame) for guess in self._search(level, frame, parts)]
        return sorted(guesses, key=lambda guess: -guess.score)

    def closer(self, frame: Pixels, parts: list[Box] | None = None) -> list[Detection]:
        """A finer search, for plates that stand too close together for the usual one."""
        factor = _shrinking(frame) / CLOSER
        if factor < 1 or frame.size > MAX_CLOSER_PIXELS:
            return []
        return self._search(shrink(frame, factor), frame, parts)

    def _search(
        self, level: Pixels, frame: Pixels, parts: list[Box] | None = None
    ) -> list[Detection]:
        zoom = np.divide(frame.shape, level.shape)[::-1]
        if parts is None:
            return self._search_window(level, (0, 0), zoom)
        return [
            guess
            for left, top, right, bottom in _windows(parts, level, zoom)
            for guess in self._search_window(level[top:bottom, left:right], (left, top), zoom)
            if any(shared_area(guess.box, part) for part in parts)
        ]

    def _search_window(
        self, window: Pixels, corner: tuple[int, int], zoom: Floats
    ) -> list[Detection]:
        below, beside = (-side % CELL for side in window.shape)
        padded = cv2.copyMakeBorder(window, 0, below, 0, beside, cv2.BORDER_CONSTANT, value=OUTSIDE)
        cells = self._network(network_input(padded[None]))[0][0]
        rows, columns = np.nonzero(cells[0] > self._lowest_logit)
        if not len(rows):
            return []
        hits = cells[:, rows, columns].T
        centres = ((np.column_stack([columns, rows]) + 0.5 + hits[:, 1:3]) * CELL + corner) * zoom
        halves = np.exp(hits[:, 3:5]) * (CELL / 2) * zoom
        boxes = np.hstack([centres - halves, centres + halves])
        scores = 1 / (1 + np.exp(-hits[:, 0]))
        order = np.argsort(-scores, kind="stable")[: self._max_cells]
        return _merge(boxes[order].tolist(), scores[order].tolist())


def _windows(parts: list[Box], level: Pixels, zoom: Floats) -> list[tuple[int, int, int, int]]:
    """The parts in a level's pixels, with margins and on its grid of cells. None overlap."""
    height, width = level.shape
    zoom_x, zoom_y = zoom.tolist()
    windows: list[tuple[int, int, int, int]] = []
    for left, top, right, bottom in parts:
        window = (
            max(0, round((left / zoom_x - BESIDE) / CELL) * CELL),
            max(0, round((top / zoom_y - ABOVE) / CELL) * CELL),
            min(width, round((right / zoom_x + BESIDE) / CELL) * CELL),
            min(height, round((bottom / zoom_y + ABOVE) / CELL) * CELL),
        )
        while other := next((other for other in windows if shared_area(window, other)), None):
            windows.remove(other)
            lefts, tops, rights, bottoms = zip(window, other, strict=True)
            window = min(lefts), min(tops), max(rights), max(bottoms)
        windows.append(window)
    return windows


def _merge(boxes: list[list[float]], scores: list[float]) -> list[Detection]:
    """Neighbouring cells see the same plate; their mean is steadier than the best of them."""
    groups: list[list[int]] = []
    for index, box in enumerate(boxes):
        group = next((g for g in groups if shared_area(boxes[g[0]], box) > SAME_PLATE), None)
        if group is None:
            groups.append([index])
        else:
            group.append(index)
    guesses = []
    for group in groups:
        weights = np.array([scores[index] ** 3 for index in group])
        left, top, right, bottom = (weights @ [boxes[i] for i in group] / weights.sum()).tolist()
        guesses.append(Detection((left, top, right, bottom), scores[group[0]]))
    return guesses
