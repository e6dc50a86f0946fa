"""Gao's features: wavelet packets, the best basis among them, and the K-L transform."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pywt

from platestream_shared.alphabet import GLYPH_SHAPE
from platestream_shared.arrays import Floats, Ints, Pixels

LEVELS = 3
CHILDREN = "ahvd"
WAVELET = "haar"
COMPONENTS = 48
PIXELS = GLYPH_SHAPE[0] * GLYPH_SHAPE[1]


@cache
def packet_matrices(wavelet: str) -> dict[str, Floats]:
    """For every node, the matrix from pixels to its coefficients. Decomposing is linear."""
    impulses = np.eye(PIXELS).reshape(PIXELS, *GLYPH_SHAPE)
    packet = pywt.WaveletPacket2D(impulses, wavelet, "periodization", LEVELS)
    nodes = [node for level in range(1, LEVELS + 1) for node in packet.get_level(level)]
    return {node.path: node.data.reshape(PIXELS, -1) for node in nodes}


def separability(coefficients: Floats, labels: Ints) -> float:
    """Gao's equation 2: Fisher ratios of all pairs of classes, against their range."""
    groups = [coefficients[labels == label] for label in np.unique(labels)]
    means = np.array([group.mean(0) for group in groups])
    within = sum(group.var(0).sum() * len(group) for group in groups) / len(labels)
    first, second = np.triu_indices(len(groups), 1)
    ratios = ((means[first] - means[second]) ** 2).sum(1) / max(within, 1e-12)
    return float(np.sqrt(ratios / max(np.ptp(ratios), 1e-12)).sum())


def best_basis(criterion: dict[str, float]) -> list[str]:
    """The nodes that are left when each is split for as long as its children separate better."""

    def gains(node: str) -> bool:
        if len(node) == LEVELS:
            return False
        ratios = [criterion[node + child] / max(criterion[node], 1e-12) for child in CHILDREN]
        return sum(ratio - 1 for ratio in ratios) > 0 and sum(ratio > 1 for ratio in ratios) >= 2

    def choose(node: str) -> list[str]:
        children = [node + child for child in CHILDREN]
        # A node that gains nothing itself is still split if a child would gain.
        if gains(node) or (len(node) < LEVELS and any(map(gains, children))):
            return [chosen for child in children for chosen in choose(child)]
        return [node]

    return [chosen for node in CHILDREN for chosen in choose(node)]


@dataclass(frozen=True)
class Features:
    basis: list[str]
    theta: Floats
    """For each m, the share of the variance that the first m components keep."""
    projection: Floats
    """Basis, K-L and scaling in one matrix."""
    offset: Floats

    def of(self, glyphs: Pixels) -> Floats:
        features: Floats = glyphs.reshape(len(glyphs), PIXELS) @ self.projection + self.offset
        return features


def learn_features(
    glyphs: Pixels,
    labels: Ints,
    components: int | None = COMPONENTS,
    wavelet: str | None = WAVELET,
) -> Features:
    """`None` leaves out the K-L transform, or the wavelet packets."""
    pixels = glyphs.reshape(len(glyphs), PIXELS).astype(np.float32)
    basis = []
    matrix = np.eye(PIXELS)
    if wavelet:
        nodes = packet_matrices(wavelet)
        basis = best_basis({path: separability(pixels @ m, labels) for path, m in nodes.items()})
        matrix = np.hstack([nodes[path] for path in basis])
    variances, axes = np.linalg.eigh(matrix.T @ np.cov(pixels.T) @ matrix)
    variances, axes = variances[::-1], axes[:, ::-1]
    if components:
        # Half-way to equal ranges: full whitening would give noise the weight of shape.
        matrix = matrix @ axes[:, :components] / np.maximum(variances[:components], 1) ** 0.25
    matrix = matrix / np.sqrt((pixels @ matrix).var(0).mean())
    offset = -pixels.mean(0) @ matrix
    theta = variances.cumsum() / variances.sum()
    return Features(basis, theta, matrix.astype(np.float32), offset.astype(np.float32))
