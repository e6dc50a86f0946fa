"""What a restored database must not do again, or bring back."""

from functools import partial
from itertools import batched

from sqlalchemy import delete, insert, select, update

from platestream_serve.db import remnants
from platestream_serve.db.database import Database
from platestream_serve.db.schema import erased_passes, of_plate, outbox, passes, sessions
from platestream_serve.db.snapshot import snapshot_of
from platestream_serve.history import deletion, erased
from platestream_serve.history.site_watch import SiteWatch
from platestream_serve.site import audit
from platestream_serve.site.layout import Layout

IDS_AT_ONCE = 500
HELD_BACK = "it was waiting when the backup was made, and may have been sent since"


def settle(database: Database, layout: Layout) -> int:
    """Nothing of the backup's time is sent by itself. Returns how many notices are held back."""
    with database.writing() as connection:
        waiting = update(outbox).where(outbox.c.due.is_not(None))
        held_back = connection.execute(waiting.values(due=None, problem=HELD_BACK)).rowcount
        connection.execute(delete(sessions))  # some may have been ended since
        audit.record(connection, "platestream", "restore")
    # The exits since the backup are lost, so all who were inside would seem to overstay at once.
    watch = SiteWatch(database, tell=lambda _: None)
    while watch.look(layout):
        pass
    return held_back


def erased_in(database: Database) -> list[str]:
    """The ids of the passes that it has erased. It is only read."""
    with snapshot_of(database) as snapshot:
        return [
            row[table.c.keys().index("id")]
            for table in snapshot.tables
            if table.name == erased_passes.name
            for rows in snapshot.batches(table)
            for row in rows
        ]


def erase_again(database: Database, ids: list[str]) -> int:
    """Returns how many of these passes it had. The others are marked, should they be read again."""
    count = 0
    plates = set[str]()
    for some in batched(ids, IDS_AT_ONCE, strict=False):
        wanted = passes.c.id.in_(some)
        with database.reading() as connection:
            plates.update(connection.scalars(select(passes.c.text).where(wanted)))
        count += deletion.in_turns(database, partial(deletion.erase_some, wanted=wanted))
        with database.writing() as connection:
            for id in set(some) - erased.among(connection, some):
                connection.execute(insert(erased_passes), {"id": id})
    plates.discard("")
    for plate in plates:
        with database.reading() as connection:
            has_others = connection.scalar(select(passes.c.id).where(of_plate(plate)).limit(1))
        if not has_others:  # then the plate was erased, not just a pass, and the log has it too
            deletion.erase(database, plate)
    if plates:
        remnants.remove(database, [plate.encode() for plate in plates])
    return count
