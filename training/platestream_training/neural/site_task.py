"""What the reader learns at a site: its plates, while it answers all others as it did before."""

import math
from collections import Counter
from copy import deepcopy
from heapq import nlargest
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from platestream_classify import labels
from platestream_classify.ctc import beam_search
from platestream_shared.alphabet import fold
from platestream_shared.arrays import Floats, Pixels
from platestream_training.corpus import Photo
from platestream_training.neural.export import export
from platestream_training.neural.loop import fit, forward, on_device
from platestream_training.neural.networks import SequenceNet
from platestream_training.neural.restore import restore
from platestream_training.neural.sequence_losses import reading_loss, steps_of, summary_losses
from platestream_training.neural.sequence_samples import (
    BATCH,
    SequenceSamples,
    clean_input_of,
    input_of,
)
from platestream_training.neural.sequence_task import OUTPUTS
from platestream_training.render.typefaces import TypeCase

RATE = 7e-4
REMEMBERING = 2.0
"""The weight of the old answers against the site's labels."""
FIRST_CHECK, STEPS_PER_CHECK = 500, 250
"""When the labels are checked: the reader knows the site by then, but no picture by heart."""
CONVINCED, MAX_DOUBTED = 0.6, 0.1
"""A label is doubted if another text has this chance. At most this part of them is."""
MIN_EXAMPLES = 10
"""The reader cannot judge a character that fewer of the site's labels have."""


class SiteTask:
    """The project's photos do not ship, so drawn plates stand in for all that the reader knew."""

    def __init__(
        self, photos: list[Photo], backdrops: list[Pixels], start: Path, seed: int
    ) -> None:
        self.network: nn.Module = SequenceNet()
        self.outputs = OUTPUTS
        self.photos, self.step = photos, 0
        self.samples = SequenceSamples(seed, TypeCase(), photos, [], backdrops)
        restore(self.network, start, np.concatenate([self.inputs() for _ in range(4)]))
        self.before = on_device(deepcopy(self.network).eval())

    def inputs(self) -> Floats:
        return input_of(self.samples.batch())

    def losses(self) -> dict[str, Tensor]:
        # The norms keep their statistics: those of one site's batches would shift all other plates.
        self.network.eval()
        self.step += 1
        if self.step >= FIRST_CHECK and self.step % STEPS_PER_CHECK == 0:
            self.samples.draw_from(believed(self.photos, self._best_texts()))
        samples = sorted(self.samples.batch(), key=lambda s: s.photographed)
        drawn = sum(not sample.photographed for sample in samples)
        batch = input_of(samples)
        logits, summary = forward(self.network, batch)
        with torch.no_grad():
            old_logits, old_summary = forward(self.before, batch[:drawn])
        steps = steps_of(logits)
        old = old_summary.flatten(1)
        new = summary[:drawn].flatten(1)
        departure = _divergence(steps[:drawn], steps_of(old_logits)) + sum(
            _divergence(new[:, part].log_softmax(1), old[:, part].log_softmax(1))
            for part in (labels.VIEW, labels.COUNTRY, labels.STATE)
        )
        departure += (
            functional.smooth_l1_loss(new[:, labels.PLATE], old[:, labels.PLATE]) * drawn / 10
        )
        own = summary_losses(summary[drawn:], samples[drawn:])
        return {
            "reading": reading_loss(steps[drawn:], samples[drawn:]),
            "whole": (own["plate"] + own["view"]) / 2,
            "remembering": REMEMBERING * departure / drawn,
        }

    def validate(self) -> dict[str, float]:
        return {}

    @torch.no_grad()
    def _best_texts(self) -> list[tuple[str, float]]:
        best = []
        for start in range(0, len(self.photos), BATCH):
            logits, _ = forward(self.network, clean_input_of(self.photos[start : start + BATCH]))
            for steps in steps_of(logits).flatten(1, 2).exp().numpy():
                best.append(next(iter(beam_search(steps)), ("", 0.0)))
        return best


def believed(photos: list[Photo], best_texts: list[tuple[str, float]]) -> list[Photo]:
    """Those whose labels the reader does not contradict, or is no judge of, and all corrections.

    If three labels in a hundred are wrong, it would learn to be 97% sure at best.
    """
    examples = Counter(character for photo in photos for character in set(photo.label.texts[0]))
    doubted = [
        (chance, index)
        for index, (photo, (text, chance)) in enumerate(zip(photos, best_texts, strict=True))
        if chance >= CONVINCED
        and fold(text) != fold(photo.label.texts[0])
        and photo.label.plates[0].labelled_by != "correction"
        and min(examples[character] for character in photo.label.texts[0]) >= MIN_EXAMPLES
    ]
    left_out = {index for _, index in nlargest(int(MAX_DOUBTED * len(photos)), doubted)}
    return [photo for index, photo in enumerate(photos) if index not in left_out]


def _divergence(new: Tensor, old: Tensor) -> Tensor:
    return functional.kl_div(new, old, reduction="sum", log_target=True)


def fine_tune(task: SiteTask, target: Path, steps: int, seconds: float = math.inf) -> None:
    fit(task, steps, RATE, None, seconds)
    export(task, target, any_size=False)
