"""Routes that show the system itself: health, the pipeline, the cameras and the tree."""

from typing import Any

from fastapi import APIRouter, Request, Response
from sqlalchemy import select

from platestream_serve.api.backend import CurrentBackend, CurrentCaller, found
from platestream_serve.api.layout import shown
from platestream_serve.api.routes import needs
from platestream_serve.history.camera_quality import Quality, quality_of
from platestream_serve.site import audit
from platestream_serve.site.monitor import Pipeline
from platestream_serve.site.permissions import Permission
from platestream_shared.definitions import Name
from platestream_shared.errors import NotFound
from platestream_shared.pictures import for_browsers
from platestream_shared.streams.cameras import CameraKeys, camera_health

router = APIRouter(tags=["system"])


@router.get("/healthz")
@needs(Permission.PUBLIC)
async def health() -> dict[str, str]:
    """The server answers. Needs no token."""
    return {"status": "ok"}


@router.get("/readyz")
@needs(Permission.PUBLIC)
def readiness(backend: CurrentBackend) -> dict[str, str]:
    """Redis and the database answer. Needs no token."""
    backend.broker.redis.ping()
    with backend.database.reading() as connection:
        connection.execute(select(1))
    return {"status": "ready"}


@router.get("/openapi.json", include_in_schema=False)
@needs(Permission.VIEW)
def openapi(request: Request) -> Any:
    return request.app.openapi()


@router.get("/v1/pipeline")
@needs(Permission.VIEW)
def pipeline(backend: CurrentBackend, caller: CurrentCaller) -> Pipeline:
    return backend.monitor.measure().seen_by(caller, backend.layouts.latest)


@router.get("/v1/cameras")
@needs(Permission.VIEW)
def cameras(backend: CurrentBackend, caller: CurrentCaller) -> list[dict[str, Any]]:
    """Each one's definition, with its address masked, and its `health`."""
    layout = backend.layouts.current()
    views = []
    reports = {report.name: report for report in camera_health(backend.broker)}
    # A camera that only its capture worker's site file names is at no known site.
    for name in layout.seen_by(caller, "cameras") | (reports if caller.sites is None else {}):
        elsewhere: dict[str, Any] = {"name": name, "role": None, "zones": [], "masks": []}
        view = shown(layout, "cameras", name) if name in layout.cameras else elsewhere
        report = reports.get(name)
        age = report.frame_age_seconds if report else None
        views.append(view | {"health": report, "frame_age_seconds": age})
    return views


@router.get("/v1/cameras/picture", response_class=Response)
@needs(Permission.VIEW)
def camera_picture(backend: CurrentBackend, caller: CurrentCaller, name: Name) -> Response:
    """A recent frame."""
    camera = backend.layouts.current().cameras.get(name)
    if not caller.sees(camera.site if camera else None):
        raise NotFound("picture")
    preview = CameraKeys(backend.broker, name).watch_preview()
    data, media_type = for_browsers(found(preview, "picture"))
    audit.note_look(backend.database, caller.name, "view camera", camera=name)
    return Response(data, media_type=media_type)


@router.get("/v1/cameras/quality")
@needs(Permission.VIEW)
def camera_quality(backend: CurrentBackend, caller: CurrentCaller, name: Name) -> Quality:
    """The plate width and the confirmed share of its latest hundred passes, with advice."""
    with backend.database.reading() as connection:
        cameras = backend.layouts.current(connection).seen_by(caller, "cameras")
        return quality_of(connection, found(cameras.get(name), "camera"))


@router.get("/v1/tree")
@needs(Permission.VIEW)
def tree(backend: CurrentBackend) -> dict[str, Any]:
    return backend.recognition.tree()
