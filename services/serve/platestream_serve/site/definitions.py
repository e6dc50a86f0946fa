"""Definitions in the database, and following them and the site file as they change."""

import logging
import threading
from collections import defaultdict
from contextlib import suppress
from typing import Any
from zoneinfo import ZoneInfo

from pydantic import SecretStr, ValidationError
from sqlalchemy import Connection, Row, delete, func, insert, select

from platestream_serve.db.database import Database
from platestream_serve.db.schema import definitions
from platestream_serve.history import outbox
from platestream_serve.history.records import RequestModel
from platestream_serve.site import audit
from platestream_serve.site.layout import KINDS, Kind, Layout
from platestream_serve.site.permissions import Caller, Forbidden
from platestream_shared.config import MAX_ITEMS, Config
from platestream_shared.definitions import (
    FORGET_AFTER,
    Camera,
    Capacity,
    Gate,
    Name,
    Named,
    Webhook,
)
from platestream_shared.durations import Duration
from platestream_shared.errors import (
    Conflict,
    InputError,
    NotFound,
    SetupError,
    Unavailable,
    explained,
)

log = logging.getLogger(__name__)

MASK = str(SecretStr("any"))
NETWORK = ("rtsp://", "rtsps://", "http://", "https://")
# A change replaces its row, and ids only grow, so any change shows in one of these two. Changes
# take turns, so none with a lower id is committed later.
_REVISION = select(func.max(definitions.c.id), func.count())


class SiteRules(RequestModel):
    capacity: Capacity | None = None
    max_stay: Duration | None = None
    forget_after: Duration = FORGET_AFTER
    exempt: list[Name] = []


class Layouts:
    """The layout of the moment, for one process."""

    def __init__(self, database: Database | None, config: Config) -> None:
        self.database = database
        self.latest = Layout(config)
        self._revision: object = None
        self._parsed: dict[int, tuple[object, Named | None]] = {}
        self._lock = threading.Lock()

    def current(self, connection: Connection | None = None) -> Layout:
        """The same object until something changes."""
        if connection is None:
            if self.database:
                with self.database.reading() as connection:
                    return self.current(connection)
            return self.latest
        with self._lock:
            if (revision := tuple(connection.execute(_REVISION).one())) != self._revision:
                self.latest = Layout(self.latest.config, self._stored(connection))
                self._revision = revision
                for problem in self.latest.problems():
                    log.error("%s", problem)
        return self.latest

    def adopt(self, config: Config) -> None:
        """Take on a site file, unless it names what is not there."""
        with suppress(Unavailable):
            self.current()
        with self._lock:
            layout = Layout(config, self.latest.stored)
            complete = self._revision is not None  # else the database may have what seems missing
            own = [p for p in layout.problems() if layout.in_file(p.kind, p.name)]
            if own and complete:
                raise SetupError("\n".join(map(str, own[:10])))
            self.latest = layout

    def _stored(self, connection: Connection) -> dict[Kind, list[Named]]:
        """A row never changes, so among thousands only the new ones are parsed."""
        found = defaultdict(list)
        known = self._parsed
        self._parsed = {}
        for row in connection.execute(select(definitions).order_by(definitions.c.name)):
            body, item = known.get(row.id, (None, None))
            if body != row.body:  # ids can come again when a backup is restored
                item = _parsed(row)
            self._parsed[row.id] = row.body, item
            if item:
                found[row.kind].append(item)
        return found


def put(
    connection: Connection,
    layout: Layout,
    caller: Caller,
    kind: Kind,
    given: dict[str, Any],
    *,
    new: bool = False,
) -> Named:
    """Add or replace. A secret that is given as it was shown, masked, stays what it is."""
    one = kind.removesuffix("s")
    old = layout.of(kind).get(given["name"])
    if old and new:
        raise Conflict(f"there is a {one} called {old.name} already")
    if old:
        caller.must_own(layout.sites_of(old))
    with explained(one):
        item = KINDS[kind].model_validate(_unmasked(given, old and _revealed(old.model_dump())))
    caller.must_own(layout.sites_of(item))
    if isinstance(item, Camera) and not item.source.get_secret_value().startswith(NETWORK):
        raise InputError(
            "source: it must begin with rtsp://, rtsps://, http:// or https://; "
            "files, folders and devices can be named only in the site file"
        )
    if isinstance(item, Gate) and item.mqtt and not item.mqtt.url and caller.sites is not None:
        raise Forbidden("the shared MQTT broker reaches every site's gates: give this one's own")
    if isinstance(item, Webhook) and item.only == "allowed" and not item.cameras:
        raise InputError("cameras: with `only: allowed`, name those whose vehicles it opens for")
    if not old and len(layout.of(kind)) >= MAX_ITEMS[kind]:
        raise Conflict(f"there may be at most {MAX_ITEMS[kind]} {kind}")
    _replace(connection, layout, kind, item.name, item)
    audit.record(connection, caller.name, f"set {one}", name=item.name)
    return item


def remove(connection: Connection, layout: Layout, caller: Caller, kind: Kind, name: str) -> None:
    one = kind.removesuffix("s")
    old = layout.seen_by(caller, kind).get(name)
    if old is None:
        raise NotFound(one)
    caller.must_own(layout.sites_of(old))
    _replace(connection, layout, kind, name, None)
    outbox.forget(connection, f"{one} {name}")
    audit.record(connection, caller.name, f"delete {one}", name=name)


def _replace(
    connection: Connection, layout: Layout, kind: Kind, name: str, item: Named | None
) -> None:
    if layout.in_file(kind, name):
        raise Conflict("the site file defines it: change it there, and send SIGHUP")
    others = [other for other in layout.stored.get(kind, ()) if other.name != name]
    after = Layout(layout.config, {**layout.stored, kind: [*others, item] if item else others})
    known = {(problem.kind, problem.name) for problem in layout.problems()} - {(kind, name)}
    for problem in after.problems():
        if (problem.kind, problem.name) == (kind, name):
            raise InputError(str(problem))
        if (problem.kind, problem.name) not in known:
            raise Conflict(f"that would break {problem}")
    connection.execute(delete(definitions).filter_by(kind=kind, name=name))
    if item:
        body = _revealed(item.model_dump(exclude_defaults=True))
        connection.execute(insert(definitions), {"kind": kind, "name": name, "body": body})


def _parsed(row: Row[Any]) -> Named | None:
    try:
        return KINDS[row.kind].model_validate(row.body, extra="ignore")
    except KeyError, ValidationError:  # a later release has written it
        log.error("%r of the database's %s is not understood, and left out", row.name, row.kind)
        return None


def _revealed(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _revealed(each) for name, each in value.items()}
    if isinstance(value, SecretStr):
        return value.get_secret_value()
    return str(value) if isinstance(value, ZoneInfo) else value


def _unmasked(given: Any, old: Any, depth: int = 3) -> Any:
    if isinstance(given, dict) and depth:
        known = old if isinstance(old, dict) else {}
        if given.get("url", MASK) not in (MASK, known.get("url")):
            known = {}  # else a stored password could be sent to any address
        return {name: _unmasked(each, known.get(name), depth - 1) for name, each in given.items()}
    if given == MASK and not isinstance(old, str):
        raise InputError(
            f"{MASK} stands for a stored secret, and a new address needs its secrets again"
        )
    return old if given == MASK else given
