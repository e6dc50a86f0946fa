"""Backing a site up while it runs."""

import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo, is_zipfile

import msgpack
from sqlalchemy import Table

from platestream.operating.archive import (
    MANIFEST,
    PLACES,
    SITE_FILE,
    Manifest,
    StoredTable,
    member_of,
)
from platestream.operating.files import whole_file
from platestream.runtime.private_redis import ADDRESS_FILE
from platestream.runtime.system import LOCK_FILE
from platestream_serve.db.database import FILE, SPARE_BYTES, Database, latest_revision
from platestream_serve.db.snapshot import Snapshot, holds_pictures, snapshot_of
from platestream_shared.config import load_config
from platestream_shared.errors import SetupError, explained

MAX_KEY_BYTES = 10**6
"""A larger file in the data folder is somebody's own, and no token or key."""


def back_up(
    file: Path, database: Database, site_file: Path | None, places: Mapping[str, Path]
) -> Manifest:
    """`places` are the values of those settings of `PLACES` that the site has."""
    files = dict(_files_of(site_file, places))
    token = os.environ.get("PLATESTREAM_TOKEN", "").strip()
    with whole_file(file) as output, ZipFile(output, "w", strict_timestamps=False) as archive:
        if token:  # it stands in for the file
            files.pop(name := f"{PLACES['data_dir']}/token", None)
            archive.writestr(name, f"{token}\n")
        for name, path in files.items():
            with explained(path):
                content = path.read_bytes()
            archive.writestr(name, content)
        check_room = _room_check(file, places["data_dir"])
        with snapshot_of(database) as snapshot:
            created = datetime.now(UTC)
            if snapshot.revision > latest_revision():
                raise SetupError("a later release has written the database: back up with that one")
            tables = {t.name: _store(archive, snapshot, t, check_room) for t in snapshot.tables}
        manifest = Manifest(
            release=version("platestream"),
            revision=snapshot.revision,
            created=created,
            database="sqlite" if database.file else "postgresql",
            tables=tables,
            settings=list(places),
            upload_folders=list(_upload_folders(site_file)) if site_file else [],
        )
        archive.writestr(MANIFEST, manifest.model_dump_json(indent=1))
    return manifest


def _store(
    archive: ZipFile, snapshot: Snapshot, table: Table, check_room: Callable[[], None]
) -> StoredTable:
    member = ZipInfo(member_of(table.name))
    count = 0
    member.compress_type = ZIP_STORED if holds_pictures(table) else ZIP_DEFLATED
    member.compress_level = 1
    with archive.open(member, "w", force_zip64=True) as output:
        for rows in snapshot.batches(table):
            check_room()
            output.write(msgpack.packb(rows))
            count += len(rows)
    return StoredTable(columns=table.c.keys(), rows=count)


def _room_check(file: Path, data_dir: Path) -> Callable[[], None]:
    """A full disk under the data folder would keep every gate shut."""
    shared = data_dir.exists() and data_dir.stat().st_dev == file.parent.stat().st_dev

    def check() -> None:
        if shared and shutil.disk_usage(file.parent).free < SPARE_BYTES:
            raise SetupError(f"{file}: it would fill the site's own disk; put it on another")

    return check


def _files_of(site_file: Path | None, places: Mapping[str, Path]) -> Iterator[tuple[str, Path]]:
    """Each with its name in the ZIP."""
    if site_file:
        yield SITE_FILE, site_file
    for setting, place in places.items():
        with explained(place):
            if setting == "data_dir":
                found = _tokens_and_keys(place)
            elif place.is_dir():
                found = [path for path in place.iterdir() if path.is_file()]
            else:
                found = [place]
        for path in found:
            yield str(PLACES[setting] / path.relative_to(place)), path


def _tokens_and_keys(data_dir: Path) -> list[Path]:
    """Not Redis's files: what is under way now would be stale when it is restored."""
    small = [
        path
        for path in (data_dir.iterdir() if data_dir.exists() else ())
        if not path.name.startswith((FILE, "."))
        and path.name not in (LOCK_FILE, ADDRESS_FILE)
        and path.is_file()
        and path.stat().st_size <= MAX_KEY_BYTES
        and not is_zipfile(path)  # an earlier backup
    ]
    # Release 0.1.0 noted there which uploads it had read.
    return [*small, *data_dir.glob("uploads/*.sqlite"), *data_dir.glob("uploads/*.sqlite-wal")]


def _upload_folders(site_file: Path) -> Iterator[str]:
    for camera in load_config(site_file).cameras:
        source = Path(camera.source.get_secret_value())
        if camera.is_path and source.is_relative_to(site_file.parent):
            relative = source.relative_to(site_file.parent)
            if not relative.is_absolute() and ".." not in relative.parts and source.is_dir():
                yield str(relative)
