"""Routes for allow, deny and watch lists."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response, UploadFile
from fastapi.responses import JSONResponse
from pydantic import Field

from platestream_serve.access import list_editing, lists
from platestream_serve.access.dates import DateOrder
from platestream_serve.access.entries import EntryChange, Line, ListEntry, NewEntry
from platestream_serve.access.list_editing import Counts
from platestream_serve.access.list_export import export_list
from platestream_serve.access.list_files import Encoding, Refusal
from platestream_serve.access.list_import import ImportOptions, ImportReport, import_list
from platestream_serve.access.lists import NewList, PlateList, Sites
from platestream_serve.api.backend import Backend, CurrentBackend, CurrentCaller, Number
from platestream_serve.api.routes import MAX_UPLOAD_BYTES, needs
from platestream_serve.history.records import Page, PatternText, RequestModel
from platestream_serve.site import audit
from platestream_serve.site.layout import Layout
from platestream_serve.site.permissions import Caller, Permission
from platestream_shared.errors import explained

router = APIRouter(prefix="/v1/lists", tags=["lists"])


class ListChange(RequestModel):
    sites: Sites


class EntrySearch(RequestModel):
    text: PatternText | None = None
    """Any part of a plate."""
    search: Line = ""
    """Any part of a plate or a label."""
    after: Annotated[int, Field(ge=0, lt=2**53)] = 0
    limit: Annotated[int, Field(ge=1, le=1000)] = 100


def _layout_to_change(backend: Backend, caller: Caller, id: int) -> Layout:
    """Raises unless the list is the caller's to change."""
    caller.must_own(get_list(backend, caller, id).sites)
    return backend.layouts.current()


@router.get("")
@needs(Permission.VIEW)
def all_lists(backend: CurrentBackend, caller: CurrentCaller) -> list[PlateList]:
    with backend.database.reading() as connection:
        return lists.all_lists(connection, caller)


@router.post("", status_code=201)
@needs(Permission.MANAGE)
def create_list(backend: CurrentBackend, caller: CurrentCaller, new: NewList) -> PlateList:
    caller.must_own(new.sites)
    return list_editing.create_list(backend.database, backend.layouts.current(), caller.name, new)


@router.get("/{id}")
@needs(Permission.VIEW)
def get_list(backend: CurrentBackend, caller: CurrentCaller, id: Number) -> PlateList:
    with backend.database.reading() as connection:
        return lists.visible_list(connection, caller, id)


@router.patch("/{id}", status_code=204)
@needs(Permission.MANAGE)
def change_list(
    backend: CurrentBackend, caller: CurrentCaller, id: Number, change: ListChange
) -> None:
    layout = _layout_to_change(backend, caller, id)
    caller.must_own(change.sites)
    list_editing.set_sites(backend.database, layout, caller.name, id, change.sites)


@router.delete("/{id}", status_code=204)
@needs(Permission.MANAGE)
def delete_list(backend: CurrentBackend, caller: CurrentCaller, id: Number) -> None:
    _layout_to_change(backend, caller, id)
    list_editing.delete_list(backend.database, caller.name, id)


@router.get("/{id}/entries")
@needs(Permission.VIEW)
def list_entries(
    backend: CurrentBackend,
    caller: CurrentCaller,
    id: Number,
    wanted: Annotated[EntrySearch, Query()],
) -> Page[ListEntry]:
    name = get_list(backend, caller, id).name
    if asked := wanted.text or wanted.search:
        # A name too goes where a plate does, as that is what erasure and retention blank.
        audit.note_look(backend.database, caller.name, "search list", asked, list=name)
    with backend.database.reading() as connection:
        return lists.find_entries(
            connection, backend.layouts.current(connection), id, **dict(wanted)
        )


@router.post("/{id}/entries", status_code=201)
@needs(Permission.MANAGE)
def add_entry(
    backend: CurrentBackend,
    caller: CurrentCaller,
    id: Number,
    new: NewEntry,
    keep_others: bool = False,
) -> Counts:
    """It takes the place of the plate's entries, or with `keep_others` stands beside them."""
    layout = _layout_to_change(backend, caller, id)
    return list_editing.add_entry(
        backend.database, layout, caller.name, id, new, keep_others=keep_others
    )


@router.get("/{id}/entries/{entry}")
@needs(Permission.VIEW)
def get_entry(
    backend: CurrentBackend, caller: CurrentCaller, id: Number, entry: Number
) -> ListEntry:
    with backend.database.reading() as connection:
        lists.visible_list(connection, caller, id)
        return lists.get_entry(connection, backend.layouts.current(connection), id, entry)


@router.patch("/{id}/entries/{entry}")
@needs(Permission.MANAGE)
def edit_entry(
    backend: CurrentBackend, caller: CurrentCaller, id: Number, entry: Number, change: EntryChange
) -> ListEntry:
    layout = _layout_to_change(backend, caller, id)
    return list_editing.edit_entry(backend.database, layout, caller.name, id, entry, change)


@router.delete("/{id}/entries/{entry}", status_code=204)
@needs(Permission.MANAGE)
def delete_entry(backend: CurrentBackend, caller: CurrentCaller, id: Number, entry: Number) -> None:
    layout = _layout_to_change(backend, caller, id)
    list_editing.delete_entry(backend.database, layout, caller.name, id, entry)


@router.get("/{id}/entries.csv", response_class=Response)
@needs(Permission.REPORT)
def export_entries(backend: CurrentBackend, caller: CurrentCaller, id: Number) -> Response:
    get_list(backend, caller, id)
    data = export_list(backend.database, backend.layouts.current(), caller.name, id)
    headers = {"Content-Disposition": f'attachment; filename="list-{id}.csv"'}
    return Response(data, media_type="text/csv", headers=headers)


def import_file(
    backend: Backend, caller: Caller, id: int, data: bytes, name: str, options: ImportOptions
) -> ImportReport:
    layout = _layout_to_change(backend, caller, id)
    return import_list(backend.database, layout, caller.name, id, data, name, options)


def _import_options(
    column: Annotated[list[str], Query(default_factory=list, description="As in `Phone:ignore`.")],
    skip_line: Annotated[list[int], Query(default_factory=list)],
    replace: bool = False,
    dry_run: bool = False,
    date_order: DateOrder | None = None,
    header_line: int | None = None,
    personalised: bool = False,
    sheet: str | None = None,
    encoding: Encoding | None = None,
) -> ImportOptions:
    mapped = (choice.rpartition(":") for choice in column)
    with explained("the options"):
        return ImportOptions(
            columns={name: meaning for name, _, meaning in mapped},
            skip_lines=skip_line,
            replace=replace,
            dry_run=dry_run,
            date_order=date_order,
            header_line=header_line,
            personalised=personalised,
            sheet=sheet,
            encoding=encoding,
        )


@router.post("/{id}/import", response_model=ImportReport)
@needs(Permission.MANAGE, MAX_UPLOAD_BYTES)
def import_entries(
    backend: CurrentBackend,
    caller: CurrentCaller,
    id: Number,
    file: UploadFile,
    options: Annotated[ImportOptions, Depends(_import_options)],
) -> ImportReport | JSONResponse:
    """Add or update the plates of a CSV or .xlsx file, all or none."""
    data = file.file.read()
    name = file.filename or "the file"
    try:
        return import_file(backend, caller, id, data, name, options)
    except Refusal as refusal:
        problems = [problem.model_dump() for problem in refusal.problems]
        reading = refusal.reading.model_dump()
        return JSONResponse({"detail": str(refusal), "problems": problems, "reading": reading}, 422)
