"""Admitting a visitor: the gate opens now, and the plate is allowed at its site until midnight."""

from datetime import datetime, time, timedelta

from sqlalchemy import Connection, delete, select

from platestream_serve.access import list_editing, lists, waiting
from platestream_serve.access.entries import NewEntry
from platestream_serve.access.matching import Clock, matches_of
from platestream_serve.access.open_requests import open_by_hand
from platestream_serve.db import locks, schema
from platestream_serve.db.database import Database
from platestream_serve.history import lookup
from platestream_serve.history.correcting import correct_pass
from platestream_serve.history.records import RequestModel, StoredPass, TypedPlate
from platestream_serve.site.definitions import Layouts
from platestream_serve.site.layout import Layout
from platestream_serve.site.permissions import Caller
from platestream_shared.alphabet import plain
from platestream_shared.definitions import Name
from platestream_shared.errors import Conflict, NotFound, explained
from platestream_shared.results import Model
from platestream_shared.streams.broker import Broker

LIST_PREFIX, MAX_NAME_LENGTH = "Visitors at ", 100
MAX_LISTS_PRUNED = 200


class Admission(RequestModel):
    text: TypedPlate
    """The plate as the guard reads it."""
    gate: Name | None = None


class Admitted(Model):
    list: str
    opened: bool
    """False if no gate was named, or the vehicle is no longer first at it."""
    problem: str | None
    """What went wrong with the relay. The plate is on the list all the same."""


def admit(
    database: Database, broker: Broker, layouts: Layouts, caller: Caller, id: str, given: Admission
) -> Admitted:
    with database.reading() as connection:
        layout = layouts.current(connection)
        vehicle = lookup.visible_pass(connection, caller, id)
        if vehicle.site not in layout.site_names:
            raise Conflict("this pass is at no site that exists now")
        assert vehicle.site
        _check_not_denied(connection, layout, vehicle, plain(given.text))
    zone = layout.clock_of(vehicle.site)
    midnight = datetime.combine(datetime.now(zone).date() + timedelta(1), time(), zone)
    with explained("the plate"):
        label = f"admitted by {caller.name}"
        entry = NewEntry(plate=given.text, label=label, valid_until=midnight.isoformat())
        entry.row("allow", zone)
    # The gate first. Once the plate is listed it might open by itself too, and many then close.
    opening = given.gate is not None and _waits_at(broker, layout, vehicle, given.gate)
    problem = open_by_hand(broker, given.gate, caller.name) if opening and given.gate else None
    name = f"{LIST_PREFIX}{vehicle.site}"[:MAX_NAME_LENGTH]
    list_id = _visitors_list(database, name, vehicle.site)
    list_editing.add_entry(database, layout, caller.name, list_id, entry)
    correct_pass(database, broker, layout, caller.name, id, given.text, caller.sites)
    return Admitted(list=name, opened=opening and not problem, problem=problem)


def prune(connection: Connection) -> None:
    """Yesterday's visitors would otherwise stay on their lists for ever."""
    own = select(schema.lists.c.id).where(schema.lists.c.name.startswith(LIST_PREFIX))
    list_id = schema.entries.c.list_id
    expired = schema.entries.c.valid_until < schema.now()
    due = select(list_id).where(list_id.in_(own), expired).distinct().limit(MAX_LISTS_PRUNED)
    ids = connection.scalars(due).all()
    # Else the entry of a visitor who is being admitted again could go as it is renewed.
    locks.hold(connection, locks.together(map(locks.of_list, ids)))
    connection.execute(delete(schema.entries).where(list_id.in_(ids), expired))


def _check_not_denied(
    connection: Connection, layout: Layout, vehicle: StoredPass, text: str
) -> None:
    typed = vehicle.model_copy(update={"text": text})
    clock = Clock(schema.now(), layout.zone_of(vehicle.site))
    entries = lists.entries_for(connection, text)
    for match in matches_of(typed, vehicle.site, entries, clock, allow=False):
        if match.kind == "deny":
            raise Conflict(f"this plate is on the deny list {match.list}, so it is no visitor")


def _waits_at(broker: Broker, layout: Layout, vehicle: StoredPass, gate: str) -> bool:
    if gate not in layout.gates or vehicle.camera not in layout.gates[gate].cameras:
        raise NotFound("gate at this camera")
    record = vehicle.at(gate)
    camera = layout.cameras.get(vehicle.camera)
    if camera is None or (record and record.outcome == "opened"):
        return False
    return waiting.first_in(waiting.lane_of(broker, camera), camera) == vehicle.id


def _visitors_list(database: Database, name: str, site: str) -> int:
    with database.writing(locks.LIST_NAMES) as connection:
        row = connection.execute(select(schema.lists).filter_by(name=name)).first()
        if row is None:
            return lists.create(connection, lists.NewList(name=name, kind="allow", sites=[site]))
    if row.kind != "allow" or row.sites != [site]:
        raise Conflict(f"the list {name} is no allow list for this site alone: ask a manager")
    id: int = row.id
    return id
