"""A camera's keys in Redis. No other module names one, and every one of them expires."""

import secrets
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress

from redis import OutOfMemoryError

from platestream_shared.health import CameraHealth
from platestream_shared.messages import Frame, FrameInfo, Lane, Options
from platestream_shared.streams.broker import KEEP_SECONDS, Broker, Command, key, stream

WINDOW = 12
"""How many of one camera's frames may be between `capture` and `track`."""
HEALTH = "platestream:cameras"
SENDER = "camera:"
SILENT_SECONDS, FORGOTTEN_SECONDS = 10, 3600
PREVIEW_SECONDS, LANE_SECONDS = 120, 15
WATCHING_SECONDS, FRESH_PREVIEW_SECONDS = 30, 1.5
"""How long previews are renewed after one was fetched, and how long the first is waited for."""
OPEN_PASS_SECONDS = 7 * KEEP_SECONDS
"""How long an open pass waits for a system that is switched off."""
LEASE_MS = 4000


@dataclass(frozen=True)
class StoredState:
    packed: bytes | None
    version: str
    admitted: int
    arrived: int


def new_version() -> str:
    return secrets.token_hex(8)


class CameraKeys:
    def __init__(self, broker: Broker, name: str, partition: str | None = None) -> None:
        self.broker, self.name, self.sender = broker, name, SENDER + name
        self.partition = partition or broker.partition_of(self.sender)
        self._state, self._pictures, self._preview, self._lane, self._lease = (
            key(self.partition, self.sender, part)
            for part in ("state", "pictures", "preview", "lane", "lease")
        )
        self._watched = key(self.partition, self.sender, "watched")

    def lease(self, worker: str) -> bool:
        """Take or renew the right to send this camera's frames."""
        return bool(self.broker.run("lease", [self._lease], worker, LEASE_MS))

    def is_leased_to(self, worker: str) -> bool:
        return bool(self.broker.redis.get(self._lease) == worker.encode())

    def release(self, worker: str) -> None:
        self.broker.run("lease", [self._lease], worker, 0)

    def offer(self, frame: Frame, worker: str = "") -> bool:
        """Refused while too many are on their way, or another worker has the lease."""
        stage = frame.route[0]
        keys = [stream(self.partition, stage), self._state, self._lease]
        limits = (WINDOW, OPEN_PASS_SECONDS, worker)
        wake = (self.broker.wake_channel(stage), self.partition)
        admitted = self.broker.run("admit_frame", keys, self.sender, frame.pack(), *limits, *wake)
        if admitted and frame.camera and (frame.camera.still or frame.camera.recording):
            self.confirm_written()
        return bool(admitted)

    def confirm_written(self) -> None:
        """Redis acknowledges the write that finds its disk full, and refuses only the next.

        A file is never sent again, so ask. If it then comes twice, `track` knows its key.
        """
        self.broker.redis.delete(key(self.partition, "never"))

    def retire(self, worker: str) -> bool:
        """Have `track` close the camera's open passes and drop their pictures."""
        info = FrameInfo(name=self.name, key="", last=True)
        now = self.broker.now_ms() / 1000
        end = Frame(
            source=self.name, captured_at=now, options=Options(), route=["track"], camera=info
        )
        if not (self.lease(worker) and self.offer(end, worker)):
            return False
        self.broker.redis.hset(self._state, "retired", 1)
        self.broker.redis.delete(self._preview, self._lease)
        return True

    def reviving(self) -> list[Command]:
        """Undoes `retire`, as `offer` does."""
        return [("HDEL", self._state, "retired")]

    @property
    def abandoned(self) -> bool:
        """Whether no worker has it, and none has retired it."""
        redis = self.broker.redis
        return not redis.exists(self._lease) and not redis.hexists(self._state, "retired")

    def show(self, picture: bytes) -> None:
        self.broker.redis.set(self._preview, picture, ex=PREVIEW_SECONDS)

    def keep_showing(self) -> None:
        """It only lengthens the preview's life, so one that was erased stays away."""
        self.broker.redis.expire(self._preview, PREVIEW_SECONDS)

    def preview(self) -> bytes | None:
        picture: bytes | None = self.broker.redis.get(self._preview)
        return picture

    def watch_preview(self) -> bytes | None:
        """For a viewer. `capture` renews the preview often only while there is one."""
        picture = self.preview()
        if self.broker.redis.exists(self._watched) or picture is None:
            deadline = 0.0
        else:
            deadline = time.monotonic() + FRESH_PREVIEW_SECONDS
        with suppress(OutOfMemoryError):
            self.broker.redis.set(self._watched, 1, ex=WATCHING_SECONDS)
        while time.monotonic() < deadline:
            time.sleep(0.1)
            if self.broker.redis.strlen(self._preview) != len(picture or b""):
                return self.preview()
        return picture

    def is_watched(self) -> bool:
        return bool(self.broker.redis.exists(self._watched))

    def picture(self, frame_key: str) -> bytes | None:
        picture: bytes | None = self.broker.redis.hget(self._pictures, frame_key)
        return picture

    def keeping(self, frame_key: str, picture: bytes) -> list[Command]:
        return [
            ("HSET", self._pictures, frame_key, picture),
            ("EXPIRE", self._pictures, str(OPEN_PASS_SECONDS)),
        ]

    def dropping(self, frame_keys: Iterable[str]) -> list[Command]:
        return [("HDEL", self._pictures, frame_key) for frame_key in frame_keys]

    def load(self, entry_ids: list[str]) -> tuple[StoredState, list[bool]]:
        """The tracker's state, and whether each of these entries is still unacknowledged."""
        (packed, version, admitted, arrived), unsettled = self.broker.run(
            "load_state", [stream(self.partition, "track"), self._state], *entry_ids
        )
        state = StoredState(
            packed, (version or b"").decode(), int(admitted or 0), int(arrived or 0)
        )
        return state, list(map(bool, unsettled))

    def saving(self, packed: bytes, version: str, *, arrivals: int, idle: bool) -> list[Command]:
        """An `idle` camera has no open pass and no frame on its way, so it needs no picture."""
        return [
            ("HSET", self._state, "state", packed, "state version", version),
            ("HINCRBY", self._state, "arrived", str(arrivals)),
            ("EXPIRE", self._state, str(KEEP_SECONDS if idle else OPEN_PASS_SECONDS)),
            ("EXPIRE", self._pictures, str(PREVIEW_SECONDS if idle else OPEN_PASS_SECONDS)),
        ]

    def guard(self, loaded: StoredState) -> tuple[str, str]:
        """For `Broker.settle`: nobody else may have saved since."""
        return self._state, loaded.version

    def commit(self, commands: list[Command], version: str) -> bool:
        """Run the commands as one step, unless someone has saved another version of the state."""
        return self.broker.guarded(commands, (self._state, version))

    def lane_update(self, lane: Lane) -> list[Command]:
        packed = lane.pack()
        keeping = ("SET", self._lane, packed, "EX", str(LANE_SECONDS))
        return [keeping, ("SPUBLISH", self._lane, packed)]

    @property
    def lane_key(self) -> str:
        """For a `KeyFollower`."""
        return self._lane

    @property
    def has_moved(self) -> bool:
        """Whether these keys are left from when the Cluster had fewer partitions."""
        return self.partition != self.broker.partition_of(self.sender)

    def lane(self) -> bytes | None:
        """What `lane_update` last published, for a listener that has just joined."""
        packed: bytes | None = self.broker.redis.get(self._lane)
        return packed


def tracked_cameras(broker: Broker) -> Iterator[CameraKeys]:
    """Every camera that has a state, whoever sent its frames."""
    for found in broker.redis.scan_iter(key("*", f"{SENDER}*", "state"), 1000, "hash"):
        start, _, name = found.decode(errors="replace").partition(f"}}:{SENDER}")
        yield CameraKeys(broker, name.removesuffix(":state"), start.partition("{")[2])


def renew_leases(cameras: list[CameraKeys], worker: str) -> list[CameraKeys]:
    """`lease` for many at once. Returns those that the worker has."""
    if not cameras:
        return []
    calls = ([camera._lease] for camera in cameras)
    return list(compress(cameras, cameras[0].broker.run_each("lease", calls, worker, LEASE_MS)))


def unleased(cameras: list[CameraKeys], worker: str) -> list[CameraKeys]:
    """Those that no other worker has."""
    holders = cameras[0].broker.values([camera._lease for camera in cameras]) if cameras else {}
    own = worker.encode()
    return [camera for camera in cameras if holders.get(camera._lease, own) == own]


def report_health(broker: Broker, cameras: list[CameraHealth]) -> None:
    if cameras:
        now = broker.now_ms() // 1000
        broker.redis.hset(HEALTH, mapping={c.name: f"{now} {c.model_dump_json()}" for c in cameras})
        broker.redis.expire(HEALTH, FORGOTTEN_SECONDS)


def forget_health(broker: Broker, name: str) -> None:
    broker.redis.hdel(HEALTH, name)


def camera_health(broker: Broker) -> list[CameraHealth]:
    """By name. A camera whose `capture` worker has gone quiet is down."""
    now = broker.now_ms() // 1000
    cameras = []
    for _, report in sorted(broker.redis.hgetall(HEALTH).items()):
        reported, _, body = report.partition(b" ")
        camera = CameraHealth.model_validate_json(body, extra="ignore")
        if now - int(reported) > FORGOTTEN_SECONDS:
            forget_health(broker, camera.name)
            continue
        if now - int(reported) > SILENT_SECONDS:
            camera.state, camera.problem, camera.rate = "down", "no capture worker runs it", 0
        cameras.append(camera)
    return cameras
