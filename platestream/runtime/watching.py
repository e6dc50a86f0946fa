"""`watch`: one camera through every stage, in this process."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from fractions import Fraction
from pathlib import Path

import av
from PIL import Image

from platestream.explain.annotate import draw_plates
from platestream.reader import Reader
from platestream.runtime.camera_reading import CameraReader
from platestream_capture.feed import Captured, Feed
from platestream_capture.frame_queue import FrameQueue
from platestream_capture.pictures import CameraDown
from platestream_shared.errors import InputError, explained
from platestream_shared.messages import PassEvent
from platestream_shared.pictures import open_picture, to_colour
from platestream_shared.results import Plate
from platestream_shared.stages import ONE_THREAD
from platestream_track.tracker import Tracker

MILLISECOND = Fraction(1, 1000)
LOOK_SECONDS = 0.2
type OnFrame = Callable[[bytes, float, list[Plate]], None]


def watch(reader: Reader, feed: Feed, on_frame: OnFrame | None = None) -> Generator[PassEvent]:
    """If the camera fails for good, the vehicles seen until then come before the error."""
    with closing(_events(reader, feed, on_frame)) as events:
        while True:
            # OpenCV's threads only cost time on small pictures. The caller gets them back.
            with ONE_THREAD:
                event = next(events, None)
            if event is None:
                return
            yield event


def _events(reader: Reader, feed: Feed, on_frame: OnFrame | None) -> Generator[PassEvent]:
    tracker = Tracker(camera=feed.camera.name)
    frames = CameraReader(reader.stages)

    def with_pictures(events: list[PassEvent]) -> list[PassEvent]:
        for event in events:
            event.picture = frames.picture(event.frame_key) if event.pictured else None
        return events

    with closing(FrameQueue(feed)) as frame_queue:
        for captured in _taken_from(frame_queue):
            if on_frame:  # it is to see every plate in every frame
                captured.moved = None
            if not (frame := frames.read(captured, tracker)):
                continue
            if on_frame and captured.file and not frame.error:
                on_frame(captured.file, frame.captured_at, frame.plates)
            yield from with_pictures(tracker.feed(frame))
    yield from with_pictures(tracker.finish())
    if failure := _lasting_failure(feed):
        raise failure


def _taken_from(frame_queue: FrameQueue) -> Iterator[Captured]:
    feed = frame_queue.feed
    while not frame_queue.drained and not feed.stop.is_set():
        failed = _lasting_failure(feed)
        if captured := frame_queue.oldest(0 if failed else LOOK_SECONDS):
            frame_queue.sent(captured)
            yield captured
        elif failed:
            feed.stop.set()
        feed.check_health()


def _lasting_failure(feed: Feed) -> CameraDown | None:
    """A live camera that fails is tried again, unless it has never worked."""
    return feed.failure if feed.kind == "file" or not feed.health.frames else None


@contextmanager
def recorder(path: Path, rate: float) -> Iterator[OnFrame]:
    """Writes the frames that were read, with their plates drawn, at their own times."""
    if path.exists():
        raise InputError(f"{path}: it exists already")
    with explained(path):
        container = av.open(path.open("wb"), "w", options={"movflags": "frag_keyframe+empty_moov"})
        stream = container.add_stream(
            "libx264", Fraction(rate).limit_denominator(1000), {"preset": "veryfast"}
        )
    stream.cctx.time_base = MILLISECOND
    began, latest = None, -1

    def write(picture: bytes, moment: float, plates: list[Plate]) -> None:
        nonlocal began, latest
        image = to_colour(open_picture(picture))
        draw_plates(image, plates)
        if began is None:
            began, stream.cctx.width, stream.cctx.height = (
                moment,
                image.width // 2 * 2,
                image.height // 2 * 2,
            )
        frame = av.VideoFrame.from_image(
            image.resize((stream.cctx.width, stream.cctx.height), Image.Resampling.BOX)
        )
        frame.pts = latest = max(latest + 1, round((moment - began) * 1000))
        frame.time_base = MILLISECOND
        container.mux(stream.encode(frame))

    with container:
        try:
            yield write
        finally:
            if began is not None:
                container.mux(stream.encode())
