"""A flat surface to print rows of characters on. Positions are fractions of its size."""

from dataclasses import dataclass
from random import Random

import cv2
import numpy as np

from platestream_shared.alphabet import MARKED
from platestream_shared.arrays import Pixels
from platestream_training.render.accents import BASES, accent
from platestream_training.render.typefaces import Typeface

Area = tuple[float, float, float, float]
# Marks that are printed but are no part of the text, with their widths in characters.
MARKS = {" ": 0.45, "-": 0.45, "·": 0.3, ".": 0.25, ":": 0.3, "/": 0.5, "@": 0.95}


def _is_latin(character: str) -> bool:
    return character.isascii() or character in MARKED


@dataclass
class Sheet:
    pixels: Pixels
    random: Random

    @classmethod
    def blank(cls, aspect: float, tone: int, random: Random) -> Sheet:
        height = round(128 / aspect**0.5)
        return cls(np.full((height, round(height * aspect)), tone, np.uint8), random)

    def view(self, area: Area) -> Pixels:
        height, width = self.pixels.shape
        left, top, right, bottom = (max(0.0, edge) for edge in area)
        return self.pixels[
            round(top * height) : round(bottom * height), round(left * width) : round(right * width)
        ]

    def fill(self, area: Area, tone: int) -> None:
        self.view(area)[:] = tone

    def stamp(self, mask: Pixels, area: Area, tone: int) -> None:
        target = self.view(area)
        if target.size and mask.size:
            alpha = cv2.resize(mask, target.shape[::-1]) * np.float32(1 / 255)
            target[:] = target + alpha * (np.float32(tone) - target)

    def emblem(self, area: Area) -> None:
        """A coat of arms, seal or sticker: a blotchy oval or block."""
        blotches = np.frombuffer(self.random.randbytes(20), np.uint8).reshape(5, 4)
        shape = np.full((24, 16), 255 * (self.random.random() < 0.3), np.uint8)
        cv2.ellipse(shape, (8, 12), (8, 12), 0, 0, 360, 255, -1)
        self.stamp(shape, area, self.random.randint(20, 220))
        self.stamp(
            np.minimum(shape, cv2.resize(blotches, (16, 24))), area, self.random.randrange(256)
        )

    def shield(self, area: Area) -> None:
        shape, cross = np.zeros((2, 24, 16), np.uint8)
        cv2.ellipse(shape, (8, 10), (8, 14), 0, 0, 180, 255, -1)
        shape[:11] = cross[3:18, 7:9] = cross[6:8, 4:12] = cross[10:12, 3:13] = 255
        self.stamp(shape, area, tone := self.random.randint(40, 140))
        self.stamp(cross, area, min(255, tone + self.random.randint(30, 150)))

    def stickers(self, area: Area) -> None:
        """Two round ones, one above the other."""
        left, top, right, bottom = area
        inset = (right - left) * self.random.uniform(0, 0.2)
        half = (bottom - top) / 2
        for upper in (top, top + half):
            disc = cv2.circle(np.zeros((24, 24), np.uint8), (12, 12), 10, 255, -1)
            cv2.circle(disc, (12, 12), self.random.randint(0, 7), self.random.randint(0, 200), -1)
            place = (left + inset, upper, right - inset, upper + half)
            self.stamp(disc, place, self.random.randint(50, 170))

    def border(self, inset: int, thickness: int, tone: int) -> None:
        height, width = self.pixels.shape
        corner = (width - 1 - inset, height - 1 - inset)
        cv2.rectangle(self.pixels, (inset, inset), corner, tone, thickness)

    def small_print(self, words: str, area: Area, tone: int) -> None:
        font = self.random.choice([0, 1, 2, 3, 4, 6, 7])
        thickness = self.random.randint(1, 3)
        (width, height), below = cv2.getTextSize(words, font, 0.8, thickness)
        mask = np.zeros((height + below // 2 + 2, width + 2), np.uint8)
        cv2.putText(mask, words, (1, height), font, 0.8, 255, thickness)
        self.stamp(cv2.blur(mask, (2, 2)), area, tone)

    def row(
        self, line: str, area: Area, tone: int, latin: Typeface, other: Typeface | None = None
    ) -> None:
        """Print `line` centred in `area`, as wide as fits without looking stretched.

        The `other` typeface is for the characters of another script.
        """
        random = self.random
        left, top, right, bottom = area
        height, width = self.pixels.shape
        gap = random.uniform(0.1, 0.3)
        fixed_pitch = other is not None or random.random() < 0.6
        masks = [
            None
            if c in MARKS
            else (other if other and not _is_latin(c) else latin).mask(BASES.get(c, c), random)
            for c in line
        ]
        aspects = [m.shape[1] / m.shape[0] if m is not None else 0 for m in masks]
        usual = max(0.4, sorted(aspects)[-min(3, len(line))])
        inked = [
            MARKS[c]
            if c in MARKS
            else 1
            if not _is_latin(c) or c == "Æ"
            else min(a / usual, 1.3 - 0.3 * fixed_pitch)
            for c, a in zip(line, aspects, strict=True)
        ]
        cells = [
            1 if fixed_pitch and c not in MARKS else w for c, w in zip(line, inked, strict=True)
        ]
        total = sum(cells) + gap * (len(line) - 1)
        widest = random.uniform(0.5, 0.75) * (bottom - top) * height / width
        unit = min((right - left) / total, widest)
        x = (left + right - unit * total) / 2
        weight = random.choice([0, 0, 0, 0, 1, -1])
        embossed, stroked_zero = random.random() < 0.3, not other and random.random() < 0.06
        for character, mask, cell, ink in zip(line, masks, cells, inked, strict=True):
            place = (x + unit * (cell - ink) / 2, top, x + unit * (cell + ink) / 2, bottom)
            x += unit * (cell + gap)
            if mask is None:
                self._mark(character, place, tone)
                continue
            if weight and len(mask) > 40 and _is_latin(character):
                mask = (cv2.dilate if weight > 0 else cv2.erode)(mask, np.ones((2, 2), np.uint8))
            if stroked_zero and character == "0":
                rows, columns = mask.shape
                ends = (columns * 3 // 4, rows // 4), (columns // 4, rows * 3 // 4)
                mask = cv2.line(mask.copy(), *ends, 255, rows // 12 + 1)
            if character in BASES:
                mask, rise = accent(character, mask, latin, random)
                place = (place[0], max(0.02, top - rise * (bottom - top)), place[2], bottom)
            if embossed:
                shadow = (place[0] + 0.005, place[1] + 0.015, place[2] + 0.005, bottom + 0.015)
                self.stamp(mask // 2, shadow, 110)
            self.stamp(mask, place, tone)

    def _mark(self, mark: str, area: Area, tone: int) -> None:
        left, top, right, bottom = area
        height = bottom - top
        if mark == "@":
            inset = height * self.random.uniform(0, 0.28)
            draw = self.random.choice([self.emblem, self.emblem, self.shield, self.stickers])
            draw((left, top + inset, right, bottom - inset))
        elif mark == "/":
            self.stamp(np.eye(6, dtype=np.uint8)[::-1] * np.uint8(255), area, tone)
        for level in {"-": [0.5], "·": [0.5], ".": [0.93], ":": [0.3, 0.8]}.get(mark, []):
            middle = top + level * height
            self.fill((left, middle - 0.06 * height, right, middle + 0.06 * height), tone)
