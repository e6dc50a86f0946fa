"""Plates with known text, as `locate` would hand them on."""

import numpy as np
from PIL import Image

from platestream_locate.geometry import bounds, box_quad
from platestream_locate.stage import Locate, sighting_at
from platestream_shared.arrays import Pixels, shared_area
from platestream_training.classic.harvest import KnownPlate
from platestream_training.corpus import Corpus
from platestream_training.labels import Labelled
from platestream_training.render.camera import Camera
from platestream_training.render.plates import PlateRenderer
from platestream_training.render.typefaces import TypeCase


def in_photo(pixels: Pixels, label: Labelled, locate: Locate) -> list[KnownPlate]:
    """A labelled outline picks among the plates found, and stands in where none was."""
    found = locate.sightings(pixels)
    known = []
    for plate in label.plates:
        outline = plate.outline(*pixels.shape[::-1])
        inside = [s for s in found if shared_area(bounds(np.array(s.quad)), bounds(outline)) > 0.6]
        if plate.text:
            # Without an outline every plate found may be the one; the alignment will tell.
            chosen = inside[:1] if plate.box or plate.quad else [s.model_copy() for s in inside[:4]]
            known += [
                KnownPlate(s, plate.text) for s in chosen or [sighting_at(pixels, outline, 1)]
            ]
    return known


def in_corpus(corpus: Corpus, locate: Locate) -> list[KnownPlate]:
    return [
        plate for photo in corpus.crops for plate in in_photo(photo.pixels, photo.label, locate)
    ]


def in_folder(labels: list[Labelled], locate: Locate) -> list[KnownPlate]:
    known = []
    for label in labels:
        if label.texts:
            known += in_photo(label.pixels(), label, locate)
    return known


def rendered(corpus: Corpus, camera: Camera, count: int) -> list[KnownPlate]:
    """For the typefaces and provinces that the photos lack."""
    random = camera.random
    renderer = PlateRenderer(TypeCase(corpus), random)
    known = []
    for _ in range(count):
        plate = renderer.chinese() if random.random() < 0.25 else renderer.any_plate()
        height, width = plate.pixels.shape
        across = random.randint(75, 170)
        size = (across, round(across * height / width))
        flat = np.asarray(Image.fromarray(plate.pixels).resize(size, Image.Resampling.BOX))
        photo = camera.record(camera.light(camera.blur(flat, across / 35)))
        quad = box_quad((0, 0, *size)) + camera.grain(4, 2) * np.float32(across / 120)
        known.append(KnownPlate(sighting_at(photo, quad, 1), plate.text))
    return known
