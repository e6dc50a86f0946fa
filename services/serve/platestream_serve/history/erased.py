"""The tombstones that keep erased passes from being stored again.

A tombstone is an id. While its vehicle may still be at the camera, it also has a stand-in for
the text and what the gates have done, so that none opens twice.
"""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, bindparam, insert, select, update

from platestream_serve.db import locks
from platestream_serve.db.schema import erased_passes, now, stamp
from platestream_serve.history.records import GateRecord
from platestream_shared.results import Pass
from platestream_shared.streams.erasure import stand_in

DETAILS_MS = 30 * 24 * 3600 * 1000
"""After this, a vehicle that was never seen to go is taken to have gone."""
_BY_ID = select(erased_passes).where(erased_passes.c.id == bindparam("id"))
_BY_IDS = select(erased_passes).where(erased_passes.c.id.in_(bindparam("ids")))
_EARLIER = (
    (erased_passes.c.camera == bindparam("at"))
    & (erased_passes.c.stand_in == bindparam("known_as"))
    & (erased_passes.c.first_seen < bindparam("time"))
)
_LATEST_BEFORE = (
    select(erased_passes).where(_EARLIER).order_by(erased_passes.c.first_seen.desc()).limit(1)
)


@dataclass(frozen=True)
class Tombstone:
    first_seen: int | None
    gates: list[GateRecord]


def find(connection: Connection, id: str) -> Tombstone | None:
    row = connection.execute(_BY_ID, {"id": id}).first()
    return Tombstone(row.first_seen, _records(row.gates)) if row else None


def find_each(connection: Connection, ids: list[str]) -> dict[str, Tombstone]:
    rows = connection.execute(_BY_IDS, {"ids": ids})
    return {row.id: Tombstone(row.first_seen, _records(row.gates)) for row in rows}


def among(connection: Connection, ids: Collection[str]) -> set[str]:
    return set(connection.scalars(select(erased_passes.c.id).where(erased_passes.c.id.in_(ids))))


def add(connection: Connection, vehicle: Pass, gates: list[GateRecord], *, gone: bool) -> None:
    if not find(connection, vehicle.id):
        tombstone = {
            "id": vehicle.id,
            "camera": vehicle.camera,
            "stand_in": stand_in(vehicle.text),
            "first_seen": stamp(vehicle.first_seen),
            "erased": now(),
        }
        connection.execute(insert(erased_passes), tombstone)
    set_gates(connection, vehicle.id, gates)
    if gone:
        note_leaving(connection, vehicle)


def set_gates(connection: Connection, id: str, gates: list[GateRecord]) -> None:
    records = [record.model_dump(mode="json") for record in gates]
    still_there = (erased_passes.c.id == id) & erased_passes.c.camera.is_not(None)
    connection.execute(update(erased_passes).where(still_there).values(gates=records))


def note_leaving(connection: Connection, vehicle: Pass) -> None:
    """The vehicle was seen to go, so its tombstones up to this pass need be no more than ids."""
    own = (erased_passes.c.id == vehicle.id) | _EARLIER
    _strip(connection, own, _of(vehicle))


def stayed_before(connection: Connection, vehicle: Pass) -> Tombstone | None:
    """The latest erased pass before this one whose vehicle was not seen to leave this camera."""
    row = connection.execute(_LATEST_BEFORE, _of(vehicle)).first()
    return Tombstone(row.first_seen, _records(row.gates)) if row else None


def expire(connection: Connection) -> None:
    old = select(erased_passes.c.id).where(
        erased_passes.c.camera > "", erased_passes.c.erased < now() - DETAILS_MS
    )
    _strip(connection, erased_passes.c.id.in_(locks.free(old)))


def _of(vehicle: Pass) -> dict[str, object]:
    """For `_EARLIER`."""
    time = stamp(vehicle.first_seen)
    return {"at": vehicle.camera, "known_as": stand_in(vehicle.text), "time": time}


def _strip(
    connection: Connection, wanted: ColumnElement[bool], given: dict[str, object] | None = None
) -> None:
    blank = {column.name: None for column in erased_passes.c if not column.primary_key}
    connection.execute(update(erased_passes).where(wanted).values(blank), given)


def _records(stored: list[object] | None) -> list[GateRecord]:
    return [GateRecord.model_validate(record, extra="ignore") for record in stored or ()]
