"""The passes around one that decide how it pairs. They are all at its site.

Each query is built once, because building one takes longer than running it.
"""

from typing import Any, NamedTuple, Self

from rapidfuzz.distance import Levenshtein
from sqlalchemy import (
    BigInteger,
    Connection,
    Integer,
    Row,
    Select,
    Text,
    bindparam,
    literal_column,
    or_,
    select,
    tuple_,
    union_all,
)

from platestream_serve.db.locks import MIN_INEXACT_LENGTH
from platestream_serve.db.schema import passes, unindexed
from platestream_serve.history.spelling import gaps_agree, look_of
from platestream_shared.identity import identity

UNMATCHED = "unmatched"


class PairingKey(NamedTuple):
    """All that decides how a pass pairs."""

    id: str
    site: str | None
    text: str
    gap: int | None
    first_seen: int
    reason: str | None
    role: str | None
    wrong_way: bool
    confirmed: bool
    corrected: bool

    @classmethod
    def of(cls, columns: dict[str, Any]) -> Self:
        return cls(*(columns[name] for name in cls._fields))

    @property
    def counts(self) -> bool:
        return bool(self.site and self.role and not self.reason and not self.wrong_way)


Located = Row[Any] | PairingKey

_column = passes.c
_seen, _id = _column.first_seen, _column.id
_OWN_ID, _OWN_SITE = bindparam("id", type_=Text), bindparam("site", type_=Text)
_OWN_TIME, _OWN_GAP = bindparam("time", type_=BigInteger), bindparam("gap", type_=Integer)
_VISIT = ("identity", "visit", "exit_id", "exited", "ended", "inexact")
_ROWS = select(*(_column[name] for name in (*PairingKey._fields, *_VISIT)))
_COUNTS = _column.role.is_not(None) & _column.reason.is_(None) & ~_column.wrong_way
_DECIDES = (_column.role == "exit") | _column.confirmed | _column.corrected
"""A doubtful entry may be another car, so it ends nobody's visit."""
_HERE = unindexed(_column.site) == _OWN_SITE
_SAME_PLATE = _ROWS.where(
    _column.look == bindparam("look"), _column.identity == bindparam("identity"), _HERE, _COUNTS
)
_SAME_GAP = gaps_agree(_column.gap, _OWN_GAP)
_EARLIER = _SAME_PLATE.where(_seen < _OWN_TIME).order_by(_seen.desc(), _id.desc()).limit(1)
_DECIDING_BEFORE = _EARLIER.where(_SAME_GAP, _DECIDES)
_OTHER_GAP_BEFORE = _EARLIER.where(_column.gap.is_distinct_from(_OWN_GAP), _DECIDES)
_FOLLOWING = (
    _SAME_PLATE.where(_SAME_GAP, tuple_(_seen, _id) > tuple_(_OWN_TIME, _OWN_ID))
    .order_by(_seen, _id)
    .limit(1)
)
_DECIDING_FOLLOWING = _FOLLOWING.where(_DECIDES)
_ENDED = _ROWS.where(
    _column.site == _OWN_SITE, _column.ended == _OWN_TIME, _column.exit_id == _OWN_ID
)
_EXITS = _ROWS.where(_id.in_(bindparam("ids")), _column.role == "exit", _COUNTS).order_by(
    _seen, _id
)
# One of the halves is untouched, which spares fetching the rest of a full car park.
_SIMILAR = (
    select(_id, _column.identity, _column.text)
    .where(
        _HERE,
        or_(
            _column.identity.startswith(bindparam("start")),
            _column.identity.endswith(bindparam("end")),
        ),
    )
    .order_by(_seen, _id)
)
_SIMILAR_PRESENT = _SIMILAR.where(_column.visit == "present", _seen < _OWN_TIME)
_SIMILAR_UNMATCHED = _SIMILAR.where(_column.visit == UNMATCHED, _seen > _OWN_TIME)


def _part(number: int, query: Select[Any]) -> Select[Any]:
    return select(query.subquery(), literal_column(str(number)).label("part"))


_BEFORE = 0
_NEAR = union_all(
    _part(_BEFORE, _EARLIER.where(_SAME_GAP)),
    _part(1, _SAME_PLATE.where(_seen == _OWN_TIME)),
    _part(2, _SAME_PLATE.where(_seen > _OWN_TIME, _SAME_GAP).order_by(_seen, _id).limit(1)),
    _part(3, _ENDED),
)


def entries_near(connection: Connection, place: PairingKey) -> list[Row[Any]]:
    """Those whose visits a pass in this place can begin, end, or have ended."""
    own = _parameters(place)
    rows = sorted(connection.execute(_NEAR, own), key=lambda row: (row.part, row.id))
    if rows and (before := rows[0]).part == _BEFORE:
        if not (before.confirmed or before.corrected):
            rows += connection.execute(_DECIDING_BEFORE, own)
        if before.gap and not place.gap:  # it may as well be the car with the other gap
            rows += connection.execute(_OTHER_GAP_BEFORE, own | {"gap": before.gap})
    return list({row.id: row for row in rows if row.role == "entry"}.values())


def following(connection: Connection, entry: Located, *, deciding: bool) -> Row[Any] | None:
    """The plate's next pass. With `deciding`, a doubtful entry is passed over."""
    query = _DECIDING_FOLLOWING if deciding else _FOLLOWING
    return connection.execute(query, _parameters(entry)).first()


def is_inside_already(connection: Connection, entry: Located) -> bool:
    before = connection.execute(_DECIDING_BEFORE, _parameters(entry)).first()
    return before is not None and before.role == "entry"


def ended_by(connection: Connection, leaving: Located) -> list[Row[Any]]:
    return list(connection.execute(_ENDED, _parameters(leaving)))


def exits_among(connection: Connection, ids: list[str]) -> list[Row[Any]]:
    """Oldest first."""
    return list(connection.execute(_EXITS, {"ids": ids})) if ids else []


def present_like(connection: Connection, leaving: Located) -> list[Row[Any]]:
    """The vehicles inside before this exit whose plates are one character away."""
    return _one_character_away(connection, _SIMILAR_PRESENT, leaving)


def unmatched_exits_like(connection: Connection, entry: Located) -> list[Row[Any]]:
    """An exit can be stored before its entry, when the entry's camera is behind."""
    return _one_character_away(connection, _SIMILAR_UNMATCHED, entry)


def _one_character_away(connection: Connection, query: Select[Any], row: Located) -> list[Row[Any]]:
    key = identity(row.text)
    if len(key) < MIN_INEXACT_LENGTH:
        return []
    half = len(key) // 2
    rows = connection.execute(query, _parameters(row) | {"start": key[:half], "end": key[half:]})
    return [near for near in rows if Levenshtein.distance(key, near.identity) == 1]


def _parameters(row: Located) -> dict[str, Any]:
    plate = {"look": look_of(row.text), "identity": identity(row.text), "gap": row.gap}
    return {"id": row.id, "site": row.site, "time": row.first_seen, **plate}
