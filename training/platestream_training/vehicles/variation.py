"""One picture of a vehicle, as other cameras and other light would show it."""

from random import Random

import cv2
import numpy as np

from platestream_describe.labels import NONE
from platestream_describe.surroundings import OUTSIDE, PLATE_CENTRE, SIDE
from platestream_shared.arrays import Pixels
from platestream_training.vehicles.examples import MARGIN, Example

LUMA = np.array([0.299, 0.587, 0.114])
PLATE_PAINTS = {
    "yellow": [((1.0, 0.8, 0.15), False), ((0.95, 0.62, 0.15), False)],
    "green": [((0.05, 0.55, 0.35), True), ((0.55, 0.95, 0.62), False)],
    "blue": [((0.1, 0.28, 0.8), True)],
    "red": [((0.8, 0.1, 0.12), True)],
    "black": [((0.08, 0.08, 0.08), True)],
}
"""Each is a ground, and whether the text on it is white."""
REPAINTED, GREY, INFRA_RED, HIDDEN, NARROWED, PLATE_ALONE = 0.15, 0.07, 0.03, 0.4, 0.25, 0.02
"""The shares of the pictures that are changed in each way."""


def plate_area(size: tuple[float, float], spare: float = 0) -> tuple[slice, slice]:
    """The rows and columns of the plate in an example's patch."""
    x, y = PLATE_CENTRE[0] + MARGIN, PLATE_CENTRE[1] + MARGIN
    half_width, half_height = (max(1, round(length / 2 + spare)) for length in size)
    return slice(y - half_height, y + half_height), slice(x - half_width, x + half_width)


def with_plate(backdrop: Example, vehicle: Example) -> Example:
    """The vehicle's plate on something that is no vehicle."""
    assert vehicle.plate
    patch = backdrop.patch.copy()
    area = plate_area(vehicle.plate)
    patch[area] = vehicle.patch[area]
    return Example(patch, vehicle.answers | backdrop.answers, vehicle.plate)


def varied(example: Example, random: Random) -> Example:
    patch = example.patch.copy()
    answers = dict(example.answers)
    beyond = cv2.inRange(patch, (OUTSIDE,) * 3, (OUTSIDE,) * 3)
    if example.plate and answers.get("plate_colour") == "white" and random.random() < REPAINTED:
        answers["plate_colour"] = _repaint(patch[plate_area(example.plate)], random)
    light = random.random()
    if light < GREY:
        patch = _lit(patch, random, saturation=0)
        answers = {output: name for output, name in answers.items() if output == "type"}
    elif light < GREY + INFRA_RED:
        pink = (random.uniform(1, 1.2), random.uniform(0.55, 0.8), random.uniform(0.8, 1.2))
        patch = _lit(patch, random, random.uniform(0, 0.4), pink)
        answers |= {"colour": NONE, "plate_colour": NONE}
    else:
        patch = _lit(patch, random, random.uniform(0.7, 1.25))
    if random.random() < HIDDEN:
        _hide_a_part(patch, random)
    if example.plate and random.random() < PLATE_ALONE:
        beyond[:] = 1
        beyond[plate_area(example.plate, random.uniform(0, 2))] = 0
        answers |= {"type": NONE, "colour": NONE}
    elif random.random() < NARROWED:
        _narrow(beyond, random)
    cv2.copyTo(np.full_like(patch, OUTSIDE), beyond, patch)
    return Example(_moved(patch, random), answers)


def _repaint(plate: Pixels, random: Random) -> str:
    """Give a white plate another colour, in place, and name it."""
    colour = random.choice(list(PLATE_PAINTS))
    ground, white_text = random.choice(PLATE_PAINTS[colour])
    paint = np.array([part + random.uniform(-0.05, 0.05) for part in ground])
    if white_text:
        ink = (plate.max((0, 1)) - plate) * random.uniform(0.5, 1)
        plate[:] = (plate.max((0, 1)) * paint + ink * (1 - paint)).clip(0, 255)
    else:
        plate[:] = (plate * paint).clip(0, 255)
    return colour


def _lit(
    patch: Pixels, random: Random, saturation: float, tint: tuple[float, ...] = (1, 1, 1)
) -> Pixels:
    """With another exposure, white balance and haze."""
    exposure = 2 ** random.gauss(-0.05, 0.18)
    haze = random.gauss(2, 8)
    cast = 0.1 if random.random() < 0.12 else 0.025
    gains = np.array([[exposure * part * (1 + random.gauss(0, cast))] for part in tint])
    mixing = gains * (saturation * np.eye(3) + (1 - saturation) * LUMA) * (1 - haze / 255)
    return cv2.transform(patch, np.hstack([mixing, np.full((3, 1), haze)]))


def _hide_a_part(patch: Pixels, random: Random) -> None:
    """As a post or a person would, beside the plate or above it."""
    x, y = PLATE_CENTRE[0] + MARGIN, PLATE_CENTRE[1] + MARGIN
    left, top = random.randint(0, len(patch) - 20), random.randint(0, len(patch) - 20)
    right, bottom = left + random.randint(10, 36), top + random.randint(10, 36)
    if not (left < x + 10 and right > x - 10 and top < y + 5 and bottom > y - 5):
        patch[top:bottom, left:right] = [random.randint(0, 255) for _ in range(3)]


def _narrow(beyond: Pixels, random: Random) -> None:
    """As a camera sees it that is nearer, or has the vehicle at the edge of its picture."""
    x, y = PLATE_CENTRE[0] + MARGIN, PLATE_CENTRE[1] + MARGIN
    beyond[: max(0, y - random.randint(20, 80))] = 1
    beyond[y + random.randint(6, 40) :] = 1
    beyond[:, : max(0, x - random.randint(17, 70))] = 1
    beyond[:, x + random.randint(17, 70) :] = 1


def _moved(patch: Pixels, random: Random) -> Pixels:
    """Turned, stretched and perhaps mirrored about the plate, and without its margin."""
    turn = cv2.getRotationMatrix2D((0, 0), random.gauss(0, 5), 2 ** random.gauss(0, 0.15))
    stretch = 2 ** random.gauss(0, 0.06)
    linear = turn[:, :2] * [random.choice([-1, 1]) * stretch, 1 / stretch]
    centre = np.array(PLATE_CENTRE) - 0.5
    shift = centre - linear @ (centre + MARGIN) + [random.gauss(0, 0.8), random.gauss(0, 0.6)]
    return cv2.warpAffine(
        patch,
        np.column_stack([linear, shift]),
        (SIDE, SIDE),
        borderValue=(OUTSIDE,) * 3,
    )
