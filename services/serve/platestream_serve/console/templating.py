"""The templates, and the words and formats that they share."""

from datetime import datetime, tzinfo
from hashlib import sha256
from pathlib import Path
from urllib.parse import urlencode

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from platestream_serve.site.permissions import Permission
from platestream_shared.counting import counted
from platestream_shared.durations import spoken
from platestream_shared.results import described, origin, shown

FOLDER = Path(__file__).parent
_STATIC_DIGEST = sha256(b"".join(map(Path.read_bytes, sorted((FOLDER / "static").iterdir()))))
MENU = [
    ("Lanes", "/", Permission.VIEW),
    ("Passes", "/passes", Permission.VIEW),
    ("Visits", "/visits", Permission.VIEW),
    ("Lists", "/lists", Permission.VIEW),
    ("Dashboard", "/dashboard", Permission.REPORT),
    ("Alarms", "/alarms", Permission.VIEW),
    ("Read a photo", "/read", Permission.READ_PHOTOS),
    ("Sites", "/sites", Permission.MANAGE),
    ("Cameras", "/cameras", Permission.VIEW),
    ("Gates", "/gates", Permission.CONFIGURE),
    ("Alerts", "/alerts", Permission.CONFIGURE),
    ("Webhooks", "/webhooks", Permission.CONFIGURE),
    ("Users", "/users", Permission.CONFIGURE),
    ("Tokens", "/tokens", Permission.ADMINISTER),
    ("Audit log", "/audit", Permission.ADMINISTER),
    ("System", "/system", Permission.VIEW),
]
GATE_REASONS = {
    "listed": "it is on an allow list",
    "by hand": "by hand",
    "already open": "it had just opened for this vehicle",
    "recording": "this is a recording",
    "wrong direction": "it is not driving up to the gate",
    "denied": "it is on a deny list",
    "unreadable": "the plate cannot be read whole",
    "doubtful": "the read is not certain",
    "not listed": "it is on no allow list",
    "not for this gate": "its list is not for this gate",
    "parked": "it has stood here since the gate last opened for it",
    "too late": "it was seen too long ago",
    "direction unknown": "it is not yet clear where it is going",
    "not first": "another vehicle is in front",
    "not yet valid": "its permission has not begun",
    "expired": "its permission has expired",
    "outside its schedule": "it is outside its permitted hours",
    "no time zone": "its hours need the site's time zone",
}


def address(path: str, **query: object) -> str:
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return f"{path}?{urlencode(given, doseq=True)}" if given else path


def static(name: str) -> str:
    return f"/console/{name}?{_STATIC_DIGEST.hexdigest()[:8]}"


def sentence(words: str) -> str:
    return f"{words[:1].upper()}{words[1:].rstrip('.')}."


def local(moment: datetime, zone: tzinfo, pattern: str = "%Y-%m-%d %H:%M:%S") -> str:
    return moment.astimezone(zone).strftime(pattern)


TEMPLATES = Environment(
    loader=FileSystemLoader(FOLDER / "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
TEMPLATES.globals.update(
    MENU=MENU, GATE_REASONS=GATE_REASONS, Permission=Permission, address=address, static=static
)
TEMPLATES.filters.update(
    counted=counted,
    described=described,
    local=local,
    origin=origin,
    sentence=sentence,
    shown=shown,
    spoken=spoken,
)
