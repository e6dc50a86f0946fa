"""What time alone brings about at a site: overstays, a full car park, and the daily report."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import date, datetime, timedelta
from typing import Any

from sqlalchemy import Connection, Row, Select, delete, insert, select, update

from platestream_serve.db import locks
from platestream_serve.db.database import Database
from platestream_serve.db.schema import entries, lists, now, passes, site_states, unindexed
from platestream_serve.history import visits
from platestream_serve.history.notices import Notice
from platestream_serve.history.records import StoredPass
from platestream_serve.history.statistics import statistics_of
from platestream_serve.site.layout import Layout
from platestream_shared.definitions import Site
from platestream_shared.durations import spoken

REPORT_HOUR = 6


class SiteWatch:
    """Each is told once, however many workers look. It writes only when there is news."""

    def __init__(self, database: Database, tell: Callable[[Notice], None]) -> None:
        self.database, self._tell = database, tell

    def look(self, layout: Layout) -> bool:
        """Whether there was news. It tells only so many overstays at a time."""
        with self.database.reading() as connection:
            overstays = any(connection.execute(late).first() for _, late in _overstays(layout))
            changes = any(_changes_of_fullness(connection, layout))
            reports = dict(_reports(connection, layout))
        if not (overstays or changes or reports):
            return False
        with self.database.writing(locks.SITE_STATES) as connection:
            self._tell_overstays(connection, layout)
            for site, full in list(_changes_of_fullness(connection, layout)):
                _remember(connection, site.name, full=full)
                if full:
                    reason = f"all {site.capacity} spaces are taken"
                    self._tell(Notice(kind="full", site=site.name, reason=reason))
            for name, day in list(_reports_due(connection, layout)):
                if notice := reports.get((name, day)):
                    _remember(connection, name, reported=day.isoformat())
                    self._tell(notice)
        return True

    def _tell_overstays(self, connection: Connection, layout: Layout) -> None:
        for limit, late in _overstays(layout):
            reason = f"more than {spoken(limit / 1000)}"
            rows = connection.execute(locks.free(late)).all()
            for entry in map(StoredPass.of, rows):
                connection.execute(update(passes).filter_by(id=entry.id).values(overstayed=True))
                self._tell(
                    Notice(kind="overstay", vehicle=entry.vehicle, site=entry.site, reason=reason)
                )


def _overstays(layout: Layout) -> Iterator[tuple[int, Select[Any]]]:
    """Each limit in milliseconds, with those past it. Sites with the same rules share a query."""
    by_rules = defaultdict(list)
    for site in layout.sites.values():
        if site.max_stay:
            rules = site.max_stay.milliseconds, site.forget_after.milliseconds, tuple(site.exempt)
            by_rules[rules].append(site.name)
    for (max_stay, forget_after, exempt), names in by_rules.items():
        yield max_stay, _staying_too_long(names, max_stay, forget_after, exempt)


def _staying_too_long(
    sites: list[str], max_stay: int, forget_after: int, exempt: tuple[str, ...]
) -> Select[Any]:
    late = select(passes).where(
        passes.c.visit == "present",
        passes.c.first_seen < now() - max_stay,
        passes.c.first_seen > now() - forget_after,
        unindexed(passes.c.site).in_(sites),
        ~passes.c.overstayed,
    )
    if exempt:
        permit = select(entries.c.id).join(lists).where(lists.c.name.in_(exempt))
        its_own = entries.c.look == passes.c.look, entries.c.identity == passes.c.identity
        in_force = entries.c.valid_until.is_(None) | (entries.c.valid_until > now())
        late = late.where(~permit.where(*its_own, in_force).exists())
    return late.limit(visits.AT_ONCE)


def _states(connection: Connection) -> dict[str, Row[Any]]:
    return {row.site: row for row in connection.execute(select(site_states))}


def _remember(connection: Connection, site: str, **news: Any) -> None:
    old = connection.execute(
        delete(site_states).filter_by(site=site).returning(site_states)
    ).first()
    known = old._asdict() if old else {"site": site, "full": False}
    connection.execute(insert(site_states), known | news)


def _changes_of_fullness(connection: Connection, layout: Layout) -> Iterator[tuple[Site, bool]]:
    limited = [(site, site.capacity) for site in layout.sites.values() if site.capacity]
    if not limited:
        return
    present = visits.occupancy(connection)
    states = _states(connection)
    for site, capacity in limited:
        full = present.get(site.name, 0) >= capacity
        if full != (site.name in states and states[site.name].full):
            yield site, full


def _reports_due(connection: Connection, layout: Layout) -> Iterator[tuple[str, date]]:
    targets = [*layout.alerts.values(), *layout.webhooks.values(), layout.config.mqtt]
    if not any(target and "report" in (target.events or ()) for target in targets):
        return
    states = _states(connection)
    for name in layout.site_names:
        day = (datetime.now(layout.clock_of(name)) - timedelta(1, hours=REPORT_HOUR)).date()
        if name not in states or (states[name].reported or "") < day.isoformat():
            yield name, day


def _reports(connection: Connection, layout: Layout) -> Iterator[tuple[tuple[str, date], Notice]]:
    for name, day in _reports_due(connection, layout):
        figures = statistics_of(connection, name, layout.clock_of(name), day, 1)
        report = figures.model_dump(mode="json")
        yield (name, day), Notice(kind="report", site=name, reason=day.isoformat(), report=report)
