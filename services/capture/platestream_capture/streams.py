"""Live video through FFmpeg: RTSP, MJPEG and USB cameras."""

import errno
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from http import HTTPStatus
from threading import Event
from typing import Any

import av
from av.container import InputContainer

from platestream_capture import problems, tls
from platestream_capture.decoding import FrameSampler, frames_in, spare_decoding, video_of
from platestream_capture.frames import picture_of
from platestream_capture.pictures import CameraDown, VideoFrame

OPEN_SECONDS, STALL_SECONDS = 10.0, 8.0
KEYFRAME_SECONDS = 90.0
"""A stream is joined between two keyframes, and "smart" codecs send one a minute."""
USB_FORMATS = {"linux": "v4l2", "darwin": "avfoundation", "win32": "dshow"}
# FFmpeg would otherwise study a stream for five seconds before it gives a frame.
OPTIONS = {"rtsp_transport": "tcp", "analyzeduration": "500000", "fpsprobesize": "0"}
STATUSES: dict[type, HTTPStatus] = {
    av.error.HTTPBadRequestError: HTTPStatus.BAD_REQUEST,
    av.error.HTTPUnauthorizedError: HTTPStatus.UNAUTHORIZED,
    av.error.HTTPForbiddenError: HTTPStatus.FORBIDDEN,
    av.error.HTTPNotFoundError: HTTPStatus.NOT_FOUND,
    av.error.HTTPOtherClientError: HTTPStatus.BAD_REQUEST,
    av.error.HTTPServerError: HTTPStatus.INTERNAL_SERVER_ERROR,
}


@dataclass(frozen=True)
class LiveSource:
    address: str
    rate: float
    stop: Event
    pin: str | None = None
    """The fingerprint that its certificate must have."""
    on_video: Callable[[], None] = lambda: None
    """Called for each packet of video, whether or not it gives a picture."""

    @property
    def scheme(self) -> str:
        return self.address.partition(":")[0].lower()


def stream(source: LiveSource) -> Iterator[VideoFrame]:
    if source.pin:
        with tls.tunnel(source.address, source.pin) as address:
            yield from decoded(source, address)
    elif source.address.startswith(("usb:", "/dev/")):
        device = source.address.removeprefix("usb:")
        yield from decoded(source, device, USB_FORMATS.get(sys.platform))
    else:
        yield from decoded(source, source.address)


def decoded(source: LiveSource, opened: Any, format: str | None = None) -> Iterator[VideoFrame]:
    """`opened` is an address or a file object. It ends only when told to stop, or by raising."""
    connected = False
    try:
        timeouts = (OPEN_SECONDS, STALL_SECONDS)
        with av.open(opened, "r", format, options=OPTIONS, timeout=timeouts) as container:
            connected = True
            yield from _frames(source, container)
    except av.FFmpegError as error:
        # The error's own text holds the whole address, password and all.
        raise (_lost(error) if connected else _not_opened(source, error)) from None
    if not source.stop.is_set():
        raise CameraDown(problems.ENDED)


def _frames(source: LiveSource, container: InputContainer) -> Iterator[VideoFrame]:
    video = video_of(container)
    pace = FrameSampler(source.rate)
    before = None
    last_video = last_frame = time.monotonic()
    # Every stream's packets: while sound keeps coming, FFmpeg sees nothing wrong.
    for packet in container.demux():
        if source.stop.is_set():
            return
        now = time.monotonic()
        if packet.stream is video:
            last_video = now
            if packet.size:
                source.on_video()
            progressive = before is not None and not before.interlaced_frame
            spare_decoding(video, spare=progressive and not pace.is_due(now))
            for frame in frames_in(packet):  # type: ignore[arg-type]
                if pace.takes(now):
                    yield picture_of(frame, before, time.time())
                before, last_frame = frame, now
        if now - last_video > STALL_SECONDS:
            raise CameraDown(problems.STALLED)
        if now - last_frame > KEYFRAME_SECONDS:
            raise CameraDown(problems.NO_KEYFRAME)


def _lost(error: av.FFmpegError) -> CameraDown:
    timed_out = isinstance(error, av.error.ExitError | TimeoutError)
    return CameraDown(problems.STALLED if timed_out else problems.ENDED)


def _not_opened(source: LiveSource, error: av.FFmpegError) -> CameraDown:
    if isinstance(error, av.error.ExitError):
        return CameraDown(problems.NO_ANSWER)
    if status := STATUSES.get(type(error)):
        return problems.of_status(status)
    if isinstance(error, av.error.ProtocolNotFoundError):
        return CameraDown("its protocol is not known: begin the address with rtsp:// or http://")
    # FFmpeg has one error for an unknown host, a refused certificate and much else.
    vague = error.errno in (errno.EIO, errno.EINVAL)
    if vague and source.scheme in tls.PORTS and (cause := tls.diagnose(source.address, source.pin)):
        return cause
    if isinstance(error, av.InvalidDataError | EOFError):
        return CameraDown(problems.NOT_A_PICTURE)
    return problems.of_system(OSError(error.errno, error.strerror))
