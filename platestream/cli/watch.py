"""The `watch` command: passes from recordings or from one camera, with no server."""

import logging
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from platestream.cli import flags, options
from platestream.cli.output import Format, print_passes, printable, progress_bar
from platestream_shared.errors import SetupError

if TYPE_CHECKING:
    from platestream.runtime.passes import Watcher
    from platestream.runtime.recordings import BadRecording
    from platestream.runtime.sources import Recordings

INTERRUPTED = 130
"""A shell's exit status for Ctrl-C."""

app = typer.Typer()


@app.command()
@flags.takes(*flags.READER, "threads")
def watch(
    context: typer.Context,
    sources: Annotated[
        list[str],
        typer.Argument(
            help="Videos and folders; or one URL, device, upload folder or camera of --config."
        ),
    ],
    as_json: options.Json = False,
    as_csv: options.Csv = False,
    pictures: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save each pass's best frame here.")
    ] = None,
    follow: Annotated[
        bool | None,
        typer.Option(
            help="Wait for a folder's pictures, or read its videos.",
            show_default="follow, unless it holds videos and no pictures",
        ),
    ] = None,
    announce: Annotated[
        bool, typer.Option("--announce", help="Also print a pass once it is confirmed.")
    ] = False,
    rate: Annotated[
        float | None, typer.Option(help="Frames a second to read.", show_default="5")
    ] = None,
    annotate: Annotated[
        Path | None, typer.Option(metavar="MP4", help="Draw the reads into a video.")
    ] = None,
    rotate: Annotated[
        int | None, typer.Option(help="Turn the picture clockwise: 90, 180 or 270.")
    ] = None,
    flip: Annotated[
        str | None, typer.Option(help="Then mirror it: horizontal or vertical.")
    ] = None,
    certificate: Annotated[
        str | None, typer.Option(metavar="SHA256", help="Trust only this certificate.")
    ] = None,
) -> None:
    """Print one line for each vehicle that passes, when it has gone. Needs no server."""
    from platestream.runtime import watching
    from platestream.runtime.passes import Watcher
    from platestream.runtime.sources import resolve
    from platestream.watcher import watch_live
    from platestream_shared.definitions import Camera

    form = Format.chosen(as_json=as_json, as_csv=as_csv)
    options.log_to_stderr(logging.WARNING)
    options.options_of(context)
    defined = {camera.name: camera for camera in options.config_of(context).cameras}
    settings = {"rate": rate, "rotate": rotate, "flip": flip, "certificate": certificate}
    found = resolve([defined.get(source, source) for source in sources], settings, follow)
    stop = options.stop_on_signals()
    reader = options.reader_of(context)
    with ExitStack() as stack:
        on_frame = None
        if annotate:
            only, *others = found if isinstance(found, list) else [found]
            if others or not isinstance(only, Camera):
                raise SetupError("--annotate draws one video or camera, so give exactly one")
            on_frame = stack.enter_context(watching.recorder(annotate, only.rate))
        watcher = Watcher(
            reader, announce=announce, pictures=pictures, on_frame=on_frame, stop=stop
        )
        if isinstance(found, Camera):
            with closing(watch_live(watcher, found, "--no-follow")) as passes:
                print_passes(passes, form)
        else:
            _print_recordings(watcher, found, form)


def _print_recordings(watcher: Watcher, recordings: Recordings, form: Format) -> None:
    from platestream.runtime.recordings import read_recordings

    errors: list[BadRecording] = []

    def on_error(error: BadRecording) -> None:
        errors.append(error)
        print(f"platestream: {printable(str(error))}", file=sys.stderr)

    threads = watcher.reader.threads
    with (
        progress_bar() as on_progress,
        closing(read_recordings(watcher, recordings, threads, on_error, on_progress)) as passes,
    ):
        print_passes(passes, form)
    if watcher.stop.is_set():
        print("platestream: stopped before the end of the recordings", file=sys.stderr)
        raise typer.Exit(INTERRUPTED)
    if errors:
        nothing_to_read = len(recordings) == 1 and not errors[0].cut_off
        raise typer.Exit(2 if nothing_to_read else 1)
