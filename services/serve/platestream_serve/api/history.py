"""Routes for passes, and the stream of events."""

import asyncio
import json
from collections.abc import AsyncIterator, Sequence
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import HTMLResponse, StreamingResponse
from fastapi.sse import EventSourceResponse, ServerSentEvent

from platestream_serve.api.backend import CurrentBackend, CurrentCaller, PassId, found
from platestream_serve.api.credentials import identify, token_in
from platestream_serve.api.routes import needs
from platestream_serve.api.spreadsheets import csv_response, every_page
from platestream_serve.history import erasure, lookup
from platestream_serve.history.correcting import correct_pass
from platestream_serve.history.lookup import PictureKind
from platestream_serve.history.records import Page, PlateText, RequestModel, StoredPass, TypedPlate
from platestream_serve.history.search import Filter, Search
from platestream_serve.site.permissions import Permission
from platestream_shared.definitions import USUAL_EVENTS, Event
from platestream_shared.pictures import for_browsers
from platestream_shared.results import traits
from platestream_shared.tables import escape_plate, local_time

router = APIRouter(prefix="/v1", tags=["history"])

RECHECK_SECONDS, RECONNECT_MS = 10, 2000
PAGE_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'self'"
COLUMNS = (
    "id camera text read_text confidence confirmed first_seen last_seen direction region lists "
    "reason state printed site first_seen_local last_seen_local timezone "
    "vehicle_type vehicle_colour plate_colour"
).split()
LiveEvents = Annotated[Sequence[Event | Literal["erased"]], Query(min_length=1, max_length=20)]


@router.get("/passes")
@needs(Permission.VIEW)
def search(
    backend: CurrentBackend, caller: CurrentCaller, wanted: Annotated[Search, Query()]
) -> Page[StoredPass]:
    """Newest first. A time without a zone is in the site's."""
    wanted.log(backend.database, caller, "search")
    with backend.database.reading() as connection:
        return wanted.run(connection, backend.layouts.current(connection), caller)


@router.get("/passes.csv", response_class=StreamingResponse)
@needs(Permission.REPORT)
def export(
    backend: CurrentBackend, caller: CurrentCaller, wanted: Annotated[Filter, Query()]
) -> StreamingResponse:
    wanted.log_export(backend.database, caller, "export")
    layout = backend.layouts.current()

    def row_of(stored: StoredPass) -> dict[str, object]:
        zone = layout.clock_of(stored.site)
        return stored.model_dump(mode="json") | {
            "text": escape_plate(stored.text),
            "read_text": escape_plate(stored.read_text),
            "lists": ", ".join(dict.fromkeys(match.list for match in stored.matches)),
            "first_seen_local": local_time(stored.first_seen, zone),
            "last_seen_local": local_time(stored.last_seen, zone),
            "timezone": str(zone),
            **traits(stored),
        }

    pages = every_page(backend, caller, Search(**dict(wanted)), row_of)
    return csv_response("passes.csv", COLUMNS, pages)


@router.get("/passes/{id}")
@needs(Permission.VIEW)
def one_pass(backend: CurrentBackend, caller: CurrentCaller, id: PassId) -> StoredPass:
    with backend.database.reading() as connection:
        return lookup.visible_pass(connection, caller, id)


@router.get("/passes/{id}/explanation", response_class=HTMLResponse)
@needs(Permission.VIEW)
def explanation(backend: CurrentBackend, caller: CurrentCaller, id: PassId) -> HTMLResponse:
    """The evidence picture, read again step by step with today's models."""
    vehicle, picture = lookup.view_picture(backend.database, caller, id, "picture")
    camera = backend.layouts.current().cameras.get(vehicle.camera)
    name = vehicle.read_text or vehicle.id
    page = backend.recognition.explain(name, picture, camera.region if camera else None)
    return HTMLResponse(page, headers={"Content-Security-Policy": PAGE_POLICY})


@router.get("/passes/{id}/{kind}", response_class=Response)
@needs(Permission.VIEW)
def image(
    backend: CurrentBackend, caller: CurrentCaller, id: PassId, kind: PictureKind
) -> Response:
    data, media_type = for_browsers(lookup.view_picture(backend.database, caller, id, kind)[1])
    return Response(data, media_type=media_type)


class Correction(RequestModel):
    text: TypedPlate


@router.patch("/passes/{id}")
@needs(Permission.OPERATE)
def correct(
    backend: CurrentBackend, caller: CurrentCaller, id: PassId, correction: Correction
) -> StoredPass:
    """The first read stays in `read_text`. If the vehicle still waits, its gates decide again."""
    stores = backend.database, backend.broker, backend.layouts.current()
    return found(correct_pass(*stores, caller.name, id, correction.text, caller.sites), "pass")


@router.delete("/passes/{id}", status_code=204)
@needs(Permission.MANAGE)
def delete_pass(backend: CurrentBackend, caller: CurrentCaller, id: PassId) -> None:
    """With its pictures and waiting notices. The plate's other passes stay."""
    stores = backend.database, backend.broker, backend.layouts.current()
    found(erasure.delete_pass(*stores, caller.name, id, caller.sites), "pass")


@router.get("/plates/{plate}", response_model_exclude_defaults=True)
@needs(Permission.MANAGE)
def count(backend: CurrentBackend, caller: CurrentCaller, plate: PlateText) -> erasure.ErasureCount:
    """What erasing this plate would take."""
    return erasure.count_plate(backend.database, caller.name, plate, caller.sites)


@router.delete("/plates/{plate}", response_model_exclude_defaults=True)
@needs(Permission.MANAGE)
def erase(backend: CurrentBackend, caller: CurrentCaller, plate: PlateText) -> erasure.ErasureCount:
    """Delete a plate's passes, pictures and waiting notices, and its text in the audit log."""
    stores = backend.database, backend.broker, backend.layouts.current()
    return erasure.erase_plate(*stores, caller.name, plate, caller.sites)


@router.get("/events", response_class=EventSourceResponse)
@needs(Permission.VIEW)
async def events(
    request: Request, backend: CurrentBackend, events: LiveEvents = USUAL_EVENTS
) -> AsyncIterator[ServerSentEvent]:
    """Server-sent events, with a webhook's body. What is missed while away is not sent later."""
    with backend.live.listening() as listener:
        yield ServerSentEvent(retry=RECONNECT_MS)
        while True:
            try:
                event = await asyncio.wait_for(listener.get(), RECHECK_SECONDS)
            except TimeoutError:
                event = b""
            body = json.loads(event) if event else None
            if body and body["event"] not in events:
                continue
            # Asked each time, so that a revoked token or a changed user counts at once.
            caller = await asyncio.to_thread(
                identify, backend.authenticator, request, token_in(request)
            )
            if event is None or caller is None:
                return
            if body and caller.sees(body.get("site")):
                yield ServerSentEvent(raw_data=event.decode())
