"""Cameras at `http://` and `https://` addresses: snapshots and MJPEG."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from http import HTTPStatus
from itertools import chain

import httpx

from platestream_capture import problems, streams, tls
from platestream_capture.frames import colour_of
from platestream_capture.pictures import CameraDown, VideoFrame
from platestream_capture.streams import LiveSource
from platestream_shared.errors import InputError
from platestream_shared.pictures import decode

MAX_SNAPSHOT_BYTES = 50 * 10**6
MAX_REDIRECTS = 5
JPEG_START, JPEG_END = b"\xff\xd8", b"\xff\xd9"
NEXT_JPEG = re.compile(JPEG_END + rb"\s*" + JPEG_START)


def fetched(source: LiveSource) -> Iterator[VideoFrame]:
    """An address that answers with a picture is asked again, `rate` times a second."""
    try:
        with _Connection(source) as camera:
            yield from camera.frames()
    except httpx.InvalidURL, httpx.UnsupportedProtocol, UnicodeError:
        raise CameraDown(problems.BAD_ADDRESS) from None
    except httpx.TimeoutException:
        raise CameraDown(problems.NO_ANSWER) from None
    except httpx.ConnectError:
        raise tls.diagnose(source.address, source.pin) or CameraDown(problems.ENDED) from None
    except httpx.TooManyRedirects:
        raise CameraDown(problems.NOT_A_PICTURE) from None
    except httpx.HTTPError:
        raise CameraDown(problems.ENDED) from None


class _Connection(httpx.Client):
    def __init__(self, source: LiveSource) -> None:
        self.source = source
        address = httpx.URL(source.address)
        self.address = address.copy_with(username=None, password=None)
        self.login = (address.username, address.password) if address.userinfo else None
        super().__init__(
            headers={"Accept-Encoding": "identity"},
            verify=tls.context_for(source.pin),
            timeout=httpx.Timeout(streams.STALL_SECONDS, connect=streams.OPEN_SECONDS),
            follow_redirects=True,
            max_redirects=MAX_REDIRECTS,
            event_hooks={"request": [self._stay_pinned]},
            trust_env=False,  # a proxy would get around the pin
        )

    def frames(self) -> Iterator[VideoFrame]:
        source = self.source
        while not source.stop.is_set():
            asked = time.monotonic()
            with self._reply() as reply:
                kind = reply.headers.get("Content-Type", "").lower()
                chunks = reply.iter_bytes()
                start = next(chunks, b"")
                chunks = chain([start], chunks)
                if start.startswith(JPEG_START) or kind.startswith("image/"):
                    yield _picture(_snapshot(reply, chunks))
                elif kind.startswith("multipart/") or source.pin:
                    yield from _Body(chunks).frames(source, kind)
                elif kind.startswith("text/html"):
                    raise CameraDown(problems.NOT_A_PICTURE)
                else:
                    break
            source.stop.wait(asked + 1 / source.rate - time.monotonic())
        if not source.stop.is_set():  # for playlists and files, FFmpeg makes requests of its own
            yield from streams.stream(source)

    @contextmanager
    def _reply(self) -> Iterator[httpx.Response]:
        """The password is sent only when asked for, and in the clear only if digest is not."""
        request = partial(self.build_request, "GET", self.address)
        reply = self.send(request(), stream=True)
        if reply.status_code == HTTPStatus.UNAUTHORIZED and self.login and not self.auth:
            reply.close()
            digest = "digest" in reply.headers.get("WWW-Authenticate", "").lower()
            self.auth = (httpx.DigestAuth if digest else httpx.BasicAuth)(*self.login)
            reply = self.send(request(), stream=True)
        try:
            if not reply.is_success:
                raise problems.of_status(reply.status_code)
            yield reply
        finally:
            reply.close()

    def _stay_pinned(self, request: httpx.Request) -> None:
        if self.source.pin and request.url.scheme != "https":
            raise CameraDown("it redirects to an address that is not encrypted: check its address")


def _snapshot(reply: httpx.Response, chunks: Iterator[bytes]) -> bytes:
    """Without a length, some cameras leave the connection open, and some send JPEG after JPEG."""
    measured = "Content-Length" in reply.headers
    open_ended = not measured and "Transfer-Encoding" not in reply.headers
    body = bytearray()
    deadline = time.monotonic() + streams.OPEN_SECONDS
    for chunk in chunks:
        searched = max(0, len(body) - len(JPEG_END + b"\r\n" + JPEG_START))
        body += chunk
        if not measured and (joint := NEXT_JPEG.search(body, searched)):
            return bytes(body[: joint.start()]) + JPEG_END
        if open_ended and body.endswith(JPEG_END) and _is_whole(bytes(body)):
            break
        if len(body) > MAX_SNAPSHOT_BYTES:
            limit = MAX_SNAPSHOT_BYTES // 10**6
            raise CameraDown(f"its snapshot is larger than {limit} MB: lower its resolution")
        if time.monotonic() > deadline:
            raise CameraDown(problems.NO_ANSWER)
    return bytes(body)


def _is_whole(file: bytes) -> bool:
    try:
        decode(file)
    except InputError:  # only its thumbnail has ended
        return False
    return True


def _picture(file: bytes) -> VideoFrame:
    try:
        luma = decode(file)
    except InputError as error:
        raise CameraDown(f"its snapshot cannot be read ({error}): check its address") from None
    return VideoFrame(time.time(), luma, lambda: luma, partial(colour_of, file), file)


class _Body:
    """A reply as a file for FFmpeg, which cannot time a file's reads or pass on its errors."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._rest = chunks, b""
        self._deadline = time.monotonic() + streams.OPEN_SECONDS
        self._stalled = False

    def frames(self, source: LiveSource, kind: str) -> Iterator[VideoFrame]:
        def on_video() -> None:
            self._deadline = time.monotonic() + streams.STALL_SECONDS
            source.on_video()

        format = "mpjpeg" if kind.startswith("multipart/") else None
        try:
            yield from streams.decoded(replace(source, on_video=on_video), self, format)
        except CameraDown as problem:
            raise (CameraDown(problems.STALLED) if self._stalled else problem) from None

    def read(self, size: int) -> bytes:
        self._stalled |= time.monotonic() > self._deadline
        if self._stalled:
            return b""
        try:
            self._rest = self._rest or next(self._chunks, b"")
        except httpx.HTTPError as error:
            self._stalled = isinstance(error, httpx.TimeoutException)
        data, self._rest = self._rest[:size], self._rest[size:]
        return data
