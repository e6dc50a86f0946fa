"""What becomes of a list's entries when plates are given again. Nothing here reads or writes."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from platestream_serve.access.entries import LIMITS, EntryRow
from platestream_serve.history.records import ListKind
from platestream_shared.errors import Conflict
from platestream_shared.identity import latin

MAX_ENTRIES_A_PLATE = 100
Spelling = tuple[str, int | None]


@dataclass
class Changes:
    added: list[EntryRow] = field(default_factory=list)
    changed: dict[int, EntryRow] = field(default_factory=dict)
    removed: list[int] = field(default_factory=list)
    unchanged: int = 0


def spelling_of(row: EntryRow) -> Spelling:
    return latin(row.plate), row.gap


def _without_gap(row: EntryRow) -> Spelling:
    """It matches the plate with any gap."""
    return latin(row.plate), None


def plan(
    kind: ListKind,
    stored: Mapping[int, EntryRow],
    given: Iterable[EntryRow],
    *,
    unstated: Collection[str] = (),
    replace: bool = False,
) -> Changes:
    """The entries given for a plate take the place of all that it had.

    The `unstated` fields stay as they were. With `replace`, all other plates go.
    """
    wanted: dict[Spelling, list[EntryRow]] = defaultdict(list)
    for row in dict.fromkeys(given):
        wanted[spelling_of(row)].append(row)
    by_identity: dict[str, list[int]] = defaultdict(list)
    for id, row in stored.items():
        by_identity[row.identity].append(id)

    changes = Changes()
    settled = set[int]()
    after: list[EntryRow] = []
    for rows in wanted.values():
        check_count(rows)
        alike = {id: stored[id] for id in by_identity.get(rows[0].identity, ())}
        old = _superseded(kind, rows[0], alike, wanted)
        if old and unstated:
            rows = _completed(rows, list(old.values()), unstated)
            check_count(rows)
        after += rows
        _pair(changes, {id: row for id, row in old.items() if id not in settled}, rows)
        settled.update(old)
    if kind == "allow":
        touched = {row.identity for row in (*changes.added, *changes.changed.values())}
        check_limits_hold([row for row in after if row.identity in touched])
    if replace:
        changes.removed += [id for id in stored if id not in settled]
    return changes


def check_count(rows: Sequence[EntryRow]) -> None:
    if len(rows) > MAX_ENTRIES_A_PLATE:
        raise Conflict(f"{rows[0].written} would have more than {MAX_ENTRIES_A_PLATE} entries")


def check_limits_hold(rows: Sequence[EntryRow]) -> None:
    """Of one plate's entries on an allow list, any one lets it in."""
    unlimited = {spelling_of(row) for row in rows if not row.limited}
    for row in rows:
        if row.limited and unlimited & {spelling_of(row), _without_gap(row)}:
            raise Conflict(
                f"{row.written} would have one entry with limits and one without, "
                "which lets it in at any time: remove one of them"
            )


def _superseded(
    kind: ListKind, new: EntryRow, alike: Mapping[int, EntryRow], wanted: Collection[Spelling]
) -> dict[int, EntryRow]:
    """The entries that `new` replaces. In doubt a permission goes, and a ban stays."""
    own = spelling_of(new)
    if kind != "allow":
        return {id: row for id, row in alike.items() if spelling_of(row) == own}
    # Those that would let it in: as in matching, its own spelling counts before any other.
    agreeing = {id: row for id, row in alike.items() if len({row.gap, new.gap} - {None}) <= 1}
    spelled = {id: row for id, row in agreeing.items() if latin(row.plate) == latin(new.plate)}
    return {
        id: row
        for id, row in (spelled or agreeing).items()
        if spelling_of(row) == own or spelling_of(row) not in wanted
    }


def _completed(
    rows: list[EntryRow], old: list[EntryRow], unstated: Collection[str]
) -> list[EntryRow]:
    """Each row with what each of the old entries says of the fields that it does not state."""
    completed = []
    for row in rows:
        filled = [row._replace(**{name: getattr(was, name) for name in unstated}) for was in old]
        if row.gap is None and set(LIMITS) & set(unstated):
            filled = [new._replace(gap=was.gap) for new, was in zip(filled, old, strict=True)]
        # Those that now differ only in their labels make one entry, unless they were so before.
        distinct: dict[EntryRow, EntryRow] = {}
        for new in filled:
            distinct.setdefault(new._replace(label=""), new)
        completed += [new for new in filled if new in old] or list(distinct.values())
    for row in completed:
        if row.valid_from and row.valid_until and row.valid_until <= row.valid_from:
            raise Conflict(f"{row.written} would end before it begins: give both of its dates")
    return list(dict.fromkeys(completed))


def _pair(changes: Changes, old: Mapping[int, EntryRow], rows: Sequence[EntryRow]) -> None:
    """An entry that changes keeps its id."""
    kept = {row: id for id, row in old.items()}
    same = {kept[row] for row in rows if row in kept}
    spare = [id for id in old if id not in same]
    new = [row for row in rows if row not in kept]
    changes.unchanged += len(same)
    changes.changed.update(zip(spare, new, strict=False))
    changes.added += new[len(spare) :]
    changes.removed += spare[len(new) :]
