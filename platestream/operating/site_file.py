"""Writing a new site file, and changing settings in one without touching the rest."""

import codecs
import json
from collections.abc import Mapping

import yaml

from platestream.operating.archive import PLACES

HEADING = "# platestream's site file. Keep it private: it may hold passwords.\n"


class _IndentingDumper(yaml.SafeDumper):
    """Indents a list as the manual and the console do, so that their lines can be pasted in."""

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)


def new_site_file(camera: Mapping[str, str], region: str | None, timezone: str) -> str:
    settings = {
        "region": region,
        "timezone": timezone,
        # In the file it counts from the file's folder, so commands agree wherever they are run.
        "data_dir": PLACES["data_dir"],
        "cameras": [dict(camera)],
    }
    given = {name: value for name, value in settings.items() if value}
    return HEADING + yaml.dump(
        given, Dumper=_IndentingDumper, allow_unicode=True, sort_keys=False, width=10_000
    )


def text_of(content: bytes) -> str:
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return content.decode("utf-16" if is_wide else "utf-8-sig")


def settings_in(text: str) -> dict[str, str]:
    """Those with a single value, as they are written."""
    settings = yaml.load(text, yaml.BaseLoader) or {}
    return {
        name: value
        for name, value in settings.items()
        if isinstance(value, str) and value not in ("", "~", "null")
    }


def with_setting(text: str, name: str, value: str | None) -> str:
    """Comments and all other lines stay as they are."""
    entry = f"{name}: {json.dumps(value, ensure_ascii=False)}"
    root = yaml.compose(text, yaml.BaseLoader)
    if not isinstance(root, yaml.MappingNode):
        return f"{text}\n{entry}\n".lstrip()
    for key, old in root.value:
        if key.value == name:
            line_end = "\n" if old.style in ("|", ">") else ""  # a block takes its own with it
            return text[: key.start_mark.index] + entry + line_end + text[old.end_mark.index :]
    start = root.start_mark.index
    if root.flow_style:
        return f"{text[: start + 1]}{entry}, {text[start + 1 :]}"
    return f"{text[:start]}{entry}\n{' ' * root.start_mark.column}{text[start:]}"
