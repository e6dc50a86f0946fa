"""Labelled pictures of drawn plates, which need nothing but the fonts that ship."""

from collections.abc import Iterator
from random import Random

import cv2
import numpy as np

from platestream_shared.arrays import Pixels
from platestream_training.render.camera import Camera
from platestream_training.render.plates import PlateRenderer, RenderedPlate
from platestream_training.render.typefaces import TypeCase
from platestream_training.render.unusual import UnusualPlates

WIDTH, HEIGHT = 400, 260


def on_a_vehicle(plate: Pixels, camera: Camera) -> tuple[Pixels, tuple[int, int, int, int]]:
    """A plain picture of it on a bumper, and its box."""
    random = camera.random
    canvas = np.full((HEIGHT, WIDTH), random.randint(70, 150), np.uint8)
    cv2.rectangle(canvas, (30, 10), (WIDTH - 30, HEIGHT - 30), random.randint(30, 200), -1)
    cv2.rectangle(canvas, (60, 20), (WIDTH - 60, 70), 25, -1)
    aspect = plate.shape[1] / len(plate)
    width = round(random.uniform(58, 80) * aspect**0.5)
    height = round(width / aspect)
    left = (WIDTH - width) // 2 + random.randint(-40, 40)
    top = random.randint(110, 130)
    place = canvas[top : top + height, left : left + width]
    place[:] = cv2.resize(plate, (width, height), interpolation=cv2.INTER_AREA)
    return camera.record(cv2.GaussianBlur(canvas, (3, 3), 0.6)), (
        left,
        top,
        left + width,
        top + height,
    )


def drawn_plates(count: int, seed: int) -> Iterator[tuple[Pixels, RenderedPlate]]:
    """Every kind that the reader should know."""
    camera = Camera(Random(seed))
    plates = UnusualPlates(PlateRenderer(TypeCase(), camera.random))
    for _ in range(count):
        plate = plates.any_legible()
        yield on_a_vehicle(plate.pixels, camera)[0], plate
