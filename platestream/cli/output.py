"""Results on a terminal or in a pipe."""

import json
import sys
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from enum import Enum, auto
from typing import TYPE_CHECKING

import typer

from platestream.cli import sheets
from platestream_shared.errors import SetupError

if TYPE_CHECKING:
    from platestream_shared.results import Result, WatchedPass

LONG_WORK = 50


class Format(Enum):
    TABLE = auto()
    JSON = auto()
    CSV = auto()

    @staticmethod
    def chosen(*, as_json: bool, as_csv: bool = False) -> Format:
        if as_json and as_csv:
            raise SetupError("give --json or --csv, not both")
        if as_json:
            return Format.JSON
        return Format.CSV if as_csv else Format.TABLE


def printable(text: str) -> str:
    """A name cannot break the line or steer the terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def padded(text: str, width: int) -> str:
    wide = sum(unicodedata.east_asian_width(character) == "W" for character in text)
    return text.ljust(width - wide)


def print_json(row: object) -> None:
    print(json.dumps(row, ensure_ascii=False), flush=True)


def print_table(rows: Sequence[Sequence[object]]) -> None:
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) + 2 for column in zip(*cells, strict=True)]
    for row in cells:
        print("".join(map(padded, row, widths, strict=True)).rstrip())


@contextmanager
def progress_bar() -> Iterator[Callable[[float], None]]:
    """Gives a function that is told the share that is done. The bar shows only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True, soft_wrap=True)
    with Progress(console=console, transient=True, redirect_stdout=sys.stdout.isatty()) as progress:
        task = progress.add_task("Reading", total=1)
        yield lambda share: progress.update(task, completed=share)


def with_progress[Item](items: Iterable[Item], total: int) -> Iterator[Item]:
    if total < LONG_WORK:
        yield from items
        return
    with progress_bar() as on_progress:
        for done, item in enumerate(items, 1):
            yield item
            on_progress(done / total)


def print_results(
    results: Iterable[Result], total: int, *, as_json: bool, as_csv: bool = False
) -> None:
    """Print each as it comes, and exit with 1 if any file failed."""
    from platestream_shared.results import MORE_PLATES

    form = Format.chosen(as_json=as_json, as_csv=as_csv)
    if form is Format.CSV:
        sheets.print_header(sheets.PLATE_COLUMNS)
    failed, needs_head = False, form is Format.TABLE
    for result in with_progress(results, total):
        if result.error:
            failed = True
            print(printable(result.error), file=sys.stderr)
        elif needs_head:
            needs_head = False
            _print_plate_row("PLATE", "CONFIDENCE", "CONFIRMED", "REGION", "FILE")
        if result.more_plates:
            print(f"{printable(result.file)}: {MORE_PLATES}", file=sys.stderr)
        if form is Format.JSON:
            print_json(result.row())
        elif form is Format.CSV:
            sheets.print_result(result)
        else:
            _print_plates(result)
    if failed:
        raise typer.Exit(1)


def _print_plates(result: Result) -> None:
    from platestream_shared.results import described, origin, shown

    for plate in result.plates:
        confidence, confirmed = f"{plate.confidence:.3f}", "yes" if plate.confirmed else "no"
        file = result.file + _because(plate.reason) + _because(described(plate))
        _print_plate_row(shown(plate), confidence, confirmed, origin(plate) or "-", file)
    if not result.plates and not result.error:
        _print_plate_row("(none)", "", "", "", result.file)


def _print_plate_row(plate: str, confidence: str, confirmed: str, region: str, file: str) -> None:
    print(f"{padded(plate, 12)} {confidence:<11}{confirmed:<10}{region:<7}{printable(file)}")


def print_passes(passes: Iterable[WatchedPass], form: Format) -> None:
    if form is Format.CSV:
        sheets.print_header(sheets.PASS_COLUMNS)
    for vehicle in passes:
        if form is Format.JSON:
            print_json(vehicle.row())
        elif form is Format.CSV:
            sheets.print_pass(vehicle)
        else:
            _print_pass(vehicle)


def _print_pass(vehicle: WatchedPass) -> None:
    from platestream_shared.results import described, shown

    seconds = (vehicle.last_seen - vehicle.first_seen).total_seconds()
    where = vehicle.camera
    if vehicle.offset is not None:
        where = f"{vehicle.file} at {sheets.player_time(vehicle.offset)}"
    print(
        f"{vehicle.first_seen.astimezone():%Y-%m-%d %H:%M:%S}  {padded(shown(vehicle), 12)} "
        f"{vehicle.confidence:.3f}  {'confirmed' if vehicle.confirmed else 'doubtful':<9}  "
        f"{vehicle.direction:<11} {seconds:6.1f} s  {printable(where)}{_because(vehicle.reason)}"
        f"{_because(described(vehicle))}",
        flush=True,
    )


def _because(reason: str | None) -> str:
    return f"  ({reason})" if reason else ""
