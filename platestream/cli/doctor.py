"""`doctor`: checks of everything that a site depends on, each with what to do about it."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Literal

import numpy as np
import typer

from platestream.cli import flags, options
from platestream.operating.camera_trial import try_camera
from platestream.reader import Reader
from platestream.runtime.private_redis import address_in, server_program
from platestream.runtime.system import is_running
from platestream_capture.pictures import CameraDown
from platestream_serve.access.faults import faults_of
from platestream_serve.api.certificates import certificate_of
from platestream_serve.db.database import Database
from platestream_serve.history.alarms import failing_gates
from platestream_serve.history.camera_quality import quality_of
from platestream_serve.site.definitions import Layouts
from platestream_serve.site.layout import Layout
from platestream_serve.site.problems import running_problems
from platestream_shared import clocks
from platestream_shared.counting import counted
from platestream_shared.definitions import Camera
from platestream_shared.errors import PlatestreamError, SetupError
from platestream_shared.settings import Settings
from platestream_shared.streams.broker import Broker
from platestream_shared.streams.connection import OUTAGES
from platestream_shared.streams.status import status_of

CHECKS_AT_ONCE = 32
RENEWAL_TIME = timedelta(days=14)


class Advice(PlatestreamError):
    """The site works, but not as well or as safely as it should."""


@dataclass(frozen=True)
class Finding:
    subject: str
    verdict: Literal["ok", "WARN", "FIX"]
    words: str

    @property
    def ok(self) -> bool:
        return self.verdict != "FIX"


def examine(context: typer.Context) -> list[Finding]:
    settings = flags.settings_of(context)
    layout = Layout(options.config_of(context))
    redis_url = database = None
    if settings.redis_url or is_running(settings.data_dir):
        with suppress(PlatestreamError):  # the checks below say what is wrong
            redis_url = settings.redis_url or address_in(settings.data_dir)
    with suppress(PlatestreamError):
        layouts = options.layouts_of(context)
        layout = layouts.current()
        database = layouts.database

    def check_configuration() -> str:
        options.options_of(context)
        file = context.params["config"] or "no file is given"
        return f"{file}: {counted(len(layout.cameras), 'camera')}"

    checks: dict[str, Callable[[], str]] = {
        "configuration": check_configuration,
        "models": partial(check_models, partial(options.reader_of, context)),
        "Redis": partial(check_redis, redis_url),
        "workers": partial(check_workers, redis_url, layout),
        "database": partial(check_database, partial(options.database_of, context)),
        "clocks": partial(check_clocks, redis_url, database),
        "time zone": partial(check_time_zones, layout),
        "gates": partial(check_gates, partial(options.layouts_of, context)),
        "zones": partial(check_zones, layout),
    }
    if settings.tls_certificate or settings.tls_key:
        checks["certificate"] = partial(check_certificate, settings)
    for name, camera in layout.cameras.items():
        checks[f"camera {name}"] = partial(check_camera, camera, database)
    with ThreadPoolExecutor(CHECKS_AT_ONCE) as pool:
        return list(pool.map(checked, checks, checks.values()))


def checked(subject: str, check: Callable[[], str]) -> Finding:
    try:
        return Finding(subject, "ok", check())
    except Advice as advice:
        return Finding(subject, "WARN", str(advice))
    except OUTAGES as error:
        return Finding(subject, "FIX", f"{error} Check --redis, its password, and that it runs.")
    except (PlatestreamError, CameraDown) as error:
        return Finding(subject, "FIX", str(error))


def check_models(make_reader: Callable[[], Reader]) -> str:
    reader = make_reader()
    reader.read(np.zeros((240, 320), np.uint8))
    return f"the {reader.options.engine} engine loads and runs"


def check_redis(url: str | None) -> str:
    if not url:
        return f"`up` will start {server_program()}"
    broker = Broker(url)
    broker.roster()  # needs scripts
    reply = broker.redis.info()
    for server in [reply] if "redis_version" in reply else reply.values():
        if int(str(server["redis_version"]).partition(".")[0]) < 7:
            raise SetupError(
                f"version {server['redis_version']} is too old: install Redis 7 or Valkey"
            )
        if server.get("maxmemory_policy", "noeviction") != "noeviction":
            raise SetupError("it may evict queued work: set maxmemory-policy noeviction")
        # Hosted ones, such as ElastiCache, have replicas and no append-only file.
        replicated = server.get("connected_slaves") or server.get("role") == "slave"
        if not (server.get("aof_enabled") or replicated):
            raise SetupError(
                "a restart would lose queued passes: set appendonly yes, or give it a replica"
            )
    if reported := broker.problems():
        raise SetupError("; ".join(reported))
    return "it answers, keeps an append-only file or a replica, and evicts nothing"


def check_workers(redis_url: str | None, layout: Layout) -> str:
    if not redis_url:
        raise Advice("none is running, so no plate is read and no gate opens: start `up`")
    if problems := running_problems(status_of(Broker(redis_url)), list(layout.cameras)):
        raise Advice(" ".join(problems))
    return "they keep up, and read every camera"


def check_database(open_database: Callable[[], Database]) -> str:
    database = open_database()
    with database.reading() as connection:
        if not database.has_room(connection):
            raise SetupError(
                "nearly full, so pictures are not kept: make room, or set retention_days"
            )
    return f"{database.engine.name} answers and has room"


def check_gates(open_layouts: Callable[[], Layouts]) -> str:
    """No relay is called: that would open its gate."""
    layouts = open_layouts()
    assert layouts.database
    with layouts.database.reading() as connection:
        problems = faults_of(connection, layout := layouts.current(connection))
        problems += [
            f"gate {name!r} failed the last time it was to open: {reason}. Then test it"
            for name, reason in failing_gates(connection).items()
            if name in layout.gates
        ]
    if problems:
        raise SetupError("; ".join(problems))
    gates, alerts = counted(len(layout.gates), "gate"), counted(len(layout.alerts), "alert")
    return f"{gates} and {alerts}: nothing that they name is missing, and no relay is failing"


def check_zones(layout: Layout) -> str:
    if not layout.gates:
        return "no gate needs one"
    missing = [
        f"gate {gate.name!r} has none on camera {name!r}"
        for gate in layout.gates.values()
        for name in gate.cameras
        if name in layout.cameras and not layout.cameras[name].zones
    ]
    if missing:
        raise Advice(
            f"{'; '.join(missing)}. It may open for a vehicle in another lane, or wait behind a "
            "parked one: draw a zone around its lane"
        )
    return "every gate's cameras have one"


def check_time_zones(layout: Layout) -> str:
    if None in (zones := layout.zones_of([])):
        sites = sorted(name for name in layout.site_names if layout.zone_of(name) is None)
        raise Advice(
            f"there is none for {', '.join(map(repr, sites)) or 'this machine'}, so times are "
            "shown in UTC and schedules open no gate: set `timezone` in the site file"
        )
    return ", ".join(sorted(map(str, zones)))


def check_clocks(redis_url: str | None, database: Database | None) -> str:
    """Each worker compares its own with Redis's, and `check_redis` shows what it reports."""
    others: dict[str, Callable[[], float]] = {}
    if redis_url:
        others["Redis"] = Broker(redis_url).clock
    if database and not database.file:
        others["PostgreSQL"] = database.clock
    apart = [clocks.disagreement(clock, f"{name}'s") for name, clock in others.items()]
    if any(apart):
        raise SetupError(
            f"this machine's is {' and '.join(filter(None, apart))}, so gates may refuse vehicles "
            "as too late: switch on NTP on every machine"
        )
    return (
        f"this machine agrees with {' and '.join(others)}" if others else "no other is in use now"
    )


def check_certificate(settings: Settings) -> str:
    certificate = certificate_of(settings.tls_certificate, settings.tls_key)
    assert certificate
    if (expiry := certificate.expiry()) - datetime.now(UTC) < RENEWAL_TIME:
        raise Advice(f"it expires on {expiry:%Y-%m-%d}: renew it, and reload")
    return f"it is valid until {expiry:%Y-%m-%d}"


def check_camera(camera: Camera, database: Database | None) -> str:
    words = try_camera(camera)
    if database:
        with database.reading() as connection:
            quality = quality_of(connection, camera)
        if quality.advice:
            raise Advice(" ".join(quality.advice))
        if quality.passes:
            words += f"; plates are {quality.plate_width} pixels wide"
        else:
            words += "; no vehicle has passed yet"
    return words
