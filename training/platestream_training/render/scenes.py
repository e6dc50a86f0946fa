"""Views of real scenes from any distance and angle, some with their plate exchanged."""

import math
from dataclasses import dataclass
from random import Random

import cv2
import numpy as np

from platestream_locate.geometry import OUTSIDE, bounds, box_quad, project, sides
from platestream_shared.arrays import Floats, Pixels, Quad
from platestream_training.corpus import Corpus, Photo
from platestream_training.render.camera import Camera
from platestream_training.render.decoys import DecoyRenderer
from platestream_training.render.plates import PlateRenderer
from platestream_training.render.typefaces import TypeCase

# Crops from these sources end at the plate's own edge, so their corners are known.
RECTIFIED = {"openalpr-benchmarks", "eu-openalpr-crops", "eu-openalpr-2row-crops", "easypr-crops"}


@dataclass(frozen=True)
class Target:
    quad: Quad
    exact: bool
    """If not, `quad` is only the labelled box around the plate, as this view shows it."""


def _warp_onto(canvas: Pixels, pixels: Pixels, matrix: Floats, scale: float) -> None:
    while scale < 0.6 and min(pixels.shape) > 8:
        even = pixels[: len(pixels) // 2 * 2, : pixels.shape[1] // 2 * 2]
        pixels = cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        matrix, scale = matrix @ np.diag([2.0, 2.0, 1.0]), scale * 2
    half = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])
    centred = (2 * np.eye(3) - half) @ matrix @ half
    cv2.warpPerspective(
        pixels, centred, canvas.shape[::-1], canvas, cv2.INTER_LINEAR, cv2.BORDER_TRANSPARENT
    )


def _grown(quad: Quad, factor: float) -> Quad:
    centre = quad.mean(0)
    return np.asarray((quad - centre) * factor + centre, np.float32)


class SceneRenderer:
    def __init__(self, corpus: Corpus, seed: int) -> None:
        self.random = Random(seed)
        self.corpus = corpus
        self.camera = Camera(self.random)
        self.plates = PlateRenderer(TypeCase(corpus), self.random)
        self.decoys = DecoyRenderer(self.plates)
        self.flat_plates = [p.pixels for p in corpus.crops if p.label.source in RECTIFIED]
        self.rendered = [self.plates.any_plate().pixels for _ in range(6000)]

    def vehicle(
        self, canvas: Pixels, size: float, centre: tuple[float, float], exchange_share: float
    ) -> list[Target]:
        """Draw a vehicle with a plate `size` wide at `centre`. That plate is the first target."""
        random = self.random
        exchanged = random.random() < exchange_share
        crop_only = not exchanged and random.random() < 0.15
        photo = random.choice(self.corpus.crops if crop_only else self.corpus.scenes)
        labels = random.sample(photo.label.plates, len(photo.label.plates))
        quads = [label.outline(*photo.pixels.shape[::-1]) for label in labels]
        matrix = self.view(canvas, photo, quads[0], size, centre)
        flat = crop_only and photo.label.source in RECTIFIED
        targets = [
            Target(project(quad, matrix), flat or label.quad is not None)
            for quad, label in zip(quads, labels, strict=True)
        ]
        if exchanged:
            targets[0] = Target(self._exchange(canvas, targets[0].quad, size), exact=True)
        if random.random() < 0.12:
            self._crop_around(canvas, targets[0].quad)
            return targets[:1]
        return targets

    def view(
        self, canvas: Pixels, photo: Photo, quad: Quad, size: float, centre: tuple[float, float]
    ) -> Floats:
        """Draw `photo` so that `quad` is `size` wide at `centre`; return the transform."""
        random = self.random
        roll = math.radians(
            random.uniform(-36, 36) if random.random() < 0.25 else random.gauss(0, 4)
        )
        squeeze = random.uniform(0.6, 1) if random.random() < 0.3 else random.uniform(0.9, 1.15)
        shear = random.gauss(0, 0.25 * (1.15 - squeeze))
        scale = size / (max(sides(quad)) * squeeze)
        cos, sin = math.cos(roll), math.sin(roll)
        linear = np.array([[cos, -sin], [sin, cos]]) @ [[squeeze, 0], [shear, 1]] * scale
        matrix = np.eye(3)
        matrix[:2, :2], matrix[:2, 2] = linear, centre - linear @ quad.mean(0)
        _warp_onto(canvas, photo.pixels, matrix, scale)
        return matrix

    def backdrop(self, height: int, width: int) -> Pixels:
        """A piece of a photo without plates."""
        random = self.random
        photo = random.choice(self.corpus.negatives).pixels
        zoom = min(random.uniform(0.6, 2.2), len(photo) / height, photo.shape[1] / width)
        rows, columns = int(height * zoom), int(width * zoom)
        y, x = random.randint(0, len(photo) - rows), random.randint(0, photo.shape[1] - columns)
        piece = cv2.resize(photo[y : y + rows, x : x + columns], (width, height))
        return cv2.flip(piece, 1) if random.random() < 0.5 else piece

    def decoy(self, canvas: Pixels, size: float, centre: tuple[float, float]) -> Quad:
        """Draw something `size` wide that only looks like a plate, and say where."""
        if self.random.random() < 0.5:
            board = self.decoys.board()
            quad = self._posed(board, size, centre, complex(1, self.random.gauss(0, 0.1)), 1j)
            self._paste(canvas, board, quad)
            return quad
        (x, y), height = centre, size / self.random.uniform(4, 9)
        box = (max(0, x - size / 2), max(0, y - height / 2), x + size / 2, y + height / 2)
        self.decoys.print_over(canvas, box)
        return box_quad(box)

    def _posed(
        self,
        pixels: Pixels,
        size: float,
        centre: tuple[float, float],
        right: complex,
        down: complex,
    ) -> Quad:
        random = self.random
        right *= size / 2 / abs(right)
        down *= size / 2 / abs(down) * len(pixels) / pixels.shape[1] * random.uniform(0.85, 1.1)
        if random.random() < 0.35:  # seen from the side
            down *= random.uniform(1, 1.5)
            right *= complex(1, random.uniform(-0.25, 0.25))
        near = 1 + random.gauss(0, 0.05)
        far = 2 - near
        points = [-right - down * near, right - down * far, right + down * far, down * near - right]
        return np.array([(p.real + centre[0], p.imag + centre[1]) for p in points], np.float32)

    def _exchange(self, canvas: Pixels, old: Quad, size: float) -> Quad:
        random = self.random
        plate = random.choice(self.flat_plates if random.random() < 0.45 else self.rendered)
        rim = _grown(old, 1.25).astype(np.int32).clip(0, np.array(canvas.shape[::-1]) - 1)
        paint = float(np.median(canvas[rim[:, 1], rim[:, 0]]))
        cv2.fillConvexPoly(canvas, _grown(old, 1.1).round().astype(np.int32), paint)
        a, b, _, d = (complex(x, y) for x, y in old.tolist())
        quad = self._posed(plate, size, tuple(old.mean(0)), b - a, d - a)
        if random.random() < 0.4:  # a holder
            holder = (_grown(quad, random.uniform(1.03, 1.12)) * 16 - 8).astype(np.int32)
            tone = random.choice([15, 30, 50, 90, 200])
            cv2.fillConvexPoly(canvas, holder, tone, cv2.LINE_AA, 4)
        self._paste(canvas, plate, quad)
        return quad

    def _paste(self, canvas: Pixels, pixels: Pixels, quad: Quad) -> None:
        between = self.random.uniform
        light = min(1.0, 0.35 + cv2.mean(canvas)[0] / 170) * between(0.55, 1.1)
        pixels = cv2.convertScaleAbs(pixels, alpha=light, beta=between(0, 50) * light)
        height, width = pixels.shape
        matrix = cv2.getPerspectiveTransform(box_quad((0, 0, width, height)), quad)
        _warp_onto(canvas, pixels, matrix, sides(quad)[0] / width)
        # A camera never shows an edge as sharp as a pasted one.
        left, top, right, bottom = (max(0, round(edge)) for edge in bounds(_grown(quad, 1.2)))
        around = canvas[top : bottom + 1, left : right + 1]
        if around.size:
            around[:] = cv2.GaussianBlur(around, (3, 3), between(0.4, 0.9))

    def _crop_around(self, canvas: Pixels, quad: Quad) -> None:
        """End the frame at or near the plate, on some sides or on all."""
        left, top, right, bottom = bounds(quad)
        loose = self.random.choice([0.02, 0.1, 0.4])
        everywhere = self.random.random() < 0.6

        def margin() -> float:
            near = everywhere or self.random.random() < 0.35
            return self.random.uniform(0, loose) * (right - left) if near else 1e4

        canvas[:, : max(0, round(left - margin()))] = OUTSIDE
        canvas[: max(0, round(top - margin()))] = OUTSIDE
        canvas[:, max(0, round(right + margin())) :] = OUTSIDE
        canvas[max(0, round(bottom + margin())) :] = OUTSIDE
