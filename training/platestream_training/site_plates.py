"""A site's labelled pictures, cut down to the plates that the reader is to learn."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import cv2
import numpy as np
from rapidfuzz.distance import Levenshtein

from platestream_locate.geometry import Window, bounds, box_quad, sides
from platestream_shared.alphabet import ALPHABET, fold
from platestream_shared.arrays import Pixels, Quad, shared_area
from platestream_shared.results import Plate
from platestream_training.corpus import Photo
from platestream_training.labels import Labelled, LabelledPlate

WIDEST, MAX_LENGTH = 200, 12
MAX_BACKDROPS = 200


@dataclass
class SitePlates:
    photos: list[Photo] = field(default_factory=list)
    backdrops: list[Pixels] = field(default_factory=list)
    """The surroundings, with the plates painted out."""


def site_plates(labels: Iterable[Labelled], read: Callable[[Pixels], list[Plate]]) -> SitePlates:
    site = SitePlates()
    for label in labels:
        pixels = label.pixels()
        found = read(pixels)
        outlines = [np.array(plate.quad, np.float32) for plate in found]
        for plate in label.plates:
            readable = (
                plate.text and len(plate.text) <= MAX_LENGTH and set(plate.text) <= set(ALPHABET)
            )
            if readable and (quad := _outline(plate, found, pixels)) is not None:
                site.photos.append(_cut_out(pixels, quad, plate, label))
                outlines.append(quad)
        if len(site.backdrops) < MAX_BACKDROPS:
            blank = pixels.copy()
            for quad in outlines:
                cv2.fillConvexPoly(blank, quad.astype(np.int32), int(pixels.mean()))
            site.backdrops.append(cv2.resize(blank, (480, 320), interpolation=cv2.INTER_AREA))
    return site


def _outline(label: LabelledPlate, found: list[Plate], pixels: Pixels) -> Quad | None:
    """The locator's own corners, as the reader will get those; else the label's."""
    height, width = pixels.shape
    text = fold(label.text or "")
    given = label.outline(width, height)
    if label.box or label.quad:
        there = [plate for plate in found if shared_area(plate.box, bounds(given)) > 0.6]
        return np.array(there[0].quad, np.float32) if there else given
    alike = [
        plate for plate in found if Levenshtein.distance(fold(plate.text), text) <= len(text) / 2
    ]
    if alike or len(found) == 1:
        return np.array((alike or found)[0].quad, np.float32)
    # Nothing says where it is, unless the picture is no more than the plate.
    return box_quad((0, 0, width, height)) if width <= 2 * WIDEST and width > 1.8 * height else None


def _cut_out(pixels: Pixels, quad: Quad, plate: LabelledPlate, label: Labelled) -> Photo:
    width, height = sides(quad)
    zoom = min(1, WIDEST / width)
    width, height = max(10, round(width * zoom)), max(4, round(height * zoom))
    window = Window(width + width // 5 * 2, height + height // 2 * 2, width // 5, height // 2)
    inside = LabelledPlate(text=plate.text, box=bounds(window.inner), labelled_by=plate.labelled_by)
    return Photo(window.cut(pixels, quad), Labelled(file=label.file, plates=[inside]))
