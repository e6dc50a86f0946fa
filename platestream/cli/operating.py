"""Commands that set a site up and keep it safe: `init`, `service`, `backup` and `restore`."""

import os
import shlex
import signal
import sys
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from platestream.cli import flags, options
from platestream_shared.errors import SetupError
from platestream_shared.settings import Settings, variable_of

app = typer.Typer()

Force = Annotated[bool, typer.Option("--force", help="Replace the file if it is there.")]


@app.command()
def init(
    camera: Annotated[
        str | None,
        typer.Option(help="The camera's address or upload folder.", envvar=variable_of("camera")),
    ] = None,
    country: Annotated[str | None, typer.Option(help="Its name or code, or `any`.")] = None,
    timezone: Annotated[str | None, typer.Option(help="Such as Europe/Berlin.")] = None,
    name: Annotated[str, typer.Option(help="What to call the camera.")] = "entrance",
    certificate: Annotated[
        str | None, typer.Option(help="The SHA-256 fingerprint of the camera's certificate.")
    ] = None,
    check: Annotated[bool, typer.Option(help="Whether to fetch a picture from it.")] = True,
    config: Annotated[
        Path, typer.Option(help="The site file to write.", envvar=variable_of("config"))
    ] = flags.USUAL_SITE_FILE,
    force: Force = False,
) -> None:
    """Ask for a camera, the country and the time zone, check them, and write the site file."""
    from platestream.cli import interview
    from platestream.operating.files import check_target, whole_file
    from platestream.operating.site_file import new_site_file

    check_target(config, replace=force)
    interview.camera_of({"name": name, "source": "."})  # no other address would mend the name
    check_camera = partial(
        interview.checked_camera,
        name=name,
        certificate=certificate,
        folder=config.parent,
        connect=check,
    )
    entry = interview.answer(camera, "--camera", interview.CAMERA_QUESTION, check_camera)
    region = interview.answer(country, "--country", "The country", interview.checked_region)
    zone = interview.answer(
        timezone,
        "--timezone",
        "The time zone, or its city",
        interview.checked_timezone,
        interview.usual_timezone(),
    )
    with whole_file(config) as file:
        file.write(new_site_file(entry, region, zone).encode())
    print(f"Wrote {config}, for the region {region or 'any'} and the time zone {zone}.")
    which = "" if config == flags.USUAL_SITE_FILE else f" --config {shlex.quote(str(config))}"
    print(f"Start with: platestream up{which}")


@app.command()
@flags.takes("data_dir")
def service(
    context: typer.Context,
    out: Annotated[Path, typer.Option(help="The unit to write.")] = Path("platestream.service"),
    user: Annotated[
        str | None, typer.Option(help="Who runs it; the site file's owner by default.")
    ] = None,
    force: Force = False,
) -> None:
    """Write a systemd unit that starts `up` with the machine, and again if it ends."""
    from platestream.operating import systemd
    from platestream.operating.files import PUBLIC, check_target, whole_file

    if not context.params["config"]:
        raise SetupError("there is no site.yaml here: run `platestream init`, or give --config")
    check_target(out, replace=force)
    site_file = Path(context.params["config"]).absolute()
    data_dir = flags.settings_of(context).data_dir.absolute()
    user = systemd.user_for(site_file, data_dir, user)
    unit = systemd.unit_for(site_file, data_dir, user)
    with whole_file(out, PUBLIC) as file:
        file.write(unit.encode())
    print(f"Wrote {out}, which runs as {user}. To start it now and at every boot:")
    if out.absolute().parent != systemd.UNIT_FOLDER:
        print(f"  sudo cp {shlex.quote(str(out))} {systemd.UNIT_FOLDER}/")
    print(f"  sudo systemctl daemon-reload\n  sudo systemctl enable --now {shlex.quote(out.name)}")
    left_out = {*map(variable_of, Settings.model_fields.keys() - {"data_dir"}), "PLATESTREAM_TOKEN"}
    if in_shell := sorted(left_out & os.environ.keys()):
        print(f"The service does not get this shell's {', '.join(in_shell)}.")


@app.command()
@flags.takes(*flags.STORAGE, *flags.TLS, "models", "formats")
def backup(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="The file to write.")],
    force: Force = False,
) -> None:
    """Save the database, site file, token, models and formats in one file. `up` may be running."""
    from platestream.operating.archive import PLACES
    from platestream.operating.backup import back_up
    from platestream.operating.files import check_target

    check_target(file, replace=force)
    _clean_up_when_stopped()
    settings = flags.settings_of(context)
    site_file = context.params["config"]
    places = {name: place for name in PLACES if (place := getattr(settings, name))}
    database = options.database_of(context, must_exist=True)
    manifest = back_up(file, database, site_file and Path(site_file), places)
    print(f"Wrote {file} ({file.stat().st_size / 10**6:,.1f} MB): {manifest.summary}.")
    if not site_file:
        print("It holds no site file. If the site has one, give --config.")
    print("It holds passwords and plates, and is not encrypted.")


@app.command()
def restore(
    file: Annotated[Path, typer.Argument(help="What `backup` has written.")],
    into: Annotated[Path, typer.Option(help="The folder for the site.")] = Path(),
    data_dir: Annotated[
        Path | None,
        typer.Option(help="The data folder, if not in that one.", envvar=variable_of("data_dir")),
    ] = None,
    database: Annotated[
        str | None,
        typer.Option(
            help="The URL of an empty PostgreSQL database, or `sqlite`.",
            envvar=variable_of("database"),
            metavar="URL",
        ),
    ] = None,
    erasures_from: Annotated[
        str | None,
        typer.Option(
            help="The old data folder or database URL. What it has erased stays erased.",
            metavar="OLD",
        ),
    ] = None,
) -> None:
    """Set a site up from a backup. It replaces nothing that is there."""
    from platestream.operating import restore as restoring

    _clean_up_when_stopped()
    erased_ids = restoring.erased_at(erasures_from) if erasures_from else []
    done = restoring.restore(file, into, data_dir, database, erased_ids)
    print(f"Restored {done.manifest.summary}, as of {done.manifest.created:%Y-%m-%d %H:%M} UTC.")
    if done.changed_settings:
        print(f"Changed in site.yaml, to their new places: {', '.join(done.changed_settings)}")
    if done.notices_held_back:
        print(
            f"Notices that were waiting, and are now listed as given up: {done.notices_held_back}"
        )
    if erasures_from:
        print(f"Passes that were erased again: {done.erased_again}")
    else:
        print("Plates that were erased since then are back: erase them again.")
    print("Lists, users and tokens are as they were then: take out again what was removed since.")
    go_there = "" if into == Path() else f"cd {shlex.quote(str(into))} && "
    print(f"Start with: {go_there}platestream up")


def _clean_up_when_stopped() -> None:
    """As after Ctrl-C, so that no half-written file is left."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as `nohup` leaves it
            signal.signal(number, lambda number, _: sys.exit(128 + number))
