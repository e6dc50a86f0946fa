"""One pass and its pictures, for a caller who may be limited to sites."""

from typing import Literal

from sqlalchemy import Connection

from platestream_serve.db.database import Database
from platestream_serve.history import passes
from platestream_serve.history.records import StoredPass
from platestream_serve.site import audit
from platestream_serve.site.permissions import Caller
from platestream_shared.errors import NotFound

PictureKind = Literal["picture", "crop"]


def visible_pass(connection: Connection, caller: Caller, id: str) -> StoredPass:
    """Another site's pass is as missing as one that never was."""
    stored = passes.find(connection, id)
    if stored is None or not caller.sees(stored.site):
        raise NotFound("pass")
    return stored


def view_picture(
    database: Database, caller: Caller, id: str, kind: PictureKind
) -> tuple[StoredPass, bytes]:
    """A crop shows only the text that stands beside it in every list, so it is not logged."""
    with database.reading() as connection:
        stored = visible_pass(connection, caller, id)
        data = passes.image(connection, id, kind)
    if data is None:
        raise NotFound("picture")
    if kind == "picture":
        audit.note_look(database, caller.name, "view picture", stored.text or None, id=id)
    return stored, data
