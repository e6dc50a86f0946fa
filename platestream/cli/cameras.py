"""Commands for a site: `up`, `status` and `doctor`."""

import threading

import typer

from platestream.cli import flags, options
from platestream.cli.output import print_json, print_table
from platestream_shared.settings import CPU_PROVIDER

app = typer.Typer()


@app.command()
@flags.takes(*flags.READER, *flags.STORAGE, *flags.LISTENER, *flags.METRICS, "redis", "threads")
def up(context: typer.Context) -> None:
    """Run the whole system on this machine, until Ctrl-C."""
    from platestream.runtime.system import owning, run_system
    from platestream_serve.api.certificates import certificate_of
    from platestream_serve.site.tokens import admin_token

    options.log_to_stderr()
    options.options_of(context)
    settings = flags.settings_of(context)
    if settings.models or settings.formats or settings.provider != CPU_PROVIDER:
        options.reader_of(context)  # a mistake shows here, once, and not in every worker
    certificate_of(settings.tls_certificate, settings.tls_key)  # likewise
    with owning(settings.data_dir):
        options.database_of(context).migrate()
        changed = threading.Event()
        options.reload_on_hangup(context, options.layouts_of(context), changed.set)
        _, kept_in = admin_token(settings.data_dir)

        def on_ready() -> None:
            print(f"Ready: {settings.console_url}/ (the token is in {kept_in})", flush=True)

        stop = options.stop_on_signals()
        run_system(
            settings, context.params["config"], options.cores_of(context), stop, changed, on_ready
        )


@app.command()
@flags.takes(*flags.BROKER)
def status(context: typer.Context, as_json: options.Json = False) -> None:
    """Show each stage's workers and backlog, and each camera's health."""
    from platestream_shared.streams.status import status_of

    now = status_of(options.broker_of(context))
    if as_json:
        print_json(now.model_dump())
        return
    stages = [(s.name, s.workers, s.rate, s.backlog, f"{s.oldest_seconds:.1f}") for s in now.stages]
    print_table([("STAGE", "WORKERS", "PER SECOND", "BACKLOG", "OLDEST (s)"), *stages])
    if now.cameras:
        print()
        rows: list[tuple[object, ...]] = [
            ("CAMERA", "STATE", "FRAME AGE (s)", "PER SECOND", "RECONNECTS", "SHED", "PROBLEM")
        ]
        for c in now.cameras:
            age = "-" if c.frame_age_seconds is None else f"{c.frame_age_seconds:.1f}"
            rows.append((c.name, c.state, age, c.rate, c.reconnects, c.shed, c.problem or ""))
        print_table(rows)
    print(f"\nDead letters: {now.dead_letters}")
    for problem in now.problems:
        print(f"Problem: {problem}")


@app.command()
@flags.takes(*flags.RESOURCES, *flags.STORAGE, *flags.TLS, "redis", "engine", "region")
def doctor(context: typer.Context) -> None:
    """Check the site file, models, Redis, database, clocks and cameras, and say what to fix."""
    from platestream.cli.doctor import examine

    findings = examine(context)
    print_table([(finding.verdict, finding.subject, finding.words) for finding in findings])
    if not all(finding.ok for finding in findings):
        raise typer.Exit(1)
