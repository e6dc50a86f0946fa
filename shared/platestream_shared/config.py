"""The one YAML file: settings that flags and variables can override, and the site."""

import re
from collections import Counter
from pathlib import Path
from typing import Annotated, Any
from zoneinfo import ZoneInfo

import yaml
from pydantic import (
    Field,
    IPvAnyNetwork,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)

from platestream_shared.definitions import Alert, Camera, Days, Gate, Mqtt, Named, Site, Webhook
from platestream_shared.errors import SetupError, explained
from platestream_shared.settings import Settings

MAX_BYTES = 4_000_000
MAX_NODES, MAX_DEPTH = 500_000, 16
MAX_ITEMS = {"sites": 1000, "cameras": 10_000, "gates": 10_000, "alerts": 100, "webhooks": 100}
_QUOTED = re.compile(r"""(,? but (found|got) )?['"].*['"]|(,? but (found|got) ).*""")


class Config(Settings):
    database_gb: Annotated[float, Field(gt=0)] | None = None
    """The room that the database has. Pictures stop when it is nearly used."""
    retention_days: Days | None = None
    picture_days: Days | None = None
    """How long a pass keeps its pictures. Without it, as long as its text."""
    timezone: ZoneInfo | None = None
    upload_rate: Annotated[float, Field(gt=0, le=10**6)] = 1000
    """Uploads a second, for each token."""
    upload_from: Annotated[list[IPvAnyNetwork], Field(max_length=1000)] = []
    """Addresses and networks that may have photos read without a token."""
    mqtt: Mqtt | None = None
    sites: Annotated[list[Site], Field(max_length=MAX_ITEMS["sites"])] = []
    cameras: Annotated[list[Camera], Field(max_length=MAX_ITEMS["cameras"])] = []
    gates: Annotated[list[Gate], Field(max_length=MAX_ITEMS["gates"])] = []
    alerts: Annotated[list[Alert], Field(max_length=MAX_ITEMS["alerts"])] = []
    webhooks: Annotated[list[Webhook], Field(max_length=MAX_ITEMS["webhooks"])] = []

    @model_validator(mode="before")
    @classmethod
    def _without_empty_settings(cls, given: object) -> object:
        """A setting with nothing after its colon keeps its default."""
        if not isinstance(given, dict):
            return given
        empty = {name for name in Settings.model_fields if given.get(name) is None}
        return {name: value for name, value in given.items() if name not in empty}

    @field_validator(*MAX_ITEMS, mode="before")
    @classmethod
    def _may_be_left_empty(cls, items: object) -> object:
        return items or []

    @field_validator(*MAX_ITEMS)
    @classmethod
    def _names_differ(cls, items: list[Named]) -> list[Named]:
        for name, count in Counter(item.name for item in items).most_common(1):
            if count > 1:
                raise ValueError(f"two are called {name!r}")
        return items

    def differs_at_the_start(self, other: Config) -> list[str]:
        """The settings that differ, of those that a running process does not read again."""
        followed = (*MAX_ITEMS, "mqtt", "timezone", "retention_days", "picture_days")
        return [n for n, value in self if n not in followed and value != getattr(other, n)]


def load_config(path: Path) -> Config:
    """Paths in the file count from its folder. An error gives its line, and never its value."""
    with explained(path), path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise SetupError(f"{path}: larger than the limit of {MAX_BYTES // 10**6} MB")
    lines: dict[tuple[str | int, ...], int] = {}
    try:
        root = yaml.compose(data, yaml.BaseLoader)
        config = Config.model_validate(_plain(root, (), lines, path) or {})
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise SetupError(f"{path}:{line}: {_without_text(error)}") from None
    except yaml.YAMLError, RecursionError:
        raise SetupError(f"{path}: not YAML in UTF-8 or UTF-16, or nested too deep") from None
    except ValidationError as error:
        raise SetupError("\n".join(_problem(path, e, lines) for e in error.errors()[:10])) from None
    for name in ("data_dir", "models", "formats", "tls_certificate", "tls_key"):
        if name in config.model_fields_set:
            setattr(config, name, path.parent / getattr(config, name).expanduser())
    for camera in config.cameras:
        if camera.is_path:
            source = Path(camera.source.get_secret_value()).expanduser()
            camera.source = SecretStr(str(path.parent / source))
    return config


def _without_text(error: yaml.MarkedYAMLError) -> str:
    """PyYAML quotes what it has stumbled over, which may be a password."""
    problem = _QUOTED.sub("", error.problem or "").strip(" ,:")
    return (
        f"{problem}; check that the line is indented with spaces, like those that it belongs with, "
        "and put a value in quotes if it holds any of * & ! % @ # : [ {"
    )


def _plain(node: Any, place: tuple[str | int, ...], lines: dict[Any, int], path: Path) -> object:
    """Scalars stay text for pydantic to read: YAML itself makes `no` false and `010` eight."""
    if node is None:
        return None
    lines.setdefault(place, node.start_mark.line + 1)
    if len(place) > MAX_DEPTH or len(lines) > MAX_NODES:
        raise SetupError(f"{path}: more than {MAX_NODES} values or {MAX_DEPTH} levels")
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item, (*place, i), lines, path) for i, item in enumerate(node.value)]
    if not isinstance(node, yaml.MappingNode):
        return None if node.style is None and node.value in ("", "~", "null") else node.value
    mapping: dict[str, object] = {}
    merged: dict[str, object] = {}
    for key, value in node.value:
        name = str(key.value)
        line = key.start_mark.line + 1
        if name in mapping:
            raise SetupError(f"{path}:{line}: {name} is set twice")
        lines[*place, name] = line
        plain = _plain(value, (*place, name), lines, path)
        if name == "<<" and isinstance(plain, dict):
            merged = plain
        else:
            mapping[name] = plain
    return merged | mapping


def _problem(path: Path, error: Any, lines: dict[tuple[str | int, ...], int]) -> str:
    place = error["loc"]
    line = next((lines[place[:n]] for n in range(len(place), -1, -1) if place[:n] in lines), 1)
    reason = error["msg"].removeprefix("Value error, ")
    if error["type"] == "extra_forbidden":
        reason = "unknown key"
        if len(place) == 1 and place[0] in Camera.model_fields:
            reason += "; if it is a camera's, indent it like that camera's source"
    return ": ".join(filter(None, [f"{path}:{line}", ".".join(map(str, place)), reason]))
