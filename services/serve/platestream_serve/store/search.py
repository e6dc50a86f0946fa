"""Finding passes, newest first, a page at a time."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field
from sqlalchemy import Connection, Row, Select, Table, func, or_, select, tuple_

from platestream_serve.store.passes import trigrams_of
from platestream_serve.store.records import Given, Page, PlateText, StoredPass, look_of
from platestream_serve.store.schema import entries, lists, passes, stamp, trigrams
from platestream_shared.alphabet import LETTERS, fold
from platestream_shared.config import Name

Moment = Annotated[datetime, AfterValidator(lambda t: t if t.tzinfo else t.replace(tzinfo=UTC))]


class Paging(Given):
    after: Annotated[str, Field(pattern=r"^-?[0-9]{1,16}\.[0-9a-z]{1,64}$")] | None = None
    limit: Annotated[int, Field(ge=1, le=1000)] = 50

    def rows(
        self, connection: Connection, query: Select[Any], by: Table = passes
    ) -> tuple[Sequence[Row[Any]], str | None]:
        """A page of `query`, and where the next one begins."""
        if self.after:
            time, _, id = self.after.partition(".")
            query = query.where(tuple_(by.c.first_seen, by.c.id) < (int(time), id))
        newest_first = query.order_by(by.c.first_seen.desc(), by.c.id.desc())
        rows = connection.execute(newest_first.limit(self.limit + 1)).all()
        page = rows[: self.limit]
        return page, f"{page[-1].first_seen}.{page[-1].id}" if len(rows) > self.limit else None


class Filter(Given):
    text: PlateText | None = None
    match: Literal["exact", "partial", "look-alike"] = "exact"
    camera: Name | None = None
    since: Moment | None = None
    until: Moment | None = None
    list: Name | None = None


class Search(Filter, Paging):
    def run(self, connection: Connection) -> Page[StoredPass]:
        query, by = self._by_text()
        if self.camera:
            query = query.where(passes.c.camera == self.camera)
        if self.since:
            query = query.where(by.c.first_seen >= stamp(self.since))
        if self.until:
            query = query.where(by.c.first_seen < stamp(self.until))
        if self.list:
            listed = entries.join(lists)
            exactly = select(entries.c.plate).select_from(listed).where(lists.c.name == self.list)
            alike = exactly.with_only_columns(entries.c.look).where(lists.c.look_alikes)
            query = query.where(or_(passes.c.text.in_(exactly), passes.c.look.in_(alike)))
        rows, rest = self.rows(connection, query, by)
        return Page[StoredPass](items=list(map(StoredPass.of, rows)), next=rest)

    def _by_text(self) -> tuple[Select[Any], Table]:
        query, text = select(passes), self.text
        if not text:
            return query, passes
        if self.match == "exact":
            return query.where(passes.c.text == text), passes
        if self.match == "look-alike":
            return query.where(passes.c.look == look_of(text)), passes
        if len(text) < 3:  # so common that the newest passes soon fill a page
            folded = func.replace(func.replace(passes.c.text, "O", "0"), "I", "1")
            return query.where(folded.contains(fold(text))), passes
        # Letters are rarer than digits, and a plate's end varies more than its start.
        rarest = max(reversed(trigrams_of(text)), key=lambda t: sum(c in LETTERS for c in t))
        query = query.join(trigrams, trigrams.c.id == passes.c.id)
        wanted = trigrams.c.trigram == rarest, trigrams.c.folded.contains(fold(text))
        return query.where(*wanted), trigrams
