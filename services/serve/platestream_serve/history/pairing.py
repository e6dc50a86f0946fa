"""Pairing entries with exits. An entry's row is also its visit; an exit's says if it has none."""

from typing import Any

from sqlalchemy import Connection, Row

from platestream_serve.db import locks
from platestream_serve.db.schema import change_pass
from platestream_serve.history import neighbours
from platestream_serve.history.neighbours import UNMATCHED, Located, PairingKey
from platestream_shared.identity import identity

NO_VISIT: dict[str, Any] = {"visit": None, "exit_id": None, "exited": None, "ended": None}
MAX_LATE_EXITS = 20


def pair_around(connection: Connection, place: PairingKey) -> None:
    """Pair afresh where a pass has come or gone, so that their order of arrival does not matter."""
    if not place.counts:
        return
    _hold(connection, place)
    exits: list[str | None] = []
    for entry in neighbours.entries_near(connection, place):
        exits += [entry.exit_id, _settle_entry(connection, entry, place)]
    if place.role == "entry":
        exits += [
            row.id for row in neighbours.unmatched_exits_like(connection, place)[:MAX_LATE_EXITS]
        ]
    else:
        exits.append(place.id)
    for leaving in neighbours.exits_among(connection, list(filter(None, exits))):
        _settle_exit(connection, leaving)


def _hold(connection: Connection, row: Located) -> None:
    """This plate's passes, and those of any that is one character away, then stay as they are."""
    locks.hold(connection, locks.of_plate(identity(row.text)))


def _settle_entry(connection: Connection, entry: Row[Any], changed: PairingKey) -> str | None:
    """Returns its exit's id."""
    _hold(connection, entry)
    sure = entry.confirmed or entry.corrected
    following = neighbours.following(connection, entry, deciding=sure)
    leaving = following if following and following.role == "exit" else None
    visit: dict[str, Any]
    if not sure and (not leaving or neighbours.is_inside_already(connection, entry)):
        visit = NO_VISIT | {"visit": "unconfirmed", "inexact": False}
    elif leaving:
        visit = _left_by(leaving, inexact=False)
    elif entry.inexact and _keeps_inexact_exit(entry, following, changed):
        visit = {"visit": "left"}
    elif entry.visit == "closed" or (entry.visit == "forgotten" and not following):
        visit = {"visit": entry.visit}
    elif following:
        known_end = entry.ended if entry.visit in ("forgotten", "exit missed") else None
        ended = min(known_end or following.first_seen, following.first_seen)
        visit = NO_VISIT | {"visit": "exit missed", "ended": ended, "inexact": False}
    else:
        visit = NO_VISIT | {"visit": "present", "inexact": False}
    if any(getattr(entry, name) != value for name, value in visit.items()):
        change_pass(connection, entry.id, visit)
    exit_id: str | None = visit.get("exit_id", entry.exit_id)
    return exit_id


def _keeps_inexact_exit(entry: Row[Any], following: Row[Any] | None, changed: PairingKey) -> bool:
    if changed.id in (entry.id, entry.exit_id):
        return False
    return following is None or following.first_seen > entry.exited


def _left_by(leaving: Row[Any], *, inexact: bool) -> dict[str, Any]:
    times = {"exited": leaving.first_seen, "ended": leaving.first_seen}
    return {"visit": "left", "exit_id": leaving.id, "inexact": inexact} | times


def _settle_exit(connection: Connection, leaving: Row[Any]) -> None:
    """One without an entry of its own takes the one present plate that is a character away."""
    _hold(connection, leaving)
    paired = neighbours.ended_by(connection, leaving)
    if len(paired) > 1:  # a better entry has turned up since
        for entry in paired:
            _settle_entry(connection, entry, PairingKey.of(leaving._asdict()))
    elif not paired and not leaving.corrected:  # a person's reading is not second-guessed
        inside = neighbours.present_like(connection, leaving)
        if len(inside) == 1:
            paired = inside
            _hold(connection, inside[0])
            change_pass(connection, inside[0].id, _left_by(leaving, inexact=True))
    state = None if paired else UNMATCHED
    if state != leaving.visit:
        change_pass(connection, leaving.id, {"visit": state})
