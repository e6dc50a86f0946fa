"""Which entries name a plate, and whether they are in force. Nothing here reads or writes."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import tzinfo
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple

from platestream_serve.access import schedules
from platestream_serve.db.schema import moment_of
from platestream_serve.history.records import ListKind, Match
from platestream_serve.history.spelling import gap_of, is_pattern, key_of, look_of
from platestream_shared.identity import identity, latin
from platestream_shared.results import Pass

Lapse = Literal["not yet valid", "expired", "outside its schedule", "no time zone"]


class Clock(NamedTuple):
    milliseconds: int
    zone: tzinfo | None
    """The site's, if anyone has said what it is."""


@dataclass(frozen=True)
class Entry:
    """With what its list says of it."""

    list: str
    kind: ListKind
    plate: str
    label: str = ""
    look_alikes: bool = False
    sites: Sequence[str] = ()
    gap: int | None = None
    valid_from: int | None = None
    valid_until: int | None = None
    schedule: str = ""

    def holds_at(self, site: str | None) -> bool:
        return not self.sites or site in self.sites

    def lapse(self, now: Clock) -> Lapse | None:
        """Why it is not in force. Without a time zone, a schedule errs towards a shut gate."""
        if self.valid_from and now.milliseconds < self.valid_from:
            return "not yet valid"
        if self.valid_until and now.milliseconds >= self.valid_until:
            return "expired"
        if not self.schedule:
            return None
        if now.zone is None:
            return "no time zone" if self.kind == "allow" else None
        local = moment_of(now.milliseconds).astimezone(now.zone)
        return None if schedules.includes(self.schedule, local) else "outside its schedule"

    def match(self, *, exact: bool) -> Match:
        return Match(
            list=self.list, kind=self.kind, plate=self.plate, label=self.label, exact=exact
        )


def naming(vehicle: Pass, site: str | None, entries: Sequence[Entry]) -> list[tuple[Entry, bool]]:
    """The entries that name this plate at this site, each with whether it does so exactly."""
    text = vehicle.text
    gap = gap_of(vehicle.printed)
    if not text:
        return []
    # A German plate's gap tells two vehicles apart only where both sides know it.
    near = [
        entry
        for entry in entries
        if entry.holds_at(site) and (entry.gap == gap or not entry.gap or not gap)
    ]
    same = [entry for entry in near if key_of(entry.plate) == identity(text)]
    # Where two spellings are listed they are two vehicles, and the one that was read decides.
    spelled = [entry for entry in same if latin(entry.plate) == latin(text)] or same
    found = []
    for entry in near:
        if entry in spelled:
            found.append((entry, vehicle.reason != "partial"))
        elif entry.kind != "allow" and _resembles(entry, text):
            found.append((entry, False))
    return found


def matches_of(
    vehicle: Pass, site: str | None, entries: Sequence[Entry], now: Clock, *, allow: bool
) -> list[Match]:
    """Those in force. Allow lists count only if `allow`, and only for a sure, whole read."""
    may_open = allow and vehicle.confirmed and not vehicle.reason
    return [
        entry.match(exact=exact)
        for entry, exact in naming(vehicle, site, entries)
        if (may_open or entry.kind != "allow") and not entry.lapse(now)
    ]


def _resembles(entry: Entry, text: str) -> bool:
    if entry.look_alikes:
        return fnmatchcase(look_of(text), look_of(entry.plate))
    loose = is_pattern(entry.plate) or entry.kind == "watch"
    return loose and fnmatchcase(identity(text), key_of(entry.plate))
