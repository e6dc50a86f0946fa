"""Makes flags of settings. A flag beats its variable, which beats the site file."""

import inspect
from collections.abc import Callable, Collection
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import SecretStr

from platestream_shared.settings import Settings, variable_of

SENDER = ("engine", "region", "strict", "threshold")
"""The choices that travel with each frame."""
RESOURCES = ("models", "formats", "provider")
READER = (*SENDER, *RESOURCES)
STORAGE = ("data_dir", "database")
BROKER = ("redis", "data_dir")
"""Without `--redis`, the data folder leads to the Redis of a running `up`."""
METRICS = ("metrics_host", "metrics_port")
TLS = ("tls_certificate", "tls_key")
LISTENER = ("host", "port", *TLS)
USUAL_SITE_FILE = Path("site.yaml")

type Command = Callable[..., None]


def takes(
    *names: str, required: Collection[str] = (), site_file: bool = True
) -> Callable[[Command], Command]:
    """Give a command a flag for each of these settings, and `--config` for the site file.

    The command takes a `context`, in which `settings_of` finds their values. One that has a
    data folder acts on a site, so it takes the site.yaml of the current folder, if there is one.
    """
    flags = [_flag(name, required=name in required) for name in dict.fromkeys(names)]
    if site_file:
        flags.append(_site_file_flag(acts_on_a_site="data_dir" in names))

    def decorate(command: Command) -> Command:
        own = inspect.signature(command).parameters

        @wraps(command)
        def with_flags(**arguments: Any) -> None:
            settings = Settings(**{name: arguments[name] for name in names})
            arguments["context"].meta["settings"] = settings
            command(**{name: arguments[name] for name in own})

        # Typer builds the command line from these two.
        parameters = [*own.values(), *flags]
        vars(with_flags)["__signature__"] = inspect.Signature(parameters)
        with_flags.__annotations__ = {each.name: each.annotation for each in parameters}
        return with_flags

    return decorate


def settings_of(context: typer.Context) -> Settings:
    """Those that the command does not take have their defaults."""
    settings: Settings = context.meta["settings"]
    return settings


def _flag(name: str, *, required: bool) -> inspect.Parameter:
    field = Settings.model_fields[name]
    is_address = field.annotation == SecretStr | None
    option = typer.Option(
        "--" + name.replace("_", "-"),
        help=field.description,
        envvar=variable_of(name),
        metavar="URL" if is_address else None,
        min=next((rule.ge for rule in field.metadata if hasattr(rule, "ge")), None),
        max=next((rule.le for rule in field.metadata if hasattr(rule, "le")), None),
    )
    return _parameter(
        name,
        Annotated[str | None if is_address else field.annotation, option],
        inspect.Parameter.empty if required else field.default,
    )


def _site_file_flag(*, acts_on_a_site: bool) -> inspect.Parameter:
    default = USUAL_SITE_FILE if acts_on_a_site and USUAL_SITE_FILE.is_file() else None
    option = typer.Option(
        "--config",
        help="The site file" + (", if not this folder's site.yaml." if acts_on_a_site else "."),
        show_default=False,
        envvar=variable_of("config"),
        is_eager=True,  # it gives the other flags their defaults
        callback=_load_site_file,
    )
    return _parameter("config", Annotated[Path | None, option], default)


def _parameter(name: str, annotation: object, default: object) -> inspect.Parameter:
    kind = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(name, kind, annotation=annotation, default=default)


def _load_site_file(context: typer.Context, path: Path | None) -> Path | None:
    if path:
        from platestream_shared.config import load_config

        context.meta["config"] = config = load_config(path)
        context.default_map = {"data_dir": _usual_data_dir(path)} | config.as_flags()
    return path


def _usual_data_dir(site_file: Path) -> Path:
    """In the current folder, unless only the site file's folder has one."""
    here = Settings().data_dir
    beside_the_file = site_file.parent / here
    return beside_the_file if beside_the_file.is_dir() and not here.is_dir() else here
