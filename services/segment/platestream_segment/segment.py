"""The `segment` stage (A4): rows and characters, from projection profiles."""

from platestream_segment.binarize import INK
from platestream_segment.cuts import spans
from platestream_segment.rows import MARGIN, TEXT_HEIGHT, Line, find_lines, straighten, text_limits
from platestream_shared.arrays import Pixels
from platestream_shared.messages import Frame, Raster, TextRow, array_of, sightings_of

LEEWAY = 2
"""How many rows the profile may move the text's limits from where its blobs put them."""


def segment(frames: list[Frame]) -> list[Frame]:
    for sighting in sightings_of(frames):
        ink = array_of(sighting.ink)
        sighting.ink = None
        sighting.rows = [_cut(ink, line) for line in find_lines(ink, sighting.aspect)]
    return frames


def _cut(ink: Pixels, line: Line) -> TextRow:
    strip = straighten(ink, line)
    profile = (strip >= INK).sum(1)
    top, bottom = text_limits(profile, strip.shape[1], reach=TEXT_HEIGHT // 2 - LEEWAY)
    if abs(top - MARGIN) > LEEWAY:
        top = MARGIN
    if abs(bottom - MARGIN - TEXT_HEIGHT) > LEEWAY:
        bottom = MARGIN + TEXT_HEIGHT
    return TextRow(
        strip=Raster.of(strip),
        top=top,
        bottom=bottom,
        character_width=line.character_width,
        spans=spans(strip, top, bottom, line.character_width),
    )
