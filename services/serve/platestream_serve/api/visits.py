"""Routes for visits, occupancy and statistics."""

from datetime import date, datetime, timedelta
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse

from platestream_serve.api.backend import CurrentBackend, CurrentCaller, PassId
from platestream_serve.api.routes import needs
from platestream_serve.api.spreadsheets import csv_response, every_page
from platestream_serve.history import visits
from platestream_serve.history.records import Page, StoredPass
from platestream_serve.history.statistics import MAX_DAYS, Statistics, statistics_of
from platestream_serve.history.visits import Visit, VisitFilter, VisitSearch
from platestream_serve.site.permissions import Permission
from platestream_shared.definitions import Name
from platestream_shared.errors import NotFound
from platestream_shared.tables import escape_plate, local_time

router = APIRouter(prefix="/v1", tags=["visits"])

COLUMNS = "text site state entered exited timezone minutes inexact overstayed entry exit".split()


@router.get("/visits")
@needs(Permission.VIEW)
def search_visits(
    backend: CurrentBackend, caller: CurrentCaller, wanted: Annotated[VisitSearch, Query()]
) -> Page[Visit]:
    wanted.log(backend.database, caller, "search visits")
    with backend.database.reading() as connection:
        return wanted.run(connection, backend.layouts.current(connection), caller)


@router.get("/visits/unmatched-exits")
@needs(Permission.VIEW)
def unmatched_exits(
    backend: CurrentBackend, caller: CurrentCaller, wanted: Annotated[VisitSearch, Query()]
) -> Page[StoredPass]:
    """Exits that have ended no visit."""
    wanted.log(backend.database, caller, "search visits")
    with backend.database.reading() as connection:
        return wanted.unmatched_exits(connection, backend.layouts.current(connection), caller)


@router.get("/visits.csv", response_class=StreamingResponse)
@needs(Permission.REPORT)
def export_visits(
    backend: CurrentBackend, caller: CurrentCaller, wanted: Annotated[VisitFilter, Query()]
) -> StreamingResponse:
    wanted.log_export(backend.database, caller, "export visits")
    layout = backend.layouts.current()
    search = VisitSearch(**dict(wanted))

    def row_of(visit: Visit) -> dict[str, object]:
        zone = layout.clock_of(visit.site)
        seconds = visit.dwell_seconds
        return dict(visit) | {
            "text": escape_plate(visit.printed or visit.text),
            "entered": local_time(visit.entered, zone),
            "exited": visit.exited and local_time(visit.exited, zone),
            "timezone": str(zone),
            "minutes": None if seconds is None else round(seconds / 60),
        }

    return csv_response("visits.csv", COLUMNS, every_page(backend, caller, search, row_of))


@router.post("/visits/{id}/close")
@needs(Permission.OPERATE)
def close_visit(backend: CurrentBackend, caller: CurrentCaller, id: PassId) -> Visit:
    """By its entry's id, for a vehicle that has left unseen."""
    return backend.database.write(lambda connection: visits.close(connection, caller, id))


@router.get("/occupancy")
@needs(Permission.VIEW)
def occupancy(backend: CurrentBackend, caller: CurrentCaller) -> dict[str, int]:
    """For each site, the vehicles that have entered and not left."""
    with backend.database.reading() as connection:
        counts = visits.occupancy_by_site(connection, backend.layouts.current(connection))
    return {site: count for site, count in counts.items() if caller.sees(site)}


@router.get("/statistics")
@needs(Permission.REPORT)
def statistics(
    backend: CurrentBackend,
    caller: CurrentCaller,
    site: Name = "main",
    days: Annotated[int, Query(ge=1, le=MAX_DAYS)] = 1,
    last_day: Annotated[date | None, Query(ge=date(2000, 1, 1), le=date(2999, 1, 1))] = None,
) -> Statistics:
    """Traffic, occupancy and stays in the `days` up to `last_day`, which is today unless given."""
    with backend.database.reading() as connection:
        layout = backend.layouts.current(connection)
        if site not in layout.sites_seen_by(caller):
            raise NotFound("site")
        zone = layout.clock_of(site)
        first = (last_day or datetime.now(zone).date()) - timedelta(days - 1)
        return statistics_of(connection, site, zone, first, days)
