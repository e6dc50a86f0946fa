"""Character shapes as ink masks: from font files, and lifted from real plates."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from platestream_shared.alphabet import CHINESE, DIGITS, LETTERS
from platestream_shared.arrays import Pixels
from platestream_shared.errors import SetupError
from platestream_training.corpus import Corpus, Photo

SYSTEM_FONTS = Path("/usr/share/fonts")
SHIPPED_FONTS = Path(__file__).parent / "fonts"
FONT_FILES = {
    "fe": ["GL-Nummernschild-*.ttf"],
    "din": ["D-DIN-PRO*[567]00*.ttf", "DINish*.ttf", "OSP-DIN.ttf", "RG2014[CD].ttf"],
    "narrow": [
        "Barlow*.ttf",
        "BebasNeue-[BR][oe][lg]*.otf",
        "RG2014[BC].ttf",
        "routed-gothic-narrow.ttf",
        "osifont.ttf",
        "D-DIN-PRO-Condensed*.ttf",
    ],
    "other": [
        "DejaVuSansMono.ttf",
        "DejaVuSansMono-Bold.ttf",
        "DejaVuSerifCondensed-Bold.ttf",
        "LiberationMono-Bold.ttf",
        "LiberationSansNarrow-[BR]*[dr].ttf",
        "RobotoCondensed-Medium.ttf",
    ],
    "print": [
        "DejaVuSans-Bold.ttf",
        "DejaVuSansCondensed-Bold.ttf",
        "LiberationSans-Bold.ttf",
        "LiberationSans-BoldItalic.ttf",
        "LiberationSans-Regular.ttf",
        "LiberationSerif-Bold.ttf",
        "NotoSans-Bold.ttf",
        "Roboto-Bold.ttf",
        "Roboto-Black.ttf",
    ],
    "hanzi": ["NotoSansCJK-*", "wqy-*.ttc"],
}
# Sources whose crops are upright and sharp enough to lift characters from.
LIFTED = {
    "openalpr-benchmarks": "us",
    "us-kaggle-states-crops": "old us",
    "eu-openalpr-crops": "eu",
    "easypr-crops": "cn",
    "cn-colour-crops": "cn",
}
STAND_INS = {
    "us": "narrow",
    "old us": "narrow",
    "eu": "din",
    "cn": "din",
    "other": "print",
    "real hanzi": "hanzi",
}
"""The fonts that take the place of the families which do not ship."""
SIMPLIFIED_CHINESE_FACE = 2  # in Noto's collections


@dataclass
class Typeface:
    """Masks cut tight to the ink. A character may have many, to pick from."""

    shapes: dict[str, list[Pixels]] = field(default_factory=lambda: defaultdict(list))
    fallback: Typeface | None = None

    def mask(self, character: str, random: Random) -> Pixels:
        choices = self.shapes.get(character, [])
        if self.fallback and random.random() * 12 >= len(choices):
            return self.fallback.mask(character, random)
        return random.choice(choices)


def _tight(mask: Pixels) -> Pixels:
    x, y, width, height = cv2.boundingRect((mask > 100).view(np.uint8))
    return mask[y : y + height, x : x + width].copy()


def _from_font(path: Path, characters: str) -> Typeface:
    face = SIMPLIFIED_CHINESE_FACE if path.match("NotoSansCJK*.ttc") else 0
    font = ImageFont.truetype(path, 64, index=face)
    typeface = Typeface()
    for character in characters:
        canvas = Image.new("L", (128, 128))
        ImageDraw.Draw(canvas).text((64, 64), character, 255, font, anchor="mm")
        typeface.shapes[character].append(_tight(np.asarray(canvas)))
    return typeface


def _lift(photo: Photo) -> tuple[dict[str, Pixels], Pixels] | None:
    """A plate's characters and the plate without them, if its blobs match its text in number."""
    text, pixels = photo.label.texts[0], photo.pixels
    latin = text.lstrip(CHINESE)
    height, width = pixels.shape
    for grey in (255 - pixels, pixels):
        middle = grey[height // 3 : -height // 4, width // 10 : -width // 10]
        threshold, _ = cv2.threshold(middle, 0, 1, cv2.THRESH_OTSU)
        _, blobs, stats, _ = cv2.connectedComponentsWithStats((grey > threshold).view(np.uint8))
        tall = [
            (*stat[:4], blob)
            for blob, stat in enumerate(stats.tolist())
            if blob
            and max(22, 0.35 * height) < stat[3] < 0.92 * height
            and stat[2] < 0.9 * stat[3]
            and stat[0] > (0.13 * width if latin != text else 0)
        ]
        if len(tall) != len(latin) or np.ptp([t[3] for t in tall]) > 0.12 * tall[0][3]:
            continue
        tall.sort()
        if any((t[2] < 0.24 * t[3]) > (c in "1I") for t, c in zip(tall, latin, strict=True)):
            continue
        paper = np.median(middle[middle <= threshold])
        ink = np.percentile(middle, 92)
        soft = np.clip((grey - paper) * 255.0 / max(ink - paper, 1), 0, 255).astype(np.uint8)
        masks = {}
        erased = np.zeros_like(grey)
        for character, (*_, blob) in zip(latin, tall, strict=True):
            around = cv2.dilate((blobs == blob).view(np.uint8), np.ones((3, 3), np.uint8))
            masks[character] = _tight(soft * around)
            erased |= around
        if latin != text:
            left, top, _, size, _ = tall[0]
            province = soft[max(top - 1, 0) : top + size + 1, max(left - size * 2 // 3, 0) : left]
            masks[text[0]] = province[:, :-2]
        erased = cv2.dilate(erased, np.ones((3, 3), np.uint8))
        return masks, cv2.inpaint(pixels, erased, 2, cv2.INPAINT_TELEA)
    return None


class TypeCase:
    """Every typeface by family, and real US plates with their serials erased.

    Without a corpus, it has only the few fonts that ship.
    """

    def __init__(self, corpus: Corpus | None = None) -> None:
        self._folders = [corpus.folder / "fonts", SYSTEM_FONTS] if corpus else [SHIPPED_FONTS]
        self.families: dict[str, list[Typeface]] = {}
        for family, patterns in FONT_FILES.items():
            characters = CHINESE if family == "hanzi" else DIGITS + LETTERS
            self.families[family] = [
                typeface
                for pattern in patterns
                if corpus or any(SHIPPED_FONTS.glob(pattern))
                for typeface in self.typefaces(pattern, characters)
            ]
        self.us_blanks: list[Photo] = []
        if corpus:
            self._lift_from(corpus)
        else:
            self.families |= {name: self.families[font] for name, font in STAND_INS.items()}

    def typefaces(self, pattern: str, characters: str) -> list[Typeface]:
        paths = [path for folder in self._folders for path in folder.rglob(pattern)]
        if not paths:
            raise SetupError(f"no font matches {pattern}; docs/training.md lists the packages")
        return [_from_font(path, characters) for path in sorted(paths, key=lambda path: path.name)]

    def pick(self, random: Random, *families: str) -> Typeface:
        return random.choice(self.families[random.choice(families)])

    def _lift_from(self, corpus: Corpus) -> None:
        lifted = {name: Typeface(fallback=self.families["din"][0]) for name in LIFTED.values()}
        provinces = Typeface(fallback=self.families["hanzi"][0])
        for photo in corpus.crops:
            family = LIFTED.get(photo.label.source, "")
            if family and (found := _lift(photo)):
                for character, mask in found[0].items():
                    owner = provinces if character in CHINESE else lifted[family]
                    owner.shapes[character].append(mask)
                if photo.label.region == "us":
                    self.us_blanks.append(Photo(found[1], photo.label))
        small = Typeface(fallback=self.families["hanzi"][0])
        with np.load(corpus.folder / "train" / "glyphs.npz") as glyphs:
            for mask, character in zip(glyphs["images"], glyphs["labels"].tolist(), strict=True):
                if character in CHINESE and mask.max() > 100:
                    small.shapes[character].append(_tight(mask))
        self.families |= {name: [typeface] for name, typeface in lifted.items()}
        self.families["real hanzi"] = [provinces, small]
