"""The pipeline at a glance, from Redis alone."""

from redis import OutOfMemoryError, ReadOnlyError

from platestream_shared.engines import QUEUED_STAGES
from platestream_shared.health import CameraHealth
from platestream_shared.results import Model
from platestream_shared.streams.broker import Broker
from platestream_shared.streams.cameras import camera_health
from platestream_shared.streams.failures import RedisNotReady


class StageStatus(Model):
    name: str
    workers: int
    rate: float
    """Messages a second."""
    backlog: int
    oldest_seconds: float


class Status(Model):
    stages: list[StageStatus]
    cameras: list[CameraHealth]
    dead_letters: int
    problems: list[str] = []
    """What workers report that needs a person, such as a command that Redis refuses them."""


def status_of(broker: Broker) -> Status:
    roster = broker.roster()
    stages = []
    for name, backlog in broker.backlogs(QUEUED_STAGES).items():
        stages.append(
            StageStatus(
                name=name,
                workers=roster.serving(name),
                rate=round(sum(rates.get(name, 0) for rates in roster.workers.values()), 1),
                backlog=backlog.length,
                oldest_seconds=backlog.oldest_seconds,
            )
        )
    return Status(
        stages=stages,
        cameras=camera_health(broker),
        dead_letters=broker.dead_letter_count(),
        problems=_write_problems(broker) + broker.problems(),
    )


def _write_problems(broker: Broker) -> list[str]:
    """A Redis that takes no writes takes no worker's report either, and they would seem dead."""
    try:
        broker.redis.set("platestream:never", "", xx=True)  # there is no such key to change
    except (OutOfMemoryError, ReadOnlyError, RedisNotReady) as error:
        return [f"Redis takes no writes, so no camera is read and no gate opens: {error}"]
    return []
