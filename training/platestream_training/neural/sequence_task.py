"""What the sequence reader learns: CTC over two rows, and whether there is a plate at all."""

from itertools import groupby

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from platestream_classify.sequence import INPUT_SIZE
from platestream_locate.geometry import CROP_WINDOW
from platestream_shared.alphabet import ALPHABET, fold
from platestream_shared.arrays import Floats
from platestream_shared.inference import standardise
from platestream_training.corpus import Corpus
from platestream_training.neural.loop import forward
from platestream_training.neural.networks import SequenceNet
from platestream_training.neural.sequence_samples import SequenceSamples

BATCH = 64
CLASSES = 1 + len(ALPHABET)  # class 0 is CTC's blank


def _steps(logits: Tensor) -> Tensor:
    """(n, 2 * classes, 1, columns) to (n, 2 * columns, classes), the upper row first."""
    return logits.reshape(len(logits), 2, CLASSES, -1).transpose(2, 3).flatten(1, 2)


class SequenceTask:
    def __init__(self, corpus: Corpus, seed: int) -> None:
        self.network: nn.Module = SequenceNet(CLASSES)
        self.outputs = ["characters", "plate"]
        self.samples = SequenceSamples(corpus, seed)
        self.held_out = Corpus(corpus.folder, held_out=True).crops

    def inputs(self) -> Floats:
        return standardise(np.stack([self.samples.draw().pixels for _ in range(BATCH)]))

    def losses(self) -> dict[str, Tensor]:
        samples = [self.samples.draw() for _ in range(BATCH)]
        logits, plate = forward(self.network, standardise(np.stack([s.pixels for s in samples])))
        steps = _steps(logits).log_softmax(2)
        # Keeping one-row text out of the upper row stops it from splitting between the two.
        barred = torch.zeros_like(steps)
        barred[torch.tensor([s.one_row for s in samples]), : steps.shape[1] // 2, 1:] = -30
        lengths = torch.tensor([len(s.text) for s in samples])
        reading = functional.ctc_loss(
            (steps + barred).transpose(0, 1),
            torch.tensor([1 + ALPHABET.index(c) for s in samples for c in s.text]),
            torch.full((BATCH,), steps.shape[1]),
            lengths,
            reduction="none",
        )
        is_plate = (lengths > 0).float()
        verdicts = plate.mean((1, 2, 3))
        # PyTorch's CTC gradient assumes normalised input; this term cancels what that adds.
        excess = ((steps + barred).exp() - steps.exp()).detach()
        correction = -(excess * (steps - steps.detach())).sum((1, 2))
        return {
            "reading": ((reading + correction) * is_plate).mean(),
            "plate": 2 * functional.binary_cross_entropy_with_logits(verdicts, is_plate),
        }

    def validate(self) -> dict[str, float]:
        crops = [
            CROP_WINDOW.cut(p.pixels, p.label.plates[0].outline(*p.pixels.shape[::-1]))
            for p in self.held_out
        ]
        batch = standardise(np.stack([cv2.resize(crop, INPUT_SIZE) for crop in crops]))
        best = torch.cat(
            [
                _steps(forward(self.network, batch[i : i + BATCH])[0])
                for i in range(0, len(batch), BATCH)
            ]
        ).argmax(2)
        right: dict[str, list[bool]] = {"latin": [], "chinese": []}
        for photo, path in zip(self.held_out, best.tolist(), strict=True):
            text = "".join(ALPHABET[label - 1] for label, _ in groupby(path) if label)
            truth = photo.label.texts[0]
            right["latin" if truth.isascii() else "chinese"].append(fold(text) == fold(truth))
        return {script: float(np.mean(marks)) for script, marks in right.items()}
