"""What events, gates and corrections change in the history, and the notice that each gives."""

from datetime import UTC, datetime
from typing import Any

from pydantic import SecretStr
from sqlalchemy import Connection, Row

from platestream_serve.access.candidates import GateCandidate
from platestream_serve.access.decision import PENDING
from platestream_serve.access.decision_data import DecisionData
from platestream_serve.access.lane import wrong_way
from platestream_serve.db import locks
from platestream_serve.db.schema import stamp
from platestream_serve.history import erased, passes
from platestream_serve.history.notices import Notice
from platestream_serve.history.records import GateRecord, Match, StoredPass
from platestream_serve.site import audit
from platestream_serve.site.layout import ANY_GATE, MQTT, Layout
from platestream_shared.definitions import Camera, Event
from platestream_shared.identity import identity
from platestream_shared.messages import InLane, Lane, Message, PassEvent
from platestream_shared.results import Pass
from platestream_shared.streams.erasure import is_stand_in

REPORTER = "gate:"
_RANKS = {"refused": 0, "relay failed": 1, "opened": 2}
_PARTING = ("wrong direction", "too late")
"""What every refusal turns into as the vehicle goes away."""
_EVENTS: dict[str, Event] = {
    "opened": "opened",
    "refused": "refused",
    "relay failed": "relay_failed",
}


class GateReport(Message):
    """From a gate to `store`."""

    record: GateRecord
    vehicle: Pass | None = None
    matches: list[Match] = []
    ordered: bool = False
    """Someone is about to open it by hand. This goes only to the audit log."""


def locks_for(message: PassEvent | GateReport) -> locks.Locks:
    """A writer must have these to record it. It seldom needs more."""
    if vehicle := message.vehicle:
        return locks.of_camera(vehicle.camera) | locks.of_pass(vehicle.id, identity(vehicle.text))
    return locks.NONE


def record_event(
    connection: Connection, layout: Layout, event: PassEvent, *, with_pictures: bool
) -> Notice | None:
    """None if the pass was erased, or if the event adds nothing to its end."""
    vehicle = event.vehicle
    when = stamp(event.vehicle.last_seen)
    before = passes.row_to_change(connection, vehicle.id)
    if not before and (erased.find(connection, vehicle.id) or is_stand_in(vehicle.text)):
        if vehicle.closed and not event.stayed:
            erased.note_leaving(connection, vehicle)
        return None
    # Without a frame, it comes from an erased track, or closes a pass that `track` has lost.
    if before and before.closed and not event.frame_key:
        return None
    latest = _save(connection, layout, before, vehicle, stayed=event.stayed)
    candidate = _candidate(
        DecisionData(connection, latest), layout, vehicle, event.lane, recording=event.recording
    )
    stored = candidate.stored
    assert stored
    if with_pictures and event.pictured and (latest or not stored.has_pictures):
        passes.save_pictures(connection, event)
    vehicle = _as_stored(vehicle, stored)
    live = vehicle.confirmed and not vehicle.closed and not event.recording
    reason = candidate.decision(ANY_GATE).reason if live else None
    notice = Notice(
        kind=None if vehicle.confirmed or vehicle.closed else "doubtful",
        vehicle=vehicle,
        site=stored.site,
        matches=candidate.matches(allow=live, milliseconds=when),
        allowed=reason == "listed",
        pending=reason in PENDING,
    ).as_of(datetime.now(UTC))
    gates = stored.gates + (_undecided(layout, candidate, stored) if vehicle.closed else [])
    known = stored.matches if before and identity(before.text) == identity(stored.text) else []
    found = notice.matches if _same_plate(vehicle, stored) else []
    stored = passes.annotate(connection, stored, _united(known, found), gates)
    notice.gates = stored.gates
    if vehicle.closed:
        allowing = [match for match in stored.matches if match.kind == "allow"]
        notice.matches, notice.allowed = allowing + notice.matches, _let_in(stored)
    return notice


def record_report(connection: Connection, layout: Layout, report: GateReport) -> Notice | None:
    record, vehicle = report.record, report.vehicle
    if report.ordered:
        audit.record(connection, record.by or "", "open gate", gate=record.gate)
        return None
    notice = Notice(
        kind=_EVENTS[record.outcome], gate=record.gate, reason=record.reason, time=record.time
    )
    if vehicle is None:
        gate = layout.gates.get(record.gate)
        camera = layout.cameras.get(gate.cameras[0]) if gate and gate.cameras else None
        if camera:
            notice.camera, notice.site = camera.name, camera.site
        elif gate:
            notice.site = gate.site
        return notice
    row = passes.row_to_change(connection, vehicle.id)
    if not row and (tombstone := erased.find(connection, vehicle.id)):
        if gates := _with_record(tombstone.gates, record):
            erased.set_gates(connection, vehicle.id, gates)
        # People must still hear of a barrier that has not opened, though not for whom.
        notice.camera = vehicle.camera
        notice.site = camera.site if (camera := layout.cameras.get(vehicle.camera)) else None
        return notice if gates and record.outcome == "relay failed" else None
    # Without a row, it has overtaken the announcement.
    stored = StoredPass.of(row) if row else _save(connection, layout, None, vehicle, stayed=False)
    assert stored
    if not (gates := _with_record(stored.gates, record)):
        return None
    outdated = stored.corrected and not _same_plate(vehicle, stored)
    matches = stored.matches if outdated else _united(stored.matches, report.matches)
    stored = passes.annotate(connection, stored, matches, gates)
    if record.gate == MQTT or record.reason in (*PENDING, "wrong direction", "parked", "recording"):
        return None
    return _about(notice, stored, _as_stored(vehicle, stored))


def correct(connection: Connection, layout: Layout, id: str, typed: str) -> Notice | None:
    """The old text's matches go, and the new one's come. A waiting vehicle's gates look again.

    None if there is no such pass, or nothing has changed.
    """
    before = passes.find(connection, id)
    stored = passes.correct(connection, id, typed)
    if stored is None or stored == before:
        return None
    candidate = _candidate(DecisionData(connection, stored), layout, stored.vehicle)
    matches = candidate.matches(allow=True, milliseconds=stamp(stored.last_seen))
    stored = passes.annotate(connection, stored, matches, stored.gates)
    return _about(Notice(kind="corrected"), stored, stored.vehicle)


def _as_stored(vehicle: Pass, stored: StoredPass) -> Pass:
    """With the stored description too, since few of a pass's events bring one."""
    vehicle = vehicle.model_copy(update={"description": stored.description})
    if not (stored.corrected or is_stand_in(vehicle.text)):
        return vehicle
    return vehicle.model_copy(update=stored.model_dump(include={"text", "printed", "reason"}))


def _same_plate(one: Pass, other: Pass) -> bool:
    return identity(one.text) == identity(other.text)


def _with_record(gates: list[GateRecord], record: GateRecord) -> list[GateRecord] | None:
    """None if the gate's earlier record stands."""
    if any(old.gate == record.gate and not _supersedes(record, old) for old in gates):
        return None
    return [other for other in gates if other.gate != record.gate] + [record]


def _about(notice: Notice, stored: StoredPass, vehicle: Pass) -> Notice:
    notice.vehicle, notice.site, notice.gates = vehicle, stored.site, stored.gates
    notice.matches = stored.matches
    notice.allowed = any(record.outcome == "opened" for record in stored.gates)
    return notice


def _save(
    connection: Connection, layout: Layout, old: Row[Any] | None, vehicle: Pass, *, stayed: bool
) -> StoredPass | None:
    camera = layout.cameras.get(vehicle.camera)
    against = camera is not None and wrong_way(vehicle.direction, camera.faces)
    return passes.save(connection, old, vehicle, camera, wrong_way=against, stayed=stayed)


def _candidate(
    facts: DecisionData,
    layout: Layout,
    vehicle: Pass,
    lane: Lane | None = None,
    *,
    recording: bool = False,
) -> GateCandidate:
    unknown = Camera.model_construct(name=vehicle.camera, source=SecretStr(""), site="")
    alone = InLane(vehicle=vehicle, recording=recording)
    lane = lane or Lane(camera=vehicle.camera, time=vehicle.last_seen.timestamp(), vehicles=[])
    seen = next((each for each in lane.vehicles if each.vehicle.id == vehicle.id), alone)
    return GateCandidate(facts, layout, layout.cameras.get(vehicle.camera, unknown), lane, seen)


def _undecided(layout: Layout, candidate: GateCandidate, stored: StoredPass) -> list[GateRecord]:
    """For the gates that never heard of it: it was in view too briefly, or no worker ran."""
    records = []
    for gate in layout.gate_targets(stored.camera):
        if gate.name != MQTT and not stored.at(gate.name):
            decision = candidate.decision(gate, stamp(stored.last_seen))
            reason = "too late" if decision.opens else decision.reason
            records.append(
                GateRecord(gate=gate.name, outcome="refused", reason=reason, time=stored.last_seen)
            )
    return records


def _supersedes(new: GateRecord, old: GateRecord) -> bool:
    if new.outcome != old.outcome:
        return _RANKS[new.outcome] > _RANKS[old.outcome]
    parting = new.reason in _PARTING and old.reason != "direction unknown"
    later = new.outcome == "refused" and new.time >= old.time
    return later and new.reason != old.reason and not parting


def _let_in(stored: StoredPass) -> bool:
    """Where a camera has no gate, the lists alone say so."""
    if records := [record for record in stored.gates if record.gate != MQTT]:
        return any(record.outcome == "opened" for record in records)
    kinds = {match.kind for match in stored.matches}
    return "allow" in kinds and "deny" not in kinds and not stored.wrong_way


def _united(known: list[Match], found: list[Match]) -> list[Match]:
    return known + [match for match in found if match not in known]
