"""A site's traffic, occupancy and stays, by the hour or by the day of its own time zone."""

from bisect import bisect_right
from datetime import date, datetime, time, timedelta, tzinfo
from typing import Any

from sqlalchemy import ColumnElement, Connection, case, func, literal_column, select

from platestream_serve.db.schema import moment_of, now, passes, stamp, unindexed
from platestream_serve.history.visits import occupancy
from platestream_shared.results import Model

MAX_DAYS = 31
QUARTER_MS = 15 * 60_000
"""Every zone's hours begin on a quarter, so the database need know nothing of zones."""
STAY_MINUTES = (15, 30, 60, 120, 240, 480, 1440)
"""Where one class of stays ends and the next begins."""


class Interval(Model):
    start: datetime
    passes: int = 0
    entries: int = 0
    exits: int = 0
    occupancy: int = 0
    """The highest of the counts at its quarter hours."""


class Statistics(Model):
    site: str
    timezone: str
    intervals: list[Interval]
    """Hours for one day, and else days. Those that are still to come are left out."""
    stays: list[int]
    """The visits that an exit ended, in the classes of `STAY_MINUTES`."""
    mean_stay_seconds: float | None
    overstays: int
    """Of the visits that ended in the period, or have not ended."""
    present: int

    def total(self, what: str) -> int:
        return sum(getattr(interval, what) for interval in self.intervals)

    @property
    def peak(self) -> int:
        return max((interval.occupancy for interval in self.intervals), default=0)


def statistics_of(
    connection: Connection, site: str, zone: tzinfo, first: date, days: int
) -> Statistics:
    midnights = [
        stamp(datetime.combine(first + timedelta(day), time(), zone)) for day in range(days + 1)
    ]
    start, end = midnights[0], midnights[-1]
    starts = midnights[:-1] if days > 1 else list(range(start, end, 4 * QUARTER_MS))
    starts = [moment for moment in starts if moment <= now()]
    intervals = [Interval(start=moment_of(moment).astimezone(zone)) for moment in starts]
    arrivals = _arrivals(connection, site, start)
    endings = _endings(connection, site, start)
    inside = present = occupancy(connection).get(site, 0)
    # Backwards from those who are inside now, so that nothing before the period is read.
    latest = max([now() // QUARTER_MS, *arrivals, *endings])
    for quarter in sorted({latest, *arrivals, *endings, *(s // QUARTER_MS for s in starts)})[::-1]:
        row = arrivals.get(quarter)
        at_its_end = inside
        inside += endings.get(quarter, 0) - (row.visits if row else 0)
        if intervals and quarter * QUARTER_MS < end:
            interval = intervals[bisect_right(starts, quarter * QUARTER_MS) - 1]
            interval.occupancy = max(interval.occupancy, inside, at_its_end)
            if row:
                interval.passes += row.passes
                interval.entries += row.entries
                interval.exits += row.exits
    stays, mean, overstays = _stays(connection, site, start, end)
    staying = select(func.count()).where(
        passes.c.visit == "present", passes.c.overstayed, unindexed(passes.c.site) == site
    )
    return Statistics(
        site=site,
        timezone=str(zone),
        intervals=intervals,
        stays=stays,
        mean_stay_seconds=mean,
        overstays=overstays + connection.execute(staying).scalar_one(),
        present=present,
    )


def _count(condition: ColumnElement[bool]) -> ColumnElement[int]:
    return func.count(case((condition, 1)))


def _quarter(moment: ColumnElement[int]) -> ColumnElement[int]:
    return moment.op("/")(literal_column(str(QUARTER_MS))).label("quarter")


def _arrivals(connection: Connection, site: str, start: int) -> dict[int, Any]:
    quarter = _quarter(passes.c.first_seen)
    column = passes.c
    query = select(
        quarter,
        func.count().label("passes"),
        _count((column.role == "entry") & ~column.wrong_way).label("entries"),
        _count((column.role == "exit") & ~column.wrong_way).label("exits"),
        _count((column.visit == "present") | column.ended.is_not(None)).label("visits"),
    ).where(column.site == site, column.first_seen >= start)
    return {row.quarter: row for row in connection.execute(query.group_by(quarter))}


def _endings(connection: Connection, site: str, start: int) -> dict[int, int]:
    quarter = _quarter(passes.c.ended)
    query = select(quarter, func.count()).where(passes.c.site == site, passes.c.ended >= start)
    return {number: count for number, count in connection.execute(query.group_by(quarter))}  # noqa: C416


def _stays(
    connection: Connection, site: str, start: int, end: int
) -> tuple[list[int], float | None, int]:
    """The classes, the mean in seconds, and how many overstayed."""
    stay = passes.c.exited - passes.c.first_seen
    shorter = [_count(stay < minutes * 60_000) for minutes in STAY_MINUTES]
    query = select(func.avg(stay), _count(passes.c.overstayed), *shorter, func.count(stay))
    ended = passes.c.site == site, passes.c.ended >= start, passes.c.ended < end
    mean, overstays, *running = connection.execute(query.where(*ended)).one()
    classes = [count - before for before, count in zip([0, *running], running, strict=False)]
    return classes, None if mean is None else float(mean) / 1000, overstays
