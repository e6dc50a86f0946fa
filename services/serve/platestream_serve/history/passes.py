"""Writing, correcting and deleting passes."""

from collections.abc import Sequence
from io import BytesIO
from typing import Any

from PIL import Image
from sqlalchemy import ColumnElement, Connection, Row, bindparam, delete, insert, select

from platestream_serve.db import locks
from platestream_serve.db.schema import (
    CHANGE_PASS,
    change_pass,
    passes,
    pictures,
    stamp,
    trigrams,
    unindexed,
)
from platestream_serve.history import descriptions, erased, pairing
from platestream_serve.history.neighbours import PairingKey
from platestream_serve.history.records import GateRecord, Match, StoredPass
from platestream_serve.history.spelling import gap_of, look_of, with_gap
from platestream_shared.alphabet import plain
from platestream_shared.definitions import Camera
from platestream_shared.identity import identity
from platestream_shared.messages import PassEvent
from platestream_shared.results import Pass
from platestream_shared.streams.erasure import is_stand_in

ROWS_AT_ONCE = 200
"""So that new passes need not wait for a long job."""
ROWS_LOCKED_AT_ONCE = 50
"""Each takes about eight locks, of the few thousand that PostgreSQL has room for."""
_BY_ID = select(passes).where(passes.c.id == bindparam("id"))
_BY_IDS = select(passes).where(passes.c.id.in_(bindparam("ids")))
_ADD, _CHANGE = insert(passes).returning(passes), CHANGE_PASS.returning(passes)
_ADD_TRIGRAMS, _ADD_PICTURES = insert(trigrams), insert(pictures)
_DROP_PICTURES = delete(pictures).where(pictures.c.id == bindparam("id"))
_LATEST_BEFORE = (
    select(passes)
    .where(
        passes.c.look == bindparam("look"),
        passes.c.identity == bindparam("identity"),
        unindexed(passes.c.camera) == bindparam("camera"),
        passes.c.first_seen < bindparam("time"),
    )
    .order_by(passes.c.first_seen.desc())
    .limit(1)
)


def trigrams_of(text: str) -> list[str]:
    key = identity(text)
    return list(dict.fromkeys(key[start : start + 3] for start in range(len(key) - 2)))


def find(connection: Connection, id: str) -> StoredPass | None:
    row = _row(connection, id)
    return StoredPass.of(row) if row else None


def row_to_change(connection: Connection, id: str) -> Row[Any] | None:
    """No other writer can change or delete it until this one has ended."""
    row = _row(connection, id)
    while row and locks.hold(connection, locks.of_pass(id, row.identity)):
        row = _row(connection, id)
    return row


def find_each(connection: Connection, ids: Sequence[str]) -> dict[str, StoredPass]:
    return {row.id: StoredPass.of(row) for row in connection.execute(_BY_IDS, {"ids": ids})}


def image(connection: Connection, id: str, kind: str) -> bytes | None:
    """`kind` is `crop` or `picture`."""
    data: bytes | None = connection.scalar(select(pictures.c[kind]).where(pictures.c.id == id))
    return data


def stayed_before(connection: Connection, vehicle: Pass) -> StoredPass | erased.Tombstone | None:
    """This plate's pass before this one at this camera, unless the vehicle was seen to go."""
    plate = {"look": look_of(vehicle.text), "identity": identity(vehicle.text)}
    place = {"camera": vehicle.camera, "time": stamp(vehicle.first_seen)}
    row = connection.execute(_LATEST_BEFORE, plate | place).first()
    tombstone = erased.stayed_before(connection, vehicle)
    if tombstone and (row is None or row.first_seen < tombstone.first_seen):
        return tombstone
    return StoredPass.of(row) if row and (row.stayed or not row.closed) else None


def save(
    connection: Connection,
    old: Row[Any] | None,
    vehicle: Pass,
    camera: Camera | None,
    *,
    wrong_way: bool,
    stayed: bool,
) -> StoredPass | None:
    """Events may come in any order and any number of times. None unless this is the latest."""
    last_seen = stamp(vehicle.last_seen)
    progress = (vehicle.closed, last_seen, vehicle.confirmed)
    if old and (old.closed, old.last_seen, old.confirmed) >= progress:
        descriptions.add_late(connection, old, vehicle)
        return None
    values = vehicle.model_dump() | {
        **descriptions.columns(old, vehicle),
        "read_text": vehicle.text,
        "read_printed": vehicle.printed,
        "read_reason": vehicle.reason,
        "first_seen": stamp(vehicle.first_seen),
        "last_seen": last_seen,
        "wrong_way": wrong_way,
        "stayed": stayed,
    }
    # A camera that has been removed since leaves the pass where it was.
    place = camera or old
    values |= {"role": place and place.role, "site": place and place.site}
    values["corrected"] = bool(old and old.corrected)
    if not old:
        values |= {"has_pictures": False, "matches": [], "gates": []}
    elif old.corrected:
        values |= {"text": old.text, "printed": old.printed, "reason": None}
    read_is_erased = old and old.corrected and not old.read_text
    if old and (read_is_erased or is_stand_in(vehicle.text)):
        texts = ("text", "printed", "reason", "read_text", "read_printed", "read_reason")
        values |= {name: getattr(old, name) for name in texts}
    if old and old.has_pictures:
        del values["box"]  # it belongs to the picture
    return StoredPass.of(_write(connection, old, values))


def save_pictures(connection: Connection, event: PassEvent) -> None:
    id = event.vehicle.id
    crop = BytesIO()
    Image.fromarray(event.crop.array).save(crop, "JPEG", quality=90)
    connection.execute(_DROP_PICTURES, {"id": id})
    connection.execute(_ADD_PICTURES, {"id": id, "crop": crop.getvalue(), "picture": event.picture})
    shown = {"has_pictures": True, "box": event.vehicle.box}
    change_pass(connection, id, shown)


def annotate(
    connection: Connection, stored: StoredPass, matches: list[Match], gates: list[GateRecord]
) -> StoredPass:
    """Replace its matches, and its gates' records."""
    new = stored.model_copy(update={"matches": matches, "gates": gates})
    if new != stored:
        values = new.model_dump(mode="json", include={"matches", "gates"})
        change_pass(connection, stored.id, values)
    return new


def correct(connection: Connection, id: str, typed: str) -> StoredPass | None:
    """Someone has read the plate whole, so its reason goes, and so does another text's gap.

    It counts as corrected unless that is what a confirmed read said. So typing a doubtful
    read's own text confirms it.
    """
    if old := row_to_change(connection, id):
        text = plain(typed)
        gap = gap_of(typed) if old.region in ("de", None) else None
        known = {old.read_text: old.read_printed, old.text: old.printed}
        printed = with_gap(text, gap) or known.get(text)
        as_read = (text, printed) == (old.read_text, old.read_printed)
        corrected = not (as_read and old.confirmed and not old.read_reason)
        changes = {"text": text, "printed": printed, "reason": None, "corrected": corrected}
        place = {name: getattr(old, name) for name in PairingKey._fields}
        _write(connection, old, place | changes)
    return find(connection, id)


def some(connection: Connection, wanted: ColumnElement[bool]) -> Sequence[Row[Any]]:
    """The oldest, to be changed."""
    limit = ROWS_AT_ONCE if connection.dialect.name == "sqlite" else ROWS_LOCKED_AT_ONCE
    oldest = select(passes).where(wanted).order_by(passes.c.first_seen).limit(limit)
    while True:
        rows = connection.execute(oldest).all()
        own = locks.together(locks.of_pass(row.id, row.identity) for row in rows)
        if not locks.hold(connection, own):
            return rows


def delete_some(connection: Connection, wanted: ColumnElement[bool]) -> int:
    rows = some(connection, wanted)
    delete_rows(connection, rows)
    return len(rows)


def delete_rows(connection: Connection, rows: Sequence[Row[Any]]) -> None:
    """Pictures and notices go with them, and the plates' other passes pair afresh."""
    _unindex(connection, rows)
    connection.execute(delete(passes).where(passes.c.id.in_([row.id for row in rows])))
    for row in rows:
        pairing.pair_around(connection, PairingKey.of(row._asdict()))


def _row(connection: Connection, id: str) -> Row[Any] | None:
    return connection.execute(_BY_ID, {"id": id}).first()


def _write(connection: Connection, old: Row[Any] | None, new: dict[str, Any]) -> Row[Any]:
    """Returns its row as it is before pairing."""
    text = new["text"]
    new = new | {"identity": identity(text), "look": look_of(text), "gap": gap_of(new["printed"])}
    id = new["id"]
    place = PairingKey.of(new)
    locks.hold(connection, locks.of_pass(id, new["identity"]))
    if not place.counts or (old and old.role != place.role):
        new |= pairing.NO_VISIT | {"inexact": False}
    if old:
        row = connection.execute(_CHANGE, new | {"pass_id": id}).one()
    else:
        row = connection.execute(_ADD, new).one()
    if old and PairingKey.of(old._asdict()) == place:
        return row
    if old:
        _unindex(connection, [old])
        pairing.pair_around(connection, PairingKey.of(old._asdict()))
    common = {"first_seen": new["first_seen"], "id": id, "folded": new["identity"]}
    if keys := [common | {"trigram": trigram} for trigram in trigrams_of(text)]:
        connection.execute(_ADD_TRIGRAMS, keys)
    pairing.pair_around(connection, place)
    return row


def _unindex(connection: Connection, rows: Sequence[Row[Any]]) -> None:
    if keys := [
        {"trigram": trigram, "first_seen": row.first_seen, "id": row.id}
        for row in rows
        for trigram in trigrams_of(row.text)
    ]:
        whole_key = (trigrams.c[name] == bindparam(name) for name in keys[0])
        connection.execute(delete(trigrams).where(*whole_key), keys)
