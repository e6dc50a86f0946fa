"""Searching passes, and one pass: its evidence, its correction and its erasure."""

from typing import get_args

from fastapi import APIRouter, Response
from fastapi.responses import RedirectResponse

from platestream_serve.api import history, listing
from platestream_serve.api.backend import PassId
from platestream_serve.api.history import Correction
from platestream_serve.api.routes import needs
from platestream_serve.console.templating import address
from platestream_serve.console.view import CurrentView
from platestream_serve.history import visits
from platestream_serve.history.records import PlateText, RequestModel
from platestream_serve.history.search import Filter, Search
from platestream_serve.site.permissions import Permission
from platestream_shared.counting import counted
from platestream_shared.results import Colour, PlateColour, VehicleType, shown

router = APIRouter(include_in_schema=False)


class Erasure(RequestModel):
    plate: PlateText


@router.get("/passes")
@needs(Permission.VIEW)
def search(view: CurrentView) -> Response:
    wanted = view.parse_search(Search)
    return view.page(
        "passes.html",
        found=history.search(view.backend, view.caller, wanted) if wanted else None,
        cameras=list(view.layout.seen_by(view.caller, "cameras")),
        lists=[each.name for each in listing.all_lists(view.backend, view.caller)],
        types=get_args(VehicleType),
        colours=get_args(Colour),
        plate_colours=get_args(PlateColour),
    )


@router.get("/passes.csv")
@needs(Permission.REPORT)
def export(view: CurrentView) -> Response:
    if wanted := view.parse_search(Filter):
        return history.export(view.backend, view.caller, wanted)
    return RedirectResponse(address("/passes", **view.fields), 303)  # it says what is wrong


@router.get("/passes/{id}")
@needs(Permission.VIEW)
def one_pass(view: CurrentView, id: PassId) -> Response:
    vehicle = history.one_pass(view.backend, view.caller, id)
    with view.backend.database.reading() as connection:
        return view.page("pass.html", vehicle=vehicle, visit=visits.of_pass(connection, vehicle))


@router.post("/passes/{id}/correct")
@needs(Permission.OPERATE)
def correct(view: CurrentView, id: PassId) -> Response:
    before = history.one_pass(view.backend, view.caller, id)
    after = history.correct(view.backend, view.caller, id, view.parse(Correction))
    if shown(after) != shown(before):
        return view.done(f"Corrected to {shown(after)}.")
    if after.corrected != before.corrected:
        return view.done(f"{shown(after)} is confirmed.")
    return view.done(f"Nothing has changed: it is {shown(after)} already.")


@router.get("/passes/{id}/delete")
@needs(Permission.MANAGE)
def ask_to_delete(view: CurrentView, id: PassId) -> Response:
    vehicle = history.one_pass(view.backend, view.caller, id)
    return view.ask(
        f"Delete this pass of {shown(vehicle)}?",
        "Its pictures go with it, for good. The plate's other passes stay.",
        "Delete 1 pass",
        f"/passes/{id}",
    )


@router.post("/passes/{id}/delete")
@needs(Permission.MANAGE)
def delete(view: CurrentView, id: PassId) -> Response:
    history.delete_pass(view.backend, view.caller, id)
    return view.done("The pass is deleted.", "/passes")


@router.get("/erase")
@needs(Permission.MANAGE)
def ask_to_erase(view: CurrentView) -> Response:
    plate = view.parse(Erasure).plate
    extent = history.count(view.backend, view.caller, plate)
    passes = counted(extent.passes, "pass", "passes")
    words = f"This deletes {passes}, pictures included, for good. Lists are not changed."
    if extent.kept:
        words += f" {extent.kept} that were corrected to another plate stay, without this text."
    return view.ask(f"Erase {plate}?", words, f"Erase {passes}", "/passes")


@router.post("/erase")
@needs(Permission.MANAGE)
def erase(view: CurrentView, plate: PlateText) -> Response:
    extent = history.erase(view.backend, view.caller, plate)
    return view.done(f"{counted(extent.passes, 'pass', 'passes')} erased.", "/passes")
