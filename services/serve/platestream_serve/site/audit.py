"""Who searched, exported or changed what."""

import threading
import time
from collections import OrderedDict
from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, insert, literal, or_, select, update

from platestream_serve.db import locks
from platestream_serve.db.database import Database
from platestream_serve.db.schema import audit, now
from platestream_serve.history.spelling import fits_in_sql, key_of, look_in_sql, look_of

CORRECT = "correct"
SAME_LOOK_SECONDS, MAX_LOOKS = 60.0, 10_000
_last_looks: OrderedDict[int, float] = OrderedDict()
_noting = threading.Lock()
_SEARCHES = audit.c.action.startswith("search") | audit.c.action.startswith("export")
_BLANK = update(audit).values(plate=None, identity=None)


def record(
    connection: Connection, who: str, action: str, plate: str | None = None, **detail: Any
) -> None:
    """A plate goes only into `plate`, where erasure and retention find it."""
    given = {name: value for name, value in detail.items() if value is not None}
    line = {"time": now(), "who": who, "action": action, "detail": given}
    connection.execute(insert(audit), line | {"plate": plate, "identity": plate and key_of(plate)})


def note(
    database: Database, who: str, action: str, plate: str | None = None, **detail: Any
) -> None:
    """For someone who changes nothing else. One insert by itself needs no lock."""
    with database.reading() as connection:
        record(connection, who, action, plate, **detail)


def note_look(
    database: Database, who: str, action: str, plate: str | None = None, **detail: Any
) -> None:
    """A search or a view. One that goes on, as on a page that keeps itself fresh, is one line."""
    look = hash(repr((database.engine.url, who, action, plate, detail)))
    moment = time.monotonic()
    if moment - _last_looks.get(look, -SAME_LOOK_SECONDS) >= SAME_LOOK_SECONDS:
        note(database, who, action, plate, **detail)
    with _noting:
        _last_looks[look] = moment
        _last_looks.move_to_end(look)
        if len(_last_looks) > MAX_LOOKS:
            _last_looks.popitem(last=False)


def blank_plate(database: Database, plate: str) -> None:
    """Any text that holds it, and every search for a part, pattern or look-alike of it."""
    logged: ColumnElement[str] = audit.c.identity
    anywhere = literal("*").concat(look_in_sql(logged)).concat("*")
    finds_it = _SEARCHES & fits_in_sql(literal(look_of(plate)), anywhere)
    revealing = select(logged).where(or_(logged.contains(key_of(plate)), finds_it)).distinct()
    with database.reading() as connection:  # it reads the whole log, so not while writers wait
        texts = connection.scalars(revealing).all()
    with database.writing(locks.BLANKING) as connection:
        for text in texts:
            lines = [logged == text] if key_of(plate) in text else [logged == text, _SEARCHES]
            connection.execute(_BLANK.where(*lines))


def blank_corrections(connection: Connection, passes: Sequence[Row[Any]]) -> None:
    """The text that these passes were corrected to."""
    for row in passes:
        if row.corrected:
            locks.hold(connection, locks.BLANKING)
            own = audit.c.identity == row.identity, audit.c.detail["id"].as_string() == row.id
            connection.execute(_BLANK.where(audit.c.action == CORRECT, *own))


def blank_before(connection: Connection, moment: int) -> int:
    old = audit.c.plate.is_not(None), audit.c.time < moment
    return connection.execute(_BLANK.where(*old)).rowcount
