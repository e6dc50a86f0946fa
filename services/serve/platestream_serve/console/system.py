"""The system's own pages, and the files that every page needs."""

from typing import Annotated

from fastapi import APIRouter, Path, Response
from fastapi.responses import FileResponse

from platestream_serve.api import layout, system
from platestream_serve.api.routes import needs
from platestream_serve.console.templating import FOLDER
from platestream_serve.console.view import CurrentView, own_address
from platestream_serve.site.permissions import Permission
from platestream_shared.counting import counted
from platestream_shared.errors import NotFound

router = APIRouter(include_in_schema=False)

STATIC = {file.name: file for file in (FOLDER / "static").iterdir()}


@router.get("/console/{name}")
@needs(Permission.PUBLIC)
async def static_file(name: Annotated[str, Path(max_length=100)]) -> Response:
    if name not in STATIC:
        raise NotFound("file")
    # Its address holds a digest of the files, so a new release has new addresses.
    return FileResponse(STATIC[name], headers={"Cache-Control": "max-age=31536000"})


@router.get("/status")
@needs(Permission.VIEW)
def status(view: CurrentView) -> Response:
    """Only the banner, for the pages that have nothing else to keep fresh."""
    view.address = own_address(view.text("page"))  # the banner's forms lead back there
    return view.page("status.html")


@router.get("/system")
@needs(Permission.VIEW)
def system_page(view: CurrentView) -> Response:
    may_settle = view.caller.may(Permission.ADMINISTER)
    given_up = layout.given_up(view.backend, view.caller).items if may_settle else []
    return view.page("system.html", pipeline=view.pipeline, given_up=given_up)


@router.post("/system/notices/retry")
@needs(Permission.ADMINISTER)
def retry_notices(view: CurrentView) -> Response:
    count = layout.retry_given_up(view.backend, view.caller)["notices"]
    return view.done(f"{counted(count, 'notice')} will be sent again.")


@router.get("/system/notices/delete")
@needs(Permission.ADMINISTER)
def ask_to_delete_notices(view: CurrentView) -> Response:
    notices = counted(system.pipeline(view.backend, view.caller).notices_given_up, "notice")
    return view.ask(f"Delete {notices}?", "They will never be delivered.", "Delete", "/system")


@router.post("/system/notices/delete")
@needs(Permission.ADMINISTER)
def delete_notices(view: CurrentView) -> Response:
    count = layout.delete_given_up(view.backend, view.caller)["notices"]
    return view.done(f"{counted(count, 'notice')} deleted.")


@router.get("/system/tree")
@needs(Permission.VIEW)
def tree(view: CurrentView) -> Response:
    whole = system.tree(view.backend)
    if (root := view.text("node") or "0") not in whole["nodes"]:
        raise NotFound("node")
    return view.page("tree.html", nodes=whole["nodes"], grid=whole["grid"], root=root)
