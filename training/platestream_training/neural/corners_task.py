"""What the corner network learns: the way from a guess to the true corners, and rejection."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from platestream_locate.corners import OFFSET_UNIT
from platestream_locate.geometry import CORNER_WINDOW, OUTSIDE, bounds, box_quad, project, sides
from platestream_shared.arrays import Floats, Pixels, Quad
from platestream_shared.inference import standardise
from platestream_training.corpus import Corpus, Photo
from platestream_training.neural.loop import forward
from platestream_training.neural.networks import CornerNet
from platestream_training.render.scenes import SceneRenderer, Target

PLATES, OTHERS = 22, 16  # per batch; every plate gives two samples
UNIT = box_quad((0, 0, 1, 1))
# How far inside its labelled box a plate may end, as (left, top, right, bottom).
BOX_SLACK = torch.tensor([0.04, 0.1, 0.04, 0.1])


@dataclass(frozen=True)
class Sample:
    patch: Pixels
    target: Target | None = None
    """In the patch's pixels."""


class CornersTask:
    def __init__(self, corpus: Corpus, seed: int, false_alarms: list[tuple[Photo, Quad]]) -> None:
        self.network: nn.Module = CornerNet()
        self.outputs = ["corners", "plate"]
        self.scenes = SceneRenderer(corpus, seed)
        self.random = self.scenes.random
        self.false_alarms = false_alarms
        held_out = SceneRenderer(Corpus(corpus.folder, held_out=True), seed)
        self.held_out = [self._batch(held_out) for _ in range(20)]

    def inputs(self) -> Floats:
        return standardise(np.stack([sample.patch for sample in self._batch(self.scenes)]))

    def losses(self) -> dict[str, Tensor]:
        return self._losses(self._batch(self.scenes))

    def validate(self) -> dict[str, float]:
        losses = [self._losses(batch) for batch in self.held_out]
        return {f"held-out {n}": float(np.mean([row[n] for row in losses])) for n in losses[0]}

    def _losses(self, samples: list[Sample]) -> dict[str, Tensor]:
        offsets, logits = forward(self.network, standardise(np.stack([s.patch for s in samples])))
        targets = [sample.target for sample in samples if sample.target]
        is_plate = torch.tensor([sample.target is not None for sample in samples])
        exact = torch.tensor([target.exact for target in targets])
        corners = (
            torch.from_numpy(CORNER_WINDOW.inner)
            + offsets[is_plate].reshape(-1, 4, 2) * OFFSET_UNIT
        )
        miss = (corners - torch.from_numpy(np.stack([t.quad for t in targets]))).abs().mean((1, 2))
        # Where only a box is known, the corners have to touch its four sides.
        to_box = np.stack([cv2.getPerspectiveTransform(t.quad, UNIT) for t in targets])
        mapped = functional.pad(corners, (0, 1), value=1) @ torch.from_numpy(to_box).float().mT
        in_box = mapped[..., :2] / mapped[..., 2:].clamp(min=0.2)
        inset = torch.cat([in_box.amin(1), 1 - in_box.amax(1)], 1)
        off_box = ((-inset).relu() + (inset - BOX_SLACK).relu()).mean(1)
        return {
            "corners": (miss * exact).sum() / exact.sum().clamp(min=1),
            "box": 12 * (off_box * ~exact).sum() / (~exact).sum().clamp(min=1),
            "plate": 3
            * functional.binary_cross_entropy_with_logits(logits.ravel(), is_plate.float()),
        }

    def _batch(self, scenes: SceneRenderer) -> list[Sample]:
        plates = [sample for _ in range(PLATES) for sample in self._plate(scenes)]
        return plates + [self._other(scenes) for _ in range(OTHERS)]

    def _stage(self, scenes: SceneRenderer) -> tuple[Pixels, float, tuple[float, float]]:
        size = 34 * 2.6 ** self.random.random()
        side = round(2.1 * size)
        canvas = scenes.backdrop(side, side)
        if self.random.random() < 0.5:
            canvas[:] = OUTSIDE
        return canvas, size, (side / 2, side / 2)

    def _photograph(self, canvas: Pixels) -> Pixels:
        camera, beyond = self.scenes.camera, canvas == OUTSIDE
        if self.random.random() < 0.07:
            canvas = 255 - canvas
        if self.random.random() < 0.7:
            canvas = camera.record(camera.light(camera.blur(canvas, len(canvas) / 30)))
        # No light falls on what lies beyond the frame.
        beyond = cv2.morphologyEx(beyond.view(np.uint8), cv2.MORPH_OPEN, np.ones((4, 4), np.uint8))
        return np.where(beyond, np.uint8(OUTSIDE), canvas)

    def _plate(self, scenes: SceneRenderer) -> list[Sample]:
        canvas, size, centre = self._stage(scenes)
        target = scenes.vehicle(canvas, size, centre, 0.52)[0]
        canvas = self._photograph(canvas)
        rough = self._astray(box_quad(bounds(target.quad)), self.random.choice([0.5, 1, 1, 1.7]), 0)
        close = self._astray(target.quad, self.random.choice([0.2, 0.4, 0.8]), 1)
        return [
            Sample(
                CORNER_WINDOW.cut(canvas, guess),
                Target(
                    project(target.quad, np.linalg.inv(CORNER_WINDOW.to_frame(guess))), target.exact
                ),
            )
            for guess in (rough, close)
        ]

    def _other(self, scenes: SceneRenderer) -> Sample:
        random, between = self.random, self.random.uniform
        canvas, size, centre = self._stage(scenes)
        kind = random.random()
        if kind < 0.45:
            photo, quad = random.choice(self.false_alarms)
            quad = project(quad, scenes.view(canvas, photo, quad, size, centre))
        elif kind < 0.72:
            canvas = scenes.backdrop(*canvas.shape)
            if random.random() < 0.5:  # on a vehicle, above or below its plate
                beyond = (centre[0], centre[1] + random.choice([-1, 1]) * between(0.9, 1.6) * size)
                scenes.vehicle(canvas, size, beyond, 0)
            quad = scenes.decoy(canvas, size, centre)
        elif kind < 0.8:  # a small piece of a plate
            whole = between(2.8, 4.5) * size
            scenes.vehicle(
                canvas, whole, (centre[0] + between(-0.35, 0.35) * whole, centre[1]), 0.5
            )
            quad = self._around(centre, size)
        else:  # a whole picture, or any part of one
            photo = random.choice(scenes.corpus.negatives + scenes.corpus.scenes[::8])
            height, width = photo.pixels.shape
            quad = box_quad((0, 0, width, height))
            if any(sides(p.outline(width, height))[0] > 0.3 * width for p in photo.label.plates):
                return self._other(scenes)
            if random.random() < 0.5:
                canvas[:] = OUTSIDE
                quad = project(quad, scenes.view(canvas, photo, quad, size, centre))
            else:
                canvas, quad = scenes.backdrop(*canvas.shape), self._around(centre, size)
        guess = self._astray(quad if random.random() < 0.5 else box_quad(bounds(quad)), 0.7, 0.5)
        return Sample(CORNER_WINDOW.cut(self._photograph(canvas), guess))

    def _around(self, centre: tuple[float, float], width: float) -> Quad:
        (x, y), height = centre, width / self.random.uniform(1.2, 4.5)
        return box_quad((x - width / 2, y - height / 2, x + width / 2, y + height / 2))

    def _astray(self, quad: Quad, amount: float, skew: float) -> Quad:
        """Move the sides of `quad`, and with `skew` also its corners one by one."""
        left, top, right, bottom = (
            min(0.35, max(-0.2, self.random.gauss(0.01, spread) * amount))
            for spread in (0.07, 0.11, 0.07, 0.11)
        )
        guess = box_quad((-left, -top, 1 + right, 1 + bottom))
        guess += self.scenes.camera.grain(4, 2) * np.array([0.03, 0.09], np.float32) * amount * skew
        return project(guess, cv2.getPerspectiveTransform(UNIT, quad))
