"""Finding a file's header, and what its columns mean. Only headings and the user say that."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Literal

from platestream_serve.access.plate_cells import AS_TEXT, objection_to
from platestream_shared.results import Model
from platestream_shared.tables import TableRow

Meaning = Literal[
    "plate",
    "label",
    "valid_from",
    "valid_until",
    "schedule",
    "days",
    "hours",
    "hours_from",
    "hours_until",
    "ignore",
]
SAMPLE_CELLS, MAX_SHOWN_LENGTH = 3, 60
HEADINGS: dict[Meaning, str] = {
    "plate": "plate, plates, plate no, plate nr, plate number, licence plate, license plate, "
    "licence plate number, license plate number, licence plate no, license plate no, "
    "number plate, registration, registration number, registration no, reg no, "
    "vehicle registration, vrm, kennzeichen, 车牌, 车牌号, 车牌号码",
    "label": "label, name, owner, description, 姓名, 车主",
    "valid_from": "valid from, from, start, start date, 开始日期, 生效日期",
    "valid_until": "valid until, until, to, valid to, end, end date, expires, expiry, expiry date, "
    "expiration, expiration date, 结束日期, 截止日期, 到期日期, 有效期至",
    "schedule": "schedule",
    "days": "days, weekdays",
    "hours": "hours",
    "hours_from": "hours from",
    "hours_until": "hours until",
}


class Column(Model):
    number: int
    """From 1."""
    heading: str
    samples: list[str]
    meaning: Meaning | None
    """None until the user has chosen one."""

    @property
    def name(self) -> str:
        return repr(self.heading) if self.heading else f"{self.number} (no heading)"


def _key(heading: str) -> str:
    """Case and punctuation do not matter, unless there is nothing else, as in `#`."""
    text = unicodedata.normalize("NFKC", heading[:MAX_SHOWN_LENGTH]).casefold()
    return re.sub(r"[\W_]+", "", text) or text


_MEANINGS = {
    _key(name): meaning for meaning, names in HEADINGS.items() for name in names.split(",")
}


def understood(row: TableRow | None) -> int:
    """How many of its cells are headings that are known."""
    return sum(_key(cell) in _MEANINGS for cell in row.cells) if row else 0


def find_header(top: Sequence[TableRow]) -> TableRow | None:
    """Of the rows above the plates, the one with the most known headings, or else the widest."""
    above: list[TableRow] = []
    for row in top:
        # A title may look like a plate, so one ends the search only below known headings.
        if _has_plate(row) and any(map(understood, above)):
            break
        above.append(row)
    if named := [row for row in above if _names_plates(row)]:
        return max(named, key=lambda row: (understood(row), len(row.cells)))
    # Without a heading for the plates, a row that may hold one is never passed over.
    first_plate = next((n for n, row in enumerate(above) if _has_plate(row)), len(above))
    return max(above[:first_plate], key=lambda row: (understood(row), len(row.cells)), default=None)


def _has_plate(row: TableRow) -> bool:
    return any(map(looks_like_plate, row.cells))


def looks_like_plate(cell: str) -> bool:
    return cell.startswith(AS_TEXT) or not objection_to(cell[:MAX_SHOWN_LENGTH])


def _names_plates(row: TableRow) -> bool:
    return any(_MEANINGS.get(_key(cell)) == "plate" for cell in row.cells)


def columns_of(
    header: TableRow | None, rows: Sequence[TableRow], chosen: Mapping[str, Meaning]
) -> list[Column]:
    """The user has `chosen` meanings for columns by their numbers or headings."""
    headings = header.cells if header else []
    width = max([len(headings), *(len(row.cells) for row in rows)])
    by_heading = {_key(name): meaning for name, meaning in chosen.items() if not name.isdigit()}
    columns = []
    for index in range(width):
        heading = headings[index] if index < len(headings) else ""
        samples = _samples(rows, index)
        key = _key(heading)
        meaning = chosen.get(str(index + 1)) or by_heading.get(key) or _MEANINGS.get(key)
        if not (meaning or samples):
            meaning = "ignore"
        if not (meaning or header) and width == 1:
            meaning = "plate"
        shown = heading[:MAX_SHOWN_LENGTH]
        columns.append(Column(number=index + 1, heading=shown, samples=samples, meaning=meaning))
    return columns


def _samples(rows: Sequence[TableRow], index: int) -> list[str]:
    samples = []
    for _, cells in rows:
        if index < len(cells) and cells[index]:
            samples.append(cells[index][:MAX_SHOWN_LENGTH])
            if len(samples) == SAMPLE_CELLS:
                break
    return samples


def problems_of(columns: Sequence[Column], chosen: Mapping[str, Meaning]) -> list[str]:
    names = {_key(column.heading) for column in columns} | {str(c.number) for c in columns}
    problems = [f"there is no column {name!r}" for name in chosen if _key(name) not in names]
    if unknown := [column for column in columns if not column.meaning]:
        listed = "; ".join(f"{column.name}, with {column.samples[0]!r}" for column in unknown)
        example = unknown[0].heading or unknown[0].number
        problems.append(
            f"say what these columns are: {listed}. Rename each, or map it as in "
            f"`column={example}:FIELD`, where FIELD is {', '.join(HEADINGS)} or ignore"
        )
    for meaning in HEADINGS:
        sharing = [column.name for column in columns if column.meaning == meaning]
        if meaning == "plate" and not sharing:
            problems.append("no column holds the plates: call one plate, or map it to plate")
        if meaning != "label" and len(sharing) > 1:
            problems.append(f"the columns {' and '.join(sharing)} are both {meaning}: ignore one")
    return problems
