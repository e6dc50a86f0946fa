"""An endless, seeded supply of plate crops for the sequence reader."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import cache
from itertools import accumulate
from random import Random
from typing import Self

import cv2
import numpy as np

from platestream_classify.labels import COUNTRIES, GAP, STACK, UNKNOWN
from platestream_classify.stacks import STACK_REACH
from platestream_locate.geometry import CROP_WINDOW, box_quad, sides
from platestream_refine.formats import Formats
from platestream_shared.alphabet import ALPHABET, CHINESE, LETTERS, MARKED
from platestream_shared.arrays import Floats, Pixels
from platestream_shared.inference import standardise
from platestream_training.corpus import Corpus, Photo
from platestream_training.neural.framing import Framing
from platestream_training.render.covers import Cover
from platestream_training.render.decoys import DecoyRenderer
from platestream_training.render.plates import PlateRenderer, RenderedPlate
from platestream_training.render.sheet import MARKS
from platestream_training.render.typefaces import TypeCase
from platestream_training.render.unusual import UnusualPlates
from platestream_training.states import state_code

BATCH = 64
USES_PER_RENDERING = 2
# Large, uniform sources would otherwise crowd out the varied ones.
SOURCE_WEIGHTS = {
    "openalpr-benchmarks": 3.5,
    "rf-experiment-scenes": 2.0,
    "us-kaggle-states-crops": 1.8,
    "br-openalpr-crops": 1.5,
    "id-bdc2023-crops": 1.8,
    "eu-openalpr-crops": 1.5,
    "vn-greenparking-scenes": 0.7,
    "vn-pbl4-crops": 0.5,
    "ro-dashcam-scenes": 0.6,
    "cn-colour-crops": 0.55,
    "in-bernard-crops": 1.4,
}
TELLS_TWINS = {"ar": 1, "br": 1, "cn": 1, "dz": 1, "id": 1, "uz": 1, "us": 0.4}
"""How far a region's labels can be trusted to tell O from 0 and I from 1."""
IGNORES_STACKS = {"openalpr-benchmarks", "rf-experiment-scenes"}
_GAP_BETWEEN_LETTERS = re.compile(
    f"(?<=[{LETTERS}{MARKED}])[{re.escape(''.join(MARKS))}]+(?=[{LETTERS}{MARKED}])"
)


@dataclass(frozen=True)
class Sample:
    """Whatever is None or empty is not known, and teaches nothing."""

    pixels: Pixels
    rows: tuple[str, ...] = ()
    text: str = ""
    """In place of `rows`, where it is not known whether and where the text breaks."""
    gaps_known: bool = False
    twins_known: bool = True
    stacks_known: bool = True
    is_plate: bool | None = True
    view: str | None = "whole"
    countries: tuple[str, ...] = ()
    """It is from one of these."""
    state: str | None = None
    photographed: bool = False


def input_of(samples: list[Sample]) -> Floats:
    return standardise(np.stack([sample.pixels for sample in samples]))


def clean_input_of(photos: list[Photo]) -> Floats:
    """Each plate as its label outlines it, and made no worse."""
    crops = [
        CROP_WINDOW.cut(photo.pixels, photo.label.plates[0].outline(*photo.pixels.shape[::-1]))
        for photo in photos
    ]
    return standardise(np.stack([Framing.as_it_is(crop) for crop in crops]))


class SequenceSamples:
    def __init__(
        self,
        seed: int,
        case: TypeCase,
        crops: list[Photo],
        foreign: list[Photo],
        backdrops: list[Pixels],
    ) -> None:
        self.random = Random(seed)
        self.framing = Framing(self.random, backdrops)
        plates = PlateRenderer(case, self.random)
        self.unusual = UnusualPlates(plates)
        self.decoys = DecoyRenderer(plates)
        self.foreign = foreign
        self.draw_from(crops)
        self.rendered = [self.unusual.any_legible() for _ in range(2000)]

    @classmethod
    def of(cls, corpus: Corpus, seed: int) -> Self:
        backdrops = [photo.pixels for photo in corpus.negatives]
        return cls(seed, TypeCase(corpus), corpus.crops, corpus.foreign, backdrops)

    def draw_from(self, crops: list[Photo]) -> None:
        starts = Counter(photo.label.texts[0][0] for photo in crops)
        self.crops = crops
        self.cumulative = list(accumulate(_weight(photo, starts) for photo in crops))

    def batch(self) -> list[Sample]:
        return [self.draw() for _ in range(BATCH)]

    def draw(self) -> Sample:
        kinds = {
            self._real: 42,
            self._drawn: 37,
            self._stack: 5,
            self._hidden: 9,
            self._decoy: 5,
            self._foreign: 3,
            self._mirrored: 1,
        }
        return self.random.choices(list(kinds), list(kinds.values()))[0]()

    def _next_rendering(self) -> RenderedPlate:
        slot = self.random.randrange(len(self.rendered))
        plate = self.rendered[slot]
        if self.random.random() < 1 / USES_PER_RENDERING:
            self.rendered[slot] = self.unusual.any_legible()
        return plate

    def _next_photo(self) -> Photo:
        return self.random.choices(self.crops, cum_weights=self.cumulative)[0]

    def _drawn(self) -> Sample:
        return of_rendering(self._next_rendering(), self.framing)

    def _stack(self) -> Sample:
        """The closer look at stacked letters."""
        plate = self.unusual.stacked()
        between = self.random.uniform
        assert plate.stack
        height, width = plate.pixels.shape
        middle, reach = plate.stack.middle + between(-0.05, 0.05), STACK_REACH * between(0.9, 1.1)
        area = ((middle - reach) * width, 0.15 * height, (middle + reach) * width, 0.95 * height)
        crop = self.framing.cut(plate.pixels, box_quad(area), -0.06)
        pixels = self.framing.photograph(crop, 0.8, 26, 70)
        return Sample(pixels, tuple(plate.text[plate.stack.letters]), gaps_known=True, view=None)

    def _real(self) -> Sample:
        return of_photo(self._next_photo(), self.framing)

    def _hidden(self) -> Sample:
        if self.random.random() < 0.4:
            plate = self._next_rendering()
            cover = Cover.hiding(self.random, rows=len(plate.rows))
            sample = of_rendering(plate, self.framing, cover)
        else:
            while (photo := self._next_photo()).label.loose:
                pass
            rows = 2 if photo.label.source == "vn-greenparking-scenes" else 1
            sample = of_photo(
                photo, self.framing, Cover.hiding(self.random, rows=rows, margin=0.03)
            )
        return Sample(sample.pixels, view="partial", photographed=sample.photographed)

    def _foreign(self) -> Sample:
        if self.foreign and self.random.random() < 0.2:
            pixels = of_photo(self.random.choice(self.foreign), self.framing).pixels
            return Sample(pixels, view="unknown script")
        return replace(of_rendering(self.unusual.foreign(), self.framing), view="unknown script")

    def _mirrored(self) -> Sample:
        kind = self.random.random()
        if kind < 0.4:
            sample = of_rendering(self.unusual.symmetric(), self.framing)
            if kind < 0.15:
                return sample
        else:
            sample = self._real() if kind < 0.8 else self._drawn()
        if kind > 0.7 and self.random.random() < 0.3:  # upside down
            turned = Sample(cv2.flip(sample.pixels, -1), is_plate=None, view="unknown script")
        else:
            turned = Sample(cv2.flip(sample.pixels, 1), view="mirrored")
        return replace(turned, photographed=sample.photographed)

    def _decoy(self) -> Sample:
        kind = self.random.random()
        framing = self.framing
        crop = framing.backdrop()
        if kind < 0.6:
            board = self.decoys.board()
            crop = framing.cut(board, box_quad((0, 0, *board.shape[::-1])), tightest=-0.1)
        elif kind < 0.72:
            self.decoys.print_over(
                crop, (8, self.random.uniform(6, 20), 184, self.random.uniform(44, 58))
            )
        return Sample(framing.photograph(crop, 3, 70), is_plate=False, view=None)


def of_rendering(plate: RenderedPlate, framing: Framing, cover: Cover | None = None) -> Sample:
    height, width = plate.pixels.shape
    crop = framing.cut(plate.pixels, box_quad((0, 0, width, height)), -0.1, cover)
    fine = not plate.text.isascii() or len(plate.rows) > 2
    smallest = 62 if fine or plate.stack else 38 + 5 * width / height
    line = plate.line
    if plate.stack:
        line = line[: plate.stack.letters.start] + STACK + line[plate.stack.letters.stop :]
    rows = _GAP_BETWEEN_LETTERS.sub("_", line).split("|")
    return Sample(
        framing.photograph(crop, width / height, smallest),
        rows=tuple("".join(map(_token, row)) for row in rows),
        gaps_known=True,
        countries=(plate.country,) if plate.country else (),
        state=plate.state and state_code(plate.state),
    )


def _token(printed: str) -> str:
    if printed == "_":
        return GAP
    return "" if printed in MARKS else printed if printed in ALPHABET + STACK else UNKNOWN


def of_photo(photo: Photo, framing: Framing, cover: Cover | None = None) -> Sample:
    random, label = framing.random, photo.label
    plate, text = label.plates[0], label.texts[0]
    quad = plate.outline(*photo.pixels.shape[::-1])
    width, height = sides(quad)
    crop = framing.cut(photo.pixels, quad, -0.1 if plate.box else -0.05, cover)
    if random.random() < (0.55 if width > 90 else 0.25):
        smallest = 80 if text[0] in CHINESE else 42 + 5 * min(5, width / height)
        crop = framing.photograph(crop, width / height, smallest + 6 * max(0, len(text) - 7))
    else:
        crop = framing.as_it_is(crop)
    one_row = label.region in ("cn", "us") or (width / height > 2.6 and label.region != "in")
    return Sample(
        crop,
        rows=(text,) if one_row else (),
        text="" if one_row else text,
        photographed=True,
        stacks_known=label.source not in IGNORES_STACKS,
        twins_known=random.random() < TELLS_TWINS.get(label.region or "", 0),
        countries=_countries(text, "ro" if label.source == "ro-dashcam-scenes" else label.region),
        state=label.state and state_code(label.state),
    )


@cache
def _formats() -> Formats:
    return Formats()


@cache
def _countries(text: str, region: str | None) -> tuple[str, ...]:
    """A European plate's label names no country, but its format leaves only a few."""
    if region != "eu":
        return (region,) if region in COUNTRIES else ()
    formats = _formats()
    european = formats.of_region("eu") & formats.distinctive
    return tuple(formats.likelihoods(formats.fitting(text, european, either_twin=True)))


def _weight(photo: Photo, starts: Counter[str]) -> float:
    first = photo.label.texts[0][0]
    rarity = min(2.4, (220 / starts[first]) ** 0.4) if first in CHINESE else 1.0
    # A site's corrections are few, and are what the reader has to learn from.
    corrected = 4 if photo.label.plates[0].labelled_by == "correction" else 1
    return SOURCE_WEIGHTS.get(photo.label.source, 1.0) * rarity * corrected
