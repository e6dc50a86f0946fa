"""Corrected reads as a labelled folder: the site's own data set."""

import json
from pathlib import Path

from sqlalchemy import select

from platestream_serve.store.database import Database
from platestream_serve.store.schema import passes, pictures
from platestream_shared.errors import SetupError
from platestream_shared.pictures import open_picture


def export_corrections(database: Database, out: Path) -> int:
    if out.exists() and any(out.iterdir()):
        raise SetupError(f"{out}: it is not empty")
    out.mkdir(0o700, parents=True, exist_ok=True)
    corrected = (
        select(passes.c.id, passes.c.text, passes.c.box, pictures.c.picture)
        .join(pictures)
        .where(passes.c.corrected, pictures.c.picture.is_not(None))
        .execution_options(yield_per=16)
    )
    count = 0
    with database.reading() as connection, (out / "labels.jsonl").open("wb") as labels:
        for row in connection.execute(corrected):
            name = f"{row.id}.{open_picture(row.picture).format}".lower()
            (out / name).write_bytes(row.picture)
            label = {"file": name, "plates": [{"text": row.text, "box": row.box}]}
            labels.write(f"{json.dumps(label, ensure_ascii=False)}\n".encode())
            count += 1
    return count
