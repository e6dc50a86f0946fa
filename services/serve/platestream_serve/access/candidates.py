"""Gathering what a decision goes by."""

from datetime import datetime

from platestream_serve.access.decision import Arrival, Decision, decide
from platestream_serve.access.decision_data import DecisionData
from platestream_serve.access.lane import is_first
from platestream_serve.access.matching import Clock, matches_of
from platestream_serve.db.schema import now
from platestream_serve.history.records import GateRecord, Match, StoredPass
from platestream_serve.site.layout import ANY_GATE, MQTT, GateTarget, Layout
from platestream_shared.definitions import Camera
from platestream_shared.messages import InLane, Lane


class GateCandidate:
    """One vehicle in one lane, with what the database knows of it."""

    def __init__(
        self,
        facts: DecisionData,
        layout: Layout,
        camera: Camera,
        lane: Lane,
        seen: InLane,
        remembered: StoredPass | None = None,
    ) -> None:
        """`remembered` is its pass as it was last found, in case that has been erased since."""
        self.camera = camera
        self._zone = layout.zone_of(camera.site)
        self.stored = stored = facts.stored(seen.vehicle.id)
        self._records = facts.records(seen.vehicle.id)
        if (known := stored or remembered) and known.corrected:  # someone has looked at it
            read = {"text": known.text, "printed": known.printed}
            vehicle = seen.vehicle.model_copy(update=read | {"confirmed": True, "reason": None})
            seen = seen.model_copy(update={"vehicle": vehicle, "hidden": False})
        self.seen, self.vehicle = seen, seen.vehicle
        self.first = is_first(seen, _without_those_let_in(facts, lane), camera.faces)
        self.entries = facts.entries(self.vehicle.text)
        unmoved = self.vehicle.direction == "stationary" and not seen.still
        self._before = facts.stayed_before(self.vehicle) if unmoved else None

    def decision(self, gate: GateTarget, milliseconds: int | None = None) -> Decision:
        arrival = Arrival(self.seen, self.first, self._parked(gate))
        return decide(arrival, self.camera, gate, self.entries, self._clock(milliseconds))

    def matches(self, *, allow: bool, milliseconds: int | None = None) -> list[Match]:
        clock = self._clock(milliseconds)
        return matches_of(self.vehicle, self.camera.site, self.entries, clock, allow=allow)

    def served(self, gate: GateTarget) -> bool:
        record = _at(gate, self._records)
        return bool(record and record.outcome == "opened")

    def failing_since(self, gate: GateTarget) -> datetime | None:
        record = _at(gate, self._records)
        return record.time if record and record.outcome == "relay failed" else None

    def _parked(self, gate: GateTarget) -> bool:
        if not (before := self._before):
            return False
        if gate is ANY_GATE and isinstance(before, StoredPass):
            return any(match.kind == "allow" for match in before.matches)
        return any(
            record.outcome == "opened" or record.reason == "parked"
            for record in before.gates
            if gate is ANY_GATE or record.gate == gate.name
        )

    def _clock(self, milliseconds: int | None) -> Clock:
        return Clock(now() if milliseconds is None else milliseconds, self._zone)


def _at(gate: GateTarget, records: list[GateRecord]) -> GateRecord | None:
    return next((record for record in records if record.gate == gate.name), None)


def _without_those_let_in(facts: DecisionData, lane: Lane) -> Lane:
    """One that vanishes where it stood may be covered, but not if its gate was open."""

    def gone(seen: InLane) -> bool:
        vanished = seen.resting and not seen.visible
        records = facts.records(seen.vehicle.id) if vanished else []
        return any(record.outcome == "opened" and record.gate != MQTT for record in records)

    return lane.model_copy(update={"vehicles": [seen for seen in lane.vehicles if not gone(seen)]})
