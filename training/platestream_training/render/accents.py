"""Marked letters, put together from a typeface's plain ones. Few plate typefaces have their own."""

from random import Random

import cv2
import numpy as np

from platestream_shared.alphabet import MARKED, unmarked
from platestream_shared.arrays import Pixels
from platestream_training.render.typefaces import Typeface

BASES = {letter: unmarked(letter) for letter in MARKED} | {"Æ": "A"}
HEIGHT, WIDTH = 48, 32


def accent(letter: str, base: Pixels, typeface: Typeface, random: Random) -> tuple[Pixels, float]:
    """The marked letter, and by what part of the row's height it stands out above the row."""
    mask = cv2.resize(base, (WIDTH, HEIGHT))
    stroke = random.randint(4, 6)
    if letter == "Ø":  # unlike a stroked zero's, this stroke runs from corner to corner
        inset = cv2.resize(mask, (WIDTH - 4, HEIGHT - 4))
        return cv2.line(np.pad(inset, 2), (WIDTH, 0), (0, HEIGHT), 255, stroke), 0.05
    if letter == "Đ":
        mask = np.pad(mask, ((0, 0), (6, 0)))
        return cv2.line(mask, (0, HEIGHT // 2), (WIDTH * 2 // 3, HEIGHT // 2), 255, stroke), 0
    if letter == "Æ":
        second = cv2.resize(typeface.mask("E", random), (WIDTH * 2 // 3, HEIGHT))
        return np.hstack([mask[:, : WIDTH // 2], second]), 0
    room = random.randint(11, 15)
    mask = np.pad(mask, ((room, 0), (0, 0)))
    middle, low = WIDTH // 2, room - 5
    if letter in "ÄÖÜ":
        apart, radius = random.randint(6, 11), random.randint(3, 5)
        for x in (middle - apart, middle + apart):
            cv2.circle(mask, (x, radius), radius, 255, -1)
    elif letter == "Å":
        cv2.circle(mask, (middle, room // 2), room // 2 - 1, 255, 3)
    else:
        cv2.line(mask, (middle, low), (middle + 9, 1), 255, stroke - 1)
        if letter != "Ć":
            cv2.line(mask, (middle, low), (middle - 9, 1), 255, stroke - 1)
    # Some plates shrink the letter to keep the mark within the row.
    return mask, random.choice([0, 0.1, room / HEIGHT])
