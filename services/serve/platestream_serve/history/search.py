"""Finding passes, newest first, a page at a time."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import Field
from sqlalchemy import ColumnElement, Connection, Row, Select, Table, case, or_, select, tuple_

from platestream_serve.db.database import Database
from platestream_serve.db.schema import (
    IS_LONG,
    LONG_PASS_MS,
    PATTERN,
    entries,
    lists,
    of_plate,
    passes,
    trigrams,
    unindexed,
)
from platestream_serve.history.passes import trigrams_of
from platestream_serve.history.periods import Moment, Period
from platestream_serve.history.records import Page, PatternText, RequestModel, StoredPass, one_page
from platestream_serve.history.spelling import (
    fits_in_sql,
    fixed_parts,
    gaps_agree,
    is_pattern,
    key_of,
    look_in_sql,
    look_of,
)
from platestream_serve.site import audit
from platestream_serve.site.layout import Layout
from platestream_serve.site.permissions import Caller
from platestream_shared.alphabet import LETTERS
from platestream_shared.definitions import Name
from platestream_shared.results import Colour, PlateColour, Reason, VehicleType

Likeness = Literal["exact", "partial", "look-alike"]


class Paging(RequestModel):
    after: Annotated[str, Field(pattern=r"^-?[0-9]{1,16}\.[0-9a-z]{1,64}$")] | None = None
    limit: Annotated[int, Field(ge=1, le=1000)] = 50

    def rows(
        self, connection: Connection, query: Select[Any], by: Table = passes
    ) -> tuple[Sequence[Row[Any]], str | None]:
        """A page of `query`, and where the next one begins."""
        return self.page_of(self.fetch(connection, query, by))

    def fetch(self, connection: Connection, query: Select[Any], by: Table) -> Sequence[Row[Any]]:
        """One more than a page, which shows whether there is another."""
        if self.after:
            time, _, id = self.after.partition(".")
            query = query.where(tuple_(by.c.first_seen, by.c.id) < (int(time), id))
        newest_first = query.order_by(by.c.first_seen.desc(), by.c.id.desc())
        return connection.execute(newest_first.limit(self.limit + 1)).all()

    def page_of(self, rows: Sequence[Row[Any]]) -> tuple[Sequence[Row[Any]], str | None]:
        return one_page(rows, self.limit, lambda row: f"{row.first_seen}.{row.id}")


class PlateFilter(RequestModel):
    text: PatternText | None = None
    match: Likeness = "exact"
    site: Name | None = None
    since: Moment | None = None
    until: Moment | None = None
    """Without a zone, each site's own. A day or a minute is included whole."""

    def at_sites(self, caller: Caller, site: ColumnElement[str]) -> list[ColumnElement[bool]]:
        conditions = [site == self.site] if self.site else []
        return conditions if caller.sites is None else [*conditions, site.in_(caller.sites)]

    def period(self, layout: Layout, caller: Caller) -> Period:
        sites = [self.site] if self.site else caller.sites or layout.site_names
        zones = {site: layout.clock_of(site) for site in sites}
        return Period(self.since, self.until, zones, layout.clock_of(None))

    def log(self, database: Database, caller: Caller, action: str) -> None:
        """A search that asks for nothing is only the opening of a page."""
        if (asked := self._asked()).keys() - {"match"}:
            audit.note_look(database, caller.name, action, asked.pop("text", None), **asked)

    def log_export(self, database: Database, caller: Caller, action: str) -> None:
        asked = self._asked()
        audit.note(database, caller.name, action, asked.pop("text", None), **asked)

    def _asked(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True, exclude={"after", "limit"})


class Filter(PlateFilter):
    """`since` and `until` find the passes that were in view at any time between them."""

    camera: Name | None = None
    list: Name | None = None
    reason: Reason | None = None
    doubtful: bool = False
    """Only those that are neither confirmed nor corrected."""
    vehicle_type: VehicleType | None = None
    vehicle_colour: Colour | None = None
    plate_colour: PlateColour | None = None


class Search(Filter, Paging):
    def run(self, connection: Connection, layout: Layout, caller: Caller) -> Page[StoredPass]:
        query, by = self._query(connection, caller)
        period = self.period(layout, caller)
        query = query.where(*period.overlaps(by.c.first_seen, passes.c.last_seen))
        if period.start is None:
            rows = self.fetch(connection, query, by)
        else:
            # Only a long pass can reach into the period from further back, and those have an index.
            earliest = period.start - LONG_PASS_MS
            rows = self.fetch(connection, query.where(by.c.first_seen >= earliest), by)
            if len(rows) <= self.limit:
                rows = [*rows, *self._long_passes(connection, query, by, earliest)]
        page, rest = self.page_of(rows)
        return Page[StoredPass](items=list(map(StoredPass.of, page)), next=rest)

    def _query(self, connection: Connection, caller: Caller) -> tuple[Select[Any], Table]:
        query, by = by_text(self.text, self.match)
        narrowed = self.text or self.camera or self.reason or self.doubtful
        # The first trait's index serves, unless something rarer is asked for.
        for trait in ("vehicle_colour", "plate_colour", "vehicle_type"):
            if wanted := getattr(self, trait):
                column = unindexed(passes.c[trait]) if narrowed else passes.c[trait]
                query = query.where(column == wanted)
                narrowed = True
        site = unindexed(passes.c.site) if narrowed else passes.c.site
        query = query.where(*self.at_sites(caller, site))
        if self.camera:
            query = query.where(passes.c.camera == self.camera)
        if self.list:
            query = query.where(_on_list(connection, self.list))
        if self.reason:
            query = query.where(passes.c.reason == self.reason)
        if self.doubtful:
            query = query.where(~passes.c.confirmed, ~passes.c.corrected)
        return query, by

    def _long_passes(
        self, connection: Connection, query: Select[Any], by: Table, before: int
    ) -> Sequence[Row[Any]]:
        # Adding nothing keeps the database from walking all of history by `first_seen`.
        lasting = IS_LONG, passes.c.last_seen > before, passes.c.first_seen + 0 < before
        starts = list(connection.scalars(select(passes.c.first_seen).where(*lasting)))
        if not starts:
            return []
        return self.fetch(connection, query.where(by.c.first_seen.in_(starts)), by)


def by_text(text: str | None, match: Likeness = "exact") -> tuple[Select[Any], Table]:
    """The query, and the table whose index gives its order."""
    query = select(passes)
    if not text:
        return query, passes
    if match == "look-alike" and is_pattern(text):
        return query.where(_commonly(fits_in_sql(passes.c.look, look_of(text)))), passes
    if match == "look-alike":
        return query.where(passes.c.look == look_of(text)), passes
    if match == "exact" and not is_pattern(text):
        return query.where(of_plate(text)), passes
    pattern = f"*{key_of(text)}*" if match == "partial" else key_of(text)
    known = [trigram for part in fixed_parts(pattern) for trigram in trigrams_of(part)]
    if not known:  # so common that the newest passes soon fill a page
        return query.where(_commonly(fits_in_sql(passes.c.identity, pattern))), passes
    # Letters are rarer than digits, and a plate's end varies more than its start.
    rarest = max(reversed(known), key=lambda trigram: sum(c in LETTERS for c in trigram))
    wanted = trigrams.c.trigram == rarest, fits_in_sql(trigrams.c.folded, pattern)
    return query.join(trigrams, trigrams.c.id == passes.c.id).where(*wanted), trigrams


def _commonly(condition: ColumnElement[bool]) -> ColumnElement[bool]:
    """The same, in a form that PostgreSQL expects to hold often, so it begins with the newest.

    It tries a bare LIKE on a hundred sample plates. If none fits, it reads and sorts every pass.
    """
    return case((condition, 1), else_=0) > 0


def _on_list(connection: Connection, name: str) -> ColumnElement[bool]:
    """The passes whose plate the list names, at whatever time."""
    own = select(entries.c.look).join(lists).where(lists.c.name == name)
    fitting = own.where(
        entries.c.look == passes.c.look,
        or_(lists.c.look_alikes, entries.c.identity == passes.c.identity),
        gaps_agree(entries.c.gap, passes.c.gap),
        or_(lists.c.kind != "allow", passes.c.reason.is_(None)),
    )
    # The first test adds nothing but lets the database use its index.
    wanted: list[ColumnElement[bool]] = [passes.c.look.in_(own) & fitting.exists()]
    patterns = own.where(entries.c.look == PATTERN)
    if connection.execute(patterns.limit(1)).first():
        alike = lists.c.look_alikes & fits_in_sql(passes.c.look, look_in_sql(entries.c.identity))
        fits = or_(fits_in_sql(passes.c.identity, entries.c.identity), alike)
        wanted.append(patterns.where(fits).exists())
    return or_(*wanted)
