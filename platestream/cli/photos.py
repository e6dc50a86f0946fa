"""Commands that read photos with no server: `read`, `explain` and `evaluate`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from platestream.cli import flags, options
from platestream.cli.output import print_json, print_results, print_table, with_progress
from platestream_shared.errors import explained

if TYPE_CHECKING:
    from platestream_capture.photos import NamedBytes, Source

app = typer.Typer()


def _source_of(path: str) -> str | NamedBytes:
    from platestream_capture.photos import NamedBytes, read_limited

    return NamedBytes("-", read_limited(sys.stdin.buffer)) if path == "-" else path


def sources_of(paths: list[str]) -> list[Source]:
    from platestream_capture.photos import expand

    return list(expand(map(_source_of, paths)))


@app.command()
@flags.takes(*flags.READER, "threads")
def read(
    context: typer.Context,
    paths: options.Paths,
    as_json: options.Json = False,
    as_csv: options.Csv = False,
    vehicle: Annotated[
        bool, typer.Option("--vehicle", help="Also tell each vehicle's type and plate colour.")
    ] = False,
    annotate: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Draw the results here.")
    ] = None,
) -> None:
    """Read the plates in photos."""
    sources = sources_of(paths)
    results = options.reader_of(context).read_many(sources)
    if annotate:
        from platestream.explain.annotate import annotated

        results = annotated(sources, results, annotate)
    print_results(results, len(sources), as_json=as_json, as_csv=as_csv)


@app.command()
@flags.takes(*flags.READER)
def explain(
    context: typer.Context,
    photo: str,
    out: Annotated[
        Path | None, typer.Option(help="The page.", show_default="PHOTO's name, .html")
    ] = None,
) -> None:
    """Write one page that shows every step from a photo to its result."""
    from platestream.explain.page import explanation

    page = explanation(options.reader_of(context), _source_of(photo))
    out = out or Path(f"{'photo' if photo == '-' else Path(photo).stem}.html")
    with explained(out):
        out.write_text(page, encoding="utf-8", errors="replace")
    print(out)


@app.command()
@flags.takes(*flags.READER, "threads")
def evaluate(
    context: typer.Context,
    folders: Annotated[list[Path], typer.Argument(help="Folders with labels.jsonl or labels.csv.")],
    sheet: Annotated[Path | None, typer.Option(metavar="PNG", help="Draw the errors here.")] = None,
    as_json: options.Json = False,
) -> None:
    """Score labelled folders: accuracy, false reads, and a picture of the errors."""
    from platestream.explain.annotate import error_sheet
    from platestream_training.evaluation import Score, ScoredPhoto
    from platestream_training.labels import load_labels

    labelled = [load_labels(folder) for folder in folders]
    reader = options.reader_of(context)
    everything = []
    rows = []
    for folder, labels in zip(folders, labelled, strict=True):
        results = with_progress(reader.read_many(label.file for label in labels), len(labels))
        marked = list(map(ScoredPhoto, labels, results, strict=True))
        everything += marked
        rows.append({"folder": str(folder)} | Score.of(marked).model_dump())
    if as_json:
        for row in rows:
            print_json(row)
    else:
        heads = [name.replace("_", " ").upper() for name in rows[0]]
        print_table([heads, *(["-" if v is None else v for v in row.values()] for row in rows)])
    if sheet:
        with explained(sheet):
            error_sheet([one for one in everything if not one.right]).save(sheet)
    print_results((one.result for one in everything if one.result.error), 0, as_json=False)
