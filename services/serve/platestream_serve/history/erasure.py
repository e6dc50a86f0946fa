"""Erasing a plate or one pass, in the database, in Redis and on open pages."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

from sqlalchemy import ColumnElement, Connection, func, select

from platestream_serve.db import locks, remnants
from platestream_serve.db.database import Database
from platestream_serve.db.schema import passes
from platestream_serve.history import deletion, erased
from platestream_serve.history.deletion import Sites
from platestream_serve.history.notices import LIVE_CHANNEL, Notice, spread
from platestream_serve.history.records import StoredPass
from platestream_serve.history.spelling import look_of
from platestream_serve.site import audit
from platestream_serve.site.layout import Layout
from platestream_shared.errors import UnreadableMessage
from platestream_shared.identity import identity
from platestream_shared.messages import Lane, Message
from platestream_shared.results import Model, Pass
from platestream_shared.streams import dead_letters
from platestream_shared.streams.append_only import request_rewrite
from platestream_shared.streams.broker import Broker, stream
from platestream_shared.streams.erasure import Erasure, TrackedVehicles, stand_in

REWRITE_AGAIN_SECONDS = (5, 15, 45)
"""Messages that were under way may write the text once more."""
READ_AT_ONCE = 16
JPEG_START = b"\xff\xd8"


class ErasureCount(Model):
    """What erasing a plate takes."""

    passes: int
    kept: int = 0
    """Passes that were corrected from it to another plate. They lose only their `read_text`."""


class _AboutVehicle(Message):
    """Whatever waits for `describe`, `store` or `notify`."""

    vehicle: Pass | None = None


def count_plate(database: Database, who: str, plate: str, sites: Sites = None) -> ErasureCount:
    """What `erase_plate` would take. It is logged as a search."""
    audit.note(database, who, "search", plate)
    with database.reading() as connection:
        own, misread = (
            connection.execute(select(func.count()).where(wanted)).scalar_one()
            for wanted in (deletion.passes_of(plate, sites), deletion.misread_as(plate, sites))
        )
    return ErasureCount(passes=own, kept=misread)


def erase_plate(
    database: Database, broker: Broker, layout: Layout, who: str, plate: str, sites: Sites = None
) -> ErasureCount:
    """While Redis is away, it fails before it has deleted anything."""
    under_way = [
        vehicle
        for vehicle in _under_way(broker, layout)
        if identity(vehicle.text) == identity(plate) and _is_at(layout, vehicle.camera, sites)
    ]
    with database.reading() as connection:
        own = _stored(connection, deletion.passes_of(plate, sites))
        misread = _stored(connection, deletion.misread_as(plate, sites))
    _clear_retained_crops(broker, layout, own)
    cameras = locks.together(locks.of_camera(vehicle.camera) for vehicle in under_way)
    with database.writing(cameras) as connection:
        for vehicle in under_way:
            if not connection.scalar(select(passes.c.id).filter_by(id=vehicle.id)):
                erased.add(connection, vehicle, [], gone=vehicle.closed)
    extent = ErasureCount(passes=deletion.erase(database, plate, sites), kept=len(misread))
    detail = extent.model_dump(exclude_defaults=True)
    audit.note(database, who, "erase", **detail, sites=sites and sorted(sites))
    vehicles = [*under_way, *own, *misread]
    dead_letters.erase(broker, vehicles, plate if sites is None else None)
    _drop_queued_notices(broker, vehicles, plate)
    forget(broker, vehicles)
    _tell_listeners(broker, own, misread)
    _remove_remnants(database, own, plate)
    return extent


def delete_pass(
    database: Database, broker: Broker, layout: Layout, who: str, id: str, sites: Sites = None
) -> StoredPass | None:
    """The plate's other passes stay. Returns what it was, or None if these sites have none."""
    wanted = (passes.c.id == id) & deletion.at_sites(sites)
    with database.reading() as connection:
        own = _stored(connection, wanted)
    if not own:
        return None
    dead_letters.erase(broker, own)
    _clear_retained_crops(broker, layout, own)

    def delete(connection: Connection) -> None:
        deletion.erase_some(connection, wanted)
        audit.record(connection, who, "delete pass", id=id)

    database.write(delete)
    _drop_queued_notices(broker, own)
    forget(broker, own)
    _tell_listeners(broker, own, [])
    _remove_remnants(database, own, own[0].text)
    return own[0]


def forget(broker: Broker, vehicles: Sequence[Pass]) -> None:
    """Have `track` drop their text and pictures, and Redis its record of past traffic."""
    by_camera: dict[str, dict[str, str]] = defaultdict(dict)
    for vehicle in vehicles:
        by_camera[vehicle.camera][vehicle.id] = stand_in(vehicle.text)
    for camera, stand_ins in by_camera.items():
        broker.execute(TrackedVehicles(broker, camera).erasing(Erasure(passes=stand_ins)))
    request_rewrite(broker, *REWRITE_AGAIN_SECONDS)


def _remove_remnants(database: Database, gone: list[StoredPass], plate: str) -> None:
    texts = {plate, identity(plate), look_of(plate), *(stored.text for stored in gone)}
    # A row of pictures begins with its pass's id, and then its crop.
    pictures = [stored.id.encode() + JPEG_START for stored in gone if stored.has_pictures]
    remnants.remove(database, [*(text.encode() for text in texts if text), *pictures])


def _stored(connection: Connection, wanted: ColumnElement[bool]) -> list[StoredPass]:
    return list(map(StoredPass.of, connection.execute(select(passes).where(wanted))))


def _is_at(layout: Layout, camera: str, sites: Sites) -> bool:
    return sites is None or (camera in layout.cameras and layout.cameras[camera].site in sites)


def _under_way(broker: Broker, layout: Layout) -> Iterator[Pass]:
    """The vehicles that are in view, or wait to be stored."""
    lanes = [TrackedVehicles(broker, camera).lane_key for camera in layout.cameras]
    for packed in broker.values(lanes).values():
        yield from (seen.vehicle for seen in Lane.unpack(packed).vehicles)
    for stage in ("describe", "store"):  # in this order, so that none slips by as it moves on
        yield from (vehicle for _, _, vehicle in _queued(broker, stage))


def _drop_queued_notices(
    broker: Broker, vehicles: Sequence[Pass], plate: str | None = None
) -> None:
    """Those of these passes. With `plate`, a kept pass's notices under its new text stay."""
    ids = {vehicle.id for vehicle in vehicles}
    for name, entry_id, vehicle in _queued(broker, "notify"):
        if vehicle.id in ids and (plate is None or identity(vehicle.text) == identity(plate)):
            broker.redis.xdel(name, entry_id)


def _queued(broker: Broker, stage: str) -> Iterator[tuple[str, bytes, Pass]]:
    """The stream, id and vehicle of each message that waits for this stage."""
    for partition in broker.partitions:
        name = stream(partition, stage)
        after = "-"
        while entries := broker.redis.xrange(name, after, count=READ_AT_ONCE):
            for entry_id, fields in entries:
                with suppress(UnreadableMessage):
                    if vehicle := _AboutVehicle.unpack(fields.get(b"body", b"")).vehicle:
                        yield name, entry_id, vehicle
            after = f"({entries[-1][0].decode()}"


def _clear_retained_crops(broker: Broker, layout: Layout, vehicles: Sequence[Pass]) -> None:
    if layout.config.mqtt:
        cameras = {vehicle.camera for vehicle in vehicles}
        spread(broker, *(Notice(kind="erased", camera=camera) for camera in cameras))


def _tell_listeners(broker: Broker, gone: list[StoredPass], kept: list[StoredPass]) -> None:
    for site in {stored.site for stored in gone + kept}:
        event = {
            "event": "erased",
            "site": site,
            "passes": [stored.id for stored in gone if stored.site == site],
            "kept": [stored.id for stored in kept if stored.site == site],
        }
        broker.redis.publish(LIVE_CHANNEL, json.dumps(event))
