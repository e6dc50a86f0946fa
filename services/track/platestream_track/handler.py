"""The `track` stage on Redis.

A worker owns a camera for one step: it loads the state, and its commit goes through only if
nobody else has committed since. So trackers can be replicated and killed at any moment.
"""

import time
from collections import defaultdict
from dataclasses import dataclass

from platestream_shared import metrics
from platestream_shared.errors import UnreadableMessage
from platestream_shared.messages import Frame, PassEvent
from platestream_shared.streams.append_only import request_rewrite
from platestream_shared.streams.broker import Broker, Delivery
from platestream_shared.streams.cameras import SENDER, StoredState, new_version
from platestream_shared.streams.dead_letters import LATE
from platestream_shared.streams.erasure import ERASER, Erasure, TrackedVehicles
from platestream_track.commands import handing_on, listing
from platestream_track.ordering import CameraState, report_fresh_start
from platestream_track.tracker import Tracker

Numbered = list[tuple[int, Frame | None]]


@dataclass(frozen=True)
class Step:
    state: CameraState
    events: list[PassEvent]
    held: set[str]
    """The frames whose pictures were kept before it."""
    was_busy: bool
    follows_erased: bool
    """It began with an erased vehicle in view."""


class TrackHandler:
    def __init__(self, broker: Broker) -> None:
        self.broker = broker

    def __call__(self, deliveries: list[Delivery]) -> None:
        by_camera: dict[tuple[str, str], list[Delivery]] = defaultdict(list)
        for delivery in deliveries:
            if not delivery.sender.startswith((SENDER, ERASER)):
                raise UnreadableMessage("it is not from a camera")
            by_camera[delivery.partition, delivery.sender.partition(":")[2]].append(delivery)
        for (partition, name), own in by_camera.items():
            while not self._commit(TrackedVehicles(self.broker, name, partition), own):
                pass

    def _commit(self, camera: TrackedVehicles, deliveries: list[Delivery]) -> bool:
        started = time.perf_counter()
        stored, unsettled = camera.load([delivery.id for delivery in deliveries])
        deliveries = [d for d, is_open in zip(deliveries, unsettled, strict=True) if is_open]
        if not deliveries:
            return True
        from_camera = [d for d in deliveries if d.sender.startswith(SENDER)]
        frames = [(d.number, Frame.unpack(d.body) if d.body else None) for d in from_camera]
        erasures = [Erasure.unpack(d.body) for d in deliveries if d.sender.startswith(ERASER)]
        if not frames and stored.packed is None:
            return self.broker.settle(((d, []) for d in deliveries), camera.guard(stored))
        step = _resumed(camera.name, stored, frames, erasures)
        needed = step.state.frames_needed()
        tracker = step.state.tracker
        arrivals = sum(delivery.number != LATE for delivery in from_camera)
        idle = not (needed or tracker.tracks) and stored.arrived + arrivals >= stored.admitted
        commands = camera.saving(step.state.pack(), new_version(), arrivals=arrivals, idle=idle)
        commands += camera.dropping(step.held - needed)
        commands += listing(camera, tracker)
        if step.follows_erased:
            commands += camera.dropping_preview()
        for event in step.events:
            event.picture = camera.picture(event.frame_key) if event.pictured else None
        commands += handing_on(camera, step.events)
        if tracker.tracks or step.was_busy:
            commands += camera.lane_update(tracker.lane())
        outcomes = [(d, commands if d is deliveries[0] else []) for d in deliveries]
        if not self.broker.settle(outcomes, camera.guard(stored)):
            return False
        pictured = any(frame and frame.camera and frame.camera.key for _, frame in frames)
        if erasures or (step.follows_erased and pictured):
            request_rewrite(self.broker)
        metrics.count("track", len(deliveries), time.perf_counter() - started)
        for event in step.events:
            metrics.observe_pass(event)
        return True


def _resumed(camera: str, stored: StoredState, frames: Numbered, erasures: list[Erasure]) -> Step:
    """A state that cannot be used is dropped. If the frames are at fault, a new one fails too."""
    fresh = CameraState(tracker=Tracker(camera=camera), due=stored.arrived)
    if stored.packed is None:
        return _advanced(fresh, frames, erasures)
    try:
        return _advanced(CameraState.unpack(stored.packed), frames, erasures)
    except Exception as error:
        step = _advanced(fresh, frames, erasures)
        report_fresh_start(camera, error)
        return step


def _advanced(state: CameraState, frames: Numbered, erasures: list[Erasure]) -> Step:
    held = state.frames_needed() | {f.camera.key for _, f in frames if f and f.camera}
    was_busy = bool(state.tracker.tracks)
    for erasure in erasures:
        state.tracker.erase(erasure)
    follows_erased = bool(state.tracker.erased)
    events = [event for number, frame in frames for event in state.accept(number, frame)]
    return Step(state, events, held - {""}, was_busy, follows_erased)
