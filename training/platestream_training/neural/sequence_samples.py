"""An endless, seeded supply of plate crops for the sequence reader."""

from collections import Counter
from dataclasses import dataclass
from itertools import accumulate
from random import Random

import cv2
import numpy as np

from platestream_classify.sequence import INPUT_SIZE
from platestream_locate.geometry import CROP_WINDOW, OUTSIDE, box_quad, project, sides
from platestream_shared.alphabet import CHINESE
from platestream_shared.arrays import Pixels, Quad
from platestream_training.corpus import Corpus, Photo
from platestream_training.render.camera import Camera
from platestream_training.render.decoys import DecoyRenderer
from platestream_training.render.plates import PlateRenderer, RenderedPlate
from platestream_training.render.typefaces import TypeCase

RENDERED_SHARE, DECOY_SHARE = 0.5, 0.04
USES_PER_RENDERING = 2
# Large, uniform sources would otherwise crowd out the varied ones.
SOURCE_WEIGHTS = {
    "openalpr-benchmarks": 3.0,
    "rf-experiment-scenes": 2.0,
    "br-openalpr-crops": 1.5,
    "id-bdc2023-crops": 1.5,
    "eu-openalpr-crops": 1.5,
    "vn-greenparking-scenes": 0.6,
    "vn-pbl4-crops": 0.5,
    "ro-dashcam-scenes": 0.6,
    "cn-colour-crops": 0.7,
}
UNIT = box_quad((0, 0, 1, 1))


@dataclass(frozen=True)
class Sample:
    pixels: Pixels
    text: str
    """Empty if this is no plate."""
    one_row: bool
    """True only if that is known."""


class SequenceSamples:
    def __init__(self, corpus: Corpus, seed: int) -> None:
        self.random = Random(seed)
        self.camera = Camera(self.random)
        self.plates = PlateRenderer(TypeCase(corpus), self.random)
        self.decoys = DecoyRenderer(self.plates)
        self.crops = corpus.crops
        self.backdrops = [photo.pixels for photo in corpus.negatives]
        starts = Counter(photo.label.texts[0][0] for photo in self.crops)
        self.cumulative = list(accumulate(_weight(photo, starts) for photo in self.crops))
        self.rendered: list[RenderedPlate] = [self.plates.any_plate() for _ in range(2000)]

    def draw(self) -> Sample:
        kind = self.random.random()
        if kind < DECOY_SHARE:
            return self._decoy()
        return self.from_rendering() if kind < DECOY_SHARE + RENDERED_SHARE else self._real()

    def from_rendering(self) -> Sample:
        slot = self.random.randrange(len(self.rendered))
        plate = self.rendered[slot]
        if self.random.random() < 1 / USES_PER_RENDERING:
            self.rendered[slot] = self.plates.any_plate()
        height, width = plate.pixels.shape
        crop = self._frame(plate.pixels, box_quad((0, 0, width, height)), tightest=-0.12)
        smallest = 62 if plate.text[0] in CHINESE else 36 + 5 * width / height
        crop = self._photograph(crop, width / height, smallest)
        return Sample(crop, plate.text, len(plate.rows) == 1)

    def _real(self) -> Sample:
        photo = self.random.choices(self.crops, cum_weights=self.cumulative)[0]
        plate, text = photo.label.plates[0], photo.label.texts[0]
        quad = plate.outline(*photo.pixels.shape[::-1])
        width, height = sides(quad)
        crop = self._frame(photo.pixels, quad, tightest=-0.1 if plate.box else -0.05)
        if self.random.random() < 0.55:
            smallest = 80 if text[0] in CHINESE else 42 + 5 * min(5, width / height)
            crop = self._photograph(crop, width / height, smallest)
        else:
            crop = cv2.resize(crop, INPUT_SIZE)
        return Sample(crop, text, text[0] in CHINESE or width / height > 2.6)

    def _decoy(self) -> Sample:
        kind = self.random.random()
        crop = self._backdrop()
        if kind < 0.3:
            board = self.decoys.board()
            crop = self._frame(board, box_quad((0, 0, *board.shape[::-1])), tightest=-0.1)
        elif kind < 0.5:
            self.decoys.print_over(
                crop, (8, self.random.uniform(6, 20), 184, self.random.uniform(44, 58))
            )
        return Sample(self._photograph(crop, 3, 60), "", False)

    def _backdrop(self) -> Pixels:
        photo = self.random.choice(self.backdrops)
        height, width = (self.random.randint(12, min(160, side)) for side in photo.shape)
        y, x = (
            self.random.randint(0, len(photo) - height),
            self.random.randint(0, photo.shape[1] - width),
        )
        return cv2.resize(
            photo[y : y + height, x : x + width], (CROP_WINDOW.width, CROP_WINDOW.height)
        )

    def _frame(self, pixels: Pixels, quad: Quad, tightest: float) -> Pixels:
        """Cut the plate as a locator would that is a little off."""
        random, between = self.random, self.random.uniform
        slack = random.choice([0.4, 0.7, 1.0, 1.5])
        left, right = (between(-0.035, 0.065 * slack) for _ in range(2))
        top, bottom = (between(tightest, 0.12 * slack) for _ in range(2))
        guess = box_quad((-left, -top, 1 + right, 1 + bottom))
        guess[:, 1] += (guess[:, 0] - 0.5) * between(-0.14, 0.14) * slack
        guess[:, 0] += (guess[:, 1] - 0.5) * between(-0.05, 0.05) * slack
        guess += self.camera.grain(4, 2) * np.array([0.006, 0.02], np.float32) * slack
        matrix = CROP_WINDOW.to_frame(project(guess, cv2.getPerspectiveTransform(UNIT, quad)) - 0.5)
        surround = random.random()
        if surround < 0.4:
            canvas = self._backdrop()
        else:
            tone = OUTSIDE if surround < 0.7 else random.randrange(256)
            canvas = np.full((CROP_WINDOW.height, CROP_WINDOW.width), tone, np.uint8)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        cv2.warpPerspective(
            pixels, matrix, canvas.shape[::-1], canvas, flags, cv2.BORDER_TRANSPARENT
        )
        return 255 - canvas if random.random() < 0.08 else canvas

    def _photograph(self, crop: Pixels, aspect: float, smallest: float) -> Pixels:
        random = self.random
        if random.random() < 0.2:
            self.camera.dirty(crop)
        crop = self.camera.light(self.camera.blur(crop, 8))
        width = smallest * (170 / smallest) ** random.random()
        size = (round(width), min(64, round(width / aspect * random.uniform(1, 1.3))))
        crop = self.camera.record(cv2.resize(crop, size, interpolation=cv2.INTER_AREA))
        return cv2.resize(crop, INPUT_SIZE)


def _weight(photo: Photo, starts: Counter[str]) -> float:
    first = photo.label.texts[0][0]
    rarity = min(2.4, (220 / starts[first]) ** 0.4) if first in CHINESE else 1.0
    return SOURCE_WEIGHTS.get(photo.label.source, 1.0) * rarity
