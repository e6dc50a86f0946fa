"""What a copy keeps of a photo's metadata.

Only what is named here. Anything else may hold a preview or the plate's text: EXIF's thumbnail,
maker notes, comments, XMP, IPTC and Photoshop's blocks do.
"""

import struct
from typing import Any

from PIL import ExifTags, Image, PngImagePlugin

Tag = ExifTags.Base
MAIN_TAGS = (Tag.Orientation, Tag.DateTime, Tag.Make, Tag.Model, Tag.Artist, Tag.Copyright)
EXPOSURE_TAGS = (
    Tag.ExifVersion,
    Tag.DateTimeOriginal,
    Tag.OffsetTimeOriginal,
    Tag.SubsecTimeOriginal,
    Tag.ExposureTime,
    Tag.FNumber,
    Tag.ISOSpeedRatings,
    Tag.FocalLength,
    Tag.FocalLengthIn35mmFilm,
    Tag.LensModel,
    Tag.ColorSpace,
)
KEPT_INFO = ("icc_profile", "nclx_profile", "dpi", "transparency", "duration", "loop")
"""Keys of Pillow's `Image.info`."""
PNG_UNIT = 100_000


def kept_info(image: Image.Image) -> dict[str, Any]:
    return {key: image.info[key] for key in KEPT_INFO if image.info.get(key) is not None}


def kept_exif(image: Image.Image) -> Image.Exif:
    original = image.getexif()
    kept = Image.Exif()
    kept.update(_writable(original, MAIN_TAGS))
    if exposure := _writable(original.get_ifd(ExifTags.IFD.Exif), EXPOSURE_TAGS):
        kept[ExifTags.IFD.Exif] = exposure
    return kept


def _writable(tags: Image.Exif | dict[int, Any], wanted: tuple[Tag, ...]) -> dict[int, Any]:
    """Cameras write tags with values of the wrong type, which Pillow reads but cannot write."""
    good = {}
    for tag in filter(tags.__contains__, wanted):
        trial = Image.Exif()
        trial[tag] = tags[tag]
        try:
            trial.tobytes()
        except TypeError, ValueError, AttributeError, struct.error:
            continue
        good[int(tag)] = tags[tag]
    return good


def png_colour_chunks(image: Image.Image) -> PngImagePlugin.PngInfo:
    """A PNG's ways to describe its colours without a profile."""
    chunks = PngImagePlugin.PngInfo()
    if "srgb" in image.info:
        chunks.add(b"sRGB", bytes([image.info["srgb"]]))
    if "gamma" in image.info:
        chunks.add(b"gAMA", struct.pack(">I", round(image.info["gamma"] * PNG_UNIT)))
    if points := image.info.get("chromaticity"):
        chunks.add(b"cHRM", b"".join(struct.pack(">I", round(p * PNG_UNIT)) for p in points))
    return chunks
