"""SQLite overwrites a deleted row, but not a copy that it left when it once moved the row.

Such a copy lies in the unused middle of a page. VACUUM would clear it, but that rewrites every
picture. So the file is searched, and only a table or index that has one is written afresh.
The layout of a page is in https://www.sqlite.org/fileformat.html, under "B-tree Pages".
"""

import os
import struct
import threading
from collections.abc import Collection, Iterator
from functools import cache

from platestream_serve.db.database import Database
from platestream_shared.chores import repeat

RETRY_SECONDS = 5.0
_HEADER = struct.Struct(">BxxHHxI")
"""The kind of page, how many cells it has, where they begin, and its last child."""
_INTERIOR, _LEAF = (2, 5), (10, 13)
_LEAF_HEADER_BYTES = 8


def remove(database: Database, secrets: Collection[bytes]) -> None:
    """After the rows that held these have been deleted.

    A long read, such as a backup, keeps the old pages in the file. Then it is done afterwards.
    """
    done = threading.Event()

    def attempt() -> None:
        if not database.wipe_journal():
            return
        rebuilt = _rebuild_trees_with(database, secrets)
        if not rebuilt or database.wipe_journal():  # rebuilt pages are at first only in the journal
            done.set()

    attempt()
    if not done.is_set():
        repeat("wiping what was erased", attempt, RETRY_SECONDS, done)


def _rebuild_trees_with(database: Database, secrets: Collection[bytes]) -> bool:
    """Returns whether there were any."""
    if not database.file:
        return False
    with database.reading() as connection:
        page_size = connection.exec_driver_sql("PRAGMA page_size").scalar_one()
        trees = connection.exec_driver_sql(
            "SELECT type, name, rootpage FROM sqlite_master WHERE rootpage"
        ).all()
    file = _descriptor(str(database.file), database.file.stat().st_ino)
    rebuilt = False
    for kind, name, root in trees:
        unused = b"\0".join(_unused_parts(file, page_size, root))
        if any(secret in unused for secret in secrets):
            _rebuild(database, kind, name)
            rebuilt = True
    return rebuilt


@cache
def _descriptor(path: str, _inode: int) -> int:
    """It stays open: closing it would release all of this process's locks on the file."""
    return os.open(path, os.O_RDONLY)


def _unused_parts(file: int, page_size: int, root: int) -> Iterator[bytes]:
    """Of a tree's pages. Others may write meanwhile, so a page need not be what it was."""
    waiting = {root}
    visited = set()
    while waiting:
        visited.add(number := waiting.pop())
        page = os.pread(file, page_size, (number - 1) * page_size)
        if not page or page[0] not in (*_INTERIOR, *_LEAF):
            continue
        kind, count, content, last_child = _HEADER.unpack_from(page)
        pointers = _HEADER.size if kind in _INTERIOR else _LEAF_HEADER_BYTES
        yield page[pointers + 2 * count : content].strip(b"\0")
        if kind in _INTERIOR:
            cells = struct.unpack_from(f">{count}H", page, pointers)
            children = {last_child, *(int.from_bytes(page[cell : cell + 4]) for cell in cells)}
            waiting |= children - visited


def _rebuild(database: Database, kind: str, name: str) -> None:
    """Its old pages are freed, and so overwritten."""
    with database.reading() as connection:
        quoted = connection.dialect.identifier_preparer.quote(name)
        steps = [f"REINDEX {quoted}"]
        if kind == "table":
            steps = [
                f"CREATE TABLE rebuilt AS SELECT * FROM {quoted}",
                f"DELETE FROM {quoted}",
                f"INSERT INTO {quoted} SELECT * FROM rebuilt",
                "DROP TABLE rebuilt",
            ]
        connection.detach()  # the pool must not lend it out again without its foreign keys
        for statement in ("PRAGMA foreign_keys = OFF", "BEGIN IMMEDIATE", *steps):
            connection.exec_driver_sql(statement)
