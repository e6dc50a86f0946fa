"""Views of real scenes from any distance and angle, some with their plate exchanged."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from random import Random

import cv2
import numpy as np

from platestream_locate.geometry import OUTSIDE, bounds, box_quad, project, sides
from platestream_shared.arrays import Floats, Pixels, Quad
from platestream_shared.resizing import halved
from platestream_training.corpus import Corpus, Photo
from platestream_training.render.camera import Camera
from platestream_training.render.covers import Cover, part_of
from platestream_training.render.decoys import DecoyRenderer
from platestream_training.render.plates import PlateRenderer
from platestream_training.render.typefaces import TypeCase
from platestream_training.render.unusual import UnusualPlates

# Crops from these sources end at the plate's own edge, so their corners are known.
RECTIFIED = {
    "openalpr-benchmarks",
    "eu-openalpr-crops",
    "eu-openalpr-2row-crops",
    "easypr-crops",
    "us-kaggle-states-crops",
}


@dataclass(frozen=True)
class Target:
    quad: Quad
    exact: bool
    """If not, `quad` is only the labelled box around the plate, as this view shows it."""
    loose: bool = False
    """Not even that is known."""
    cover: Cover | None = None
    strip: Quad | None = None
    """A dealer's lettering on its holder."""
    neighbour: Quad | None = None
    """Another plate, right below it."""


def _warp_onto(canvas: Pixels, pixels: Pixels, matrix: Floats, scale: float) -> None:
    while scale < 0.6 and min(pixels.shape) > 8:
        pixels = halved(pixels)
        matrix = matrix @ np.diag([2.0, 2.0, 1.0])
        scale = scale * 2
    half = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])
    centred = (2 * np.eye(3) - half) @ matrix @ half
    cv2.warpPerspective(
        pixels, centred, canvas.shape[::-1], canvas, cv2.INTER_LINEAR, cv2.BORDER_TRANSPARENT
    )


def beyond_the_frame(canvas: Pixels) -> Pixels:
    """A mask of where no light falls."""
    outside = (canvas == OUTSIDE).view(np.uint8)
    return cv2.morphologyEx(outside, cv2.MORPH_OPEN, np.ones((4, 4), np.uint8))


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
        self.unusual = UnusualPlates(self.plates)
        self.crops = corpus.crops + corpus.foreign[::4]

    @cached_property
    def rendered(self) -> list[Pixels]:
        # A plate with much bare paper is the easiest to take for a sign.
        kinds = [self.unusual.any_legible, self.unusual.foreign, self.unusual.sparse]
        plates = [kind().pixels for kind in self.random.choices(kinds, [14, 1, 1.5], k=10_000)]
        return plates + [cv2.flip(pixels, 1) for pixels in plates[:200]]

    def vehicle(
        self, canvas: Pixels, size: float, centre: tuple[float, float], exchange_share: float
    ) -> list[Target]:
        """Draw a vehicle with a plate `size` wide at `centre`. That plate is the first target."""
        random = self.random
        exchanged = random.random() < exchange_share
        if exchanged and random.random() < 0.5:
            targets = [self._anywhere(canvas, size, centre)]
        else:
            targets = self._real(canvas, size, centre, exchanged=exchanged)
        target = targets[0]
        if random.random() < 0.25:
            self._shade(canvas, target.quad)
        if random.random() < 0.17 and not (target.loose or target.neighbour is not None):
            hiding = random.random() < 0.75
            cover = Cover.hiding(random, margin=0.01) if hiding else Cover.harmless(random)
            cover.draw(canvas, target.quad, self.backdrop(*canvas.shape), random)
            targets[0] = replace(target, cover=cover if hiding else None)
        elif random.random() < 0.13 and target.neighbour is None:
            self._crop_around(canvas, target.quad)
            return targets[:1]
        return targets

    def _real(
        self, canvas: Pixels, size: float, centre: tuple[float, float], *, exchanged: bool
    ) -> list[Target]:
        random = self.random
        crop_only = not exchanged and random.random() < 0.22
        photo = random.choice(self.crops if crop_only else self.corpus.scenes)
        labels = random.sample(photo.label.plates, len(photo.label.plates))
        quads = [label.outline(*photo.pixels.shape[::-1]) for label in labels]
        matrix = self.view(canvas, photo, quads[0], size, centre)
        flat = crop_only and photo.label.source in RECTIFIED
        targets = [
            Target(
                project(quad, matrix),
                exact=flat or label.quad is not None,
                loose=photo.label.loose,
            )
            for quad, label in zip(quads, labels, strict=True)
        ]
        if exchanged:
            old = targets[0].quad
            rim = _grown(old, 1.25).astype(np.int32).clip(0, np.array(canvas.shape[::-1]) - 1)
            paint = float(np.median(canvas[rim[:, 1], rim[:, 0]]))
            cv2.fillConvexPoly(canvas, _grown(old, 1.1).round().astype(np.int32), paint)
            a, b, _, d = (complex(x, y) for x, y in old.tolist())
            targets[0] = self.mount(canvas, size, tuple(old.mean(0)), b - a, d - a)
        return targets

    def _anywhere(self, canvas: Pixels, size: float, centre: tuple[float, float]) -> Target:
        """Lorries and trailers carry plates on anything, so a car around one is no condition."""
        random = self.random
        canvas[:] = self.backdrop(*canvas.shape)
        if random.random() < 0.55:  # a bare panel, often as light as the plate
            reach = size * np.array([random.uniform(0.6, 2.5), random.uniform(0.2, 1.2)])
            corners = np.array([centre - reach, centre + reach]).round().astype(int).tolist()
            cv2.rectangle(canvas, corners[0], corners[1], random.randint(10, 240), -1)
        right, down = complex(1, random.gauss(0, 0.1)), complex(random.gauss(0, 0.08), 1)
        return self.mount(canvas, size, centre, right, down)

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
        cos = math.cos(roll)
        sin = math.sin(roll)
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
        y = random.randint(0, len(photo) - rows)
        x = random.randint(0, photo.shape[1] - columns)
        piece = cv2.resize(photo[y : y + rows, x : x + columns], (width, height))
        return cv2.flip(piece, 1) if random.random() < 0.5 else piece

    def decoy(self, canvas: Pixels, size: float, centre: tuple[float, float]) -> Quad:
        """Draw something `size` wide that only looks like a plate, and say where."""
        if self.random.random() < 0.5:
            board = self.decoys.board(lettering=False)
            quad = self._posed(board, size, centre, complex(1, self.random.gauss(0, 0.1)), 1j)
            self._paste(canvas, board, quad, self._light(canvas))
            return quad
        x, y = centre
        height = size / self.random.uniform(4, 9)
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

    def mount(
        self,
        canvas: Pixels,
        size: float,
        centre: tuple[float, float],
        right: complex,
        down: complex,
        *,
        plate: Pixels | None = None,
        lettered: bool = False,
    ) -> Target:
        """This or any plate. Some get a holder, which may be `lettered`, or a second plate."""
        random, between = self.random, self.random.uniform
        plate = self._any_plate() if plate is None else plate
        quad = self._posed(plate, size, centre, right, down)
        light = self._light(canvas)
        aspect = plate.shape[1] / len(plate)
        strip = None
        neighbour = None
        if not lettered and random.random() < 0.2 and aspect > 2.8:
            top = between(0.98, 1.25)
            shift = random.gauss(0, 0.03)
            second = self._any_plate()
            while second.shape[1] / len(second) < 2.8:
                second = self._any_plate()
            neighbour = part_of(quad, (shift, top, 1 + shift, top + between(0.9, 1.1)))
            self._paste(canvas, second, neighbour, light)
        elif lettered or random.random() < 0.45:
            holder = (_grown(quad, between(1.03, 1.12)) * 16 - 8).astype(np.int32)
            tone = random.choice([15, 30, 50, 90, 200])
            cv2.fillConvexPoly(canvas, holder, tone, cv2.LINE_AA, 4)
            if lettered or random.random() < 0.35:
                strip = part_of(quad, (0, 1, 1, 1 + aspect * between(0.05, 0.13)))
                self._paste(canvas, self.decoys.dealer_strip(tone), strip, light)
        self._paste(canvas, plate, quad, light)
        return Target(quad, exact=True, strip=strip, neighbour=neighbour)

    def _any_plate(self) -> Pixels:
        return self.random.choice(self.flat_plates if self.random.random() < 0.4 else self.rendered)

    def _shade(self, canvas: Pixels, quad: Quad) -> None:
        """A shadow over the plate and its surroundings, or with its edge across the plate."""
        random, between = self.random, self.random.uniform
        edge, around = between(0.2, 0.8), between(0.1, 1)
        area = random.choice(
            [
                (-around, -1.5, 1 + around, 2.5),
                (-around, -1.5, 1 + around, 2.5),
                (-1, -1.5, 2, edge),
                (-1, -1.5, edge, 2.5),
                (edge, -1.5, 2, 2.5),
            ]
        )
        light = np.ones(canvas.shape, np.float32)
        cv2.fillConvexPoly(light, part_of(quad, area).round().astype(np.int32), between(0.2, 0.6))
        canvas[:] = np.where(beyond_the_frame(canvas), canvas, canvas * cv2.blur(light, (3, 3)))

    def _light(self, canvas: Pixels) -> float:
        if self.random.random() < 0.35:  # plates reflect more light than what is around them
            return self.random.uniform(0.8, 1)
        return min(1.0, 0.35 + cv2.mean(canvas)[0] / 170) * self.random.uniform(0.55, 1.1)

    def _paste(self, canvas: Pixels, pixels: Pixels, quad: Quad, light: float) -> None:
        between = self.random.uniform
        pixels = cv2.convertScaleAbs(pixels, alpha=light, beta=between(0, 50) * light)
        height, width = pixels.shape
        matrix = cv2.getPerspectiveTransform(box_quad((0, 0, width, height)), quad)
        _warp_onto(canvas, pixels, matrix, sides(quad)[0] / width)
        # A camera softens a pasted edge, unless its picture is shrunk afterwards.
        left, top, right, bottom = (max(0, round(edge)) for edge in bounds(_grown(quad, 1.2)))
        around = canvas[top : bottom + 1, left : right + 1]
        if around.size and self.random.random() < 0.4:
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
