"""The describer's training pictures, cut once and kept in memory."""

import json
from dataclasses import dataclass
from pathlib import Path
from random import Random

import numpy as np
from PIL import Image

from platestream_describe.labels import NONE
from platestream_describe.surroundings import PLATE_SIZE, Box, cut, plate_size
from platestream_shared.arrays import Pixels
from platestream_training.labels import load_labels
from platestream_training.vehicles.labels import TRAINING_LABELS, load_vehicles

MARGIN = 12
"""Around a patch, so that it can be turned and shrunk."""
HELD_OUT_ONE_IN = 8
WEB_COLOURS = {"silver": "grey", "pink": None}
"""Where the web photos' names differ from ours."""


@dataclass(frozen=True)
class Example:
    patch: Pixels
    answers: dict[str, str]
    plate: tuple[float, float] | None = None
    """Its width and height in the patch, if one shows."""


def _pixels(file: Path) -> Pixels:
    return np.asarray(Image.open(file).convert("RGB"))


def scenes(data: Path) -> tuple[list[Example], list[Example]]:
    """Those to learn from, and those held out. No plate's text is in both."""
    aside = {
        row.file for row in load_labels(data / "train" / "scenes") if row.held_out(HELD_OUT_ONE_IN)
    }
    learned: list[Example] = []
    held_out: list[Example] = []
    for vehicle in load_vehicles(TRAINING_LABELS, data / "train"):
        left, top, right, bottom = vehicle.box
        scale = PLATE_SIZE / plate_size(vehicle.box)
        answers = vehicle.answers
        if answers.get("type") == "motorcycle":  # little of its paint shows from behind
            answers = answers | {"colour": NONE}
        example = Example(
            cut(_pixels(vehicle.file), vehicle.box, MARGIN),
            answers,
            ((right - left) * scale, (bottom - top) * scale),
        )
        (held_out if vehicle.file in aside else learned).append(example)
    return learned, held_out


def web_photos(data: Path, random: Random) -> list[Example]:
    """Whole vehicles, for the colours that are rare on the road. Their plates are not marked."""
    folder, examples = data / "train" / "vehicles-colour", []
    for line in (folder / "labels.jsonl").read_text().splitlines():
        row = json.loads(line)
        if colour := WEB_COLOURS.get(row["colour"], row["colour"]):
            picture = _pixels(folder / row["file"])
            box = _square(picture, random.uniform(0.35, 0.65), 0.62, 0.12)
            examples.append(Example(cut(picture, box, MARGIN), {"colour": colour}))
    return examples


def backdrops(data: Path, random: Random) -> list[Example]:
    """Streets and signs, for a plate that is on no vehicle."""
    examples = []
    for row in load_labels(data / "train" / "negatives"):
        if "vehicles" not in row.source:
            picture = _pixels(row.file)
            x, y = random.uniform(0.2, 0.8), random.uniform(0.2, 0.8)
            patch = cut(picture, _square(picture, x, y, random.uniform(0.03, 0.1)), MARGIN)
            examples.append(Example(patch, {"type": NONE, "colour": NONE}))
    return examples


def _square(picture: Pixels, x: float, y: float, size: float) -> Box:
    """From parts of the picture's width and height."""
    height, width = picture.shape[:2]
    half = size * width / 2
    return x * width - half, y * height - half, x * width + half, y * height + half
