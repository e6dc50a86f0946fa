"""Plates of each family, flat and clean. They are grey, as the networks see only luma."""

from dataclasses import dataclass
from random import Random

import cv2
import numpy as np

from platestream_shared.alphabet import DIGITS, LETTERS, PROVINCES, SERIAL_LETTERS
from platestream_shared.arrays import Pixels
from platestream_training.render.countries import LONG, Design
from platestream_training.render.sheet import MARKS, Sheet
from platestream_training.render.typefaces import TypeCase

# In a pattern these stand for a random character, `|` breaks the row, and the rest is literal.
SLOTS = {
    "l": LETTERS,
    "d": DIGITS,
    "a": LETTERS + DIGITS * 2,
    "s": SERIAL_LETTERS,
    "p": PROVINCES,
    "e": "DDDFFFABCEGHJK",
    "n": DIGITS[1:],
    "z": "ABCEHJKLMPSTUZ",  # Czech regions
    "r": "ABEKMHOPCTYX",  # the letters that Cyrillic shares
    "g": "ABEZHIKMNOPTYX",  # and Greek
    "u": "ÄÖÖÜÜÜ",
    "c": "ČČŠŠŽŽĆĐ",
    "o": "ØØØÅÅÆÄÖ",
}
AMERICAN = (
    "lll-dddd,lll dddd,lll@dddd,dlllddd,ddd lll,lll ddd,ddd@lll,lll@ddd,lld ldl,lld@ldl,ll ddddd,"
    "ldd lll,dll ddd,dll@ldd,ddd ddd,dddddd,ldddddd,dlldddd,ddd·dddd,lll ldd,dd-ldddd,aaa aaa,"
    "lld@ldl,lld@ldd,lll@ddd,ddd@lll,lll@dddd,aaa@aaa,aaaaaaa,aaaaaa,llllll,lllllll,aaaaa,llll,aaaaaaaa,"
    "aa,aaa,ddd,dddd,ddddd,ddddddd,ddddd ll,ldddddd l,llll@ddd,ll@dddd,dd@dddd,aaaa aaa,dlllddd"
).split(",")
MEXICAN = "lll-dd-dd,lll-dd-dd,lll-ddd-l,ddd-lll,ldd-lll,ll-dd-ddd,ll-dddd-l".split(",")
AMERICAN_TYPE = ("us", "us", "us", "us", "old us", "old us", "narrow", "narrow", "narrow", "din")
ANY_TYPE = ("fe", "din", "eu", "narrow", "other", "print", "print")
TWO_ROW = [
    (country, pattern)
    for country, patterns in {
        "vn": "dd-ld|ddd.dd,dd-ld|dddd,ddl|ddd.dd,dd-ll|ddd.dd",
        "de": "l@|ll ndd,ll@|l nddd,lll@|l ndd,lu@|ll nd",
        "ua": "rr rr|dddd,rr@rr|dddd",
        "kz": "ddd|0d lll,ddd|1d lll",
        "ru": "r ddd|rr dd",
        "in": "lldd|lldddd,lldd l|l dddd,ll dd|ll dddd",
        "dz": "ddddd|ddd dd",
        None: "ll@|dddll,ll|ddd ll,dll|dddd,lll|dddd,lll|dldd,lldd|lll,l|ddddd,ll-|ddd-ll,dddd|lll,"
        "lll|ddd,aaa|aaaa,ll|ddddd,dddd|ll-d",
    }.items()
    for pattern in patterns.split(",")
]
MERCOSUR = [
    *[("br", "BRASIL", "llldldd")] * 3,
    ("ar", "REPUBLICA ARGENTINA", "ll ddd ll"),
    ("uy", "URUGUAY", "lll dddd"),
    ("py", "PARAGUAY", "llll ddd"),
]
# (paper, ink) as luma.
BLUE, YELLOW, GREEN, WHITE, BLACK = (55, 235), (190, 25), (200, 20), (235, 25), (25, 230)


@dataclass(frozen=True)
class Stack:
    """Where a plate has small letters one above the other: in its text, and across its width."""

    letters: slice
    middle: float


@dataclass(frozen=True)
class RenderedPlate:
    pixels: Pixels
    line: str
    """As printed, with its marks and row breaks."""
    country: str | None = None
    state: str | None = None
    stack: Stack | None = None

    @property
    def rows(self) -> list[str]:
        return ["".join(c for c in row if c not in MARKS) for row in self.line.split("|")]

    @property
    def text(self) -> str:
        return "".join(self.rows)


class PlateRenderer:
    def __init__(self, case: TypeCase, random: Random) -> None:
        self.case, self.random = case, random

    def any_plate(self) -> RenderedPlate:
        families = [self.long, self.american, self.brazilian, self.chinese, self.two_row]
        return self.random.choices([*families, self.dated], [30, 35, 7, 14, 10, 4])[0]()

    def spell(self, pattern: str) -> str:
        return "".join(self.random.choice(SLOTS.get(slot, slot)) for slot in pattern)

    def long(self, design: Design | None = None) -> RenderedPlate:
        """One row on a plate of the European size."""
        random, between = self.random, self.random.uniform
        design = design or random.choices(LONG, [design.weight for design in LONG])[0]
        paper, ink = self.tones()
        sheet = Sheet.blank(between(3.6, 4.9), paper, random)
        left, right = between(0.03, 0.07), between(0.93, 0.975)
        code = design.code or self.spell("l" * random.randint(1, 2))
        if random.random() < design.banded:
            self._band(sheet, left := between(0.07, 0.1), code)
            left += between(0.015, 0.04)
            if design.country in ("fr", "it", "al", None) and random.random() < 0.5:
                sheet.fill((0.93, 0, 1, 1), random.randint(40, 110))
                sheet.small_print(self.spell("dd"), (0.94, 0.6, 0.99, 0.9), 240)
                right = 0.91
        elif random.random() < 0.5:  # a coat of arms above the country's letters
            start, end, split = between(0.015, 0.035), between(0.075, 0.11), between(0.5, 0.62)
            draw = random.choice([sheet.emblem, sheet.shield, sheet.shield])
            draw((start, between(0.1, 0.2), end, split))
            sheet.small_print(code, (start, split + 0.04, end, between(0.82, 0.92)), ink)
            left = end + between(0.012, 0.035)
        if random.random() < 0.12:  # narrow type, with wide margins
            left = left + (margin := between(0.04, 0.2))
            right = right - margin
        elif random.random() < 0.04:  # a short text that starts at the band
            right -= between(0.05, 0.25)
        line = self.spell(random.choice(design.patterns.split(",")))
        area = (left, between(0.11, 0.22), right, between(0.78, 0.89))
        families = design.typefaces.split() if random.random() < 0.75 else ANY_TYPE
        sheet.row(line, area, ink, self.case.pick(random, *families))
        return self.finish(sheet, line, ink, design.country)

    def american_blank(self) -> tuple[Sheet, int, str | None]:
        """A decorated plate without its serial, the tone for that, and its state if it has one."""
        random, between = self.random, self.random.uniform
        if self.case.us_blanks and random.random() < 0.7:
            blank = random.choice(self.case.us_blanks)
            sheet = Sheet(blank.pixels.copy(), random)
            state = blank.label.state
            if random.random() < 0.2:
                sheet.pixels = cv2.flip(sheet.pixels, 0)
                state = None
            paper = int(sheet.view((0.1, 0.3, 0.9, 0.75)).mean())
            ink = random.randint(10, paper - 75) if paper > 115 else random.randint(paper + 90, 255)
            return sheet, ink, state
        paper, ink = self.tones()
        sheet = Sheet.blank(2, paper, random)
        self._scenery(sheet, (paper + ink) // 2)
        half = between(0.12, 0.33)
        sheet.small_print(self.word(), (0.5 - half, 0.05, 0.5 + half, between(0.18, 0.26)), ink)
        sheet.small_print(self.word() + " " + self.word(), (0.2, 0.84, 0.8, 0.95), ink)
        for left in (0.03, 0.84):
            if random.random() < 0.6:
                sheet.emblem((left, 0.05, left + 0.13, 0.23))
        return sheet, ink, None

    def american(self) -> RenderedPlate:
        random, between = self.random, self.random.uniform
        sheet, ink, state = self.american_blank()
        left, right = between(0.03, 0.08), between(0.92, 0.97)
        if random.random() < 0.15:
            sheet.emblem((0.04, between(0.25, 0.4), left := between(0.15, 0.27), between(0.6, 0.8)))
            left += 0.02
        elif random.random() < 0.06:
            right = between(0.78, 0.87)
            sheet.emblem((right + 0.02, between(0.25, 0.4), 0.96, between(0.6, 0.8)))
        mexican = not state and random.random() < 0.1
        line = self.spell(random.choice(MEXICAN if mexican else AMERICAN))
        top = between(0.26, 0.35)
        area = (left, top, right, top + between(0.42, 0.52))
        sheet.row(line, area, ink, self.case.pick(random, *AMERICAN_TYPE))
        if random.random() < 0.3:  # a dealer's frame
            tone = random.choice([15, 30, 50, 200])
            state = None
            sheet.border(0, random.randint(3, 9), tone)
            for strip in (
                (0, 0, 1, between(0.08, 0.2)),
                (0, max(area[3], between(0.8, 0.9)), 1, 1),
            ):
                sheet.fill(strip, tone)
                words = (0.2, strip[1] + 0.02, 0.8, strip[3] - 0.02)
                sheet.small_print(self.word() + self.word(), words, 255 - tone)
        return self.finish(sheet, line, ink, "mx" if mexican else "us", state)

    def brazilian(self) -> RenderedPlate:
        random, between = self.random, self.random.uniform
        paper, ink = self.tones()
        sheet = Sheet.blank(3.08, paper, random)
        if random.random() < 0.5:  # Mercosur
            sheet.fill((0, 0, 1, 0.23), random.randint(40, 90))
            country, name, pattern = random.choice(MERCOSUR)
            sheet.small_print(name, (0.38, 0.04, 0.62, 0.2), 240)
            sheet.emblem((0.88, 0.03, 0.97, 0.21))
            sheet.small_print("BR" * (country == "br") or " ", (0.02, 0.75, 0.08, 0.9), ink)
            line = self.spell(pattern)
            left = 0.1
            typeface = self.case.pick(random, "fe")
        else:
            country = "br"
            sheet.small_print(f"{self.spell('ll')}-{self.word()}", (0.28, 0.09, 0.72, 0.23), ink)
            line = self.spell(random.choice(["lll-dddd", "lll·dddd"]))
            left = 0.05
            typeface = self.case.pick(random, "din", "din", "eu", "other")
        sheet.row(line, (left, between(0.3, 0.37), 0.95, between(0.83, 0.9)), ink, typeface)
        return self.finish(sheet, line, ink, country)

    def chinese(self) -> RenderedPlate:
        random = self.random
        letters = random.sample(range(5), random.choice([0, 1, 1, 2, 2]))
        serial = "".join("s" if place in letters else "d" for place in range(5))
        pattern, (paper, ink) = random.choices(
            [
                (f"ps·{serial}", BLUE),
                (f"ps·{serial}", YELLOW),
                (f"ps{random.choice('@ ')}e{random.choice('sdd')}dddd", GREEN),
                ("ps@ddddde", GREEN),
                (f"p·s|{serial}", random.choice([YELLOW, YELLOW, BLUE])),
                (f"p·s|{serial[:4]}挂", YELLOW),
                (f"ps·{serial[:4]}学", YELLOW),
                (f"p·s{serial[:4]}警", WHITE),
                (f"粤Z·{serial[:4]}{random.choice('港澳')}", BLACK),
                (random.choice(["ddd·ddd使", "使ddd·ddd", "pddd·dd领", "ps·dddd领"]), BLACK),
            ],
            [46, 10, 17, 4, 7, 3, 3, 4, 3, 3],
        )[0]
        line = self.spell(pattern)
        latin = self.case.pick(random, "cn", "cn", "cn", "din")
        hanzi = self.case.pick(random, "hanzi", "real hanzi")
        if "|" in line:
            sheet = Sheet.blank(random.choice([2, 2, 1.57]), paper, random)
            upper, lower = line.split("|")
            strip = Sheet.blank(1.6, paper, random)  # the upper row's characters are wide
            strip.row(upper, (0, 0, 1, 1), ink, latin, hanzi)
            place = sheet.view((0.24, 0.08, 0.76, 0.35))
            place[:] = cv2.resize(strip.pixels, place.shape[::-1], interpolation=cv2.INTER_AREA)
            sheet.row(lower, (0.06, 0.42, 0.94, 0.92), ink, latin, hanzi)
        else:
            sheet = Sheet.blank(3.43 if paper == GREEN[0] else 3.14, paper, random)
            if paper == GREEN[0]:
                sheet.pixels[:] = np.linspace(240, 150, len(sheet.pixels))[:, None]
            sheet.row(line, (0.035, 0.18, 0.965, 0.82), ink, latin, hanzi)
        return self.finish(sheet, line, ink, "cn")

    def two_row(self) -> RenderedPlate:
        random, between = self.random, self.random.uniform
        paper, ink = self.tones()
        sheet = Sheet.blank(between(1.1, 2.0), paper, random)
        country, pattern = random.choice(TWO_ROW)
        line = self.spell(pattern)
        upper, lower = line.split("|")
        typeface = self.case.pick(random, "fe", "din", "eu", "narrow", "other", "print")
        left = between(0.06, 0.15)
        split = between(0.46, 0.51) - 0.1 * (len(upper) == 1)
        if random.random() < 0.35:
            sheet.fill((0, 0, 0.13, 0.5), random.randint(40, 110))
            left = 0.18
        sheet.row(upper, (left, between(0.06, 0.12), 0.92, split - 0.04), ink, typeface)
        sheet.row(lower, (0.06, split + 0.04, 0.94, between(0.88, 0.94)), ink, typeface)
        return self.finish(sheet, line, ink, country)

    def dated(self) -> RenderedPlate:
        """Groups far apart, mostly light on dark, above a date that is no part of the text."""
        random, between = self.random, self.random.uniform
        paper, ink = sorted(self.tones(), reverse=random.random() < 0.25)
        sheet = Sheet.blank(between(2.7, 3.5), paper, random)
        groups = [random.choice(["l", "l", "ll"]), "d" * random.choice([2, 3, 4, 4, 4])]
        line = self.spell((" " * random.randint(1, 2)).join([*groups, "l" * random.randint(1, 3)]))
        bottom, left = between(0.6, 0.72), between(0.3, 0.55)
        typeface = self.case.pick(random, "din", "narrow", "other", "eu")
        sheet.row(line, (0.04, between(0.08, 0.16), 0.96, bottom), ink, typeface)
        sheet.row(self.spell("dd·dd"), (left, bottom + 0.07, left + 0.35, 0.93), ink, typeface)
        return self.finish(sheet, line, ink, "id")

    def word(self) -> str:
        word = self.spell("l" * self.random.randint(4, 9))
        return word if self.random.random() < 0.6 else word.title()

    def tones(self) -> tuple[int, int]:
        light, dark = self.random.randint(165, 255), self.random.randint(0, 80)
        return (light, dark) if self.random.random() < 0.87 else (dark, light)

    def _band(self, sheet: Sheet, width: float, code: str) -> None:
        sheet.fill((0, 0, width, 1), self.random.randint(35, 120))
        if self.random.random() < 0.85:
            sheet.emblem((width * 0.2, 0.12, width * 0.8, 0.45))
            inset = width * (0.3 if len(code) == 1 else 0.13)
            sheet.small_print(code, (inset, 0.6, width - inset, 0.9), 240)

    def _scenery(self, sheet: Sheet, tone: int) -> None:
        rows, columns = self.random.randint(2, 7), self.random.randint(1, 12)
        blotches = np.frombuffer(self.random.randbytes(rows * columns), np.uint8)
        mask = cv2.resize(blotches.reshape(rows, columns), (64, 32), interpolation=cv2.INTER_CUBIC)
        if self.random.random() < 0.4:
            mask = (mask > 170).view(np.uint8) * np.uint8(190)
        sheet.stamp(mask, (0, 0, 1, 1), tone)

    def finish(
        self,
        sheet: Sheet,
        line: str,
        ink: int,
        country: str | None = None,
        state: str | None = None,
    ) -> RenderedPlate:
        random = self.random
        if random.random() < 0.7:
            sheet.border(random.randint(0, 2), random.randint(1, 2), ink)
        if random.random() < 0.6:
            height, width = sheet.pixels.shape
            x = random.uniform(0.15, 0.3)
            tone = random.randrange(256)
            for y in random.choice([[0.1], [0.1, 0.9]]):
                for side in (x, 1 - x):
                    centre = (round(side * width), round(y * height))
                    cv2.circle(sheet.pixels, centre, random.randint(2, 4), tone, -1)
        return RenderedPlate(sheet.pixels, line, country, state)
