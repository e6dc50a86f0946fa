"""Routes that read an upload: ours, and the two that stand in for other products'."""

import asyncio
import base64
import json
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Query, Request
from fastapi.responses import JSONResponse
from starlette.datastructures import FormData, UploadFile

from platestream_serve.api.backend import Backend, CurrentBackend
from platestream_serve.api.routes import MAX_UPLOAD_BYTES, needs
from platestream_serve.dialects import codeproject, plate_recognizer
from platestream_serve.site.permissions import Permission
from platestream_shared.engines import Engine
from platestream_shared.errors import InputError
from platestream_shared.messages import Frame
from platestream_shared.results import Result

router = APIRouter(tags=["reading"])

_FILE = {"type": "string", "format": "binary"}
_FORM = {"multipart/form-data": {"schema": {"type": "object", "properties": {"upload": _FILE}}}}
_TAKES_FORM = {"requestBody": {"required": True, "content": _FORM}}
_TAKES_EITHER = {"requestBody": {"content": _FORM | {"image/*": {"schema": _FILE}}}}


async def _form(request: Request) -> AsyncIterator[FormData]:
    async with request.form(max_files=4, max_fields=64, max_part_size=MAX_UPLOAD_BYTES) as form:
        yield form


Form = Annotated[FormData, Depends(_form)]


async def _file_in(form: FormData) -> tuple[str, bytes]:
    """The first file, whatever its field is called, or else `upload` in Base64."""
    for _, part in form.multi_items():
        if isinstance(part, UploadFile):
            return (part.filename or "upload")[:255], await part.read()
    if "upload_url" in form:
        raise InputError("upload_url is refused, as this server fetches nothing: send the file")
    try:
        return "upload", base64.b64decode(str(form["upload"]).rpartition(",")[2])
    except KeyError, ValueError:
        raise InputError("the form holds no file") from None


async def read_picture(
    backend: Backend, name: str, picture: bytes, *, vehicle: bool = False, **choices: Any
) -> tuple[Result, float]:
    """The result, and the milliseconds that it took."""
    started = time.perf_counter()
    options = backend.options.model_copy(update={n: v for n, v in choices.items() if v is not None})
    frame = Frame(
        source=name,
        captured_at=time.time(),
        options=options,
        route=options.engine.stages,
        picture=picture,
    )
    result = await backend.photos.read(frame)
    if vehicle and result.plates:  # here, as the workers keep nothing of the picture but its plates
        await asyncio.to_thread(backend.recognition.describe, picture, result.plates)
    return result, round(1000 * (time.perf_counter() - started), 1)


@router.post("/v1/read", openapi_extra=_TAKES_EITHER, response_model=Result)
@needs(Permission.READ_PHOTOS, MAX_UPLOAD_BYTES)
async def read(
    request: Request,
    backend: CurrentBackend,
    engine: Engine | None = None,
    region: Annotated[str | None, Query(max_length=100)] = None,
    strict: bool | None = None,
    vehicle: Annotated[bool, Query(description="Also describe each plate's vehicle.")] = False,
) -> JSONResponse:
    """Read the plates in a picture, sent as the body or as a form's file. Nothing is stored."""
    if region is not None and not backend.recognition.is_region(region):
        raise InputError(f"no region {region!r}")
    if request.headers.get("content-type", "").lower().startswith("multipart/"):
        async with request.form(max_files=4, max_fields=64) as form:
            name, picture = await _file_in(form)
    else:
        name = "upload"
        picture = await request.body()
    result, _ = await read_picture(
        backend, name, picture, vehicle=vehicle, engine=engine, region=region, strict=strict
    )
    if result.error:
        raise InputError(result.error)
    return JSONResponse(result.row())


@router.post("/v1/plate-reader", include_in_schema=False)
@router.post("/v1/plate-reader/", openapi_extra=_TAKES_FORM)
@needs(Permission.READ_PHOTOS, MAX_UPLOAD_BYTES)
async def plate_reader(form: Form, backend: CurrentBackend) -> dict[str, Any]:
    """As Plate Recognizer's snapshot API. Regions that we have no formats for are passed over."""
    asked = {str(code).lower().partition("-")[0] for code in form.getlist("regions")}
    region = ",".join(sorted(filter(backend.recognition.is_region, asked))) or None
    strict = None
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        strict = bool(region) and json.loads(str(form["config"]))["region"] == "strict"
    result, took = await read_picture(
        backend, *await _file_in(form), vehicle=True, region=region, strict=strict
    )
    if result.error:
        raise HTTPException(400, result.error)
    camera, moment = (
        str(form[name]) if name in form else None for name in ("camera_id", "timestamp")
    )
    mmc = str(form.get("mmc")).lower() == "true"
    return plate_recognizer.snapshot(result, took, camera, moment, backend.photos.served, mmc=mmc)


@router.post("/v1/image/alpr", include_in_schema=False)
@router.post("/v1/vision/alpr", openapi_extra=_TAKES_FORM)
@needs(Permission.READ_PHOTOS, MAX_UPLOAD_BYTES)
async def vision_alpr(form: Form, backend: CurrentBackend) -> dict[str, Any]:
    """As CodeProject.AI's plate module, which reports a failure in a reply of status 200."""
    try:
        return codeproject.predictions(*await read_picture(backend, *await _file_in(form)))
    except InputError as error:
        return codeproject.predictions(Result(file="", error=str(error)), 0)


@router.get("/v1/status/{what}", include_in_schema=False)
@router.get("/v1/server/status/{what}")
@needs(Permission.READ_PHOTOS)
async def server_status(what: codeproject.Question) -> dict[str, Any]:
    """As CodeProject.AI's server, for clients that first ask whether it is there."""
    return codeproject.status(what)
