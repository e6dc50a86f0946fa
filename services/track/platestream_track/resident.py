"""The `track` stage in the process that has the camera, so that its frames need not travel.

The state stays in memory. It is saved with every event and every few seconds, and like a `track`
worker's step, a commit counts only if nobody else has saved since. Otherwise the state is loaded
again and given the frames that it lacks. That is how an erasure gets here.
"""

from collections.abc import Callable

from platestream_shared import metrics
from platestream_shared.messages import Frame, PassEvent
from platestream_shared.streams.append_only import request_rewrite
from platestream_shared.streams.broker import Command
from platestream_shared.streams.cameras import new_version
from platestream_shared.streams.erasure import TrackedVehicles
from platestream_track.commands import handing_on, listing
from platestream_track.ordering import CameraState, report_fresh_start
from platestream_track.tracker import Tracker

SAVE_SECONDS = 2.0


class ResidentTracker:
    def __init__(
        self, camera: TrackedVehicles, worker: str, picture_of: Callable[[str], bytes | None]
    ) -> None:
        """`picture_of` gives a frame's picture by its key, if this process still has it."""
        self._camera, self._worker, self._picture_of = camera, worker, picture_of
        self._state = CameraState(tracker=Tracker(camera=camera.name))
        self._version = ""
        self._unsaved: list[Frame] = []
        self._events: list[PassEvent] = []
        self._kept_in_redis: set[str] = set()
        """Pictures that `locate` workers left there, before this process had the camera."""
        self._must_save = self._lane_is_stale = False
        self._load()

    @property
    def tracker(self) -> Tracker:
        return self._state.tracker

    def feed(self, frame: Frame) -> None:
        was_busy = bool(self.tracker.tracks)
        try:
            self._events += self.tracker.feed(frame)
        except Exception as error:
            report_fresh_start(self._camera.name, error)
            self._state.tracker = Tracker(camera=self._camera.name)
            self._unsaved = []
        if was_busy or self.tracker.tracks or self._events:
            self._unsaved.append(frame)
            self._lane_is_stale = True
            overdue = abs(frame.captured_at - self._unsaved[0].captured_at) >= SAVE_SECONDS
            is_news = bool(self._events) or not self.tracker.tracks
            self._must_save |= overdue or is_news or _is_recorded(frame)

    def commit(self, *, parting: bool = False) -> bool:
        """False while the lease is not this worker's. After that or an error, call it again."""
        self._must_save |= parting and bool(self._unsaved)
        while self._must_save or self._lane_is_stale:
            version = new_version() if self._must_save else self._version
            commands = self._saving(version) if self._must_save else []
            if self._lane_is_stale:
                commands += self._camera.lane_update(self.tracker.lane())
            if self._camera.commit(commands, self._version):
                if any(map(_is_recorded, self._unsaved)):
                    self._camera.confirm_written()
                self._committed(version)
            elif self._camera.is_leased_to(self._worker):
                self._load()
            else:
                return False
        return True

    def _saving(self, version: str) -> list[Command]:
        camera, tracker = self._camera, self.tracker
        # The pictures stay in this process, so whoever takes over must find new evidence.
        tracks = [track.without_pictures() for track in tracker.tracks]
        state = self._state.model_copy(
            update={"tracker": tracker.model_copy(update={"tracks": tracks})}
        )
        commands = camera.saving(state.pack(), version, arrivals=0, idle=not tracks)
        commands += listing(camera, tracker) + camera.reviving()
        commands += camera.dropping(self._kept_in_redis - self._state.frames_needed())
        if tracker.erased:
            commands += camera.dropping_preview()
        for event in self._events:
            if event.pictured and not event.picture:
                event.picture = self._picture_of(event.frame_key) or camera.picture(event.frame_key)
        return commands + handing_on(camera, self._events)

    def _committed(self, version: str) -> None:
        for event in self._events:
            metrics.observe_pass(event)
        if self._must_save:
            self._unsaved, self._events = [], []
            self._kept_in_redis &= self._state.frames_needed()
        self._version, self._must_save, self._lane_is_stale = version, False, False

    def _load(self) -> None:
        stored, _ = self._camera.load([])
        # Saving at once shuts out a worker that still takes the camera for its own.
        self._version, self._must_save = stored.version, True
        if stored.packed is None:  # Redis has lost it or never had it, so ours is the best
            self._state.due, self._state.waiting = stored.arrived, []
            return
        held = {track.id: track.evidence for track in self.tracker.tracks if track.holds_picture}
        try:
            self._state = CameraState.unpack(stored.packed)
        except Exception as error:
            report_fresh_start(self._camera.name, error)
            return
        self._kept_in_redis = self._state.frames_needed()
        for track in self.tracker.tracks:
            if track.id in held and held[track.id].frame_key == track.evidence.frame_key:
                track.evidence = held[track.id]
        frames, self._unsaved, self._events = self._unsaved, [], []
        for frame in frames:
            self.feed(frame)
        if self.tracker.erased:  # a preview may have shown it since it was erased
            request_rewrite(self._camera.broker)


def _is_recorded(frame: Frame) -> bool:
    """A file's frame is noted as sent once it is committed, and never comes again."""
    return frame.camera is not None and frame.camera.recording
