"""The reply of Plate Recognizer's snapshot API."""

from datetime import UTC, datetime
from typing import Any

from platestream_serve.dialects.common import whole_plates
from platestream_shared.results import Description, Plate, Result, origin

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_TYPES = {
    "car": "Sedan",
    "van": "Van",
    "truck": "Big Truck",
    "bus": "Bus",
    "motorcycle": "Motorcycle",
    None: "Unknown",
}
_COLOURS = {"grey": "silver", None: "unknown"}
"""Where its names differ from ours."""


def snapshot(
    result: Result,
    milliseconds: float,
    camera: str | None,
    timestamp: str | None,
    calls: int,
    *,
    mmc: bool = False,
) -> dict[str, Any]:
    """`mmc` is its request for make, model and colour."""
    return {
        "processing_time": milliseconds,
        "results": [
            _plate(plate) | (_looks(plate) if mmc else {}) for plate in whole_plates(result)
        ],
        "filename": result.file,
        "version": 1,
        "camera_id": camera,
        "timestamp": timestamp or datetime.now(UTC).isoformat().replace("+00:00", "Z"),
        "usage": {"calls": calls, "max_calls": 2**31 - 1},  # clients need a quota; there is none
    }


def _plate(plate: Plate) -> dict[str, Any]:
    known = plate.description or Description()
    return {
        "box": dict(zip(_CORNERS, plate.box, strict=True)),
        "plate": plate.text.lower(),
        "score": plate.confidence,
        "dscore": plate.confidence,
        "candidates": [{"plate": c.text.lower(), "score": c.confidence} for c in plate.candidates],
        "region": {"code": origin(plate) or "unknown", "score": 0.0},
        "vehicle": {
            "type": _TYPES[known.type],
            "score": known.type_confidence or 0.0,
            "box": dict.fromkeys(_CORNERS, 0),
        },
    }


def _looks(plate: Plate) -> dict[str, Any]:
    """Clients take the first of each list without looking."""
    known = plate.description or Description()
    colour = _COLOURS.get(known.colour, known.colour)
    return {
        "color": [{"color": colour, "score": known.colour_confidence or 0.0}],
        "model_make": [{"make": "generic", "model": "Unknown", "score": 0.0}],
        "orientation": [{"orientation": "Unknown", "score": 0.0}],
    }
