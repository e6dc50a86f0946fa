"""Reading photos that someone chooses or drops."""

import asyncio
import base64
from dataclasses import dataclass
from io import BytesIO

from fastapi import APIRouter, Response
from starlette.datastructures import UploadFile

from platestream_serve.api.reading import read_picture
from platestream_serve.api.routes import MAX_UPLOAD_BYTES, needs
from platestream_serve.console.view import CurrentView, View
from platestream_serve.site.permissions import Permission
from platestream_shared.errors import InputError
from platestream_shared.pictures import open_picture, to_colour
from platestream_shared.results import Result

router = APIRouter(include_in_schema=False)

PREVIEW_SIZE = (960, 960)


@dataclass(frozen=True)
class ReadPhoto:
    result: Result
    preview: str | None
    """A JPEG, as Base64."""


@router.get("/read")
@needs(Permission.READ_PHOTOS)
def read_page(view: CurrentView) -> Response:
    return view.page("read.html", photos=[])


@router.post("/read")
@needs(Permission.READ_PHOTOS, MAX_UPLOAD_BYTES)
async def read(view: CurrentView) -> Response:
    parts = view.fields.getlist("photo")
    if not (files := [part for part in parts if isinstance(part, UploadFile) and part.filename]):
        raise InputError("choose a photo")
    photos = await asyncio.gather(*(_read(view, file) for file in files))
    return await asyncio.to_thread(view.page, "read.html", photos=photos)


async def _read(view: View, file: UploadFile) -> ReadPhoto:
    data = await file.read()
    result, _ = await read_picture(view.backend, (file.filename or "")[:255], data, vehicle=True)
    return ReadPhoto(result, None if result.error else await asyncio.to_thread(_preview, data))


def _preview(data: bytes) -> str:
    image = open_picture(data)
    file = BytesIO()
    image.draft("RGB", PREVIEW_SIZE)
    image = to_colour(image)
    image.thumbnail(PREVIEW_SIZE)
    image.save(file, "JPEG")
    return base64.b64encode(file.getvalue()).decode()
