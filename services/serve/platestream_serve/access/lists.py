"""Allow, deny and watch lists in the database."""

import fnmatch
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import fields
from functools import lru_cache
from itertools import batched, pairwise
from operator import itemgetter
from typing import Annotated, Any, Self

from pydantic import Field, model_validator
from rapidfuzz.distance import Levenshtein
from sqlalchemy import (
    BindParameter,
    ColumnElement,
    Connection,
    Row,
    Select,
    Text,
    bindparam,
    delete,
    false,
    func,
    insert,
    or_,
    select,
    update,
)

from platestream_serve.access.entries import EntryRow, ListEntry, ListRules
from platestream_serve.access.matching import Entry
from platestream_serve.db import locks
from platestream_serve.db.schema import PATTERN, entries, lists
from platestream_serve.history.records import ListKind, Match, Page, RequestModel, one_page
from platestream_serve.history.spelling import fits_in_sql, key_of, look_in_sql, look_of
from platestream_serve.site.layout import Layout
from platestream_serve.site.permissions import Caller
from platestream_shared.definitions import Name
from platestream_shared.errors import Conflict, NotFound
from platestream_shared.identity import identity

MAX_LISTS, MAX_PATTERNS = 1000, 1000
NEAREST, MAX_ERRORS, MIN_CLUE_LENGTH = 3, 2, 3
BATCH = 5000
Sites = Annotated[list[Name], Field(max_length=1000)]
"""Without any, a list holds at every site."""

_COLUMNS = {"list": lists.c.name.label("list"), **dict(lists.c.items()), **dict(entries.c.items())}
_ENTRIES = select(*(_COLUMNS[field.name] for field in fields(Entry))).join_from(entries, lists)
_SIZE = (
    select(func.count()).where(entries.c.list_id == lists.c.id).scalar_subquery().label("entries")
)
_LOOK: BindParameter[str] = bindparam("look", type_=Text)
_ALIKE = _ENTRIES.where(
    entries.c.look.in_([_LOOK, PATTERN]),
    or_(entries.c.look == _LOOK, fits_in_sql(_LOOK, look_in_sql(entries.c.identity))),
).order_by(entries.c.id)
_OF_LOOKS = (
    _ENTRIES.add_columns(entries.c.look, entries.c.id)
    .where(entries.c.look.in_(bindparam("looks")))
    .order_by(entries.c.id)
)


class NewList(RequestModel):
    name: Name
    kind: ListKind
    look_alikes: bool = False
    sites: Sites = []

    @model_validator(mode="after")
    def _gates_are_exact(self) -> Self:
        if self.kind == "allow" and self.look_alikes:
            raise ValueError("an allow list may not match look-alikes")
        return self


class PlateList(NewList):
    id: int
    entries: int


def all_lists(connection: Connection, caller: Caller) -> list[PlateList]:
    rows = connection.execute(select(lists, _SIZE).order_by(lists.c.name))
    return [PlateList(**row._asdict()) for row in rows if _holds_for(caller, row)]


def visible_list(connection: Connection, caller: Caller, id: int) -> PlateList:
    row = connection.execute(select(lists, _SIZE).where(lists.c.id == id)).first()
    if row is None or not _holds_for(caller, row):
        raise NotFound("list")
    return PlateList(**row._asdict())


def _holds_for(caller: Caller, row: Row[Any]) -> bool:
    return not row.sites or caller.sees(*row.sites)


def get(connection: Connection, id: int) -> Row[Any]:
    if row := connection.execute(select(lists).filter_by(id=id)).first():
        return row
    raise NotFound("list")


def rules_of(connection: Connection, layout: Layout, id: int) -> ListRules:
    own = get(connection, id)
    zones = layout.zones_of(own.sites)
    zone = next(iter(zones)) if len(zones) == 1 else layout.config.timezone
    return ListRules(own.name, own.kind, zone, zoned=None not in zones)


def create(connection: Connection, new: NewList) -> int:
    names = connection.scalars(select(lists.c.name)).all()
    if new.name in names:
        raise Conflict("there is a list of this name")
    if len(names) >= MAX_LISTS:
        raise Conflict(f"there may be at most {MAX_LISTS} lists")
    id: int = connection.execute(insert(lists).returning(lists.c.id), dict(new)).scalar_one()
    return id


def limit_to(connection: Connection, id: int, sites: list[str]) -> None:
    connection.execute(update(lists).filter_by(id=id).values(sites=sites))


def remove(connection: Connection, id: int) -> None:
    connection.execute(delete(lists).filter_by(id=id))


def find_entries(
    connection: Connection,
    layout: Layout,
    list_id: int,
    *,
    search: str = "",
    text: str | None = None,
    after: int = 0,
    limit: int = 100,
) -> Page[ListEntry]:
    """`search` is any part of a plate or a label, and `text` any part of a plate."""
    zone = rules_of(connection, layout, list_id).zone
    query = _stored_in(list_id).where(entries.c.id > after)
    if text:
        query = query.where(_plate_holds(text))
    if search := search.replace("\0", "").strip():
        query = query.where(_plate_holds(search) | _label_holds(search))
    found = connection.execute(query.limit(limit + 1)).all()
    rows, rest = one_page(found, limit, lambda row: row.id)
    items = [ListEntry.of(row.id, EntryRow._make(row[1:]), zone) for row in rows]
    return Page[ListEntry](items=items, next=rest)


def _plate_holds(typed: str) -> ColumnElement[bool]:
    key = key_of(typed)
    return fits_in_sql(entries.c.identity, f"*{key}*") if key else false()


def _label_holds(typed: str) -> ColumnElement[bool]:
    # SQLite's LIKE and lower() know the cases of ASCII letters only.
    cases = ({letter, letter.lower(), letter.upper()} for letter in typed)
    pattern = "".join(f"({'|'.join(map(re.escape, sorted(forms)))})" for forms in cases)
    return entries.c.label.regexp_match(pattern)


def get_entry(connection: Connection, layout: Layout, list_id: int, id: int) -> ListEntry:
    zone = rules_of(connection, layout, list_id).zone
    if row := connection.execute(_stored_in(list_id).filter_by(id=id)).first():
        return ListEntry.of(id, EntryRow._make(row[1:]), zone)
    raise NotFound("entry")


def stored(connection: Connection, list_id: int, look: str | None = None) -> dict[int, EntryRow]:
    """A list's entries by their ids: all, or those of one `look`."""
    query = _stored_in(list_id)
    if look:
        query = query.filter_by(look=look)
    return {row[0]: EntryRow._make(row[1:]) for row in connection.execute(query).all()}


def _stored_in(list_id: int) -> Select[Any]:
    columns = (entries.c[name] for name in EntryRow._fields)
    return select(entries.c.id, *columns).filter_by(list_id=list_id).order_by(entries.c.id)


def add_entries(connection: Connection, list_id: int, rows: Sequence[EntryRow]) -> None:
    for batch in batched(rows, BATCH, strict=False):
        connection.execute(insert(entries).values(list_id=list_id), [r._asdict() for r in batch])
    _check_patterns(connection, rows)


def update_entries(connection: Connection, rows: Mapping[int, EntryRow]) -> None:
    change = update(entries).where(entries.c.id == bindparam("entry"))
    for batch in batched(rows, BATCH, strict=False):
        connection.execute(change, [rows[id]._asdict() | {"entry": id} for id in batch])
    _check_patterns(connection, rows.values())


def remove_entries(connection: Connection, ids: Sequence[int]) -> None:
    for batch in batched(ids, BATCH, strict=False):
        connection.execute(delete(entries).where(entries.c.id.in_(batch)))


def _check_patterns(connection: Connection, written: Iterable[EntryRow]) -> None:
    if any(row.look == PATTERN for row in written):
        locks.hold(connection, locks.PATTERNS, last=True)
        patterns = select(func.count()).where(entries.c.look == PATTERN)
        if connection.execute(patterns).scalar_one() > MAX_PATTERNS:
            raise Conflict(f"all lists together may hold at most {MAX_PATTERNS} patterns")


def entries_for(connection: Connection, text: str) -> list[Entry]:
    """All that could name this plate: those that look like it, or that it may fit."""
    return [Entry(*row) for row in connection.execute(_ALIKE, {"look": look_of(text)})]


def entries_for_each(connection: Connection, texts: Sequence[str]) -> dict[str, list[Entry]]:
    """`entries_for`, in one query."""
    looks = {text: look_of(text) for text in texts}
    by_look: dict[str, list[tuple[int, Entry]]] = defaultdict(list)
    for *columns, look, id in connection.execute(_OF_LOOKS, {"looks": [PATTERN, *looks.values()]}):
        by_look[look].append((id, Entry(*columns)))
    patterns = by_look.pop(PATTERN, [])
    fitting = _matcher(tuple(entry.plate for _, entry in patterns))
    found = {}
    for text, look in looks.items():
        own = by_look[look] + [patterns[place] for place in fitting(look)]
        found[text] = [entry for _, entry in sorted(own, key=itemgetter(0))]
    return found


@lru_cache(maxsize=1)
def _matcher(patterns: tuple[str, ...]) -> Callable[[str], list[int]]:
    """It gives the places of the patterns that a look fits."""
    fits = [re.compile(fnmatch.translate(look_of(pattern))).match for pattern in patterns]
    return lambda look: [place for place, fit in enumerate(fits) if fit(look)]


def nearest(connection: Connection, text: str, site: str | None) -> list[Match]:
    """For a guard to choose from: entries that hold this text, or differ from it a little."""
    look = look_of(text)
    if len(look) < MIN_CLUE_LENGTH:
        return []
    # Cut into one more piece than it may have errors, a text keeps one piece whole.
    errors = min(MAX_ERRORS, len(look) // 2 - 1)
    cuts = [len(look) * n // (errors + 1) for n in range(errors + 2)]
    clues = or_(*(entries.c.look.contains(look[a:b]) for a, b in pairwise(cuts)))
    every = connection.execute(select(lists.c.id, lists.c.sites))
    here = entries.c.list_id.in_([id for id, sites in every if not sites or site in sites])
    close = [
        id
        for id, other in connection.execute(select(entries.c.id, entries.c.look).where(here, clues))
        if look in other or Levenshtein.distance(look, other, score_cutoff=errors) <= errors
    ]
    found = [Entry(*r) for r in connection.execute(_ENTRIES.where(entries.c.id.in_(close[:1000])))]

    def distance(entry: Entry) -> tuple[int, int]:
        own = Levenshtein.distance(identity(text), identity(entry.plate))
        return Levenshtein.distance(look, look_of(entry.plate)), own

    best = sorted(found, key=distance)[:NEAREST]
    return [entry.match(exact=distance(entry) == (0, 0)) for entry in best]
