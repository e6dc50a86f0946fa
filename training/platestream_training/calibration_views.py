"""Held-out pictures of everything that a gate's camera meets, with the truth about each."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2

from platestream_locate.geometry import bounds
from platestream_refine.formats import Formats
from platestream_shared.arrays import Pixels
from platestream_training.corpus import Corpus, Photo
from platestream_training.render.covers import Cover
from platestream_training.render.plates import PlateRenderer
from platestream_training.render.scenes import SceneRenderer
from platestream_training.render.typefaces import TypeCase
from platestream_training.render.unusual import UnusualPlates

DRAWN = 2500
UNTRUSTED = {"in"}
"""Regions with so many wrong labels that the fit would learn to doubt every read."""


@dataclass(frozen=True)
class View:
    pixels: Pixels
    text: str | None
    """None where there is no plate."""
    box: tuple[float, float, float, float] | None = None
    """The place that the truth is about, if it is not the whole picture."""
    whole: bool = True


def held_out_views(data: Path, seed: int) -> Iterator[View]:
    corpus = Corpus(data, held_out=True)
    scenes = SceneRenderer(Corpus(data), seed)
    for photo in corpus.negatives:
        yield from (View(pixels, None) for pixels in _and_worse(photo.pixels, scenes))
    for photo in corpus.foreign:
        yield View(photo.pixels, "", whole=False)
    for photo in corpus.crops + corpus.scenes:
        if photo.label.plates[0].text and photo.label.region not in UNTRUSTED:
            yield from _of_photo(photo, scenes)
    # Fonts only, as some of the shapes lifted from photos are not what their label claims.
    plates = UnusualPlates(PlateRenderer(TypeCase(), scenes.random))
    formats = Formats()
    for _ in range(DRAWN):
        yield _drawn(scenes, plates, formats)


def _worse(pixels: Pixels, scenes: SceneRenderer) -> Pixels:
    camera = scenes.camera
    zoom = scenes.random.uniform(0.6, 1)
    small = cv2.resize(pixels, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    return cv2.resize(camera.record(camera.light(camera.blur(small, 3))), pixels.shape[::-1])


def _and_worse(pixels: Pixels, scenes: SceneRenderer) -> list[Pixels]:
    """Clean pictures give too few errors to learn from."""
    return [pixels, *(_worse(pixels, scenes) for _ in range(2 * (max(pixels.shape) < 768)))]


def _of_photo(photo: Photo, scenes: SceneRenderer) -> Iterator[View]:
    random, text = scenes.random, photo.label.texts[0]
    quad = photo.label.plates[0].outline(*photo.pixels.shape[::-1])
    yield from (View(pixels, text, bounds(quad)) for pixels in _and_worse(photo.pixels, scenes))
    if not photo.label.loose and (len(photo.pixels) > 200 or random.random() < 0.25):
        covered = photo.pixels.copy()
        texture = cv2.resize(scenes.backdrop(64, 128), covered.shape[::-1])
        Cover.hiding(random, margin=0.04).draw(covered, quad, texture, random)
        yield View(covered, text, bounds(quad), whole=False)
    if random.random() < 0.03:
        left, top, right, bottom = bounds(quad)
        width = photo.pixels.shape[1]
        yield View(cv2.flip(photo.pixels, 1), "", (width - right, top, width - left, bottom), False)


def _drawn(scenes: SceneRenderer, plates: UnusualPlates, formats: Formats) -> View:
    """The kinds of which there are few photos, or none."""
    random = scenes.random
    kind = scenes.random.random()
    if kind < 0.25:
        pixels = scenes.decoys.board()
        text = None
    else:
        plate = plates.foreign() if kind < 0.31 else plates.any_legible()
        pixels = plate.pixels
        text = dict(formats.registrations(plate.rows)).get(plate.country or "", plate.text)
    canvas = scenes.backdrop(200, 320)
    size = 70 * 2.4 ** random.random()
    quad = scenes.mount(
        canvas, size, (160, 100), complex(1, random.gauss(0, 0.1)), 1j, plate=pixels
    ).quad
    if kind > 0.92:
        Cover.hiding(random, margin=0.03).draw(canvas, quad, scenes.backdrop(200, 320), random)
    canvas = _worse(canvas, scenes) if random.random() < 0.5 else canvas
    return View(canvas, text, bounds(quad), whole=0.31 <= kind <= 0.92)
