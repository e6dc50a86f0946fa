"""What the describer learns: a vehicle's type and colour, and its plate's colour."""

from collections import Counter
from itertools import accumulate
from pathlib import Path
from random import Random

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from platestream_describe.labels import CLASSES
from platestream_describe.surroundings import as_input
from platestream_shared.arrays import Floats
from platestream_training.neural.loop import forward
from platestream_training.neural.networks import DescriberNet
from platestream_training.vehicles import examples
from platestream_training.vehicles.examples import MARGIN, Example
from platestream_training.vehicles.variation import varied, with_plate

SCENES, WEB_PHOTOS, BACKDROPS = 59, 3, 2  # per batch
UNLABELLED = -1
RARITY = 0.35
"""A type that is n times rarer is shown n to this power times as often."""
SMOOTHING = 0.03
"""Some labels are wrong, and grey has no sharp border with white or black."""


class DescriberTask:
    def __init__(self, data: Path, seed: int) -> None:
        self.network: nn.Module = DescriberNet()
        self.outputs = list(CLASSES)
        self.random = Random(seed)
        self.scenes, held_out = examples.scenes(data)
        self.web_photos = examples.web_photos(data, self.random)
        self.backdrops = examples.backdrops(data, self.random)
        self.held_out = [
            Example(example.patch[MARGIN:-MARGIN, MARGIN:-MARGIN], example.answers)
            for example in held_out
        ]
        types = [example.answers.get("type", "car") for example in self.scenes]
        counts = Counter(types)
        self._running_weights = list(accumulate(counts[name] ** -RARITY for name in types))

    def inputs(self) -> Floats:
        return _pixels(self._batch())

    def losses(self) -> dict[str, Tensor]:
        batch = self._batch()
        return {
            output: functional.cross_entropy(
                logits.flatten(1),
                _targets(batch, output),
                ignore_index=UNLABELLED,
                label_smoothing=SMOOTHING,
            )
            for output, logits in zip(CLASSES, forward(self.network, _pixels(batch)), strict=True)
        }

    def validate(self) -> dict[str, float]:
        figures = {}
        answers = forward(self.network, _pixels(self.held_out))
        for output, logits in zip(CLASSES, answers, strict=True):
            targets = _targets(self.held_out, output)
            right = logits.flatten(1).argmax(1) == targets
            figures[f"held-out {output}"] = right[targets != UNLABELLED].float().mean().item()
        return figures

    def _batch(self) -> list[Example]:
        random = self.random
        batch = random.choices(self.scenes, cum_weights=self._running_weights, k=SCENES)
        batch += random.choices(self.web_photos, k=WEB_PHOTOS)
        for backdrop in random.choices(self.backdrops, k=BACKDROPS):
            batch.append(with_plate(backdrop, random.choice(self.scenes)))
        return [varied(example, random) for example in batch]


def _pixels(batch: list[Example]) -> Floats:
    return as_input(np.stack([example.patch for example in batch]))


def _targets(batch: list[Example], output: str) -> Tensor:
    names = [example.answers.get(output) for example in batch]
    return torch.tensor([CLASSES[output].index(name) if name else UNLABELLED for name in names])
