"""A camera's keys in Redis: its way into the streams, its latest picture, and its health."""

from platestream_shared.health import CameraHealth
from platestream_shared.messages import Frame
from platestream_shared.streams.broker import Broker, key, stream

WINDOW = 12
"""How many of one camera's frames may be between `capture` and `track`."""
HEALTH = "platestream:cameras"
SILENT_SECONDS, FORGOTTEN_SECONDS = 10, 3600
PREVIEW_SECONDS = 120


class CameraLane:
    def __init__(self, broker: Broker, name: str) -> None:
        self.broker, self.sender = broker, f"camera:{name}"
        self.partition = broker.partition_of(self.sender)
        self._preview = key(self.partition, self.sender, "preview")

    def offer(self, frame: Frame) -> bool:
        stage = frame.route[0]
        keys = [stream(self.partition, stage), key(self.partition, self.sender, "state")]
        bell = (self.broker.bell(stage), self.partition)
        return bool(self.broker.run("admit_shot", keys, self.sender, frame.pack(), WINDOW, *bell))

    def show(self, picture: bytes) -> None:
        self.broker.redis.set(self._preview, picture, ex=PREVIEW_SECONDS)

    def preview(self) -> bytes | None:
        picture: bytes | None = self.broker.redis.get(self._preview)
        return picture


def report_health(broker: Broker, cameras: list[CameraHealth]) -> None:
    if cameras:
        now = broker.roster().now_ms // 1000
        broker.redis.hset(HEALTH, mapping={c.name: f"{now} {c.model_dump_json()}" for c in cameras})
        broker.redis.expire(HEALTH, FORGOTTEN_SECONDS)


def camera_health(broker: Broker) -> list[CameraHealth]:
    """By name. A camera whose `capture` worker has gone quiet is down."""
    now, cameras = broker.roster().now_ms // 1000, []
    for name, report in sorted(broker.redis.hgetall(HEALTH).items()):
        reported, _, body = report.partition(b" ")
        camera = CameraHealth.model_validate_json(body)
        if now - int(reported) > FORGOTTEN_SECONDS:
            broker.redis.hdel(HEALTH, name)
            continue
        if now - int(reported) > SILENT_SECONDS:
            camera.state, camera.problem, camera.rate = "down", "no capture worker runs it", 0
        cameras.append(camera)
    return cameras
