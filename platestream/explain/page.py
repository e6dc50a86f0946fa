"""A photo's trace as one HTML page that needs no other file."""

from base64 import b64encode
from io import BytesIO
from pathlib import Path

import jinja2
from PIL import Image, ImageDraw

from platestream.explain.annotate import AMBER, draw_plates, picture_of
from platestream.explain.trace import GlyphTrace, trace
from platestream.reader import Reader
from platestream_capture.photos import NamedBytes
from platestream_segment.binarize import INK
from platestream_shared.arrays import Pixels
from platestream_shared.messages import TextRow, array_of

LARGEST = 1280
ZOOM = 3
RED, BLUE = "#dc2626", "#2563eb"


def explanation(reader: Reader, source: str | NamedBytes) -> str:
    plates = trace(reader, source)
    photo = picture_of(source)
    for plate in plates:
        quad = plate.sighting.quad
        ImageDraw.Draw(photo).line([*quad, quad[0]], AMBER if plate.verdict.plate else RED, 2)
    draw_plates(photo, [plate.verdict.plate for plate in plates if plate.verdict.plate])
    photo.thumbnail((LARGEST, LARGEST))
    pages = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    pages.filters |= {"grey": _grey, "binary": _binary, "profiles": _profiles, "marked": _marked}
    return pages.from_string(Path(__file__).with_name("page.html").read_text("utf-8")).render(
        name=source if isinstance(source, str) else source.name,
        engine=reader.options.engine,
        photo=_address(photo, "JPEG"),
        plates=plates,
    )


def _address(image: Image.Image, kind: str = "PNG") -> str:
    file = BytesIO()
    image.save(file, kind)
    return f"data:image/{kind.lower()};base64,{b64encode(file.getvalue()).decode()}"


def _grey(pixels: Pixels) -> str:
    return _address(Image.fromarray(pixels))


def _binary(ink: Pixels) -> str:
    return _address(Image.fromarray(ink < INK))


def _enlarged(ink: Pixels) -> Image.Image:
    size = (ink.shape[1] * ZOOM, len(ink) * ZOOM)
    return Image.fromarray(255 - ink).resize(size, Image.Resampling.NEAREST).convert("RGB")


def _profiles(row: TextRow) -> str:
    """The strip with its row profile to the right, and its column profile and spans below."""
    strip = array_of(row.strip)
    ink = strip >= INK
    picture = _enlarged(strip)
    sheet = Image.new("RGB", (picture.width + 104, picture.height + 76), "white")
    sheet.paste(picture)
    draw = ImageDraw.Draw(sheet)
    for y, count in enumerate(ink.sum(1).tolist()):
        draw.rectangle(
            (picture.width + 4, y * ZOOM, picture.width + 4 + count // 2, y * ZOOM + 2), BLUE
        )
    for x, count in enumerate(ink.sum(0).tolist()):
        draw.rectangle(
            (x * ZOOM, picture.height + 44 - count, x * ZOOM + 2, picture.height + 44), BLUE
        )
    for y in (row.top, row.bottom):
        draw.line((0, y * ZOOM, sheet.width, y * ZOOM), RED)
    for index, (start, end) in enumerate(row.spans):
        y = picture.height + 50 + index % 4 * 6
        draw.line((start * ZOOM, y, end * ZOOM, y), RED, 3)
    return _address(sheet)


def _marked(glyph: GlyphTrace) -> str:
    picture = _enlarged(glyph.pixels)
    for y, x in zip(*glyph.corners.nonzero(), strict=True):
        ImageDraw.Draw(picture).circle((x * ZOOM + 1, y * ZOOM + 1), 3, RED)
    return _address(picture)
