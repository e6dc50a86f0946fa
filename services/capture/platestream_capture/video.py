"""Frames from video: live cameras of any protocol, and files."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event

import av
from av.container import InputContainer

from platestream_capture import problems, streams
from platestream_capture.decoding import FrameSampler, frames_in, video_of
from platestream_capture.frames import picture_of
from platestream_capture.pictures import CameraDown, VideoFrame
from platestream_capture.problems import CutOff
from platestream_capture.start_times import start_time

SUFFIXES = set(
    ".mp4 .m4v .mov .3gp .mkv .webm .ts .mts .m2ts .avi .flv .mpg .mpeg .asf .wmv .dav "
    ".h264 .264 .h265 .265 .hevc .mjpg .mjpeg".split()
)
USUAL_FRAME_RATE = 25
MAX_DECODER_THREADS = 16
"""FFmpeg advises against more."""
REORDER_SECONDS = 0.5
"""Timestamps that go back by more than this belong to another recording."""
LENGTH_SLACK_SECONDS = 1.0
"""How far short of its declared length a whole file may end."""
Paced = Iterator[tuple[float, av.VideoFrame, av.VideoFrame | None]]
"""Seconds from the start, the frame, and the frame before it."""


class Timeline:
    """Seconds from a file's start. They only go forward, even where recordings were joined."""

    def __init__(self, frame_rate: float, origin: float | None = None) -> None:
        """Players count from the timestamp `origin`. Sound may begin there, before any picture."""
        self._period, self._origin = 1 / frame_rate, origin
        self._shift, self._latest = 0.0, -self._period
        self._begun = False

    def place(self, timestamp: float | None) -> float:
        following = self._latest + self._period
        if not self._begun and timestamp is not None and self._origin is not None:
            following = max(0.0, timestamp - self._origin)
        if timestamp is None:
            timestamp = following - self._shift
        if not self._begun or timestamp + self._shift < self._latest - REORDER_SECONDS:
            self._shift, self._begun = following - timestamp, True
        moment = timestamp + self._shift
        self._latest = moment if moment > self._latest else following
        return self._latest


def live(
    address: str,
    rate: float,
    stop: Event,
    pin: str | None = None,
    on_video: Callable[[], None] = lambda: None,
) -> Iterator[VideoFrame]:
    source = streams.LiveSource(address, rate, stop, pin, on_video)
    if source.scheme in ("http", "https"):
        from platestream_capture import web  # httpx takes a while to load

        return web.fetched(source)
    return streams.stream(source)


class VideoFile:
    """One reading of a file, and how far that has come."""

    def __init__(self, path: Path, threads: int = 1) -> None:
        self.path = path
        self._threads = min(threads, MAX_DECODER_THREADS)
        self.began = 0.0
        """When the recording began. It is known once there has been a frame."""
        self.bytes_read = 0

    def frames(self, rate: float, stop: Event) -> Iterator[VideoFrame]:
        """As fast as they decode, and stamped with the time of the recording."""
        with _opened(self.path) as container:
            modified = self.path.stat().st_mtime
            seconds = (container.duration or 0) / av.time_base
            self.began = start_time(container.metadata, self.path.name, modified, seconds)
            for offset, frame, before in _paced(container, rate, stop, self._threads, self._note):
                yield picture_of(frame, before, self.began + offset)

    def _note(self, position: int) -> None:
        self.bytes_read = position


def recorded(path: Path, rate: float, stop: Event) -> Iterator[VideoFrame]:
    return VideoFile(path).frames(rate, stop)


def looped(path: Path, rate: float, stop: Event) -> Iterator[VideoFrame]:
    """A file played at its own speed, again and again, like a camera."""
    while not stop.is_set():
        with _opened(path) as container, suppress(CutOff):
            began = time.monotonic()
            for offset, frame, before in _paced(container, rate, stop):
                stop.wait(began + offset - time.monotonic())
                yield picture_of(frame, before, time.time())
        stop.wait(1 / rate)


@contextmanager
def _opened(path: Path) -> Iterator[InputContainer]:
    try:
        with av.open(f"file:{path}") as container:
            yield container
    except OSError as error:
        raise problems.of_system(error) from None
    except av.FFmpegError:
        if path.is_file() and _is_mp4(path):
            raise CutOff("the file is cut off or damaged, and its index is lost") from None
        raise CameraDown("the file is not a video that can be decoded") from None


def _is_mp4(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(8).endswith(b"ftyp")


def _paced(
    container: InputContainer,
    rate: float,
    stop: Event,
    threads: int = 1,
    on_position: Callable[[int], None] = lambda _: None,
) -> Paced:
    video = video_of(container)
    pace = FrameSampler(rate)
    if threads > 1:
        video.codec_context.thread_type, video.codec_context.thread_count = "AUTO", threads
    origin = None if container.start_time is None else container.start_time / av.time_base
    timeline = Timeline(float(video.guessed_rate or USUAL_FRAME_RATE), origin)
    offset, before, reached, broken = 0.0, None, 0.0, False
    try:
        for packet in container.demux():
            if stop.is_set():
                return
            if packet.pos:
                on_position(packet.pos)
            if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                reached = max(reached, float((stamp + (packet.duration or 0)) * packet.time_base))
            for frame in frames_in(packet) if packet.stream is video else ():  # type: ignore[arg-type]
                offset = timeline.place(frame.time)
                if pace.takes(offset):
                    yield offset, frame, before
                before = frame
    except av.InvalidDataError, EOFError:
        broken = True
    if before is None:
        raise CameraDown("the file holds no pictures that can be decoded")
    if broken or ends_early(container, reached):
        raise CutOff(f"the file is cut off: only its first {offset:.1f} seconds could be read")


def ends_early(container: InputContainer, reached: float) -> bool:
    """By what its header promises. Formats such as MPEG-TS promise nothing."""
    video = container.streams.video[0]
    formats = container.format.name.split(",")
    declared = -math.inf
    if "mp4" in formats:
        last = video.index_entries[-1]
        return 0 < (container.size or 0) < last.pos + last.size
    if "avi" in formats and video.time_base:
        declared = float(video.frames * video.time_base)
    elif "matroska" in formats or "flv" in formats:
        declared = (container.duration or 0) / av.time_base
    return reached < declared - LENGTH_SLACK_SECONDS
