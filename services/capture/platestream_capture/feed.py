"""One camera of any kind as a stream of frames, through its failures."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from platestream_capture import problems, recording, scanner, video
from platestream_capture.frames import EVIDENCE_QUALITY, as_mounted, encode
from platestream_capture.ledger import EarlierLedger, Ledger
from platestream_capture.motion import MotionGate
from platestream_capture.pictures import CameraDown, Idle, Picture, Still, VideoFrame
from platestream_capture.uploads.folder import UploadFolder
from platestream_shared.back_off import back_off
from platestream_shared.chores import place_of
from platestream_shared.definitions import Camera
from platestream_shared.errors import PlatestreamError, Unavailable
from platestream_shared.health import CameraHealth
from platestream_shared.messages import Box, Frame, FrameInfo, Options

log = logging.getLogger(__name__)

FIRST_PAUSE, MAX_PAUSE = 0.25, 8.0
MAX_LOGIN_PAUSE = 60.0
"""Cameras lock out a user who keeps giving a wrong password."""
WORKED_SECONDS = 1.0
"""After a connection that lasted this long, the pauses start short again."""
MARKER_SECONDS = 1.0
STUCK_SECONDS = 30.0
Kind = Literal["stream", "file", "loop", "folder", "scanner"]


@dataclass
class Captured:
    frame: Frame
    """A still's file is in it. Video is encoded only if it has to travel."""
    on_sent: Callable[[], None] | None = None
    video: VideoFrame | None = None
    moved: list[Box] | None = None
    """The parts of `video` that have changed, or None if any may have."""

    @property
    def has_picture(self) -> bool:
        return bool(self.video or self.frame.picture)

    @property
    def bytes_held(self) -> int:
        if self.video:
            return self.video.luma.size * 3 // 2
        return len(self.file or b"")

    @cached_property
    def file(self) -> bytes | None:
        if self.video:
            return self.video.file or encode(self.video.colour())
        return self.frame.picture if isinstance(self.frame.picture, bytes) else None

    def evidence(self) -> bytes:
        if self.video and not self.video.file:
            return encode(self.video.colour(), EVIDENCE_QUALITY)
        return self.file or b""


class Feed:
    def __init__(
        self,
        camera: Camera,
        options: Options,
        stop: threading.Event,
        ledger: Ledger | None = None,
        data_dir: Path | None = None,
    ) -> None:
        self.camera, self.stop = camera, stop
        self.health = CameraHealth(name=camera.name)
        self.failure: CameraDown | None = None
        """Why the latest connection ended."""
        own = {
            "region": camera.region or options.region,
            "zones": camera.zones,
            "masks": camera.masks,
        }
        self._options = options.model_copy(update=own)
        self._source = camera.source.get_secret_value()
        self.kind: Kind = "scanner" if self._source.startswith("sane:") else "stream"
        """What a path leads to is found out on connecting: on a dead share, asking never ends."""
        if camera.is_path:
            self.kind = "loop" if camera.loop else "file"
        self._ledger = ledger or Ledger()
        self._earlier = EarlierLedger(data_dir, camera.name) if data_dir else None
        self._folder: UploadFolder | None = None
        self._clock = 0.0
        self._waiting_since: float | None = None

    def pictures(self) -> Iterator[Picture]:
        """One connection's worth. Raises `CameraDown`."""
        try:
            for picture in self._connected():
                yield as_mounted(picture, self.camera)
        except OSError as error:
            raise problems.of_system(error) from None
        except Unavailable as error:
            raise CameraDown(f"it waits for {error}") from None
        except PlatestreamError as error:
            raise CameraDown(str(error)) from None

    def forever(self) -> Iterator[Captured]:
        """Until told to stop, or to a file's end. A camera that is down still marks the time."""
        failures = 0
        while not self.stop.is_set():
            opened = time.monotonic()
            version = None
            try:
                self._waiting_since = opened
                version = self._file_version()
                yield from self._frames()
                self.health.state, self.health.problem = "finished", None
                return
            except CameraDown as problem:
                failure = problem
            except Exception as error:  # whatever a camera sends, the others go on
                failure = CameraDown(f"it has met a fault in platestream: {place_of(error)}")
            finally:
                self._waiting_since, self._folder = None, None
            if self.health.state == "up" and time.monotonic() - opened > WORKED_SECONDS:
                failures = 0
            self._failed(failure)
            if self.kind != "file":
                yield self._marker(time.time())
            longest = MAX_LOGIN_PAUSE if isinstance(failure, problems.LoginRefused) else MAX_PAUSE
            self.stop.wait(back_off(failures, FIRST_PAUSE, longest))
            failures += 1
            while isinstance(failure, problems.CutOff) and version == self._file_version():
                if self.stop.wait(MAX_PAUSE):
                    return

    def check_health(self) -> CameraHealth:
        """For another thread. Some waits take no deadline, such as one for a dead NFS server."""
        limit = STUCK_SECONDS + 1 / self.camera.rate
        if self.kind == "scanner":
            limit += scanner.SCAN_SECONDS
        since = self._waiting_since
        if since is not None and time.monotonic() - since > limit and self.health.state != "down":
            self._failed(CameraDown(problems.NO_ANSWER))
        return self.health.measured()

    def _connected(self) -> Iterator[Picture]:
        camera = self.camera
        path = Path(self._source)
        if self.kind == "scanner":
            return scanner.scans(self._source.removeprefix("sane:"), camera.rate, self.stop)
        if self.kind == "stream":
            pin = camera.certificate
            return video.live(self._source, camera.rate, self.stop, pin, self._on_video)
        if path.is_dir():
            self.kind = "folder"
            self._folder = UploadFolder(camera, path, self._ledger, self._earlier)
            return self._folder.pictures(self.stop)
        path.stat()  # a folder that has gone stays a folder
        self.kind = "loop" if camera.loop else "file"
        if camera.loop:
            return video.looped(path, camera.rate, self.stop)
        return recording.unsent(camera, path, self._ledger, self.stop)

    def _frames(self) -> Iterator[Captured]:
        gate = MotionGate(self.camera)
        for picture in self.pictures():
            self._waiting_since = self.failure = None
            problem = self._folder.problem if self._folder else None
            self.health.saw(not isinstance(picture, Idle), problem)
            if captured := self._captured(picture, gate):
                yield captured
            self._waiting_since = time.monotonic()

    def _captured(self, picture: Picture, gate: MotionGate) -> Captured | None:
        name, moment = self.camera.name, picture.time
        if isinstance(picture, Still):
            info = FrameInfo(name=name, key=picture.key, still=True)
            return Captured(self._frame(moment, info, picture.data), picture.on_sent)
        if isinstance(picture, VideoFrame) and (moved := gate.parts_to_read(picture.luma, moment)):
            info = FrameInfo(name=name, key=repr(moment), recording=self.kind in ("file", "loop"))
            return Captured(self._frame(moment, info), picture.on_sent, picture, moved)
        last = isinstance(picture, Idle) and picture.last
        if last or moment - self._clock >= MARKER_SECONDS:
            info = FrameInfo(
                name=name, key="", unchanged=isinstance(picture, VideoFrame), last=last
            )
            return Captured(self._frame(moment, info), picture.on_sent)
        return None

    def _on_video(self) -> None:
        """A camera whose first keyframe is yet to come is up, unless none came the last time."""
        self._waiting_since = time.monotonic()
        if self.health.state != "up" and self.health.problem != problems.NO_KEYFRAME:
            self.health.saw(a_frame=False)

    def _failed(self, failure: CameraDown) -> None:
        if (self.health.state, self.health.problem) != ("down", str(failure)):
            log.warning("camera %r is down: %s", self.camera.name, failure)
        shown = failure.fingerprint if isinstance(failure, problems.UntrustedCertificate) else None
        self.health.failed(str(failure), shown)
        self.failure = failure

    def _file_version(self) -> tuple[int, int] | None:
        if self.kind in ("file", "loop"):
            with suppress(OSError):
                status = Path(self._source).stat()
                return status.st_size, status.st_mtime_ns
        return None

    def _marker(self, moment: float) -> Captured:
        return Captured(self._frame(moment, FrameInfo(name=self.camera.name, key="")))

    def _frame(self, moment: float, info: FrameInfo, picture: bytes | None = None) -> Frame:
        self._clock = moment
        return Frame(
            source=self.camera.name,
            captured_at=moment,
            options=self._options if info.key else Options(),
            route=[*self._options.engine.stages, "track"] if info.key else ["track"],
            picture=picture,
            camera=info,
        )
