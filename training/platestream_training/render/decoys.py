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
OVERLAYS = [
    *CLOCKS,
    *"llll: ddlddddd,lllll ll: dddddddd,ddlddddddl,llllll,lll ddd".split(","),
]
MEASURES = (
    "ddd KM/H,dd KM/H,dd MPH,dd FPS,MAX dddd KG,MAX d.d M,d.d TDI,4X4,d.dd EUR,24/7,OPEN d-dd"
).split(",")
CONTACTS = (
    "ddd-ddd-dddd,ddd-ddd-dddd,ddd.ddd.dddd,dddd ddd dddd,0dd dddd dddd,0800 ddd ddd,ddd ddd ddd,"
    "1-800-ddd-dddd,0d dd dd dd dd,0ddd/dddddd,0ddd-ddd ddd,TEL ddddddd,TEL: ddd ddd ddd,"
    "TEL. 0ddd ddddd,CALL ddd-dddd,WWW.llllll.COM,WWW.lllllll.ll,llllllll.ll,USDOT ddddddd"
).split(",")
# None has three letters, as such a word and a number would be an ordinary plate.
NUMBERED = "FLEET UNIT LEVEL LANE GATE DOCK ROUTE LINE ZONE TRUCK EXIT ROOM TRAILER".split()
SIGN_WORDS = (
    "STOP EXIT OPEN SALE PARKING HOTEL CAFE TAXI BUS PHARMACY ENTRANCE SLOW ONLY POLICE MARKET "
    "CLOSED PIZZA BANK TOLL GATE STREET ROAD BAKERY SCHOOL OFFICE DANGER WELCOME GARAGE ENTRY "
    "VISITOR VISITORS RESERVED STAFF PRIVATE CAUTION WARNING KEEP CLEAR LONG VEHICLE WIDE LOAD "
    "LOADING DELIVERY SECURITY SERVICE RENTAL EXPRESS CARGO TRANSPORT LOGISTICS AMBULANCE FIRE "
    "RESCUE DIESEL HYBRID TURBO ELECTRIC MOTORS AUTO DEALER GUEST TICKET PERMIT CUSTOMER DISABLED "
    "YIELD DETOUR CONVOI AUSFAHRT EINFAHRT POLIZEI PRIVAT ACHTUNG SORTIE ENTREE SALIDA ENTRADA "
    "USCITA POLICIA TOYOTA FORD VOLVO SCANIA IVECO NISSAN HONDA RENAULT ISUZU DODGE SUZUKI"
).split()
SMALL_WORDS = "NO NO FOR DO-NOT ONE PAY WAY".split()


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
        pattern = random.choice(OVERLAYS + MEASURES[:4])
        tone = random.choice([255, 255, 230, 0])
        if pattern in CLOCKS + MEASURES and random.random() < 0.35:
            sheet.fill((area[0] - 0.01, area[1] - 0.01, area[2] + 0.01, area[3] + 0.01), 255 - tone)
        line = self.plates.spell(pattern)
        if random.random() < 0.5:
            sheet.small_print(line, area, tone)
        else:
            sheet.row(line, area, tone, self.case.pick(random, "other", "other", "din"))

    def contact(self) -> str:
        """What a dealer prints on a plate's holder."""
        if self.random.random() < 0.7:
            return self.plates.spell(self.random.choice(CONTACTS))
        return " ".join(self.random.sample(SIGN_WORDS, 2))

    def dealer_strip(self, tone: int) -> Pixels:
        sheet = Sheet.blank(self.random.uniform(7, 12), tone, self.random)
        ink = 240 if tone < 128 else 20
        margin = self.random.uniform(0.03, 0.2)
        typeface = self.case.pick(self.random, "print", "print", "din")
        sheet.row(self.contact(), (margin, 0.15, 1 - margin, 0.85), ink, typeface)
        return sheet.pixels

    def board(self, *, lettering: bool = True) -> Pixels:
        """A sign, grille, fence or badge, cut to its own edge.

        Only a reader can tell some `lettering` from a plate.
        """
        kinds = [self._lettering, self._dangerous_goods, self._pattern_or_notice]
        return self.random.choices(kinds, [42 * lettering, 18, 40])[0]()

    def _lettering(self) -> Pixels:
        """One row, as large as a plate's and often framed like one."""
        random, between = self.random, self.random.uniform
        paper, ink = self.plates.tones()
        word = random.choice(SIGN_WORDS)
        line = random.choice(
            [
                word,
                word,
                f"{random.choice(SMALL_WORDS)} {word}",
                f"{random.choice(NUMBERED)} {self.plates.spell('d' * random.randint(1, 4))}",
                self.plates.spell(random.choice(MEASURES + CLOCKS[:3])),
                self.contact(),
                self.contact(),
            ]
        )
        sheet = Sheet.blank(between(2.5, 6), paper, random)
        margin = between(0.01, 0.12)
        area = (margin, between(0.1, 0.3), 1 - margin, between(0.7, 0.9))
        sheet.row(line, area, ink, self.case.pick(random, "print", "print", "other", "din"))
        if random.random() < 0.5:
            sheet.border(random.randint(0, 3), random.randint(1, 2), ink)
        return sheet.pixels

    def _dangerous_goods(self) -> Pixels:
        """The orange board of a tanker: the hazard's number above the substance's."""
        random = self.random
        between = self.random.uniform
        ink = self.random.randint(0, 50)
        sheet = Sheet.blank(between(1.2, 1.7), random.randint(110, 190), random)
        typeface = self.case.pick(random, "din", "print")
        hazard = self.plates.spell(random.choice(["nd", "nd", "ndd", "Xndd"]))
        substance = random.choice("01123") + self.plates.spell("ddd")
        sheet.row(hazard, (0.1, between(0.09, 0.14), 0.9, between(0.38, 0.43)), ink, typeface)
        sheet.row(substance, (0.1, between(0.57, 0.62), 0.9, between(0.86, 0.91)), ink, typeface)
        half = between(0.008, 0.025)
        sheet.fill((0, 0.5 - half, 1, 0.5 + half), ink)
        sheet.border(0, random.randint(3, 9), ink)
        return sheet.pixels

    def _pattern_or_notice(self) -> Pixels:
        random, between = self.random, self.random.uniform
        paper, ink = random.sample([random.randint(0, 90), random.randint(150, 255)], 2)
        sheet = Sheet.blank(between(1.2, 5), paper, random)
        height, width = sheet.pixels.shape
        kind = random.random()
        if kind < 0.55:
            rows = random.choice([2, 2, 3])
            for row in range(rows):
                words = " ".join(random.sample(SIGN_WORDS, random.choice([1, 1, 2])))
                area = (0.06, (row + 0.18) / rows, 0.94, (row + 0.82) / rows)
                if random.random() < 0.5:
                    sheet.small_print(random.choice([words, words.title()]), area, ink)
                else:
                    sheet.row(words, area, ink, self.case.pick(random, "other", "din", "print"))
        elif kind < 0.62:  # a speed limit
            line = self.plates.spell(random.choice(["n0", "n0", "1d0"]))
            sheet = Sheet.blank(1, paper, random)
            cv2.circle(sheet.pixels, (64, 64), 56, random.randint(50, 130), random.randint(6, 16))
            sheet.row(line, (0.2, 0.3, 0.8, 0.7), ink, self.case.pick(random, "other", "din"))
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
