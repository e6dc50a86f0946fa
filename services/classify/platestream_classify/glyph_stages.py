"""The stages `attributes` (B6), `tree` (B7) and `svm`. Each takes a batch's glyphs as one array."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from platestream_classify.attributes import attributes, on_grid
from platestream_classify.svm import Machines, province_odds
from platestream_classify.tree import Tree
from platestream_shared.messages import Frame, array_of, share_out, sightings_of
from platestream_shared.stages import Resources


def tree_file(resources: Resources) -> Path:
    return resources.model("tree.json", __file__)


def svm_file(resources: Resources) -> Path:
    return resources.model("svm.npz", __file__)


def load_tree(resources: Resources) -> Tree:
    path = tree_file(resources)
    return _parsed(path, path.stat().st_mtime_ns)


@lru_cache(maxsize=1)  # two stages need it
def _parsed(path: Path, _changed: int) -> Tree:
    return Tree.load(path)


class AttributeStage:
    def __init__(self, resources: Resources) -> None:
        self._grid = load_tree(resources).grid

    def __call__(self, frames: list[Frame]) -> list[Frame]:
        if sightings := sightings_of(frames):
            glyphs = np.concatenate([array_of(sighting.glyphs) for sighting in sightings])
            for sighting, own in share_out(sightings, attributes(on_grid(glyphs, self._grid))):
                sighting.attributes = own
        return frames


class TreeStage:
    def __init__(self, resources: Resources) -> None:
        self._tree = load_tree(resources)

    def __call__(self, frames: list[Frame]) -> list[Frame]:
        if sightings := sightings_of(frames):
            values = np.concatenate([array_of(sighting.attributes) for sighting in sightings])
            for sighting, own in share_out(sightings, self._tree.probabilities(values)):
                sighting.tree, sighting.attributes = own, None
        return frames


class SvmStage:
    def __init__(self, resources: Resources) -> None:
        self._machines = Machines.load(svm_file(resources))

    def __call__(self, frames: list[Frame]) -> list[Frame]:
        if not (sightings := sightings_of(frames)):
            return frames
        glyphs = np.concatenate([array_of(sighting.glyphs) for sighting in sightings])
        scores = self._machines.first_level(glyphs)
        provinces = province_odds(scores).tolist()
        office, serial = np.zeros((2, len(glyphs)), bool)
        first = 0
        for sighting in sightings:
            count = sum(len(row.spans) for row in sighting.rows)
            row = sighting.rows[0]
            best = max(range(len(row.spans)), key=lambda i: provinces[first + i], default=None)
            if best is not None and provinces[first + best] > 0.5:
                end = row.spans[best][1]
                for index, (start, _) in enumerate(row.spans):
                    office[first + index] = -2 < start - end < 0.7 * row.character_width
                serial[first + best + 1 : first + count] = True
            first += count
        self._machines.by_position(glyphs, scores, office, serial & ~office)
        for sighting, own in share_out(sightings, scores.astype(np.float32)):
            sighting.svm = own
        return frames
