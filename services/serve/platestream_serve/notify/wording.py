"""A notice in words, and templates in which those words stay text."""

import html
import json
from collections.abc import Callable
from datetime import tzinfo
from string import Template
from typing import Any
from urllib.parse import quote

from platestream_serve.history.notices import Notice
from platestream_serve.history.statistics import Statistics
from platestream_shared.durations import spoken
from platestream_shared.results import shown

type Escape = Callable[[str], str]
_SUMMARIES = {
    "camera_down": "Camera $camera is down: $reason",
    "camera_up": "Camera $camera is back",
    "relay_failed": "Gate $gate has not opened: $reason",
    "opened": "Gate $gate has opened for $plate",
    "refused": "Gate $gate stays shut for $plate: $reason",
    "doubtful": "Doubtful plate $plate at $camera",
    "overstay": "$plate has stayed at $site for $reason",
    "full": "Site $site is full: $reason",
    "report": "Daily report of $site for $reason",
    "test": "A test of platestream's alerts, $reason",
    "corrected": "Plate corrected to $plate at $camera",
}


def words_of(notice: Notice, zone: tzinfo | None) -> dict[str, str]:
    """A value for each of `PLACEHOLDERS`."""
    vehicle = notice.vehicle
    moment = vehicle.last_seen if vehicle and not (notice.gate or notice.reason) else notice.time
    words = {
        "event": notice.event,
        "plate": shown(vehicle) if vehicle else "",
        "camera": notice.place or "",
        "site": notice.site or "",
        "time": f"{moment.astimezone(zone):%Y-%m-%d %H:%M:%S %Z}",
        "direction": vehicle.direction if vehicle else "",
        "lists": ", ".join(dict.fromkeys(match.list for match in notice.matches)),
        "labels": ", ".join(dict.fromkeys(m.label for m in notice.matches if m.label)),
        "nearest": ", ".join(f"{match.plate} ({match.list})" for match in notice.nearest),
        "gate": notice.gate or "",
        "reason": notice.reason or (vehicle and vehicle.reason) or "",
        "id": vehicle.id if vehicle else "",
    }
    summary = _SUMMARIES.get(notice.event, "$plate at $camera")
    summary = summary if vehicle else summary.replace("for $plate", "$reason")
    summary += ", on $lists" if words["lists"] and notice.event != "relay_failed" else ""
    summary += "; it may be $nearest" if words["nearest"] else ""
    return words | {"summary": filled(summary, words)}


def report_of(figures: dict[str, Any]) -> str:
    """It names no plate, because no erasure can reach an e-mail."""
    day = Statistics.model_validate(figures, extra="ignore")
    busiest = max(day.intervals, key=lambda hour: hour.passes)
    stay = day.mean_stay_seconds
    lines = {
        "Passes": day.total("passes"),
        "Entries": day.total("entries"),
        "Exits": day.total("exits"),
        "Busiest hour": f"from {busiest.start:%H:%M}" if busiest.passes else "none",
        "Highest occupancy": day.peak,
        "Mean stay": "none" if stay is None else spoken(stay),
        "Overstays": day.overstays,
        "Inside now": day.present,
        "Time zone": day.timezone,
    }
    return "\n".join(f"{name}: {value}" for name, value in lines.items())


def filled(template: str, words: dict[str, str], escape: Escape = str) -> str:
    return Template(template).substitute({name: escape(word) for name, word in words.items()})


def in_address(word: str) -> str:
    return quote(word, safe="")


def escape_for(content_type: str) -> Escape:
    if "json" in content_type:
        return lambda word: json.dumps(word)[1:-1]
    if "xml" in content_type or "html" in content_type:
        return html.escape
    return in_address if "urlencoded" in content_type else str
