"""Commands on Redis Streams: `worker`, `submit`, `results` and `dead-letters`."""

import logging
import sys
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from platestream.cli import flags, options
from platestream.cli.output import print_json, print_results, print_table, with_progress
from platestream.cli.photos import sources_of
from platestream_shared.engines import READING_STAGES, STAGES
from platestream_shared.errors import SetupError

if TYPE_CHECKING:
    from platestream_shared.streams.broker import Broker
    from platestream_shared.streams.dead_letters import DeadLetter

app = typer.Typer()
dead_letters = typer.Typer(help="Messages that no worker could finish.", no_args_is_help=True)

Ids = Annotated[list[str] | None, typer.Argument(help="From `dead-letters list`.")]
Every = Annotated[bool, typer.Option("--all", help="Every dead letter.")]


@app.command()
@flags.takes(*flags.READER, *flags.STORAGE, *flags.METRICS, "redis", required=["redis"])
def worker(
    context: typer.Context,
    stages: Annotated[
        list[str], typer.Argument(help=f"{', '.join(STAGES)}; all = locate to refine.")
    ],
) -> None:
    """Run stages until SIGTERM. Engine, region, strict and threshold are for `capture`."""
    from platestream.runtime import workers
    from platestream.runtime.wiring import build_stages
    from platestream_shared import metrics, supervision

    wanted = {part for name in stages for part in (READING_STAGES if name == "all" else [name])}
    if unknown := wanted - set(STAGES):
        raise SetupError(f"no stage {min(unknown)!r}; there are {', '.join(STAGES)} and all")
    names = [name for name in STAGES if name in wanted]
    if "refine" in wanted:
        options.options_of(context)  # a region without formats is refused now, not in each frame
    options.log_to_stderr()
    stop = options.stop_on_signals()
    layouts = None
    if wanted & {"capture", "store", "notify"}:
        layouts = options.layouts_of(context, with_database=bool(wanted & {"store", "notify"}))
    options.reload_on_hangup(context, layouts)
    settings = flags.settings_of(context)
    if not (broker := workers.wait_for_broker(context.params["redis"], stop)):
        return
    queued = [name for name in names if name != "capture"]
    resources = options.resources_of(context)
    reading = build_stages(wanted & set(READING_STAGES), resources)
    run = workers.consuming(broker, queued, reading, resources, layouts)
    if layouts and "capture" in wanted:
        chosen = options.options_of(context)
        store = partial(options.database_of, context, must_exist=True)
        whole_chain = wanted >= {*chosen.engine.stages, "track"}
        capture = workers.capturing(
            broker, layouts, store, chosen, settings.data_dir, reading if whole_chain else None
        )
        run = workers.together(capture, run, broker, queued) if queued else capture
    if settings.metrics_port:
        metrics.serve(broker, names, settings.metrics_host, settings.metrics_port)
    supervision.show_problems(broker, stop)
    supervision.watch_main_loop()
    run(stop)


@app.command()
@flags.takes(*flags.SENDER, *flags.BROKER, "formats")
def submit(
    context: typer.Context,
    paths: options.Paths,
    wait: Annotated[bool, typer.Option("--wait", help="Print the results as `read` does.")] = False,
    as_json: options.Json = False,
) -> None:
    """Send photos through the workers."""
    from platestream_capture.photos import capture
    from platestream_shared.streams.submission import Mailbox, Submission

    options.log_to_stderr(logging.WARNING)
    chosen = options.options_of(context)
    sources = sources_of(paths)
    mailbox = Mailbox(_answering(context))
    captures = (partial(capture, source, chosen) for source in sources)
    if wait:
        print_results(Submission(mailbox).run(captures), len(sources), as_json=as_json)
        return
    refused = list(filter(None, with_progress(Submission(mailbox).send(captures), len(sources))))
    queued = len(sources) - len(refused)
    if as_json:
        print_json({"submission": mailbox.name, "queued": queued})
    else:
        print(f"Queued {queued}. For a day: platestream results {mailbox.name}")
    print_results(refused, 0, as_json=as_json)


@app.command()
@flags.takes(*flags.BROKER)
def results(
    context: typer.Context,
    submission: Annotated[str, typer.Argument(help="What `submit` printed.")],
    as_json: options.Json = False,
) -> None:
    """Print what has come of a `submit` that did not wait."""
    from platestream_shared.streams.submission import Mailbox

    mailbox = Mailbox(_answering(context), submission)
    unfinished = mailbox.still_open()
    finished = mailbox.peek()
    if not unfinished and not finished:
        raise SetupError(f"Redis has no submission {submission}: it is a day old, or was lost")
    if unfinished := unfinished - finished.keys():
        print(f"{len(unfinished)} more are under way", file=sys.stderr)
    print_results((finished[number] for number in sorted(finished)), 0, as_json=as_json)


def _answering(context: typer.Context) -> Broker:
    broker = options.broker_of(context)
    broker.redis.ping()
    return broker


@dead_letters.command("list")
@flags.takes(*flags.BROKER)
def list_dead(context: typer.Context, as_json: options.Json = False) -> None:
    """List them, with the reason for each."""
    from platestream_shared.streams import dead_letters as dead

    rows = [letter.summary() for letter in dead.dead_letters(options.broker_of(context))]
    if as_json:
        for row in rows:
            print_json(row)
    elif rows:
        print_table([[name.upper() for name in rows[0]], *(list(row.values()) for row in rows)])
    else:
        print("There are no dead letters.")


@dead_letters.command()
@flags.takes(*flags.BROKER)
def show(context: typer.Context, id: str) -> None:
    """Print one with its message, as JSON."""
    from platestream_shared.streams.dead_letters import find

    (letter,) = find(options.broker_of(context), [id])
    print_json(letter.summary() | {"message": letter.message()})


def _discarding(*, replay: bool) -> Callable[..., None]:
    @flags.takes(*flags.BROKER)
    def command(context: typer.Context, ids: Ids = None, every: Every = False) -> None:
        from platestream_shared.streams import dead_letters as dead

        if bool(ids) == every:
            raise SetupError("give either ids or --all")
        broker = options.broker_of(context)
        letters: list[DeadLetter] = (
            dead.find(broker, ids) if ids else list(dead.dead_letters(broker))
        )
        for letter in letters:
            dead.discard(broker, letter, replay=replay)
        print(f"{'Replayed' if replay else 'Purged'} {len(letters)}.")

    return command


dead_letters.command("replay", help="Queue them again.")(_discarding(replay=True))
dead_letters.command("purge", help="Delete them.")(_discarding(replay=False))
