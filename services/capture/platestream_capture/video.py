"""Frames from FFmpeg: RTSP, MJPEG and snapshot URLs, USB cameras and video files."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from threading import Event

import av
import cv2
import numpy as np
from av.container import InputContainer

from platestream_capture.pictures import CameraDown, VideoFrame
from platestream_shared.arrays import Pixels
from platestream_shared.pictures import MOST_PIXELS

OPEN_SECONDS, STALL_SECONDS = 10.0, 8.0
JPEG_QUALITY = 90
USB_FORMATS = {"linux": "v4l2", "darwin": "avfoundation", "win32": "dshow"}
# FFmpeg would otherwise study a stream for five seconds before it gives a frame.
LIVE_OPTIONS = {"rtsp_transport": "tcp", "analyzeduration": "500000", "fpsprobesize": "0"}
LUMA_FIRST = {"yuv420p", "yuvj420p", "yuv422p", "yuvj422p", "yuv444p", "yuvj444p", "nv12", "gray"}


class Pace:
    """Picks frames at a rate, with some room for a camera's jitter."""

    def __init__(self, rate: float) -> None:
        self.period, self._due = 1 / rate, -float("inf")

    def takes(self, moment: float) -> bool:
        if self._due - 2 * self.period < moment < self._due - self.period / 4:
            return False
        on_time = abs(moment - self._due) < self.period
        self._due = (self._due if on_time else moment) + self.period
        return True


def live(source: str, rate: float, stop: Event) -> Iterator[VideoFrame]:
    """An address that gives one picture and ends is a snapshot URL, and is asked again."""
    pace = Pace(rate)
    while not stop.is_set():
        asked, count = time.monotonic(), 0
        with _opened(source) as container:
            for frame in _decoded(container, stop, live=True):
                count += 1
                if pace.takes(time.monotonic()) or count == 1:
                    yield _picture(frame, time.time())
        if not stop.is_set() and (count != 1 or not source.lower().startswith("http")):
            raise CameraDown("the stream ended" if count else "it sends no pictures")
        stop.wait(asked + pace.period - time.monotonic())


def recorded(path: Path, rate: float, stop: Event) -> Iterator[VideoFrame]:
    """As fast as they decode, and stamped with the time of the recording."""
    with _opened(path) as container:
        began = _began(container, path)
        for offset, frame in _paced(container, rate, stop):
            yield _picture(frame, began + offset)


def looped(path: Path, rate: float, stop: Event) -> Iterator[VideoFrame]:
    """A file played at its own speed, again and again, like a camera."""
    while not stop.is_set():
        with _opened(path) as container:
            began = time.monotonic()
            for offset, frame in _paced(container, rate, stop):
                stop.wait(began + offset - time.monotonic())
                yield _picture(frame, time.time())
        stop.wait(1 / rate)


@contextmanager
def _opened(source: str | Path) -> Iterator[InputContainer]:
    name, kind = str(source), None
    if isinstance(source, Path):
        name = f"file:{source}"
    elif name.startswith(("usb:", "/dev/")):
        name, kind = name.removeprefix("usb:"), USB_FORMATS.get(sys.platform)
    options = {} if isinstance(source, Path) else LIVE_OPTIONS
    try:
        with av.open(
            name,
            format=kind,
            options=options,
            timeout=(OPEN_SECONDS, STALL_SECONDS),
        ) as container:
            if not container.streams.video:
                raise CameraDown("it has no video")
            yield container
    except av.FFmpegError as error:
        # The error's own text holds the whole address, password and all.
        timed_out = isinstance(error, av.error.ExitError)
        raise CameraDown(
            "it does not answer in time" if timed_out else str(error.strerror)
        ) from None


def _decoded(container: InputContainer, stop: Event, *, live: bool) -> Iterator[av.VideoFrame]:
    stream = container.streams.video[0]
    if stream.codec_context is None:
        raise CameraDown("its codec is not known")
    stream.codec_context.options = {"max_pixels": str(MOST_PIXELS)}
    stream.codec_context.thread_count = 1  # cameras run side by side; more threads add delay
    latest, count = time.monotonic(), 0
    for packet in container.demux(stream):
        if stop.is_set():
            return
        with suppress(av.InvalidDataError):  # the next key frame mends it
            for frame in packet.decode():
                yield frame
                latest, count = time.monotonic(), count + 1
        if live and time.monotonic() - latest > 2 * STALL_SECONDS:
            raise CameraDown("it sends data, but no pictures")
    if not live and not count:
        raise CameraDown("it holds no pictures that can be decoded")


def _paced(
    container: InputContainer, rate: float, stop: Event
) -> Iterator[tuple[float, av.VideoFrame]]:
    pace, first = Pace(rate), None
    frame_rate = float(container.streams.video[0].guessed_rate or 25)
    for number, frame in enumerate(_decoded(container, stop, live=False)):
        moment = number / frame_rate if frame.time is None else frame.time
        first = moment if first is None else first
        if pace.takes(moment):
            yield moment - first, frame


def _began(container: InputContainer, path: Path) -> float:
    with suppress(KeyError, ValueError):
        return datetime.fromisoformat(container.metadata["creation_time"]).timestamp()
    return path.stat().st_mtime - (container.duration or 0) / av.time_base


def _picture(frame: av.VideoFrame, moment: float) -> VideoFrame:
    turns = round(frame.rotation / 90)

    def jpeg() -> bytes:
        colour = np.rot90(frame.to_ndarray(format="bgr24", threads=1), turns)
        return cv2.imencode(".jpg", colour, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].tobytes()

    return VideoFrame(moment, np.rot90(_luma(frame), turns), jpeg)


def _luma(frame: av.VideoFrame) -> Pixels:
    if frame.format.name not in LUMA_FIRST:
        return frame.to_ndarray(format="gray", threads=1)
    plane = frame.planes[0]
    rows: Pixels = np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size)  # type: ignore[call-overload]
    return rows[: frame.height, : frame.width]
