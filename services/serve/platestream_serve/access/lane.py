"""Who drives up to a camera's gate, and who of them is first. Nothing here reads or writes."""

import math
from typing import Any

from platestream_shared.definitions import Faces
from platestream_shared.messages import InLane, Lane
from platestream_shared.results import Direction, Pass

LARGER, LOWER = 1.15, 0.5
"""A plate is nearer if it is this many times as large, or lower by this much of its size."""
ONE_BUMPER = 2.5
"""In plate sizes, which is about 60 cm."""
GONE_SECONDS, COVERED_SECONDS, COVERED_IN_A_QUEUE_SECONDS = 0.5, 3.0, 30.0
"""How long a vehicle that is out of sight still bars the way: one that was moving, one that stood,
and one that stood before the eyes of the vehicle that waits."""
_TOWARDS: dict[Faces, tuple[Direction, ...]] = {
    "front": ("approaching",),
    "rear": ("leaving",),
    "both": ("approaching", "leaving"),
    "any": ("approaching", "leaving", "left", "right"),
}
_ALWAYS_CHANGING: dict[str, Any] = dict.fromkeys(("x", "y", "size"), True) | {
    "vehicle": {"confidence", "last_seen", "box"}
}


def wrong_way(direction: Direction, faces: Faces) -> bool:
    return direction != "stationary" and direction not in _TOWARDS[faces]


def is_first(own: InLane, lane: Lane, faces: Faces) -> bool:
    others = (other for other in lane.vehicles if other.vehicle.id != own.vehicle.id)
    return not any(_bars(other, own, lane.time, faces) for other in others)


def at_the_gate(lane: Lane, faces: Faces) -> Pass | None:
    """The vehicle that a gate would let in if it were opened now."""
    for seen in lane.vehicles:
        coming = seen.reported and seen.visible and not wrong_way(seen.vehicle.direction, faces)
        if coming and is_first(seen, lane, faces):
            return seen.vehicle
    return None


def outline(lane: Lane, faces: Faces) -> list[object]:
    """What a decision goes by, without the exact places and times, which change in every frame."""
    return [
        (
            seen.model_dump(exclude=_ALWAYS_CHANGING),
            is_first(seen, lane, faces),
            seen.still and seen.vehicle.last_seen,
        )
        for seen in lane.vehicles
    ]


def _bars(other: InLane, own: InLane, time: float, faces: Faces) -> bool:
    seen, own_seen = other.vehicle.last_seen, own.vehicle.last_seen
    if own.still:
        return seen > own_seen or (seen == own_seen and _ahead(other, own, faces))
    if not own.visible and seen > own_seen:
        return True  # the gate would open for whoever is there now
    if other.visible:
        return _ahead(other, own, faces)
    covered = COVERED_IN_A_QUEUE_SECONDS if other.vehicle.id in own.beside else COVERED_SECONDS
    if time - seen.timestamp() > (covered if other.resting else GONE_SECONDS):
        return False
    return _lead(other, own, faces) > 0  # else `own` has taken its place


def _ahead(other: InLane, own: InLane, faces: Faces) -> bool:
    if _on_one_vehicle(other, own):
        return False
    if lead := _lead(other, own, faces):
        return lead > 0
    # Where the picture cannot tell, whoever came first is. In one picture, nobody is.
    return other.vehicle.first_seen <= own.vehicle.first_seen


def _lead(other: InLane, own: InLane, faces: Faces) -> int:
    """Above 0 if `other` is nearer to the gate, and 0 if size and height do not tell."""
    direction = own.vehicle.direction
    if faces == "any" and direction in ("left", "right"):
        return _sign((other.x - own.x) / own.size, ONE_BUMPER) * (1 if direction == "right" else -1)
    nearer = _sign(math.log(other.size / own.size), math.log(LARGER))
    nearer += _sign((other.y - own.y) / max(other.size, own.size), LOWER)
    from_behind = faces == "rear" or (faces != "front" and direction == "leaving")
    return -nearer if from_behind else nearer


def _on_one_vehicle(one: InLane, other: InLane) -> bool:
    apart = math.hypot(one.x - other.x, one.y - other.y) / max(one.size, other.size)
    seconds = abs((one.vehicle.first_seen - other.vehicle.first_seen).total_seconds())
    alike = not _sign(math.log(one.size / other.size), math.log(LARGER))
    return alike and apart < ONE_BUMPER and seconds <= 1


def _sign(value: float, margin: float) -> int:
    return (value > margin) - (value < -margin)
