"""Options that several commands share. A flag beats its variable, which beats the YAML file."""

import logging
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from platestream_shared.engines import Engine

if TYPE_CHECKING:
    from platestream_shared.config import Config

    from platestream.reader import Reader

CPU = "CPUExecutionProvider"


def _setting(name: str, help: str, **more: Any) -> Any:
    variable = "PLATESTREAM_" + name.upper().replace("-", "_")
    return typer.Option(f"--{name}", help=help, envvar=variable, **more)


def _load_config(context: typer.Context, path: Path | None) -> Path | None:
    if path:
        from platestream_shared.config import load_config

        context.meta["config"] = config = load_config(path)
        context.default_map = config.settings()
    return path


ConfigFile = Annotated[
    Path | None, _setting("config", "The YAML file.", is_eager=True, callback=_load_config)
]
EngineName = Annotated[Engine, _setting("engine", "Which readers to use.")]
Region = Annotated[str | None, _setting("region", "Whose formats to expect: sk, eu, sk,cz ...")]
Strict = Annotated[bool, _setting("strict", "Report only texts that fit a format.")]
Threshold = Annotated[
    int | None, _setting("threshold", "A fixed level for binarize.", min=0, max=255)
]
Threads = Annotated[
    int | None, _setting("threads", "Cores to use.", min=1, max=256, show_default="all")
]
Models = Annotated[Path | None, _setting("models", "A folder of models to use.")]
FormatFolder = Annotated[Path | None, _setting("formats", "A folder of further plate formats.")]
Provider = Annotated[str, _setting("provider", "ONNX Runtime's execution provider.")]
RedisUrl = Annotated[str, _setting("redis", "Where Redis is.", metavar="URL")]
AnyRedis = Annotated[
    str | None, _setting("redis", "Where Redis is.", metavar="URL", show_default="up's own")
]
DataDir = Annotated[Path, _setting("data-dir", "Where state and passes are kept.")]
MetricsHost = Annotated[str, _setting("metrics-host", "The address to serve metrics on.")]
MetricsPort = Annotated[
    int | None, _setting("metrics-port", "Serve Prometheus metrics.", min=1, max=65535)
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON Lines.")]
Paths = Annotated[list[str], typer.Argument(help="Photos, folders, or - for standard input.")]

DATA_DIR = Path("platestream-data")


def cores(threads: int | None) -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return threads or usable or 1


def config_of(context: typer.Context) -> "Config":
    from platestream_shared.config import Config

    config: Config = context.meta.get("config") or Config()
    return config


def reader_of(context: typer.Context) -> "Reader":
    """A reader with those of its settings that the command has."""
    from platestream.reader import Reader

    names = ("engine", "region", "strict", "threshold", "models", "formats", "provider")
    settings = {name: context.params[name] for name in names if name in context.params}
    return Reader(threads=cores(context.params.get("threads", 1)), **settings)


def log_to_stderr(level: int = logging.INFO) -> None:
    logging.basicConfig(level=level, format="%(asctime)s %(levelname)s %(message)s")
