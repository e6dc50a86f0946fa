"""OpenALPR's shapes: confidence from 0 to 100, and times in milliseconds."""

import time
import zlib
from base64 import b64encode
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from platestream_serve.dialects.common import whole_plates
from platestream_shared.pictures import as_jpeg, upright_size
from platestream_shared.results import Candidate, Description, Pass, Plate, Point, Result

_DEGREES = {"leaving": 0.0, "right": 90.0, "approaching": 180.0, "left": 270.0, "stationary": 0.0}
_TRAITS = "color make make_model body_type year orientation missing_plate is_vehicle".split()
_NAMES = {
    "grey": "silver-gray",
    "car": "sedan-standard",
    "van": "van-full",
    "truck": "tractor-trailer",
}
"""Where its names differ from ours."""


def _vehicle(read: Plate | Pass) -> dict[str, Any]:
    """Receivers take the first of each list without looking."""
    known = read.description or Description()
    return {trait: _guesses(None, None) for trait in _TRAITS} | {
        "color": _guesses(known.colour, known.colour_confidence),
        "body_type": _guesses(known.type, known.type_confidence),
    }


def _guesses(name: str | None, confidence: float | None) -> list[dict[str, Any]]:
    name = name or "unknown"
    return [{"name": _NAMES.get(name, name), "confidence": round(100 * (confidence or 0.0), 2)}]


def _plate(
    read: Plate | Pass, candidates: Sequence[Candidate], quad: Sequence[Point], *, pattern: bool
) -> dict[str, Any]:
    fits = pattern and bool(read.region)
    listed = [
        {
            "plate": candidate.text,
            "confidence": round(100 * candidate.confidence, 2),
            "matches_template": int(fits and place == 0),
        }
        for place, candidate in enumerate(candidates)
    ]
    return listed[0] | {
        "plate_index": 0,
        "region": read.state or read.region or "",
        "region_confidence": 0,
        "processing_time_ms": 0.0,
        "requested_topn": len(listed),
        "coordinates": [{"x": round(x), "y": round(y)} for x, y in quad],
        "candidates": listed,
    }


def results(result: Result, milliseconds: float, limit: int, *, pattern: bool) -> dict[str, Any]:
    """What `alpr --json` prints. With a `pattern`, a plate that has a region fits it."""
    return {
        "version": 2,
        "data_type": "alpr_results",
        "epoch_time": round(time.time() * 1000),
        "img_width": result.width,
        "img_height": result.height,
        "processing_time_ms": milliseconds,
        "regions_of_interest": [{"x": 0, "y": 0, "width": result.width, "height": result.height}],
        "results": [
            _plate(plate, plate.candidates[:limit], plate.quad, pattern=pattern)
            | {"plate_index": index, "processing_time_ms": milliseconds, "requested_topn": limit}
            | {"vehicle": _vehicle(plate)}
            for index, plate in enumerate(whole_plates(result))
        ],
    }


def as_text(report: dict[str, Any], *, pattern: bool) -> str:
    lines = []
    for plate in report["results"]:
        lines.append(f"plate{plate['plate_index']}: {len(plate['candidates'])} results")
        for candidate in plate["candidates"]:
            line = f"    - {candidate['plate']}\t confidence: {candidate['confidence']}"
            lines.append(
                f"{line}\t pattern_match: {candidate['matches_template']}" if pattern else line
            )
    return "\n".join(lines) or "No license plates found."


def group(vehicle: Pass, crop: bytes | None, picture: bytes | None) -> dict[str, Any]:
    """An `alpr_group`. What we do not know, such as the vehicle's make, is `unknown` or empty."""
    left, top, right, bottom = vehicle.box
    quad = [(left, top), (right, top), (right, bottom), (left, bottom)]
    read = Candidate(text=vehicle.text, confidence=vehicle.confidence)
    plate = _plate(vehicle, [read], quad, pattern=True)
    width, height = upright_size(picture) if picture else (0, 0)
    start, end = (round(t.timestamp() * 1000) for t in (vehicle.first_seen, vehicle.last_seen))
    return {
        "version": 3,
        "data_type": "alpr_group",
        "epoch_start": start,
        "epoch_end": end,
        "frame_start": 0,
        "frame_end": 0,
        "company_id": "",
        "agent_uid": "platestream",
        "agent_version": version("platestream"),
        "agent_type": "alprd",
        "camera_id": zlib.crc32(vehicle.camera.encode()) >> 1,
        "gps_latitude": 0.0,
        "gps_longitude": 0.0,
        "country": vehicle.region or "",
        "uuids": [vehicle.id],
        "plate_indexes": [0],
        "candidates": plate["candidates"],
        "best_plate": plate
        | {
            "plate_crop_jpeg": b64encode(crop or b"").decode(),
            "vehicle_region": {"x": 0, "y": 0, "width": 0, "height": 0},
            "vehicle_detected": False,
        },
        "best_confidence": plate["confidence"],
        "best_plate_number": vehicle.text,
        "best_region": plate["region"],
        "best_region_confidence": 0.0,
        "best_uuid": vehicle.id,
        "best_uuid_epoch_ms": end,
        "best_image_width": width,
        "best_image_height": height,
        "matches_template": bool(plate["matches_template"]),
        "travel_direction": _DEGREES[vehicle.direction],
        "direction_of_travel_id": 0,
        # Receivers drop a parked car as old news, and each of our passes is sent only once.
        "is_parked": False,
        "is_preview": False,
        "plate_path": [],
        "vehicle_path": [],
        "vehicle": _vehicle(vehicle),
        "vehicle_signature": "",
        "vehicle_crop_jpeg": "",
        "overview_jpeg": b64encode(as_jpeg(picture) if picture else b"").decode(),
        "web_server_config": {"camera_label": vehicle.camera, "agent_label": "platestream"},
    }
