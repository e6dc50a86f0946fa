"""A list's entry: as people type it, as it is stored, and as it is shown."""

from datetime import UTC, datetime, tzinfo
from typing import Annotated, NamedTuple, Self

from pydantic import AfterValidator, Field, model_validator

from platestream_serve.access import dates, schedules
from platestream_serve.access.plate_cells import check_single
from platestream_serve.db.schema import PATTERN, moment_of, now
from platestream_serve.history.records import ListKind, RequestModel, TypedPattern
from platestream_serve.history.spelling import (
    gap_of,
    is_pattern,
    key_of,
    look_of,
    plain_pattern,
    with_gap,
)
from platestream_shared.alphabet import ALPHABET
from platestream_shared.results import Model

LIMITS = ("valid_from", "valid_until", "schedule")


def _checked_date(written: str) -> str:
    if written := written.strip():
        dates.parse(written)
    return written


def _storable(text: str) -> str:
    if "\0" in text:
        raise ValueError("it holds a NUL character")
    return text


Line = Annotated[str, Field(max_length=200), AfterValidator(_storable)]
When = Annotated[Line, AfterValidator(_checked_date)]


class EntryRow(NamedTuple):
    plate: str
    identity: str
    look: str
    gap: int | None
    label: str
    valid_from: int | None
    valid_until: int | None
    schedule: str

    @property
    def limited(self) -> bool:
        return bool(self.valid_from or self.valid_until or self.schedule)

    @property
    def written(self) -> str:
        """The plate, with its gap if it has one."""
        return with_gap(self.plate, self.gap) or self.plate


class NewEntry(RequestModel):
    plate: TypedPattern
    label: Annotated[Line, AfterValidator(str.strip)] = ""
    valid_from: When | None = None
    valid_until: When | None = None
    """A date without a time counts to that day's end."""
    schedule: Annotated[Line, AfterValidator(schedules.checked)] = ""

    @model_validator(mode="after")
    def _ends_after_it_begins(self) -> Self:
        start, end = self._period(UTC)
        if start and end and end <= start:
            raise ValueError("valid_until is before valid_from")
        return self

    def row(self, kind: ListKind, zone: tzinfo | None, *, zoned: bool = False) -> EntryRow:
        """For a list of this kind. It is `zoned` if each of its sites has a zone of its own."""
        check_single(self.plate)
        text = plain_pattern(self.plate)
        key = key_of(text)
        if kind == "allow":
            _check_openable(key)
        if self.schedule and not (zone or zoned):
            raise ValueError(dates.NO_ZONE)
        look = PATTERN if is_pattern(text) else look_of(text)
        start, end = self._period(zone)
        return EntryRow(text, key, look, gap_of(self.plate), self.label, start, end, self.schedule)

    def _period(self, zone: tzinfo | None) -> tuple[int | None, int | None]:
        start, end = self.valid_from, self.valid_until
        return (
            dates.to_stamp(start, zone) if start else None,
            dates.to_stamp(end, zone, end=True) if end else None,
        )


def _check_openable(key: str) -> None:
    if is_pattern(key):
        raise ValueError("an allow list takes whole plates: ? and * are for watch and deny lists")
    if foreign := [character for character in key if character not in ALPHABET]:
        raise ValueError(f"this plate can never be read: the readers do not know {foreign[0]}")


class EntryChange(RequestModel):
    """What is left out stays as it is. An empty text or null clears a field."""

    plate: str | None = None
    label: str | None = None
    valid_from: str | None = None
    valid_until: str | None = None
    schedule: str | None = None


class ListRules(NamedTuple):
    """What a list's entries are checked against."""

    name: str
    kind: ListKind
    zone: tzinfo | None
    """The one that its dates go by."""
    zoned: bool

    def row(self, new: NewEntry) -> EntryRow:
        return new.row(self.kind, self.zone, zoned=self.zoned)


class ListEntry(Model):
    id: int | None
    """None for one that an import adds."""
    plate: str
    label: str
    valid_from: datetime | None
    valid_until: datetime | None
    """The first moment at which it no longer holds."""
    schedule: str
    printed: str | None
    """With its gap, if it was typed with one. It then matches no plate that has another."""
    from_text: str
    until_text: str
    """As one would type it in the list's time zone: 2030-12-31 includes that day."""
    expired: bool
    not_yet_valid: bool

    @classmethod
    def of(cls, id: int | None, row: EntryRow, zone: tzinfo | None) -> Self:
        start, end = row.valid_from, row.valid_until
        return cls(
            id=id,
            plate=row.plate,
            label=row.label,
            valid_from=moment_of(start) if start else None,
            valid_until=moment_of(end) if end else None,
            schedule=row.schedule,
            printed=with_gap(row.plate, row.gap),
            from_text=dates.to_text(start, zone),
            until_text=dates.to_text(end, zone, end=True),
            expired=end is not None and now() >= end,
            not_yet_valid=start is not None and now() < start,
        )

    def as_typed(self) -> dict[str, str]:
        """The fields of a `NewEntry` that gives this one again."""
        return {
            "plate": self.printed or self.plate,
            "label": self.label,
            "valid_from": self.from_text,
            "valid_until": self.until_text,
            "schedule": self.schedule,
        }
