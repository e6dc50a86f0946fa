"""Time and memory of `backup` and `restore`, for a site and for one ten times as large."""

import os
import subprocess
from pathlib import Path

from sqlalchemy import LargeBinary, insert, literal, select

from benchmarks.measure import scratch, show
from platestream_serve.db import schema
from platestream_serve.db.database import Database
from tests.support.basics import COMMAND, program
from tests.support.history import fill
from tests.support.servers import Postgres

SIZES = (50_000, 500_000)
PICTURE_BYTES, CROP_BYTES, PASSES_FOR_EACH_PICTURE = 100_000, 3000, 25


def add_pictures(database, count):
    files = [literal(os.urandom(size), LargeBinary) for size in (CROP_BYTES, PICTURE_BYTES)]
    some = select(schema.passes.c.id, *files).limit(count)
    with database.writing() as connection:
        connection.execute(insert(schema.pictures).from_select(["id", "crop", "picture"], some))
    database.wipe_journal()


def measured(*words):
    """Seconds, CPU seconds and megabytes. A child of this process would count its memory too."""
    command = [program("time"), "-f", "%e %U %S %M", *COMMAND, *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    seconds, user, system, kilobytes = map(float, done.stderr.split()[-4:])
    return seconds, user + system, round(kilobytes / 1000)


def measure(passes, postgres):
    """From SQLite into each kind of database, and out of PostgreSQL again."""
    with scratch() as folder:
        file, url = Path(folder, "site.zip"), postgres.new_database()
        fill(database := Database.at(None, data := Path(folder, "data")), passes)
        add_pictures(database, passes // PASSES_FOR_EACH_PICTURE)
        steps = {
            "backup, SQLite": ["backup", file, "--data-dir", data],
            "restore, SQLite": ["restore", file, "--into", data / "a"],
            "restore, PostgreSQL": ["restore", file, "--into", data / "b", "--database", url],
            "backup, PostgreSQL": ["backup", file, "--force", "--config", data / "b/site.yaml"],
        }
        for name, words in steps.items():
            figures = measured(*words)
            yield name, passes, round(file.stat().st_size / 1e6), *figures


def main():
    with Postgres() as postgres:
        rows = [row for passes in SIZES for row in measure(passes, postgres)]
    show(["Step", "Passes", "File, MB", "Seconds", "CPU seconds", "Memory, MB"], rows)


if __name__ == "__main__":
    main()
