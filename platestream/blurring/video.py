"""A video's copy: its pictures are encoded again, and its sound is copied as it is."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer, OutputContainer
from av.stream import Disposition, Stream
from av.video.frame import PictureType
from av.video.stream import VideoStream

from platestream.blurring.covers import cover_array
from platestream.blurring.encoding import DEMUXERS, add_video_like, muxer_for
from platestream.blurring.following import Follower, SearchedFrame
from platestream.blurring.job import Blurred, JobContext, Stopped
from platestream.blurring.orientation import Orientation
from platestream.blurring.timestamps import Joiner
from platestream_capture.decoding import frames_in
from platestream_capture.video import ends_early
from platestream_shared.arrays import Pixels
from platestream_shared.errors import InputError
from platestream_shared.pictures import MAX_PIXELS, check_size

KEPT_METADATA = ("creation_time", "language")
PREVIEWS = Disposition.attached_pic | Disposition.timed_thumbnails
MAX_SOUND_LEAD_SECONDS = 60
"""The sound waits so long for the pictures, which are held back to be followed and encoded."""
MAX_SEARCHES = 8
"""At a time. More would outrun the encoder, and each holds a frame."""
CUT_OFF = "the video is cut off or damaged"


def blur_video(path: Path, copy_path: Path, job: JobContext, report: Blurred) -> None:
    with (
        _opened(path) as source,
        _created(copy_path, muxer_for(source, path)) as target,
        ThreadPoolExecutor(min(job.threads, MAX_SEARCHES)) as pool,
    ):
        copies: dict[int, _Pictures | _Sound] = {}
        for stream in source.streams:
            if isinstance(stream, VideoStream) and not stream.disposition & PREVIEWS:
                copies[stream.index] = _Pictures(stream, target, pool, job, report)
            elif stream.type == "audio":
                copies[stream.index] = _Sound(stream, target)
            else:
                report.left_out.append("a preview" if stream.type == "video" else stream.type)
        pictures = [copy for copy in copies.values() if isinstance(copy, _Pictures)]
        if not pictures:
            raise InputError("it holds no video")
        target.metadata.update(_kept(source.metadata))
        for index, copy in copies.items():
            copy.stream.metadata.update(_kept(source.streams[index].metadata))
            copy.stream.disposition = source.streams[index].disposition

        joiner = Joiner()
        for packet in _packets(source, job):
            if packet.stream.index in copies:
                joiner.shift(packet)
                copies[packet.stream.index].add(packet)
        for copy in pictures:
            copy.finish()
        if not report.frames:
            raise InputError("it holds no pictures that can be decoded")


@contextmanager
def _opened(path: Path) -> Iterator[InputContainer]:
    try:
        source = av.open(f"file:{path}", container_options={"format_whitelist": DEMUXERS})
    except OSError:
        raise
    except av.FFmpegError:
        raise InputError("not a video that can be copied, or one that is cut off") from None
    with source:
        yield source


def _created(path: Path, muxer: str) -> OutputContainer:
    options = {"max_interleave_delta": str(MAX_SOUND_LEAD_SECONDS * av.time_base)}
    if muxer in ("mp4", "mov"):
        options["movflags"] = "+faststart"  # so that it plays while it is downloaded
    return av.open(f"file:{path}", "w", muxer, container_options=options)


def _packets(source: InputContainer, job: JobContext) -> Iterator[Any]:
    reached = 0.0
    try:
        for packet in source.demux():
            if job.stop.is_set():
                raise Stopped
            if packet.pos and source.size:
                job.on_progress(packet.pos / source.size)
            if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                reached = max(reached, float((stamp + (packet.duration or 0)) * packet.time_base))
            yield packet
    except av.InvalidDataError, EOFError:
        raise InputError(CUT_OFF) from None
    if ends_early(source, reached):
        raise InputError(CUT_OFF)


def _kept(metadata: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in metadata.items() if key.lower() in KEPT_METADATA}


class _Sound:
    def __init__(self, original: Stream, target: OutputContainer) -> None:
        try:
            self.stream = target.add_stream_from_template(original, opaque=True)
        except ValueError as error:
            raise InputError(f"its sound cannot be copied ({error})") from None
        self._target = target
        self._latest: int | None = None

    def add(self, packet: av.Packet[Any]) -> None:
        if not packet.size:  # the demuxer's signal to flush
            return
        # Recorders repeat timestamps, which FFmpeg reads but refuses to write.
        if packet.dts is not None and self._latest is not None and packet.dts <= self._latest:
            packet.pts = packet.dts = self._latest + 1
        self._latest = packet.dts
        packet.stream = self.stream
        self._target.mux(packet)


class _Pictures:
    """One stream of video on its way through decoder, search, follower and encoder."""

    def __init__(
        self,
        original: VideoStream,
        target: OutputContainer,
        pool: Executor,
        job: JobContext,
        report: Blurred,
    ) -> None:
        self.stream = add_video_like(original, target, job.threads)
        decoder = original.cctx
        check_size(decoder.width, decoder.height)
        decoder.options = {"max_pixels": str(MAX_PIXELS)}
        decoder.thread_count = min(job.threads, MAX_SEARCHES)
        decoder.thread_type = "AUTO"
        matrix = decoder.coded_side_data.get("display_matrix")
        self._orientation = Orientation.of_display_matrix(matrix)
        self._target, self._pool, self._job, self._report = target, pool, job, report
        self._searches: deque[Future[SearchedFrame[av.VideoFrame]]] = deque()
        self._follower = Follower[av.VideoFrame]()
        self._ticks, self._origin = original.time_base, 0
        self._latest: int | None = None

    def add(self, packet: av.Packet[VideoStream]) -> None:
        for frame in frames_in(packet):
            self._searches.append(self._pool.submit(self._search, self._prepared(frame)))
            if len(self._searches) > min(self._job.threads, MAX_SEARCHES):
                self._write(self._follower.add(self._searches.popleft().result()))

    def finish(self) -> None:
        for search in self._searches:
            self._write(self._follower.add(search.result()))
        self._write(self._follower.finish())
        self._encode(None)

    def _prepared(self, frame: av.VideoFrame) -> av.VideoFrame:
        """In the encoder's size and format, and with its time counted from the first frame."""
        encoder, stamp = self.stream.cctx, frame.best_effort_timestamp
        if self._latest is None:
            self._origin, self._latest = stamp or 0, 0
        elif stamp is None:
            self._latest += max(1, round(1 / float(encoder.framerate * encoder.time_base)))
        else:
            ticks = round((stamp - self._origin) * float(self._ticks / encoder.time_base))
            self._latest = max(ticks, self._latest + 1)
        frame = frame.reformat(encoder.width, encoder.height, encoder.pix_fmt, threads=1)
        frame.duration = round(frame.duration * float(self._ticks / encoder.time_base))
        frame.pts, frame.time_base = self._latest, encoder.time_base
        frame.pict_type = PictureType.NONE
        return frame

    def _encode(self, frame: av.VideoFrame | None) -> None:
        for packet in self.stream.encode(frame):
            packet.rescale_ts(self._ticks)
            packet.pts = (packet.pts or 0) + self._origin
            packet.dts = None if packet.dts is None else packet.dts + self._origin
            self._target.mux(packet)

    def _search(self, frame: av.VideoFrame) -> SearchedFrame[av.VideoFrame]:
        grey = _planes(frame)[0]
        if extra_bits := frame.format.components[0].bits - 8:
            grey = (grey >> extra_bits).astype(np.uint8)
        grey = self._orientation.viewed(grey)
        return SearchedFrame(frame, grey, self._job.sweep(grey))

    def _write(self, searched_frames: list[SearchedFrame[av.VideoFrame]]) -> None:
        for searched in searched_frames:
            frame = searched.picture
            boxes = [self._orientation.stored(box, searched.grey) for box in searched.boxes]
            del searched.grey  # a frame cannot be made writable while there is a view of it
            if boxes:
                frame.make_writable()  # the decoder may still need it as it was
                for plane in _planes(frame):
                    x, y = plane.shape[1] / frame.width, plane.shape[0] / frame.height
                    cover_array(plane, [(a * x, b * y, c * x, d * y) for a, b, c, d in boxes])
            self._report.frames += 1
            self._report.frames_covered += bool(boxes)
            self._encode(frame)


def _planes(frame: av.VideoFrame) -> list[Pixels]:
    """Views of the frame's own memory."""
    kind = np.uint8 if frame.format.components[0].bits <= 8 else np.uint16
    return [
        np.frombuffer(plane, kind).reshape(plane.height, -1)[:, : plane.width]
        for plane in frame.planes
    ]
