"""The `track` stage on Redis.

A worker owns a camera for one step: it loads the state, and its commit goes through only if
nobody else has committed since. So trackers can be replicated and killed at any moment.
"""

import secrets
import time
from collections import defaultdict

from platestream_shared import metrics
from platestream_shared.errors import UnreadableMessage
from platestream_shared.messages import Frame, PassEvent
from platestream_shared.streams.broker import KEEP_SECONDS, Broker, Command, Delivery, key, stream
from platestream_shared.streams.dead_letters import LATE
from platestream_track.ordering import CameraState
from platestream_track.tracker import Tracker


class TrackHandler:
    def __init__(self, broker: Broker) -> None:
        self.broker = broker

    def __call__(self, deliveries: list[Delivery]) -> None:
        by_camera: dict[tuple[str, str], list[Delivery]] = defaultdict(list)
        for delivery in deliveries:
            if not delivery.sender.startswith("camera:"):
                raise UnreadableMessage("it is not from a camera")
            by_camera[delivery.partition, delivery.sender].append(delivery)
        for (partition, sender), own in by_camera.items():
            while not self._step(partition, sender, own):
                pass

    def _step(self, partition: str, sender: str, deliveries: list[Delivery]) -> bool:
        started = time.perf_counter()
        home, pictures = key(partition, sender, "state"), key(partition, sender, "pictures")
        (packed, version, admitted, arrived), unsettled = self.broker.run(
            "load_state", [stream(partition, "track"), home], *(d.id for d in deliveries)
        )
        deliveries = [d for d, is_open in zip(deliveries, unsettled, strict=True) if is_open]
        if not deliveries:
            return True
        camera = sender.removeprefix("camera:")
        state = (
            CameraState.unpack(packed) if packed else CameraState(tracker=Tracker(camera=camera))
        )
        frames = [Frame.unpack(d.body) if d.body else None for d in deliveries]
        held = state.frames_needed() | {
            f.camera.key for f in frames if f and f.camera and f.camera.key
        }
        events: list[PassEvent] = []
        for delivery, frame in zip(deliveries, frames, strict=True):
            events += state.accept(delivery.number, frame)

        arrivals = sum(delivery.number != LATE for delivery in deliveries)
        idle = not state.frames_needed() and int(arrived or 0) + arrivals >= int(admitted or 0)
        commands: list[Command] = [
            ("HSET", home, "state", state.pack(), "state version", secrets.token_hex(8)),
            ("HINCRBY", home, "arrived", str(arrivals)),
            ("EXPIRE", home, str(KEEP_SECONDS)) if idle else ("PERSIST", home),
            *(("HDEL", pictures, frame_key) for frame_key in held - state.frames_needed()),
        ]
        for event in events:
            event.picture = self.broker.redis.hget(pictures, event.frame_key)
            commands += self.broker.enqueue(
                partition, "store", f"pass:{event.vehicle.id}", 0, event.pack()
            )
        outcomes = [(d, commands if d is deliveries[0] else []) for d in deliveries]
        if not self.broker.settle(outcomes, (home, (version or b"").decode())):
            return False
        metrics.count("track", len(deliveries), time.perf_counter() - started)
        for event in events:
            metrics.observe_pass(event)
        return True
