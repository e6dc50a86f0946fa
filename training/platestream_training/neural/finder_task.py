"""What the finder learns: which cells hold a plate's centre, and the box around it."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from platestream_locate.finder import CELL, LARGEST, SMALLEST, network_input
from platestream_locate.geometry import OUTSIDE, bounds, sides
from platestream_shared.arrays import Floats, Pixels, Quad
from platestream_training.corpus import Corpus
from platestream_training.neural.loop import forward
from platestream_training.neural.networks import FinderNet
from platestream_training.render.scenes import SceneRenderer, Target

BATCH, HEIGHT, WIDTH = 32, 192, 256
IGNORED = -1
CELL_Y, CELL_X = (np.mgrid[: HEIGHT // CELL, : WIDTH // CELL] + 0.5) * CELL


def _mark(cells: Floats, quad: Quad, visible: float) -> None:
    """Write a plate into (verdict, offset x, offset y, log width, log height, box weight)."""
    left, top, right, bottom = bounds(quad)
    width = right - left
    height = bottom - top
    size = max(sides(quad))
    if size > 1.5 * LARGEST:
        return  # a piece of a close plate is no plate; a coarser level finds the whole
    x, y = (left + right) / 2 - CELL_X, (top + bottom) / 2 - CELL_Y
    near = (abs(x) < width / 2 + 8) & (abs(y) < height / 2 + 8)
    cells[0, near & (cells[0] == 0)] = IGNORED
    if visible > 0.7 and SMALLEST <= size <= LARGEST:
        core = (abs(x) < max(9, 0.2 * width)) & (abs(y) < max(9, 0.2 * height))
        cells[0, core] = 1
        cells[1, near], cells[2, near] = x[near] / CELL, y[near] / CELL
        cells[3, near], cells[4, near] = np.log(width / CELL), np.log(height / CELL)
        cells[5, near] = 0.3 / near.sum()
        cells[5, core] = 1 / max(1, int(core.sum()))


def _outline(target: Target) -> Quad:
    """Two plates that touch share their cells, so the corner network has to part them."""
    if target.neighbour is None:
        return target.quad
    return np.concatenate([target.quad[:2], target.neighbour[2:]])


class FinderTask:
    def __init__(self, corpus: Corpus, seed: int) -> None:
        self.network: nn.Module = FinderNet()
        self.outputs = ["cells"]
        self.scenes = SceneRenderer(corpus, seed)
        self.random = self.scenes.random
        held_out = SceneRenderer(Corpus(corpus.folder, held_out=True), seed)
        self.held_out = [self._batch(held_out) for _ in range(8)]

    def inputs(self) -> Floats:
        return self._batch(self.scenes)[0]

    def losses(self) -> dict[str, Tensor]:
        return self._losses(*self._batch(self.scenes))

    def validate(self) -> dict[str, float]:
        losses = [self._losses(*batch) for batch in self.held_out]
        return {f"held-out {n}": float(np.mean([row[n] for row in losses])) for n in losses[0]}

    def _losses(self, pixels: Floats, truth: Tensor) -> dict[str, Tensor]:
        (cells,) = forward(self.network, pixels)
        wanted = truth[:, 0].clamp(min=0)
        surprise = functional.binary_cross_entropy_with_logits(
            cells[:, 0], wanted, reduction="none"
        )
        # A false guess costs one look of the corner network; a missed plate is lost.
        focal = (
            (1 + wanted / 2)
            * surprise
            * (cells[:, 0].sigmoid() - wanted).abs()
            * (truth[:, 0] != IGNORED)
        )
        miss = (cells[:, 1:] - truth[:, 1:5]).abs()
        relative = (miss[:, :2] / truth[:, 3:5].exp()).sum(1) * 2 + miss[:, 2:].sum(1)
        return {
            "plate": 2 * focal.sum() / wanted.sum().clamp(min=1),
            "box": (relative * truth[:, 5]).sum() / truth[:, 5].sum().clamp(min=1),
        }

    def _batch(self, scenes: SceneRenderer) -> tuple[Floats, Tensor]:
        pixels, cells = zip(*(self._mosaic(scenes) for _ in range(BATCH)), strict=True)
        return network_input(np.stack(pixels)), torch.from_numpy(np.stack(cells))

    def _mosaic(self, scenes: SceneRenderer) -> tuple[Pixels, Floats]:
        """Several views side by side, so that every sample holds a few plates."""
        random, between = self.random, self.random.uniform
        mosaic = np.empty((HEIGHT, WIDTH), np.uint8)
        cells = np.zeros((6, *CELL_X.shape), np.float32)
        rows, columns, widest = random.choice([(1, 1, 260), (2, 1, 130), (1, 2, 80), (2, 2, 50)])
        height, width = HEIGHT // rows, WIDTH // columns
        for row, column in np.ndindex(rows, columns):
            tile = scenes.backdrop(height, width)
            quads = []
            # Few, or it learns to pass over plates that are not on a car. Later looks tell better.
            if random.random() < 0.04:
                scenes.decoy(tile, between(25, 130), (between(0, width), between(0, height)))
            if random.random() < 0.85:
                if random.random() < 0.15:
                    tile[:] = OUTSIDE
                size = SMALLEST * (widest / SMALLEST) ** random.random()
                centre = (between(0.05, 0.95) * width, between(0.05, 0.95) * height)
                quads = list(map(_outline, scenes.vehicle(tile, size, centre, 0.33)))
            camera = scenes.camera
            if random.random() < 0.5:
                tile = camera.record(camera.light(camera.blur(tile, 3.5)))
            y, x = row * height, column * width
            mosaic[y : y + height, x : x + width] = 255 - tile if random.random() < 0.03 else tile
            for quad in quads:
                inside = quad.clip(0, (width, height))
                visible = float(np.ptp(inside, 0).prod() / np.ptp(quad, 0).prod())
                if visible > 0.15:
                    _mark(cells, quad + np.array([x, y], np.float32), visible)
        return mosaic, cells
