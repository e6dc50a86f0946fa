"""Reading a list's entries from a CSV file or a workbook: all of them, or a refusal."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Annotated, Literal, get_args

from pydantic import Field

from platestream_serve.access import dates, schedules
from platestream_serve.access.entries import EntryRow, ListRules, NewEntry
from platestream_serve.access.list_columns import (
    MAX_SHOWN_LENGTH,
    Column,
    Meaning,
    columns_of,
    find_header,
    looks_like_plate,
    problems_of,
    understood,
)
from platestream_serve.access.plate_cells import plate_in
from platestream_serve.history.records import RequestModel
from platestream_shared import tables
from platestream_shared.alphabet import ALPHABET, plain
from platestream_shared.errors import InputError, SetupError, explained
from platestream_shared.identity import latin
from platestream_shared.results import Model
from platestream_shared.tables import TableRow
from platestream_shared.workbooks import Workbook, is_workbook

MAX_ROWS, MAX_PROBLEMS = 200_000, 20
Encoding = Literal["utf-8", "utf-16", "cp1250", "cp1251", "cp1252", "gb18030"]
_SCHEDULE_PARTS = {"schedule", "days", "hours", "hours_from", "hours_until"}


class FileOptions(RequestModel):
    """What the user says of a file."""

    columns: dict[str, Meaning] = {}
    """By a column's number, from 1, or its heading."""
    date_order: dates.DateOrder | None = None
    header_line: Annotated[int, Field(ge=0)] | None = None
    """0 if there is no header."""
    skip_lines: list[int] = []
    personalised: bool = False
    """Whether a plate may be a word."""
    sheet: str | None = None
    encoding: Encoding | None = None


class FileReading(Model):
    """How a file was understood, with what a form needs to offer another way."""

    columns: list[Column] = []
    meanings: list[Meaning] = list(get_args(Meaning))
    header_line: int = 0
    encoding: str | None = None
    sheets: list[str] = []
    needs_date_order: bool = False


class Problem(Model):
    line: int | None = None
    """None if it is not about one row."""
    message: str


class Refusal(InputError):
    """A file that can be imported once the user has mended it, or said more about it."""

    def __init__(self, reading: FileReading, problems: Sequence[Problem]) -> None:
        super().__init__("\n".join(problem.message for problem in problems))
        self.reading = reading
        self.problems = list(problems)


@dataclass(frozen=True)
class ListFile:
    reading: FileReading
    rows: list[EntryRow]

    def states(self, field: str) -> bool:
        """Whether it has a column for this field of an entry."""
        meanings = {column.meaning for column in self.reading.columns}
        return bool(meanings & (_SCHEDULE_PARTS if field == "schedule" else {field}))


def read_list(data: bytes, name: str, rules: ListRules, options: FileOptions) -> ListFile:
    reading = FileReading()
    try:
        rows = _body(data, name, options, reading)
    except (InputError, SetupError) as error:
        raise Refusal(reading, [Problem(message=str(error))]) from None
    if faults := problems_of(reading.columns, options.columns):
        raise Refusal(reading, [Problem(message=f"{name}: {fault}") for fault in faults])

    entries, problems = [], []
    used = [(c.number - 1, c.meaning) for c in reading.columns if c.meaning != "ignore"]
    guessed = not (options.encoding or (reading.encoding or "utf").startswith("utf"))
    for line, cells in rows:
        try:
            with explained(f"{name}:{line}"):
                entry = _entry(_by_meaning(cells, used), options, reading)
                if guessed:
                    _check_letters(entry.plate)
                entries.append(rules.row(entry))
        except SetupError as error:
            problems.append(Problem(line=line, message=str(error)))
            if len(problems) == MAX_PROBLEMS:
                break
    if problems:
        raise Refusal(reading, problems)
    return ListFile(reading, entries)


def _body(data: bytes, name: str, options: FileOptions, reading: FileReading) -> list[TableRow]:
    """The rows below the header. What is learned on the way goes into `reading`."""
    source = _workbook_rows if is_workbook(data) else _csv_rows
    rows = list(islice(source(data, name, options, reading), MAX_ROWS + tables.MAX_TITLE_ROWS + 1))
    top = rows[: tables.MAX_TITLE_ROWS]
    header = _header(top, options)
    reading.header_line = header.line if header else 0
    rows = [row for row in rows if row.line > reading.header_line]
    if len(rows) > MAX_ROWS:
        raise InputError(f"{name}: more than the limit of {MAX_ROWS:,} rows")
    skipped = set(options.skip_lines)
    repeated_header = header.cells if header else None
    rows = [row for row in rows if row.line not in skipped and row.cells != repeated_header]
    if not rows:
        raise InputError(f"{name}: it has no rows below its header")
    reading.columns = columns_of(header, rows, options.columns)
    if header and options.header_line is None:
        _check_nothing_lost(top, header, name, options, reading)
    return rows


def _check_nothing_lost(
    top: Sequence[TableRow], header: TableRow, name: str, options: FileOptions, reading: FileReading
) -> None:
    """Sorting can move a header down among the plates, and a personalised plate looks like one."""
    plates = [column.number - 1 for column in reading.columns if column.meaning == "plate"]
    doubtful = [
        line
        for line, cells in top
        if line < header.line and any(looks_like_plate(cells[n]) for n in plates if n < len(cells))
    ]
    if options.personalised and not understood(header):
        doubtful.append(header.line)
    if doubtful:
        raise InputError(
            f"{name}:{doubtful[0]}: this may be a heading or a plate: if the plates begin below "
            f"line {header.line}, choose that as the `header_line`, or 0 if there is no header"
        )


def _header(top: Sequence[TableRow], options: FileOptions) -> TableRow | None:
    if options.header_line is None:
        return find_header(top)
    if options.header_line == 0:
        return None
    return next(
        (r for r in top if r.line == options.header_line), TableRow(options.header_line, [])
    )


def _workbook_rows(
    data: bytes, name: str, options: FileOptions, reading: FileReading
) -> Iterator[TableRow]:
    book = Workbook(data, name)
    reading.sheets = book.sheets
    if options.sheet and options.sheet in book.sheets:
        return book.rows(options.sheet)
    if options.sheet or len(book.sheets) > 1:
        raise InputError(f"{name}: choose a `sheet`: {', '.join(map(repr, book.sheets))}")
    return book.rows(book.sheets[0]) if book.sheets else iter(())


def _csv_rows(
    data: bytes, name: str, options: FileOptions, reading: FileReading
) -> Iterator[TableRow]:
    reading.encoding = options.encoding or tables.encoding_of(data, name)
    text = tables.text_of(data, name, reading.encoding)

    def fit(delimiter: str) -> tuple[int, int]:
        top = tables.top_rows(text, name, delimiter)
        return understood(_header(top, options)), sum(len(row.cells) > 1 for row in top)

    return tables.csv_rows(text, name, max(tables.DELIMITERS, key=fit))


def _by_meaning(cells: list[str], used: Sequence[tuple[int, Meaning | None]]) -> dict[str, str]:
    """The cells that are filled. Several columns may make up the label."""
    found: dict[str, str] = {}
    for index, meaning in used:
        if meaning and index < len(cells) and (cell := cells[index]):
            found[meaning] = f"{found[meaning]}, {cell}" if meaning in found else cell
    return found


def _entry(cells: dict[str, str], options: FileOptions, reading: FileReading) -> NewEntry:
    fields = {
        "label": tables.unescape_formula(cells.get("label", "")),
        "schedule": _schedule(cells),
    }
    for field in ("plate", "valid_from", "valid_until"):
        cell = cells.get(field, "")
        try:
            if len(cell) > MAX_SHOWN_LENGTH:
                raise ValueError("this is too long")
            if field == "plate":
                fields[field] = plate_in(cell, personalised=options.personalised)
            elif cell:
                fields[field] = dates.parse(cell, options.date_order).isoformat()
        except dates.AmbiguousDate:
            reading.needs_date_order = True
            raise ValueError(
                f"{field}: {cell!r} can be read two ways: choose a `date_order` of dmy, mdy or ymd"
            ) from None
        except ValueError as error:
            raise ValueError(f"{field}: {cell[:MAX_SHOWN_LENGTH]!r}: {error}") from None
    return NewEntry.model_validate(fields)


def _schedule(cells: dict[str, str]) -> str:
    parts = _SCHEDULE_PARTS & cells.keys()
    if parts <= {"schedule"}:
        return cells.get("schedule", "")
    if parts == {"hours"} and cells["hours"][:1].isalpha():  # it names its days itself
        return cells["hours"]
    ends = parts & {"hours_from", "hours_until"}
    if "schedule" in parts or (ends and "hours" in parts):
        raise ValueError(f"{' and '.join(sorted(parts))} cannot all be filled in one row")
    hours = cells.get("hours", "")
    if ends:
        hours = f"{cells.get('hours_from', '')}-{cells.get('hours_until', '')}"
    return schedules.of_days_and_hours(cells.get("days", ""), hours)


def _check_letters(plate: str) -> None:
    """In the wrong code page Č is È, which as E would name another car."""
    if any(letter not in ALPHABET for letter in latin(plain(plate))):
        raise ValueError(f"plate: {plate!r} may be misread: choose the file's `encoding`")
