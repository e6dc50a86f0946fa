"""Corrected and confirmed passes as a labelled folder: the site's own data set."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, select

from platestream_serve.db.database import Database
from platestream_serve.db.schema import passes, pictures
from platestream_shared.alphabet import fold
from platestream_shared.errors import SetupError
from platestream_shared.pictures import open_picture

MAX_CONFIRMED = 3000
MAX_FOR_A_PLATE = 3
"""Else a site's regulars would fill the set."""

# The picture of a read with a reason does not show its text, not even after a correction.
_NEWEST_FIRST = (
    select(passes.c.id, passes.c.text, passes.c.read_text, passes.c.box, passes.c.corrected)
    .join(pictures)
    .where(passes.c.read_reason.is_(None), pictures.c.picture.is_not(None))
    .order_by(passes.c.first_seen.desc(), passes.c.id.desc())
)


def export_corrections(database: Database, out: Path, most_confirmed: int = MAX_CONFIRMED) -> int:
    """All corrected passes, then the newest confirmed ones. Returns the number of pictures.

    Each plate is `labelled_by` "correction" or "model".
    """
    if out.exists() and any(out.iterdir()):
        raise SetupError(f"{out}: it is not empty")
    out.mkdir(0o700, parents=True, exist_ok=True)
    count = 0
    with database.reading() as connection, (out / "labels.jsonl").open("wb") as labels:
        corrected = connection.execute(_NEWEST_FIRST.where(passes.c.corrected)).all()
        misreads = {row.read_text for row in corrected} - {row.text for row in corrected}
        confirmed = _confirmed(connection, misreads, most_confirmed)
        for row in [*corrected, *confirmed]:
            picture = connection.scalar(select(pictures.c.picture).filter_by(id=row.id))
            if picture is None:  # erased just now
                continue
            name = f"{row.id}.{open_picture(picture).format}".lower()
            (out / name).write_bytes(picture)
            by = "correction" if row.corrected else "model"
            label = {
                "file": name,
                "plates": [{"text": row.text, "box": row.box, "labelled_by": by}],
            }
            labels.write(f"{json.dumps(label, ensure_ascii=False)}\n".encode())
            count += 1
    return count


def _confirmed(connection: Connection, misreads: set[str], limit: int) -> list[Any]:
    """A text that someone has corrected is probably the same mistake again, so it is left out."""
    chosen: list[Any] = []
    taken = Counter[str]()
    wanted = _NEWEST_FIRST.where(passes.c.confirmed, ~passes.c.corrected)
    with connection.execute(wanted.execution_options(yield_per=1000)) as rows:
        for row in rows:
            if len(chosen) >= limit:
                break
            if row.text not in misreads and taken[fold(row.text)] < MAX_FOR_A_PLATE:
                taken[fold(row.text)] += 1
                chosen.append(row)
    return chosen
