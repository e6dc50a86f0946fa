"""`alpr`: OpenALPR's command line, for the programs that call it."""

import argparse
import json
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from platestream_shared.errors import InputError, PlatestreamError, SetupError

if TYPE_CHECKING:
    from platestream_capture.photos import Source
    from platestream_capture.pictures import VideoFrame

VIDEO_SUFFIXES = {".avi", ".mp4", ".webm", ".flv", ".mjpg", ".mjpeg", ".mkv"}
EVERY_FRAME = 1000.0
COUNTRIES = {"br2": "br", "vn2": "vn"}


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("alpr", description="platestream behind OpenALPR's flags.")
    add = parser.add_argument
    add("inputs", nargs="+", help="images, folders, videos, URLs, webcam, - or stdin (for names)")
    add("-c", "--country", help="a hint, if there are formats for it")
    add("-p", "--pattern", help="a region whose formats to expect")
    add("-n", "--topn", type=int, default=10, help="the most candidates for a plate")
    add("-j", "--json", action="store_true")
    add("--seek", type=int, default=0, help="milliseconds to skip in a video")
    add("--clock", action="store_true", help="print the time for each image")
    add("--version", action="version", version=f"platestream {version('platestream')}")
    add("--config", help="has no effect")
    for flags in (["-d", "--detect_region"], ["--motion"], ["--debug"]):
        add(*flags, action="store_true", help="has no effect")
    try:
        return parser.parse_intermixed_args()
    except SystemExit as stop:
        sys.exit(1 if stop.code else 0)


def _pictures(name: str, seek: float) -> Iterator[tuple[Source, VideoFrame | None]]:
    """Each picture of an input, and the video's frame if it is one."""
    from platestream_capture.photos import NamedBytes, expand, read_limited

    if name == "-":
        yield NamedBytes(name, read_limited(sys.stdin.buffer)), None
    elif name == "stdin":
        yield from ((line.rstrip("\r\n"), None) for line in sys.stdin if line.strip())
    elif Path(name).is_dir():
        for source in expand([name]):
            print(getattr(source, "name", source))
            yield source, None
    elif (live := "://" in name or name.startswith(("webcam", "/dev/video"))) or (
        Path(name).suffix.lower() in VIDEO_SUFFIXES
    ):
        yield from ((frame.luma, frame) for frame in _frames(name, seek, live=live))
    else:
        yield name, None


def _frames(name: str, seek: float, *, live: bool) -> Iterator[VideoFrame]:
    from platestream_capture import video
    from platestream_capture.pictures import CameraDown

    never = threading.Event()
    began = None
    try:
        for frame in (
            video.live("/dev/video0" if name == "webcam" else name, EVERY_FRAME, never)
            if live
            else video.recorded(Path(name), EVERY_FRAME, never)
        ):
            began = frame.time if began is None else began
            if frame.time - began >= seek:
                yield frame
    except CameraDown as error:
        raise InputError(f"the video cannot be read: {error}") from None


def _run(given: argparse.Namespace) -> int:
    from PIL import Image

    from platestream.reader import Reader
    from platestream_serve.dialects.openalpr import as_text, results
    from platestream_shared.results import MORE_PLATES

    reader = Reader(vehicle=given.json)
    status = 0
    # A pattern of the US is a state: "ca" is California there, and "de" Delaware.
    pattern = f"us-{given.pattern}" if given.country == "us" and given.pattern else given.pattern
    for hint in (COUNTRIES.get(given.country, given.country), pattern):
        with suppress(SetupError):  # OpenALPR knows places that have no formats here
            reader.refine.formats.of_region(hint)
            reader.options.region = hint or reader.options.region
    for name in given.inputs:
        for source, frame in _pictures(name, given.seek / 1000):
            started = time.perf_counter()
            (result,) = reader.read_batch([source])
            if frame and result.plates and reader.describer:  # it was read without its colours
                colour = Image.fromarray(frame.colour()[:, :, ::-1])
                reader.describer.describe_plates(colour, result.plates)
            took = round(1000 * (time.perf_counter() - started), 3)
            if result.error:
                print(result.error, file=sys.stderr)
                # OpenALPR lets a missing file pass.
                status |= not isinstance(source, str) or Path(source).exists()
                continue
            if result.more_plates:
                print(f"{result.file}: {MORE_PLATES}", file=sys.stderr)
            report = results(result, took, max(1, given.topn), pattern=bool(given.pattern))
            if given.json:
                print(json.dumps(report, ensure_ascii=False), flush=True)
                continue
            if given.clock:
                print(f"Total Time to process image: {took}ms.")
            if report["results"] or not frame:
                print(as_text(report, pattern=bool(given.pattern)), flush=True)
    return status


def main() -> None:
    try:
        sys.exit(_run(_arguments()))
    except PlatestreamError as error:
        sys.exit(f"alpr: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
