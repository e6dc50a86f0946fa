"""The `platestream` command. Commands import what they need when they run, to start quickly."""

import sys
from typing import Annotated

import typer

from platestream.cli import (
    blurring,
    cameras,
    learning,
    operating,
    photos,
    serving,
    streams,
    tree,
    watch,
)
from platestream_shared.errors import PlatestreamError

app = typer.Typer(
    help="Licence-plate recognition for sites with many cameras.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they would show local variables, passwords among them
)
for module in (photos, watch, blurring, cameras, operating, streams, serving, learning):
    app.add_typer(module.app)
app.add_typer(learning.dataset, name="dataset")
app.add_typer(tree.app, name="tree")
app.add_typer(streams.dead_letters, name="dead-letters")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"platestream {version('platestream')}")
        raise typer.Exit


@app.callback()
def _common_flags(
    version: Annotated[
        bool, typer.Option("--version", help="Print the release.", callback=_print_version)
    ] = False,
) -> None:
    pass


def main() -> None:
    try:
        app(prog_name="platestream")
    except PlatestreamError as error:
        print(f"platestream: {error}", file=sys.stderr)
        sys.exit(2)
    except Exception as error:
        from platestream_shared.streams.connection import OUTAGES

        if not isinstance(error, OUTAGES):
            raise
        print(f"platestream: Redis: {error}", file=sys.stderr)
        sys.exit(2)
