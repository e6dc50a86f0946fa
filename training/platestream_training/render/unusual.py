"""Plates that are more than rows of equal Latin characters: stacks, boxes, other scripts."""

from dataclasses import replace

from platestream_training.render.countries import SHORT, Design
from platestream_training.render.plates import (
    AMERICAN_TYPE,
    ANY_TYPE,
    PlateRenderer,
    RenderedPlate,
    Stack,
)
from platestream_training.render.sheet import Sheet

# For each script: its font, its letters, its digits, and patterns with `x` and `y` for those.
SCRIPTS = {
    "Arabic": (
        "NotoSansArabic-Bold.ttf",
        "أبجدسصطعفقلمنهوي",
        "٢٣٤٥٦٧٨۴۵۶",
        "ddddd/x/dd,ddddd x d,ddddd x dd,yyyy xxx,yyy xx,ddd xxx dddd,yyyy xxx|dddd lll",
    ),
    "Bengali": ("NotoSansBengali-Bold.ttf", "কখগঘচটম", "১২৩৫৬৭৮৯", "xxx xx-x|yy-yyyy"),
    "Cyrillic": ("NotoSans-Bold.ttf", "БГДЖИЛПФЦЧШЭЮЯ", "", "dddd xxr,dddd rrx,x dddd rx"),
    "Devanagari": (
        "NotoSansDevanagari-Bold.ttf",
        "बकखगचजपमल",
        "१२३४५६७८",
        "x y x yyyy,x yy x|yyyy",
    ),
    "Greek": ("NotoSans-Bold.ttf", "ΓΔΘΛΞΠΣΦΨΩ", "", "xgg-dddd,gxx-dddd,ggx-dddd,xx dddd"),
    "Japanese": (
        "NotoSansCJK-Bold.*",
        "あいうえかきくけこさすせそたちつてとなにぬねのはひふほまみむめもやゆよらりるれろわを",
        "品川練馬横浜大阪名古屋神戸福岡札幌宮城足立多摩千葉水野田",
        "yy ddd|x dd-dd,yy ddd|x dd-dd,yyy dd|x dd-dd,yy ddd|x ·d-dd",
    ),
    "Korean": (
        "NotoSansCJK-Bold.*",
        "가나다라마거너더러머버서어저고노도로모보소오조구누두루무부수우주하허호바사아자배",
        "",
        "ddx dddd,ddx dddd,ddx dddd,dddx dddd,dddx dddd,dd x|dddd,xx dd|x dddd",
    ),
    "Thai": (
        "NotoSansThai-Bold.ttf",
        "กขคฆงจฉชฌญฎฐณดตถทธนผพภมยรลวศษสหฬอฮ",
        "",
        "dxx dddd,xx dddd,xx ddd,dxx|dddd",
    ),
}
SCRIPT_WEIGHTS = [4, 1, 2, 1, 3, 3, 5, 3]
THREE_ROWS = "l|dddd|ll,ll|ddd|ll,l|dddd|lll,lll|ddd|ll,ll dd|ll|dddd,aa|aaa|aa,ll|dddd|l".split(
    ","
)
CAPTIONED = [
    ("cl", "CHILE", "ll·ll·dd,ll·ll·dd,ll·dd·dd"),
    ("co", "BOGOTA D.C.", "lll·ddd"),
    ("ar", "ARGENTINA", "lll ddd"),
    ("pe", "PERU", "ldl-ddd,lll-ddd"),
    ("au", "VICTORIA", "dll·dll,lll·ddd"),
    ("au", "NEW SOUTH WALES", "ll·dd·ll,lll·ddl"),
    ("za", "GAUTENG", "ll dd ll GP,lll ddd GP"),
    (None, "ISLAMABAD", "lll-ddd,ll-ddd,lll-dddd,ddddd"),
]
SYMMETRIC = "AHMTUVWXY08"
"""These look the same in a mirror, so that only a 1 among them gives the mirror away."""


class UnusualPlates:
    def __init__(self, plates: PlateRenderer) -> None:
        self.plates, self.case, self.random = plates, plates.case, plates.random
        self.scripts = {
            name: self.case.typefaces(font, letters + digits)[0]
            for name, (font, letters, digits, _) in SCRIPTS.items()
        }

    def any_legible(self) -> RenderedPlate:
        """Ordinary plates too, in the mix that the networks learn from."""
        kinds = [self.plates.any_plate, self.stacked, self.boxed, self.three_rows, self.captioned]
        return self.random.choices(kinds, [80, 7, 4.5, 4.5, 4])[0]()

    def stacked(self) -> RenderedPlate:
        """Two or three small letters, one above the other, before, among or after the serial."""
        random, between, spell = self.random, self.random.uniform, self.plates.spell
        sheet, ink, state = self.plates.american_blank()
        typeface = self.case.pick(random, *AMERICAN_TYPE, "print")
        large = spell(random.choice("ddddd ddddd dddddd ddlll ddddl dddd dddd ddd lddd".split()))
        small = spell(random.choice(["ll", "ll", "lll"]))
        at = random.choice([0, 0, 0, 0, 1, 2, len(large), len(large)])
        top = between(0.26, 0.34)
        bottom = between(0.75, 0.85)
        margin = 0.05
        if len(large) < 6 and random.random() < 0.4:
            margin = between(0.2, 0.36)
            sheet.emblem((0.05, top, margin - 0.02, bottom))
        share = between(0.55, 0.95)  # of a large character's width
        pitch = min(between(0.12, 0.16), (0.95 - margin) / (len(large) + share))
        start = (margin + 0.95 - pitch * (len(large) + share)) / 2
        left, right = start + at * pitch, start + (at + share) * pitch
        if at:
            sheet.row(large[:at], (start, top, left - 0.01, bottom), ink, typeface)
        if at < len(large):
            end = right + (len(large) - at) * pitch
            sheet.row(large[at:], (right + 0.01, top, end, bottom), ink, typeface)
        gap = between(0.02, 0.06)
        step = (bottom - top + gap) / len(small)
        for place, letter in enumerate(small):
            area = (left + 0.01, top + place * step, right - 0.01, top + (place + 1) * step - gap)
            sheet.row(letter, area, ink, typeface)
        plate = self.plates.finish(sheet, large[:at] + small + large[at:], ink, "us", state)
        return replace(plate, stack=Stack(slice(at, at + len(small)), (left + right) / 2))

    def boxed(self) -> RenderedPlate:
        """The region's number in a field of its own, behind a line that is no 1."""
        random, between, spell = self.random, self.random.uniform, self.plates.spell
        paper, ink = self.plates.tones()
        sheet = Sheet.blank(4.64, paper, random)
        country = random.choice(["ru", "ru", "ru", "uz", "kz", "kg"])
        small = between(0.2, 0.36)
        flag = {"ru": "RUS"}.get(country, country.upper())
        if country == "ru":
            divider = between(0.72, 0.76)
            name = (0.78, 0.72, 0.88, 0.92)
            parts = [
                (spell("r"), (0.05, small, 0.15, 0.85)),
                (spell("ddd"), (0.17, 0.17, 0.49, 0.85)),
                (spell("rr"), (0.51, small, divider - 0.02, 0.85)),
                (spell(random.choice(["dd", "ndd"])), (divider + 0.025, 0.1, 0.97, 0.64)),
            ]
        elif country == "kz":
            divider = between(0.78, 0.82)
            name = (0.03, 0.6, 0.1, 0.88)
            parts = [
                (spell(random.choice(["ddd lll", "ddd ll"])), (0.13, 0.15, divider - 0.02, 0.85)),
                (random.choice("01") + spell("d"), (divider + 0.025, 0.15, 0.97, 0.85)),
            ]
        else:
            divider = between(0.15, 0.2)
            uzbek = country == "uz"
            name = (0.9, 0.6, 0.97, 0.88) if uzbek else (0.08, 0.68, 0.15, 0.9)
            serial = spell("l ddd ll" if uzbek and random.random() < 0.7 else "ddd lll")
            parts = [
                (spell("dd"), (0.04, small, divider - 0.015, 0.82 if uzbek else 0.62)),
                (serial, (divider + 0.025, 0.15, 0.88 if uzbek else 0.96, 0.85)),
            ]
        typeface = self.case.pick(random, "din", "eu", "other", "fe", "print")
        for part, area in parts:
            sheet.row(part, area, ink, typeface)
        sheet.fill((divider, 0, divider + between(0.005, 0.012), 1), ink)
        if random.random() < 0.85:
            sheet.small_print(flag, name, ink)
        return self.plates.finish(sheet, " ".join(part for part, _ in parts), ink, country)

    def three_rows(self) -> RenderedPlate:
        random = self.random
        between = self.random.uniform
        paper, ink = self.plates.tones()
        sheet = Sheet.blank(between(0.8, 1.4), paper, random)
        line = self.plates.spell(random.choice(THREE_ROWS))
        typeface = self.case.pick(random, *ANY_TYPE)
        edge = between(0.04, 0.1)
        gap = 0.06
        step = (1 - 2 * edge + gap) / 3
        for place, row in enumerate(line.split("|")):
            top = edge + place * step
            sheet.row(row, (0.08, top, 0.92, top + step - gap * between(0.8, 1.4)), ink, typeface)
        return self.plates.finish(sheet, line, ink)

    def captioned(self) -> RenderedPlate:
        """A place's name under or over the text, and no part of it."""
        random = self.random
        between = self.random.uniform
        paper, ink = self.plates.tones()
        sheet = Sheet.blank(between(2, 3), paper, random)
        country, caption, patterns = random.choice(CAPTIONED)
        line = self.plates.spell(random.choice(patterns.split(",")))
        half = between(0.14, 0.3)
        text_top, caption_top = (0.34, 0.07) if country in ("ar", "pe") else (0.12, 0.77)
        area = (0.05, text_top, 0.95, text_top + between(0.5, 0.58))
        sheet.row(line, area, ink, self.case.pick(random, *ANY_TYPE))
        sheet.small_print(caption, (0.5 - half, caption_top, 0.5 + half, caption_top + 0.16), ink)
        return self.plates.finish(sheet, line, ink, country)

    def sparse(self) -> RenderedPlate:
        return self.plates.long(Design(None, "", SHORT, "fe din other print", banded=0.3))

    def symmetric(self) -> RenderedPlate:
        random = self.random
        characters = random.choices(SYMMETRIC, k=random.randint(5, 6)) + ["1"] * random.randint(
            1, 2
        )
        pattern = "".join(random.sample(characters, len(characters)))
        return self.plates.long(Design(None, "", pattern, "fe din other print", banded=0.5))

    def foreign(self) -> RenderedPlate:
        random = self.random
        between = self.random.uniform
        paper, ink = self.plates.tones()
        (script,) = random.choices(list(SCRIPTS), SCRIPT_WEIGHTS)
        _, letters, digits, patterns = SCRIPTS[script]
        slots = {"x": letters, "y": digits}
        pattern = self.plates.spell(random.choice(patterns.split(",")))
        line = "".join(random.choice(slots.get(slot, slot)) for slot in pattern)
        faces = self.case.pick(random, *ANY_TYPE), self.scripts[script]
        if "|" in line:
            upper, lower = line.split("|")
            sheet = Sheet.blank(between(1.6, 2.2), paper, random)
            sheet.row(upper, (0.2, 0.08, 0.8, between(0.3, 0.42)), ink, *faces)
            sheet.row(lower, (0.05, 0.47, 0.95, 0.92), ink, *faces)
        elif script == "Thai":
            sheet = Sheet.blank(between(2, 2.5), paper, random)
            sheet.row(line, (0.05, 0.12, 0.95, 0.62), ink, *faces)
            sheet.row("".join(random.choices(letters, k=9)), (0.15, 0.72, 0.85, 0.9), ink, *faces)
        else:
            sheet = Sheet.blank(between(3, 4.8), paper, random)
            margin = between(0.04, 0.16)
            area = (margin, between(0.12, 0.24), 1 - margin, between(0.76, 0.88))
            sheet.row(line, area, ink, *faces)
        return self.plates.finish(sheet, line, ink)
