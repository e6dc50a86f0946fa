"""The `sequence` stage: a network that reads the whole crop without cutting it up."""

from collections import defaultdict

import cv2
import numpy as np

from platestream_classify.ctc import beam_search, likeliest
from platestream_shared.alphabet import fold
from platestream_shared.arrays import Pixels, softmax
from platestream_shared.inference import Network, standardise
from platestream_shared.messages import Frame, Hypotheses, sightings_of
from platestream_shared.stages import Resources

INPUT_SIZE = (128, 48)
ILLEGIBLE, DOUBTFUL = 0.02, 0.8
HOPELESS = 0.1
"""What looks less like a plate than this is not spelled out."""
# (top, bottom, left, right) to trim from a doubtful crop. The views err differently.
SECOND_LOOKS = ((5, 5, 0, 0), (2, 2, 4, 4), (0, 4, 0, 3))
BATCH = 8  # more would leave the cache, and keep the memory


class SequenceReader:
    def __init__(self, resources: Resources) -> None:
        self._network = Network(resources.model("sequence.onnx", __file__), resources.provider)

    def __call__(self, frames: list[Frame]) -> list[Frame]:
        sightings = sightings_of(frames)
        first_looks = self.read([sighting.crop.array for sighting in sightings])
        for sighting, (texts, score) in zip(sightings, first_looks, strict=True):
            sureness = sum(p for text, p in texts if fold(text) == fold(texts[0][0]))
            if ILLEGIBLE < sureness < DOUBTFUL:
                texts = self._look_again(sighting.crop.array, texts)
            sighting.sequence, sighting.sequence_score = texts, score
        return frames

    def read(self, crops: list[Pixels]) -> list[tuple[Hypotheses, float]]:
        """Each crop's likeliest texts, and the probability that it shows a plate."""
        answers: list[tuple[Hypotheses, float]] = []
        for start in range(0, len(crops), BATCH):
            batch = np.stack(
                [cv2.resize(crop, INPUT_SIZE) for crop in crops[start : start + BATCH]]
            )
            characters, plate = self._network(standardise(batch))
            columns = characters.shape[-1]
            rows = characters.reshape(len(batch), 2, -1, columns).swapaxes(2, 3)
            steps = softmax(rows.reshape(len(batch), 2 * columns, -1))
            scores = 1 / (1 + np.exp(-plate.mean((1, 2, 3), dtype=float)))
            answers += [
                (beam_search(own) if score > HOPELESS else [], score)
                for own, score in zip(steps, scores.tolist(), strict=True)
            ]
        return answers

    def _look_again(self, crop: Pixels, first: Hypotheses) -> Hypotheses:
        height, width = crop.shape
        views = [crop[t : height - b, left : width - r] for t, b, left, r in SECOND_LOOKS]
        looks = [first, *(texts for texts, _ in self.read(views))]
        mean: dict[str, float] = defaultdict(float)
        for text, p in (hypothesis for look in looks for hypothesis in look):
            mean[text] += p / len(looks)
        return likeliest(mean)
