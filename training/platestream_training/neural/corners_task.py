"""What the corner network learns: the way from a guess to the true corners, and rejection."""

from dataclasses import dataclass, replace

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
from platestream_training.render.covers import UNIT, part_of
from platestream_training.render.scenes import SceneRenderer, Target, beyond_the_frame

PLATES, OTHERS = 23, 18  # per batch; every plate gives two samples
# How far inside its labelled box a plate may end, as (left, top, right, bottom).
BOX_SLACK = torch.tensor([0.04, 0.1, 0.04, 0.1])


@dataclass(frozen=True)
class Sample:
    patch: Pixels
    target: Target | None = None
    """In the patch's pixels."""
    above: bool = False
    """Another plate is right above it."""


class CornersTask:
    def __init__(self, corpus: Corpus, seed: int, false_alarms: list[tuple[Photo, Quad]]) -> None:
        self.network: nn.Module = CornerNet()
        self.outputs = ["corners", "plate"]
        self.scenes = SceneRenderer(corpus, seed)
        self.random = self.scenes.random
        self.false_alarms = false_alarms
        self.american = [photo for photo in corpus.crops if photo.label.state]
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
        # Where a hidden end lies is only a guess.
        exact = torch.tensor([t.exact * (0.3 if t.cover else 1.0) for t in targets])
        boxed = torch.tensor(
            [(not (t.exact or t.loose)) * (0.3 if t.cover else 1.0) for t in targets]
        )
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
        logits = logits.flatten(1)
        facts = [
            (bool(s.target.cover), s.above, s.target.neighbour is not None)
            for s in samples
            if s.target
        ]
        surprise = functional.binary_cross_entropy_with_logits
        around = surprise(logits[is_plate, 1:], torch.tensor(facts).float(), reduction="none")
        return {
            "corners": (miss * exact).sum() / exact.sum().clamp(min=1),
            "box": 12 * (off_box * boxed).sum() / boxed.sum().clamp(min=1),
            "plate": 4 * surprise(logits[:, 0], is_plate.float()),
            "hidden": 3 * around[:, 0].mean(),
            "pair": 4 * around[:, 1:].mean(),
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
        camera = self.scenes.camera
        beyond = beyond_the_frame(canvas)
        if self.random.random() < 0.07:
            canvas = 255 - canvas
        if self.random.random() < 0.7:
            canvas = camera.record(camera.light(camera.blur(canvas, len(canvas) / 30)))
        return np.where(beyond, np.uint8(OUTSIDE), canvas)

    def _plate(self, scenes: SceneRenderer) -> list[Sample]:
        canvas, size, centre = self._stage(scenes)
        target = scenes.vehicle(canvas, size, centre, 0.52)[0]
        canvas = self._photograph(canvas)
        random, above = self.random, False
        first_look = last_look = target.quad
        if target.cover:
            first_look, last_look = (
                part_of(target.quad, target.cover.seen) if random.random() < share else target.quad
                for share in (0.7, 0.4)
            )
        elif target.neighbour is not None and (above := random.random() < 0.4):
            first_look = last_look = target.neighbour
            target = Target(target.neighbour, exact=True)
        elif target.neighbour is not None and random.random() < 0.8:
            first_look = np.concatenate([target.quad[:2], target.neighbour[2:]])
        rough = self._astray(box_quad(bounds(first_look)), random.choice([0.5, 1, 1, 1.7]), 0)
        close = self._astray(last_look, random.choice([0.2, 0.4, 0.8]), 1)
        samples = []
        for guess in (rough, close):
            quad = project(target.quad, np.linalg.inv(CORNER_WINDOW.to_frame(guess)))
            patch = CORNER_WINDOW.cut(canvas, guess)
            samples.append(Sample(patch, replace(target, quad=quad), above))
        return samples

    def _other(self, scenes: SceneRenderer) -> Sample:
        random, between = self.random, self.random.uniform
        canvas, size, centre = self._stage(scenes)
        kind = random.random()
        if kind < 0.43:
            photo, quad = random.choice(self.false_alarms)
            quad = project(quad, scenes.view(canvas, photo, quad, size, centre))
        elif kind < 0.55:
            quad = self._small_print(scenes, canvas, size, centre)
        elif kind < 0.73:
            canvas = scenes.backdrop(*canvas.shape)
            if random.random() < 0.5:  # on a vehicle, above or below its plate
                beyond = (centre[0], centre[1] + random.choice([-1, 1]) * between(0.9, 1.6) * size)
                scenes.vehicle(canvas, size, beyond, 0)
            quad = scenes.decoy(canvas, size, centre)
            if sides(quad)[0] < 1.9 * sides(quad)[1] and random.random() < 0.5:  # one of its rows
                quad = part_of(quad, random.choice([(0, 0, 1, 0.5), (0, 0.5, 1, 1)]))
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
                canvas = scenes.backdrop(*canvas.shape)
                quad = self._around(centre, size)
        guess = self._astray(quad if random.random() < 0.5 else box_quad(bounds(quad)), 0.7, 0.5)
        return Sample(CORNER_WINDOW.cut(self._photograph(canvas), guess))

    def _small_print(
        self, scenes: SceneRenderer, canvas: Pixels, size: float, centre: tuple[float, float]
    ) -> Quad:
        """A dealer's lettering, or a state's name or slogan."""
        random, between = self.random, self.random.uniform
        if random.random() < 0.5:
            right, down = complex(1, random.gauss(0, 0.1)), complex(random.gauss(0, 0.08), 1)
            strip = scenes.mount(canvas, size, centre, right, down, lettered=True).strip
            assert strip is not None
            return strip
        photo = random.choice(self.american)
        half = between(0.2, 0.42)
        top, bottom = random.choice([(0.02, 0.25), (0.78, 0.99)])
        words = part_of(
            box_quad((0, 0, *photo.pixels.shape[::-1])), (0.5 - half, top, 0.5 + half, bottom)
        )
        return project(words, scenes.view(canvas, photo, words, size, centre))

    def _around(self, centre: tuple[float, float], width: float) -> Quad:
        x, y = centre
        height = width / self.random.uniform(1.2, 4.5)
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
