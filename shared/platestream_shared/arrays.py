"""The kinds of array that stages pass around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# OpenCV's stubs do not keep dtypes, so these names inform the reader and not the checker.
Pixels = NDArray[Any]
"""uint8 grey levels, (height, width) or a stack of such."""
Floats = NDArray[Any]
Ints = NDArray[Any]
Bools = NDArray[Any]
Quad = NDArray[Any]
"""float32 (4, 2): x and y, clockwise from the top left. Pixel i spans i to i + 1."""


def softmax(logits: Floats) -> Floats:
    odds: Floats = np.exp(logits - logits.max(-1, keepdims=True))
    odds /= odds.sum(-1, keepdims=True)
    return odds
