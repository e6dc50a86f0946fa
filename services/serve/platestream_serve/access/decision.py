"""The one place that can open a gate by itself. It is pure, and in doubt it refuses."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from platestream_serve.access.lane import wrong_way
from platestream_serve.access.matching import Clock, Entry, Lapse, naming
from platestream_serve.db.schema import stamp
from platestream_shared.definitions import Camera
from platestream_shared.messages import InLane

VIDEO_SECONDS, STILL_SECONDS = 5.0, 10.0
"""How long ago a vehicle may have been seen. An upload takes a while to arrive."""

Reason = (
    Literal[
        "listed",
        "recording",
        "wrong direction",
        "denied",
        "unreadable",
        "doubtful",
        "not listed",
        "not for this gate",
        "parked",
        "too late",
        "direction unknown",
        "not first",
    ]
    | Lapse
)
PENDING = ("direction unknown", "not first")
"""Refusals that end by themselves as the vehicle drives on."""


class HasLists(Protocol):
    @property
    def lists(self) -> Sequence[str] | None:
        """None stands for every allow list."""


@dataclass(frozen=True)
class Arrival:
    """A pass as it is now, after any correction."""

    seen: InLane
    first: bool = True
    parked: bool = False
    """This gate has opened for it before, under another pass, and it has not moved since."""


@dataclass(frozen=True)
class Decision:
    reason: Reason

    @property
    def opens(self) -> bool:
        return self.reason == "listed"


def decide(
    arrival: Arrival, camera: Camera, gate: HasLists, entries: Sequence[Entry], now: Clock
) -> Decision:
    seen, vehicle = arrival.seen, arrival.seen.vehicle
    named = [entry for entry, _ in naming(vehicle, camera.site, entries)]
    allowing = [entry for entry in named if entry.kind == "allow"]
    for_this_gate = [entry for entry in allowing if gate.lists is None or entry.list in gate.lists]
    # Of each entry, why it is not in force, or None if it is.
    lapses = [entry.lapse(now) for entry in for_this_gate]
    none_in_force = None not in lapses
    age = abs(now.milliseconds - stamp(vehicle.last_seen)) / 1000
    refusals: list[tuple[object, Reason]] = [
        (seen.recording, "recording"),
        (seen.settled and wrong_way(vehicle.direction, camera.faces), "wrong direction"),
        # Before any reason that can pass: the record of this one keeps the gate shut next time.
        (arrival.parked, "parked"),
        (any(entry.kind == "deny" and not entry.lapse(now) for entry in named), "denied"),
        (vehicle.reason or seen.hidden, "unreadable"),
        (not vehicle.confirmed, "doubtful"),
        (not allowing, "not listed"),
        (not for_this_gate, "not for this gate"),
        *((none_in_force, lapse) for lapse in reversed(lapses) if lapse),
        (age > (STILL_SECONDS if seen.still else VIDEO_SECONDS), "too late"),
        (not seen.settled, "direction unknown"),
        (not arrival.first, "not first"),
    ]
    return Decision(next((reason for applies, reason in refusals if applies), "listed"))
