"""What several commands share: a few options, and the objects that their settings stand for."""

import logging
import signal
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from platestream.cli.flags import READER, RESOURCES, SENDER, settings_of
from platestream.runtime.cores import usable_cores
from platestream_shared.errors import SetupError

if TYPE_CHECKING:
    from platestream.reader import Reader
    from platestream_serve.db.database import Database
    from platestream_serve.site.definitions import Layouts
    from platestream_shared.config import Config
    from platestream_shared.messages import Options
    from platestream_shared.stages import Resources
    from platestream_shared.streams.broker import Broker

log = logging.getLogger(__name__)

Json = Annotated[bool, typer.Option("--json", help="Print JSON Lines.")]
Csv = Annotated[bool, typer.Option("--csv", help="Print CSV, for a spreadsheet.")]
Paths = Annotated[list[str], typer.Argument(help="Photos, folders, or - for standard input.")]


def cores_of(context: typer.Context) -> int:
    return settings_of(context).threads or usable_cores()


def config_of(context: typer.Context) -> Config:
    from platestream_shared.config import Config

    config: Config = context.meta.get("config") or Config()
    return config


def reader_of(context: typer.Context) -> Reader:
    """A reader with those of its settings that the command has."""
    from platestream.reader import Reader

    settings = settings_of(context)
    return Reader(
        threads=cores_of(context) if "threads" in context.params else 1,
        vehicle=context.params.get("vehicle", False),
        **settings.model_dump(include=set(READER)),
    )


def resources_of(context: typer.Context) -> Resources:
    from platestream_shared.stages import Resources

    return Resources(**settings_of(context).model_dump(include=set(RESOURCES)))


def options_of(context: typer.Context) -> Options:
    """The sender's choices, with its own and its cameras' regions checked."""
    from platestream_shared.messages import Options

    chosen = Options(**settings_of(context).model_dump(include=set(SENDER)))
    _check_regions(context, config_of(context))
    return chosen


def _check_regions(context: typer.Context, config: Config) -> None:
    from platestream_refine.formats import Formats

    regions = {settings_of(context).region: "region"} | {
        camera.region: f"camera {camera.name!r}" for camera in config.cameras
    }
    if regions.keys() - {None}:
        formats = Formats(resources_of(context).formats)
        for region, owner in regions.items():
            try:
                formats.of_region(region)
            except SetupError as error:
                raise SetupError(f"{owner}: {error}") from None


def broker_of(context: typer.Context) -> Broker:
    """`--redis`, or else the private one of an `up` that runs on `--data-dir`."""
    from platestream.runtime.private_redis import address_in
    from platestream_shared.streams.broker import Broker

    settings = settings_of(context)
    return Broker(settings.redis_url or address_in(settings.data_dir))


def database_of(context: typer.Context, *, must_exist: bool = False) -> Database:
    from platestream_serve.db.database import Database

    settings = settings_of(context)
    room = config_of(context).database_gb
    return Database.at(settings.database_url, settings.data_dir, room, must_exist=must_exist)


def layouts_of(context: typer.Context, *, with_database: bool = True) -> Layouts:
    """Raises `SetupError` if the site file names what is not there."""
    from platestream_serve.site.definitions import Layouts

    layouts = Layouts(database_of(context) if with_database else None, config_of(context))
    layouts.adopt(config_of(context))
    return layouts


def reload_on_hangup(
    context: typer.Context, layouts: Layouts | None, then: Callable[[], None] = lambda: None
) -> None:
    """Read the site file again on SIGHUP, and call `then`. A mistake in it changes nothing."""
    from platestream_shared.config import load_config

    one_at_a_time = threading.Lock()

    def reload() -> None:
        with one_at_a_time:
            if layouts and (path := context.params["config"]):
                read_again(layouts, Path(path))
            then()

    def read_again(layouts: Layouts, path: Path) -> None:
        try:
            _check_regions(context, config := load_config(path))
            layouts.adopt(config)
        except SetupError as error:
            log.error("the site file is not taken on: %s", error)
            return
        if later := config.differs_at_the_start(config_of(context)):
            log.warning("these change only at a restart: %s", ", ".join(later))
        log.info("the site file has been read again")

    signal.signal(signal.SIGHUP, lambda *_: threading.Thread(target=reload, daemon=True).start())


def stop_on_signals() -> threading.Event:
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        # Set from another thread: the handler may interrupt this one inside the event's own lock.
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    return stop


def log_to_stderr(level: int = logging.INFO) -> None:
    logging.basicConfig(level=level, format="%(asctime)s %(levelname)s %(message)s")
    # httpx would log a webhook's address, keys and all.
    for chatty in ("httpx", "alembic", "uvicorn"):
        logging.getLogger(chatty).setLevel(logging.WARNING)
