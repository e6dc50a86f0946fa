"""The reply of CodeProject.AI's plate module."""

import re
from importlib.metadata import version
from typing import Any, Literal

from platestream_serve.dialects.common import whole_plates
from platestream_shared.results import Result

Question = Literal["ping", "version", "updateavailable"]


def predictions(result: Result, milliseconds: float) -> dict[str, Any]:
    if result.error:
        return {"success": False, "error": result.error}
    found = [
        {"confidence": plate.confidence, "label": f"Plate: {plate.text}", "plate": plate.text}
        | dict(zip(("x_min", "y_min", "x_max", "y_max"), plate.box, strict=True))
        for plate in whole_plates(result)
    ]
    labels = ", ".join(str(prediction["label"]) for prediction in found)
    return {
        "success": True,
        "message": f"Found {labels}" if found else "No plates found",
        "count": len(found),
        "predictions": found,
        "processMs": round(milliseconds),
        "inferenceMs": round(milliseconds),
    }


def status(question: Question) -> dict[str, Any]:
    """Our own version, in the shape of that server's."""
    own = version("platestream")
    numbers = map(int, re.findall(r"\d+", own))
    known = dict(zip(("major", "minor", "patch"), numbers, strict=False)) | {"version": own}
    reply = {"success": True, "code": 200, "hostname": "platestream", "message": own}
    if question == "updateavailable":
        reply |= {"updateAvailable": False, "current": known, "latest": known}
    return reply | {"version": known}
