"""The `blur` command."""

import signal
import sys
from collections import Counter
from collections.abc import Generator
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from platestream.cli import flags, options
from platestream.cli.output import print_json, printable

if TYPE_CHECKING:
    from platestream.blurring.batch import Batch
    from platestream.blurring.job import Blurred

app = typer.Typer()


@app.command()
@flags.takes("threads", site_file=False)
def blur(
    context: typer.Context,
    paths: Annotated[list[str], typer.Argument(help="Photos, videos, or folders of them.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the copies.")],
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace files of the same names in DIR.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Copy photos and videos with every plate covered."""
    from platestream.blurring.batch import Batch

    # As Ctrl-C does, these remove an unfinished copy.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    batch = Batch(paths, out, overwrite=overwrite, threads=flags.settings_of(context).threads)
    outcomes = Counter[str]()
    with closing(_with_progress(batch)) as results:
        for result in results:
            outcomes[_outcome(result)] += 1
            if result.error:
                print(printable(result.error), file=sys.stderr)
            if as_json:
                print_json(asdict(result))
            elif result.output:
                print(f"{printable(result.output)}: {_summary(result)}", flush=True)
    if outcomes.total() > 1:
        counts = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common())
        print(f"{outcomes.total()} files: {counts}", file=sys.stderr)
    if outcomes["failed"]:
        raise typer.Exit(1)


def _outcome(result: Blurred) -> str:
    if result.error:
        return "failed"
    if result.unchanged:
        return "done before"
    return "covered" if result.frames_covered else "with no plate found"


def _summary(result: Blurred) -> str:
    if result.unchanged:
        return "done before"
    if not result.frames_covered:
        done = "no plate found"
    elif result.frames == 1:
        done = f"{len(result.boxes)} covered" if result.boxes else "covered"
    else:
        done = f"covers in {result.frames_covered} of {result.frames} frames"
    left_out = ", ".join(dict.fromkeys(result.left_out))
    return f"{done}; left out: {left_out}" if left_out else done


def _with_progress(batch: Batch) -> Generator[Blurred]:
    if not sys.stderr.isatty():
        yield from batch.run()
        return
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True, soft_wrap=True)
    done = 0
    with Progress(console=console, transient=True, redirect_stdout=sys.stdout.isatty()) as progress:
        bar = progress.add_task("Blurring", total=len(batch.tasks))

        def show(part_of_video: float) -> None:
            progress.update(bar, completed=done + part_of_video)

        for result in batch.run(show):
            done += 1
            show(0)
            yield result
