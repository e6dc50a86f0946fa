"""From a picture and its plates' boxes to descriptions of their vehicles."""

import math
from collections.abc import Sequence
from typing import Annotated, NamedTuple, get_args

import numpy as np
from PIL import Image
from pydantic import Field

from platestream_describe.grey import is_grey
from platestream_describe.labels import CLASSES
from platestream_describe.surroundings import PLATE_SIZE, Box, as_input, cut, plate_size
from platestream_shared.arrays import Pixels, softmax
from platestream_shared.errors import explained
from platestream_shared.inference import Network
from platestream_shared.pictures import decode_colour, to_colour
from platestream_shared.results import Colour, Description, Model, Plate, PlateColour, VehicleType
from platestream_shared.stages import Resources

NAMED = {
    "type": get_args(VehicleType),
    "colour": get_args(Colour),
    "plate_colour": get_args(PlateColour),
}
MAX_ENLARGEMENT = 1.25
"""A JPEG may be decoded this much smaller than the patch needs it."""

Picture = bytes | Image.Image
Threshold = Annotated[float, Field(ge=0, le=1)] | None


class Thresholds(Model):
    """The confidence from which each answer is given. One that has none is never given."""

    type: Threshold = None
    colour: Threshold = None
    plate_colour: Threshold = None


class Prediction(NamedTuple):
    name: str
    confidence: float


class Describer:
    """Any number of threads may share one."""

    def __init__(self, resources: Resources) -> None:
        self._network = Network(resources.model("describer.onnx", __file__), resources.provider)
        with explained(path := resources.model("describer.json", __file__)):
            thresholds = Thresholds.model_validate_json(path.read_bytes())
        self.thresholds: dict[str, float] = thresholds.model_dump(exclude_none=True)

    def __call__(self, picture: Picture, boxes: Sequence[Box]) -> list[Description]:
        """The boxes are in the upright picture. Raises `InputError` if that is damaged."""
        return [_description(own, self.thresholds) for own in self.guesses(picture, boxes)]

    def guesses(self, picture: Picture, boxes: Sequence[Box]) -> list[dict[str, Prediction]]:
        """For each box, the likeliest class of each output. A grey picture has only a type."""
        if not boxes:
            return []
        pixels, scale = _decoded(picture, min(map(plate_size, boxes)))
        patches = np.stack([cut(pixels, [edge * scale for edge in box]) for box in boxes])
        outputs = [softmax(logits[:, :, 0, 0]) for logits in self._network(as_input(patches))]
        found = []
        for patch, *chances in zip(patches, *outputs, strict=True):
            guesses = {
                output: Prediction(names[own.argmax()], float(own.max()))
                for (output, names), own in zip(CLASSES.items(), chances, strict=True)
            }
            found.append({"type": guesses["type"]} if is_grey(patch) else guesses)
        return found

    def describe_plates(self, picture: Picture, plates: Sequence[Plate]) -> None:
        """Fill in each plate's `description`."""
        descriptions = self(picture, [plate.box for plate in plates])
        for plate, description in zip(plates, descriptions, strict=True):
            plate.description = description


def _decoded(picture: Picture, smallest_plate: float) -> tuple[Pixels, float]:
    """Upright RGB pixels, and their scale."""
    if isinstance(picture, Image.Image):
        return np.asarray(to_colour(picture, keep=True)), 1.0
    return decode_colour(picture, PLATE_SIZE / MAX_ENLARGEMENT / smallest_plate)


def _description(guesses: dict[str, Prediction], thresholds: dict[str, float]) -> Description:
    answers: dict[str, str | float] = {}
    for output, (name, confidence) in guesses.items():
        if name in NAMED[output] and confidence >= thresholds.get(output, math.inf):
            answers |= {output: name, f"{output}_confidence": round(confidence, 3)}
    return Description.model_validate(answers)
