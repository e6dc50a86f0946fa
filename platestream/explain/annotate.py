"""Results drawn onto pictures."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image, ImageDraw, ImageFont

from platestream_capture.photos import Source, capture
from platestream_shared.errors import InputError, explained
from platestream_shared.messages import Options
from platestream_shared.pictures import open_picture, to_colour
from platestream_shared.results import Plate, Result, shown

if TYPE_CHECKING:
    from platestream_training.evaluation import ScoredPhoto

GREEN, AMBER = "#22c55e", "#f59e0b"
TILE_WIDTH, TILE_HEIGHT, CAPTION, COLUMNS, MAX_TILES = 240, 110, 50, 6, 300


@lru_cache(maxsize=32)
def _font(size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(Path(__file__).parent / "fonts" / "labels.otf", size)


def picture_of(source: Source) -> Image.Image:
    """A file in colour and upright."""
    frame = capture(source, Options())
    if not isinstance(frame.picture, bytes):
        raise InputError(frame.error or f"{frame.source}: not a file")
    return to_colour(open_picture(frame.picture))


def _caption(plate: Plate, space: str) -> str:
    return f"{shown(plate)}{space}{plate.reason or format(plate.confidence, '.2f')}"


def draw_plates(image: Image.Image, plates: Iterable[Plate]) -> None:
    size = max(14, max(image.size) // 48)
    draw = ImageDraw.Draw(image)
    for plate in plates:
        colour = GREEN if plate.confirmed else AMBER
        words = _caption(plate, "  ")
        draw.line([*plate.quad, plate.quad[0]], colour, max(2, size // 9), "curve")
        width = draw.textlength(words, _font(size)) + size / 2
        height = 1.4 * size
        left = max(0, min(plate.box[0], image.width - width))
        above = plate.box[1] - height - 3
        top = above if above >= 0 else max(0, min(plate.box[3] + 3, image.height - height))
        draw.rectangle((left, top, left + width, top + height), colour)
        draw.text((left + size / 4, top + height / 2), words, "black", _font(size), "lm")


def annotated(
    sources: Sequence[Source], results: Iterable[Result], folder: Path
) -> Iterator[Result]:
    """Pass the results on, saving a drawing of each. No file is ever overwritten."""
    with explained(folder):
        folder.mkdir(parents=True, exist_ok=True)
    numbers: dict[str, Iterator[int]] = {}
    for source, result in zip(sources, results, strict=True):
        if not result.error:
            image = picture_of(source)
            draw_plates(image, result.plates)
            stem = "stdin" if result.file == "-" else Path(result.file).stem
            names = (
                f"{stem}.jpg" if n == 1 else f"{stem}-{n}.jpg"
                for n in numbers.setdefault(stem, count(1))
            )
            target = next(folder / name for name in names if not (folder / name).exists())
            with explained(target):
                image.save(target, quality=90)
        yield result


def error_sheet(errors: Sequence[ScoredPhoto]) -> Image.Image:
    """The first `MAX_TILES` errors, each with its label and what was read."""
    errors = [one for one in errors if not one.result.error][:MAX_TILES]
    pitch = TILE_HEIGHT + CAPTION
    rows = max(1, -(-len(errors) // COLUMNS))
    sheet = Image.new("RGB", (COLUMNS * (TILE_WIDTH + 6), rows * pitch), "white")
    draw = ImageDraw.Draw(sheet)
    for index, one in enumerate(errors):
        image = picture_of(one.label.file)
        reads = one.result.plates[:2]
        for plate in reads:
            ImageDraw.Draw(image).line([*plate.quad, plate.quad[0]], AMBER, 1 + image.width // 900)
        boxes = [plate.box for plate in one.label.plates if plate.box] or [p.box for p in reads]
        if boxes:
            left, top, right, bottom = boxes[0]
            margin = (right - left) / 4
            near = (max(0, left - margin), max(0, top - margin))
            image = image.crop(
                (*near, min(image.width, right + margin), min(image.height, bottom + margin))
            )
        zoom = min(TILE_WIDTH / max(1, image.width), TILE_HEIGHT / max(1, image.height))
        x, y = index % COLUMNS * (TILE_WIDTH + 6), index // COLUMNS * pitch
        sheet.paste(
            image.resize((max(1, int(image.width * zoom)), max(1, int(image.height * zoom)))),
            (x, y),
        )
        read = ", ".join(_caption(plate, " ") for plate in reads) or "nothing"
        name = "/".join(one.label.file.parts[-2:])[-34:]
        caption = f"{name}\nlabel: {', '.join(one.label.texts) or 'no plate'}\nread: {read}"
        draw.text((x, y + TILE_HEIGHT - 2), caption, "black", _font(12), spacing=1)
    if not errors:
        draw.text((10, 10), "No errors", "black", _font(24))
    return sheet
