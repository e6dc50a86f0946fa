"""What stands between a camera and a plate: posts, snow, glare, the edge of something near."""

from dataclasses import dataclass
from random import Random

import cv2
import numpy as np

from platestream_locate.geometry import box_quad, project, sides
from platestream_shared.arrays import Floats, Pixels, Quad
from platestream_training.render.sheet import Area

WHOLE: Area = (0, 0, 1, 1)
UNIT = box_quad(WHOLE)
FAR = 3
"""In plate sizes: beyond any picture of it."""


def part_of(quad: Quad, area: Area | Floats) -> Quad:
    """Where an area or an outline, given in parts of a plate's size, lies in the picture."""
    outline = box_quad(area) if isinstance(area, tuple) else area.astype(np.float32)
    return project(outline, cv2.getPerspectiveTransform(UNIT, quad))


@dataclass(frozen=True)
class Cover:
    """Both areas are in parts of the plate's size."""

    area: Area
    seen: Area = WHOLE
    """What a locator may take for the plate."""

    @property
    def at_an_end(self) -> bool:
        return self.seen[2] - self.seen[0] < 1

    @classmethod
    def hiding(cls, random: Random, *, rows: int = 1, margin: float = 0) -> Cover:
        """One that hides text. `margin` is for plates whose text may start further inside."""
        kind = random.random()
        between = random.uniform
        beyond = random.choice([FAR, FAR, between(0, 0.4)])
        if kind < (0.35 if rows > 1 else 0.06):
            y = between(0.42, 0.56)
            if random.random() < 0.35:
                return cls((-beyond, -FAR, 1 + beyond, y), (0, y, 1, 1))
            return cls((-beyond, y, 1 + beyond, FAR), (0, 0, 1, y))
        if kind > 0.8:
            x = between(0.15, 0.72)
            return cls((x, random.choice([-FAR, -0.3]), x + between(0.09, 0.24), FAR))
        if random.random() < 0.55:
            x = 1 - (0.1 + margin) * 4 ** (random.random() ** 1.5)
            return cls((x, -FAR, 1 + beyond, FAR), (0, 0, x, 1))
        x = (0.15 + margin) * 3 ** (random.random() ** 1.5)
        return cls((-beyond, -FAR, x, FAR), (x, 0, 1, 1))

    @classmethod
    def harmless(cls, random: Random) -> Cover:
        """One beside the text, so that a post alone is no reason to doubt a plate."""
        gap = random.uniform(0, 0.08)
        beside = [(1 + gap, -FAR, FAR, FAR), (-FAR, -FAR, -gap, FAR)]
        return cls(random.choice([*beside, (-FAR, 0.96 + gap, FAR, FAR), (-FAR, -FAR, FAR, 0.04)]))

    def draw(self, canvas: Pixels, quad: Quad, texture: Pixels, random: Random) -> None:
        """Cover the plate at `quad`. Some covers are cut from `texture`, of the canvas's size."""
        kind = random.random()
        between = random.uniform
        width = sides(quad)[0]
        left, top, right, bottom = self.area
        if kind < 0.45 and top < 0 and bottom > 1:  # snow, mud or glare
            left = max(left, -between(0.05, 0.5))
            right = min(right, 1 + between(0.05, 0.5))
            angles = np.linspace(0, 2 * np.pi, 20, endpoint=False)
            ragged = [1 + abs(random.gauss(0, 0.1)) * (kind < 0.2) for _ in angles]
            reach = np.array([(right - left) / 2, between(0.55, 1.6)])
            circle = np.column_stack([np.cos(angles), np.sin(angles)]) * np.c_[ragged]
            outline = circle * reach + ((left + right) / 2, between(0.4, 0.6))
            tone = random.choice([255, random.randint(190, 255), random.randint(40, 255)])
        else:
            outline = box_quad(self.area)
            outline[:, 0] += (outline[:, 1] - 0.5) * random.gauss(0, 0.025)
            tone = random.choice([0, random.randrange(256), random.randrange(256)])
        # Far corners of a slanted plate's plane can lie behind the camera.
        corners = part_of(quad, outline.clip((-1, -1.5), (2, 2.5)))
        mask = cv2.fillPoly(np.zeros_like(canvas), [corners.round().astype(np.int32)], 255)
        soft = max(2, round(width * random.choice([0, 0, 0.02, 0.06])))
        alpha = cv2.blur(mask, (soft, soft)) * np.float32(1 / 255)
        pattern = random.choice([0.2, 0.5, 1]) if random.random() < 0.45 else 0
        filling = texture * np.float32(pattern) + tone * (1 - pattern)
        canvas[:] = canvas + alpha * (filling - canvas)
