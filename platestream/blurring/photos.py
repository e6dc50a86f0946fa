"""A photo's copy, in the format that it came in."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageSequence, JpegImagePlugin, TiffImagePlugin

from platestream.blurring import deep_colour, metadata
from platestream.blurring.covers import areas_of, cover_array, cover_image
from platestream.blurring.following import Follower, SearchedFrame
from platestream.blurring.job import Blurred, JobContext, Stopped
from platestream.blurring.orientation import Orientation
from platestream_shared.arrays import Pixels
from platestream_shared.errors import InputError
from platestream_shared.pictures import DAMAGED, JPEGS, check_size, open_picture, to_grey

MAX_PIXELS_IN_ALL = 400_000_000
"""Pillow holds all frames of an animation while it writes them."""
ANIMATIONS = ("GIF", "PNG", "WEBP", "AVIF")
"""Several pictures in any other format are pages."""
QUALITY: dict[str, dict[str, Any]] = {
    "WEBP": {"quality": 90, "method": 2},
    "AVIF": {"quality": 80, "speed": 9},
    "HEIF": {"quality": 60, "enc_params": {"preset": "superfast"}},
}
LOSSLESS_TIFF = ("raw", "packbits", "tiff_lzw", "tiff_adobe_deflate", "group3", "group4")
TIFF_PREVIEW = 1
"""The bit of a page's NewSubfileType that marks it as a smaller copy of another."""


def blur_photo(data: bytes, job: JobContext, report: Blurred) -> bytes:
    with _as_damage():
        image = open_picture(data)
        deep = deep_colour.has_deep_colour(image, data)
        pages = _pages(image, report)
        options = _save_options(image, pages, data)
    orientation = Orientation.of_exif(options["exif"].get(ExifTags.Base.Orientation))
    searched_frames = _searched(pages, orientation, job)
    if len(pages) > 1 and image.format in ANIMATIONS:
        searched_frames = _followed(searched_frames)
    for searched in searched_frames:
        boxes = [orientation.stored(box, searched.grey) for box in searched.boxes]
        cover_image(searched.picture, boxes)
        report.frames += 1
        report.frames_covered += bool(boxes)
    if len(pages) == 1:
        report.boxes = areas_of(searched.boxes, *searched.grey.shape[::-1])

    file = BytesIO()  # on a real file, Pillow does not notice that a write has fallen short
    if deep:
        pixels = deep_colour.decode_deep(data)
        if pixels.shape[1::-1] != pages[0].size:
            raise InputError("16-bit colour with this rotation cannot be copied")
        cover_array(pixels, boxes)
        write = deep_colour.write_deep_png if image.format == "PNG" else deep_colour.write_deep_tiff
        write(pixels, file, options)
    else:
        pages[0].save(file, "JPEG" if image.format in JPEGS else image.format, **options)
    return file.getvalue()


@contextmanager
def _as_damage() -> Iterator[None]:
    try:
        yield
    except InputError, MemoryError:
        raise
    except Exception as error:  # Pillow's decoders raise errors of many kinds
        raise InputError(f"{DAMAGED} ({' '.join(str(error).split())})") from None


def _pages(image: Image.Image, report: Blurred) -> list[Image.Image]:
    """Bare copies of the pictures in a file, with `image` left at its main one."""
    if image.format in JPEGS or not getattr(image, "is_animated", False):
        if image.format == "MPO":
            report.left_out.append("further pictures")
        return [_bare(image)]
    pages: list[Image.Image] = []
    pixels = 0
    main = image.tell()
    for page in ImageSequence.Iterator(image):
        check_size(*page.size)
        pixels += page.width * page.height
        if pixels > MAX_PIXELS_IN_ALL:
            limit = MAX_PIXELS_IN_ALL // 10**6
            raise InputError(f"its pictures together are more than the limit of {limit} megapixels")
        if pages and _is_preview(page):
            report.left_out.append("a preview")
        else:
            pages.append(_bare(page))
    if image.format == "GIF":  # Pillow gives the first frame a palette, and the others none
        mode = "RGBA" if any(page.has_transparency_data for page in pages) else "RGB"
        pages = [page.convert(mode) for page in pages]
    elif image.format == "HEIF":
        pages.insert(0, pages.pop(main))
    image.seek(main)
    image.load()
    return pages


def _bare(image: Image.Image) -> Image.Image:
    """Pillow's writers take what they are not given from the image, so that must hold nothing."""
    bare = image.copy()
    bare.info = dict(metadata.kept_info(image).items())
    return bare


def _is_preview(page: Image.Image) -> bool:
    if not isinstance(page, TiffImagePlugin.TiffImageFile):
        return False
    return bool(page.tag_v2.get(ExifTags.Base.NewSubfileType, 0) & TIFF_PREVIEW)


def _searched(
    pages: list[Image.Image], orientation: Orientation, job: JobContext
) -> Iterator[SearchedFrame[Image.Image]]:
    for page in pages:
        if job.stop.is_set():
            raise Stopped
        grey, *hidden = (orientation.viewed(layer) for layer in _layers(page))
        findings = job.sweep(grey)
        for layer in hidden:
            findings += job.sweep(layer)
        yield SearchedFrame(page, grey, findings)


def _layers(page: Image.Image) -> list[Pixels]:
    """The picture in grey, and also what its transparency hides: a cut-out keeps its background."""
    layers = [to_grey(page)]
    if page.has_transparency_data and page.mode[0] not in "IF":
        opaque = np.asarray(page.convert("RGBA").convert("L"))
        if not np.array_equal(opaque, layers[0]):
            layers.append(opaque)
    return layers


def _followed(
    searched_frames: Iterator[SearchedFrame[Image.Image]],
) -> Iterator[SearchedFrame[Image.Image]]:
    follower = Follower[Image.Image]()
    for searched in searched_frames:
        yield from follower.add(searched)
    yield from follower.finish()


def _save_options(image: Image.Image, pages: list[Image.Image], data: bytes) -> dict[str, Any]:
    options = metadata.kept_info(pages[0]) | QUALITY.get(image.format or "", {})
    options["exif"] = metadata.kept_exif(image)
    if len(pages) > 1:
        options |= {"save_all": True, "append_images": pages[1:]}
    if len(pages) > 1 and image.format in ANIMATIONS:
        options["duration"] = [page.info.get("duration", 0) for page in pages]
    elif len(pages) > 1:
        options.pop("icc_profile", None)  # each page brings its own

    if isinstance(image, JpegImagePlugin.JpegImageFile):
        # With the same tables, the blocks that are not covered come out nearly as they were.
        options["qtables"] = image.quantization
        options["subsampling"] = JpegImagePlugin.get_sampling(image)
        options["progressive"] = "progressive" in image.info
    elif image.format == "PNG":
        options["pnginfo"] = metadata.png_colour_chunks(image)
        if image.info.get("default_image"):  # the still that stands in for an animation
            options |= {"default_image": True, "duration": options["duration"][1:]}
    elif image.format == "GIF" and pages[0].mode == "RGBA":
        options["disposal"] = 2  # or earlier frames would show through
    elif image.format == "WEBP" and _is_lossless_webp(data):
        options |= {"lossless": True, "quality": 30}  # which is the effort here
    elif image.format == "TIFF":
        compression = image.info["compression"]
        fits = compression in LOSSLESS_TIFF and all(page.mode == image.mode for page in pages)
        options["compression"] = compression if fits else "tiff_adobe_deflate"
        options["exif"].pop(ExifTags.IFD.Exif, None)  # libtiff cannot write it
    return options


def _is_lossless_webp(data: bytes) -> bool:
    """By the first chunk of pixels."""
    position = len(b"RIFF....WEBP")
    while (name := data[position : position + 4]) not in (b"VP8 ", b"VP8L", b""):
        length = int.from_bytes(data[position + 4 : position + 8], "little")
        # An animation's frame holds its chunks after 16 bytes of its own.
        position += 8 + (16 if name == b"ANMF" else length + length % 2)
    return name == b"VP8L"
