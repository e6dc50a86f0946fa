"""CSV files as spreadsheets save them."""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from io import StringIO
from itertools import islice

from platestream_shared.errors import InputError

MOST_TITLE_LINES = 100


def text_of(data: bytes, name: object) -> str:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:  # UTF-16 without a byte-order mark decodes, to this
        raise InputError(f"{name}: the encoding is not UTF-8; save it as UTF-8")
    return text


def table_rows(
    text: str, name: object, required: Sequence[str], aliases: Mapping[str, str] | None = None
) -> Iterator[tuple[int, dict[str, str]]]:
    """Each filled row with its line number. Rows above the header are titles."""
    lines = StringIO(text, None)
    try:
        start, delimiter, heads = _header(lines, name, required, aliases or {})
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
        for row in reader:
            cells, line = [cell.strip() for cell in row], start + reader.line_num
            if any(cells[len(heads) :]):
                raise InputError(f"{name}:{line}: more cells than the header has columns")
            if any(cells):
                yield line, dict.fromkeys(heads, "") | dict(zip(heads, cells, strict=False))
    except csv.Error as error:
        raise InputError(f"{name}: not CSV, or a quote is not closed ({error})") from None


def _header(
    lines: StringIO, name: object, required: Sequence[str], aliases: Mapping[str, str]
) -> tuple[int, str, list[str]]:
    for number, line in enumerate(islice(lines, MOST_TITLE_LINES), 1):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            heads = [re.sub(r"[\s_-]+", "_", cell.strip().lower()) for cell in cells]
            heads = [aliases.get(head, head) for head in heads]
            if set(required) <= set(heads):
                if twice := next((h for h in heads if h and heads.count(h) > 1), None):
                    raise InputError(f"{name}:{number}: two columns are called {twice}")
                return number, delimiter, heads
    raise InputError(f"{name}: no header row has a column called {' and '.join(required)}")
