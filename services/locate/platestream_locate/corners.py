"""The second look, at full resolution: a guess's four corners, and whether it is a plate."""

import numpy as np

from platestream_locate.geometry import CORNER_WINDOW, project
from platestream_shared.arrays import Floats, Pixels, Quad
from platestream_shared.inference import Network, standardise

OFFSET_UNIT = 16
"""The network states offsets in this many pixels of its window."""


class CornerFitter:
    def __init__(self, network: Network) -> None:
        self._network = network

    def __call__(self, frame: Pixels, guesses: list[Quad]) -> list[tuple[Quad, float]]:
        """Better corners for each guess, with the probability that it is a plate."""
        patches = np.stack([CORNER_WINDOW.cut(frame, guess) for guess in guesses])
        offsets, logits = self._network(standardise(patches))
        corners: Floats = CORNER_WINDOW.inner + offsets.reshape(-1, 4, 2) * OFFSET_UNIT
        scores = 1 / (1 + np.exp(-logits.ravel().astype(float)))
        return [
            (project(quad, CORNER_WINDOW.to_frame(guess)), score)
            for quad, guess, score in zip(corners, guesses, scores.tolist(), strict=True)
        ]
