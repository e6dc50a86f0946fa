"""What is wrong right now, in words for whoever is at the console."""

from collections.abc import Iterator

from sqlalchemy import Connection

from platestream_serve.history import alarms
from platestream_serve.history.alarms import Alarm
from platestream_serve.site.layout import Layout
from platestream_serve.site.monitor import Pipeline
from platestream_serve.site.permissions import Caller, Permission
from platestream_shared.streams.status import Status

LATE_SECONDS = 10.0
MAX_NAMED = 3


def problems_of(
    connection: Connection,
    layout: Layout,
    pipeline: Pipeline | None,
    caller: Caller,
    shown: list[Alarm],
) -> list[str]:
    """But for those that the `shown` alarms tell of."""
    if pipeline is None:
        return ["Redis does not answer: no plate is read, and no gate opens."]
    told = {(alarm.kind, alarm.subject) for alarm in shown if not alarm.over}
    cameras = [n for n in layout.seen_by(caller, "cameras") if ("camera_down", n) not in told]
    gates = {n for n in layout.seen_by(caller, "gates") if ("relay_failed", n) not in told}
    found = running_problems(pipeline, cameras)
    for name, reason in alarms.failing_gates(connection).items():
        if name in gates:
            found.append(f"Gate {name} failed the last time it was to open: {reason}.")
    found += pipeline.problems[:MAX_NAMED]
    if not pipeline.pictures_kept:
        found.append("The disk is nearly full, so no pictures are kept.")
    found += pipeline.faults[:MAX_NAMED]
    if caller.may(Permission.ADMINISTER) and pipeline.notices_given_up:
        found.append(f"{pipeline.notices_given_up} alerts or webhooks could not be delivered.")
    return found


def running_problems(status: Status, cameras: list[str]) -> list[str]:
    """Of the workers, and of these cameras."""
    return [*_of_workers(status), *_of_cameras(cameras, status)]


def _of_workers(status: Status) -> Iterator[str]:
    # A reading stage may have no worker because the engine leaves it out.
    needed = [s for s in status.stages if s.backlog or s.name in ("track", "store", "notify")]
    if stopped := [stage.name for stage in needed if not stage.workers]:
        yield f"A part of the system has stopped ({', '.join(stopped)}): vehicles may be missed."
    elif (late := max(stage.oldest_seconds for stage in status.stages)) > LATE_SECONDS:
        yield f"The system is {late:.0f} seconds behind, so gates may not open."


def _of_cameras(names: list[str], status: Status) -> list[str]:
    health = {camera.name: camera for camera in status.cameras}
    down = []
    for name in names:
        if name not in health:
            down.append(f"Camera {name} has not been started by any capture worker.")
        elif health[name].state == "down":
            down.append(f"Camera {name} is down: {health[name].problem}.")
        elif health[name].problem:
            down.append(f"Camera {name}: {health[name].problem}.")
    if len(down) > MAX_NAMED:
        return [*down[:MAX_NAMED], f"{len(down) - MAX_NAMED} more cameras have faults."]
    return down
