"""From a picture of a plate to the crop that the reader would get from a camera and a locator."""

from random import Random

import cv2
import numpy as np

from platestream_classify.sequence import INPUT_SIZE
from platestream_locate.geometry import CROP_WINDOW, OUTSIDE, box_quad, project
from platestream_shared.arrays import Pixels, Quad
from platestream_training.render.camera import Camera
from platestream_training.render.covers import Cover, part_of

HARMLESS_COVERS = 0.04


class Framing:
    def __init__(self, random: Random, backdrops: list[Pixels]) -> None:
        self.random = random
        self.camera = Camera(random)
        self.backdrops = backdrops

    def backdrop(self) -> Pixels:
        photo = self.random.choice(self.backdrops)
        height, width = (self.random.randint(12, min(160, side)) for side in photo.shape)
        y = self.random.randint(0, len(photo) - height)
        x = self.random.randint(0, photo.shape[1] - width)
        return cv2.resize(
            photo[y : y + height, x : x + width], (CROP_WINDOW.width, CROP_WINDOW.height)
        )

    def cut(
        self, pixels: Pixels, quad: Quad, tightest: float, cover: Cover | None = None
    ) -> Pixels:
        """Cut the plate as a locator would that is a little off, or that `cover` misleads."""
        random = self.random
        misled = cover is not None and random.random() < 0.5
        outline = part_of(quad, cover.seen) if cover and misled else quad
        matrix = CROP_WINDOW.to_frame(part_of(outline, self._astray(tightest)) - 0.5)
        surround = random.random()
        if surround < 0.4:
            canvas = self.backdrop()
        else:
            tone = OUTSIDE if surround < 0.7 else random.randrange(256)
            canvas = np.full((CROP_WINDOW.height, CROP_WINDOW.width), tone, np.uint8)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        cv2.warpPerspective(
            pixels, matrix, canvas.shape[::-1], canvas, flags, cv2.BORDER_TRANSPARENT
        )
        if not cover and random.random() < HARMLESS_COVERS:
            cover = Cover.harmless(random)
        # Now and then nothing covers the plate, and the locator simply missed its end.
        if cover and not (outline is not quad and cover.at_an_end and random.random() < 0.15):
            cover.draw(canvas, project(quad, np.linalg.inv(matrix)), self.backdrop(), random)
        return 255 - canvas if random.random() < 0.08 else canvas

    def _astray(self, tightest: float) -> Quad:
        between = self.random.uniform
        slack = self.random.choice([0.4, 0.4, 0.7, 1.0, 1.5])
        left, right = (between(-0.03, 0.065 * slack) for _ in range(2))
        top, bottom = (between(tightest, 0.12 * slack) for _ in range(2))
        guess = box_quad((-left, -top, 1 + right, 1 + bottom))
        guess[:, 1] += (guess[:, 0] - 0.5) * between(-0.14, 0.14) * slack
        guess[:, 0] += (guess[:, 1] - 0.5) * between(-0.05, 0.05) * slack
        guess += self.camera.grain(4, 2) * np.array([0.006, 0.02], np.float32) * slack
        return guess

    def photograph(
        self, crop: Pixels, aspect: float, smallest: float, widest: float = 170
    ) -> Pixels:
        """As a worse camera shows it, from `smallest` to `widest` pixels wide."""
        random = self.random
        if random.random() < 0.2:
            self.camera.dirty(crop)
        crop = self.camera.light(self.camera.blur(crop, 8))
        width = smallest * (widest / smallest) ** random.random()
        size = (round(width), max(8, min(64, round(width / aspect * random.uniform(1, 1.3)))))
        return self.as_it_is(
            self.camera.record(cv2.resize(crop, size, interpolation=cv2.INTER_AREA))
        )

    @staticmethod
    def as_it_is(crop: Pixels) -> Pixels:
        return cv2.resize(crop, INPUT_SIZE)
