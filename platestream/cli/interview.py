"""What `init` asks, and how it checks the answers."""

import difflib
import sys
from collections.abc import Callable
from pathlib import Path
from urllib.parse import quote, urlsplit
from zoneinfo import available_timezones

import typer

from platestream.operating.camera_trial import try_camera
from platestream_capture.pictures import CameraDown
from platestream_capture.problems import LoginRefused, UntrustedCertificate
from platestream_refine.format_index import country_names
from platestream_refine.formats import Formats
from platestream_serve.site.layout import machine_zone
from platestream_shared.definitions import Camera
from platestream_shared.errors import SetupError, explained

ANY_COUNTRY = "any"
SHORT_NAMES = {"uk": "gb", "usa": "us"}
CONTINENTS = ("Africa", "America", "Asia", "Atlantic", "Australia", "Europe", "Indian", "Pacific")
CAMERA_QUESTION = "The camera's address (rtsp://..., http://...), or the folder that it uploads to"


def answer[Answer](
    given: str | None,
    flag: str,
    question: str,
    check: Callable[[str], Answer],
    default: str | None = None,
) -> Answer:
    """At a terminal, it is asked for until it passes. Without one, the flag must give it."""
    while True:
        if given is None and not sys.stdin.isatty() and not (given := default):
            raise SetupError(f"give {flag}, as there is no terminal to ask at")
        try:
            return check((typer.prompt(question, default) if given is None else given).strip())
        except SetupError as error:
            if not sys.stdin.isatty():
                raise SetupError(f"{flag}: {error}") from None
            print(f"  That will not do: {error}")
            given = None


def checked_camera(
    source: str, *, name: str, certificate: str | None, folder: Path, connect: bool
) -> dict[str, str]:
    """The camera's entry in a site file in `folder`."""
    entry = {"name": name, "source": source} | ({"certificate": certificate} if certificate else {})
    if camera_of(entry).is_path:
        path = Path(source).expanduser()
        if connect and not path.exists():
            raise SetupError("there is no such folder or file. An address begins like rtsp://")
        if folder.resolve() != Path.cwd():  # in the file, it would count from that folder
            path = path.absolute()
        entry["source"] = str(path)
    while connect:
        try:
            print(f"  The camera works: {try_camera(camera_of(entry))}.")
            break
        except CameraDown as problem:
            if not (sys.stdin.isatty() and _mend(entry, problem)):
                raise SetupError(str(problem)) from None
    return entry


def camera_of(entry: dict[str, str]) -> Camera:
    with explained("the camera"):
        return Camera.model_validate(entry)


def _mend(entry: dict[str, str], problem: CameraDown) -> bool:
    """Whether there is something new to try."""
    if isinstance(problem, UntrustedCertificate):
        print(f"  Its certificate has the SHA-256 fingerprint\n  {problem.fingerprint}")
        if typer.confirm("Does the camera's own settings page show the same?"):
            entry["certificate"] = problem.fingerprint
            return True
    elif isinstance(problem, LoginRefused):
        print("  The camera wants a login, or has refused this one.")
        if user := typer.prompt(
            "Its user name (or nothing, to give another address)", "", show_default=False
        ):
            password = typer.prompt("Its password", "", hide_input=True, show_default=False)
            entry["source"] = _with_login(entry["source"], user, password)
            return True
    return False


def _with_login(address: str, user: str, password: str) -> str:
    parts = urlsplit(address)
    login = f"{quote(user, safe='')}:{quote(password, safe='')}"
    host = parts.netloc.split("@")[-1]
    return parts._replace(netloc=f"{login}@{host}").geturl()


def checked_region(country: str) -> str | None:
    """From a code or an English name."""
    if country.lower() == ANY_COUNTRY:
        return None
    codes = {name.lower(): code for code, name in country_names().items()} | SHORT_NAMES
    region = codes.get(country.lower(), country.lower().replace(" ", ""))
    try:
        Formats().of_region(region)
    except SetupError:
        near = difflib.get_close_matches(country.lower(), codes, n=1, cutoff=0.7)
        hint = f"did you mean {near[0].title()}?" if near else "give a code such as de or us-ca."
        raise SetupError(
            f"no plate formats are known for {country!r}: {hint} With `{ANY_COUNTRY}`, "
            "the plates of every country are read"
        ) from None
    return region


def checked_timezone(place: str) -> str:
    """From its name or its city, in any case."""
    zones = {zone for zone in available_timezones() if "/" in zone} | {"UTC"}
    # Not the like of Etc/GMT+2, which is two hours behind Greenwich and has no summer time.
    cities = {
        zone.rpartition("/")[2].lower(): zone
        for zone in sorted(zones)
        if zone.startswith(CONTINENTS)
    }
    known = cities | {zone.lower(): zone for zone in zones}
    if zone := known.get(wanted := place.lower().replace(" ", "_")):
        return zone
    near = difflib.get_close_matches(wanted, known, n=1, cutoff=0.8)
    hint = f"did you mean {known[near[0]]}?" if near else "give one like Europe/Berlin"
    raise SetupError(f"there is no time zone {place!r}: {hint}")


def usual_timezone() -> str | None:
    name = str(machine_zone())
    return name if name in available_timezones() else None
