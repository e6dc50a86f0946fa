"""A camera's video through the reading stages in the process that decodes it.

There a frame need not be encoded, and what the frames before it showed spares most of the work.
"""

import math
import time
from collections.abc import Mapping

from platestream_capture.feed import Captured
from platestream_shared.messages import Box, Frame
from platestream_shared.stages import Observer, Stage, advance
from platestream_track.following import Follower, can_skip
from platestream_track.standing import StandingPlates
from platestream_track.tracker import Tracker

MAX_RAW_FRAMES = 8
"""Evidence waits as it was decoded, since most is replaced. Beyond so many frames it is encoded."""


class CameraReader:
    def __init__(self, stages: Mapping[str, Stage], observer: Observer | None = None) -> None:
        self._stages, self._observer = stages, observer
        self._follower = Follower()
        self._standing = StandingPlates()
        self._read_at = -math.inf
        self._unsearched: list[Box] = []
        self._evidence: dict[str, Captured | bytes] = {}

    def read(self, captured: Captured, tracker: Tracker) -> Frame | None:
        """The frame, ready for `tracker`, unless it is not worth reading."""
        self._keep_only(tracker.frames_needed())
        frame = captured.frame.model_copy()
        info = captured.frame.camera
        if info is None or not info.key:
            return frame
        self._evidence[info.key] = captured
        if captured.video is None:
            return advance([frame], self._stages, self._observer)[0]
        moved = None if captured.moved is None else self._unsearched + captured.moved
        if moved and can_skip(tracker, frame.captured_at - self._read_at):
            self._unsearched = moved
            return None
        self._read_at, self._unsearched, started = frame.captured_at, [], time.perf_counter()
        frame.pixels = captured.video.grey()
        if moved:
            spared, wanted = self._standing.sort(tracker, frame.pixels, frame.captured_at)
            frame.camera = info.model_copy(update={"moved": moved + wanted, "standing": spared})
        if self._observer:
            self._observer("capture", [frame], time.perf_counter() - started)
        return self._locate_and_read(frame, tracker)

    def _locate_and_read(self, frame: Frame, tracker: Tracker) -> Frame:
        (frame,) = advance([frame], {"locate": self._stages["locate"]}, self._observer)
        followed = self._follower.take_known(frame, tracker)
        if frame.sightings:
            (frame,) = advance([frame], self._stages, self._observer)
            self._follower.remember(frame)
        frame.plates = frame.plates + [plate for plate, _ in followed]
        frame.sightings = frame.sightings + [sighting for _, sighting in followed]
        return frame

    def picture(self, frame_key: str) -> bytes | None:
        """Of the frame just read, or of one that the tracker held as evidence before it."""
        held = self._evidence.get(frame_key)
        return held.evidence() if isinstance(held, Captured) else held

    def _keep_only(self, needed: set[str]) -> None:
        self._evidence = {key: held for key, held in self._evidence.items() if key in needed}
        raw = {key: held for key, held in self._evidence.items() if isinstance(held, Captured)}
        for key in list(raw)[:-MAX_RAW_FRAMES]:
            self._evidence[key] = raw[key].evidence()
