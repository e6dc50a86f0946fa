"""Importing a file into a list, or showing what that would do."""

from collections.abc import Mapping
from itertools import islice

from platestream_serve.access import lists
from platestream_serve.access.entries import LIMITS, EntryRow, ListEntry, ListRules
from platestream_serve.access.list_changes import Changes, plan
from platestream_serve.access.list_editing import Counts, apply, counts_of
from platestream_serve.access.list_files import (
    FileOptions,
    FileReading,
    ListFile,
    Problem,
    Refusal,
    read_list,
)
from platestream_serve.db import locks
from platestream_serve.db.database import Database
from platestream_serve.site import audit
from platestream_serve.site.layout import Layout
from platestream_shared.errors import Conflict
from platestream_shared.results import Model

SAMPLE_ENTRIES = 20


class ImportOptions(FileOptions):
    replace: bool = False
    """The list then holds the file's entries and no others."""
    dry_run: bool = False


class ChangedEntry(Model):
    before: ListEntry
    after: ListEntry


class Samples(Model):
    """The first few of each."""

    added: list[ListEntry]
    changed: list[ChangedEntry]
    removed: list[ListEntry]


class ImportReport(Counts):
    rows: int
    dry_run: bool
    ignored_columns: list[str]
    samples: Samples
    reading: FileReading


def import_list(
    database: Database,
    layout: Layout,
    who: str,
    list_id: int,
    data: bytes,
    name: str,
    options: ImportOptions,
) -> ImportReport:
    """All rows or none. Raises a `Refusal` for whatever is wrong with the file."""
    with database.reading() as connection:
        rules = lists.rules_of(connection, layout, list_id)
    file = read_list(data, name, rules, options)
    # Planned before taking the lock, behind which, on SQLite, every pass waits to be stored.
    with database.reading() as connection:
        stored = lists.stored(connection, list_id)
    changes = _planned(rules, stored, file, options)
    if not options.dry_run:
        with database.writing(locks.of_list(list_id)) as connection:
            lists.get(connection, list_id)  # it may have been deleted meanwhile
            if (latest := lists.stored(connection, list_id)) != stored:
                stored = latest
                changes = _planned(rules, latest, file, options)
            apply(connection, list_id, changes)
            counts = dict(counts_of(changes))
            audit.record(
                connection, who, "import", None, list=rules.name, replace=options.replace, **counts
            )
    ignored = [column for column in file.reading.columns if column.meaning == "ignore"]
    return ImportReport(
        **dict(counts_of(changes)),
        rows=len(file.rows),
        dry_run=options.dry_run,
        ignored_columns=[c.heading or str(c.number) for c in ignored if c.heading or c.samples],
        samples=_samples(rules, stored, changes),
        reading=file.reading,
    )


def _planned(
    rules: ListRules, stored: Mapping[int, EntryRow], file: ListFile, options: ImportOptions
) -> Changes:
    # A file without a column for a limit lifts no limit of a permission, and keeps none of a ban.
    kept = ("label", *LIMITS) if rules.kind == "allow" else ("label",)
    unstated = [] if options.replace else [field for field in kept if not file.states(field)]
    try:
        return plan(rules.kind, stored, file.rows, unstated=unstated, replace=options.replace)
    except Conflict as error:
        raise Refusal(file.reading, [Problem(message=str(error))]) from None


def _samples(rules: ListRules, stored: Mapping[int, EntryRow], changes: Changes) -> Samples:
    def shown(id: int | None, row: EntryRow) -> ListEntry:
        return ListEntry.of(id, row, rules.zone)

    return Samples(
        added=[shown(None, row) for row in changes.added[:SAMPLE_ENTRIES]],
        changed=[
            ChangedEntry(before=shown(id, stored[id]), after=shown(id, row))
            for id, row in islice(changes.changed.items(), SAMPLE_ENTRIES)
        ],
        removed=[shown(id, stored[id]) for id in changes.removed[:SAMPLE_ENTRIES]],
    )
