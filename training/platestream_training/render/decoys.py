"""Things that readers mistake for plates: clocks, signs, badges, grilles and fences."""

import cv2
import numpy as np

from platestream_shared.arrays import Pixels
from platestream_training.render.plates import PlateRenderer
from platestream_training.render.sheet import Sheet

CLOCKS = [
    "dd:dd:dd",
    "dd:dd",
    "20dd-dd-dd dd:dd:dd",
    "dd/dd/20dd dd:dd:dd",
    "dd-dd-20dd lll dd:dd",
    "dd.dd.20dd",
    "20dd/dd/dd",
    "CAM dd",
    "CAMERA dd",
]
OVERLAYS = [*CLOCKS, "llll: ddlddddd", "lllll ll: dddddddd", "ddlddddddl", "llllll", "lll ddd"]
SIGN_WORDS = (
    "STOP EXIT OPEN SALE PARKING HOTEL CAFE TAXI BUS PHARMACY ENTRANCE SLOW ONLY POLICE MARKET "
    "CLOSED PIZZA BANK TOLL GATE STREET ROAD BAKERY SCHOOL OFFICE DANGER WELCOME GARAGE"
).split()


class DecoyRenderer:
    def __init__(self, plates: PlateRenderer) -> None:
        self.plates, self.case, self.random = plates, plates.case, plates.random

    def print_over(self, frame: Pixels, box: tuple[float, float, float, float]) -> None:
        """Print an overlay or badge straight onto `frame`, with no plate behind it."""
        random = self.random
        height, width = frame.shape
        left, top, right, bottom = box
        area = (left / width, top / height, right / width, bottom / height)
        sheet = Sheet(frame, random)
        if not sheet.view(area).size:
            return
        pattern = random.choice(OVERLAYS)
        tone = random.choice([255, 255, 230, 0])
        if pattern in CLOCKS and random.random() < 0.35:
            sheet.fill((area[0] - 0.01, area[1] - 0.01, area[2] + 0.01, area[3] + 0.01), 255 - tone)
        line = self.plates.spell(pattern)
        if random.random() < 0.5:
            sheet.small_print(line, area, tone)
        else:
            sheet.row(line, area, tone, self.case.pick(random, "other", "other", "din"))

    def board(self) -> Pixels:
        """A sign, grille, fence or badge, cut to its own edge."""
        random, between = self.random, self.random.uniform
        paper, ink = random.sample([random.randint(0, 90), random.randint(150, 255)], 2)
        sheet = Sheet.blank(between(1.2, 5), paper, random)
        height, width = sheet.pixels.shape
        kind = random.random()
        if kind < 0.55:
            rows = random.choice([1, 1, 2, 3])
            for row in range(rows):
                words = " ".join(random.sample(SIGN_WORDS, random.choice([1, 1, 2])))
                area = (0.06, (row + 0.18) / rows, 0.94, (row + 0.82) / rows)
                if random.random() < 0.5:
                    sheet.small_print(random.choice([words, words.title()]), area, ink)
                else:
                    sheet.row(words, area, ink, self.case.pick(random, "other", "din"))
        elif kind < 0.65:
            line = self.plates.spell(random.choice([*CLOCKS, "d0", "d0", "1d0", "d"]))
            sheet.row(line, (0.06, 0.2, 0.94, 0.8), ink, self.case.pick(random, "other", "din"))
        elif kind < 0.88:
            pitch = random.randint(9, 34)
            sheet.pixels[:, np.arange(width) % pitch < pitch * between(0.15, 0.6)] = ink
            if random.random() < 0.4:
                sheet.pixels[np.arange(height) % random.randint(12, 50) < 4] = ink
        else:
            rings = random.randint(1, 5)
            for ring in range(rings):
                centre = (round(width * (ring + 1) / (rings + 1)), height // 2)
                cv2.circle(sheet.pixels, centre, round(height * 0.36), ink, random.randint(3, 6))
        if random.random() < 0.4:
            sheet.border(random.randint(0, 3), 2, ink)
        return sheet.pixels
