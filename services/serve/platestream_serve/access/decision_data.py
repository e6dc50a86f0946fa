"""What the database knows of vehicles that are decided on. Nothing is asked twice."""

from sqlalchemy import Connection

from platestream_serve.access import lists
from platestream_serve.access.matching import Entry
from platestream_serve.history import erased, passes
from platestream_serve.history.records import GateRecord, StoredPass
from platestream_shared.results import Pass


class DecisionData:
    """For one moment's decisions. It only reads, so no writer can hold it up."""

    def __init__(self, connection: Connection, known: StoredPass | None = None) -> None:
        self._connection = connection
        self._passes: dict[str, StoredPass | None] = {known.id: known} if known else {}
        self._tombstones: dict[str, erased.Tombstone | None] = {}
        self._entries: dict[str, list[Entry]] = {}

    def fetch(self, vehicles: list[Pass]) -> None:
        """Ask about many at once, in three queries."""
        ids = [vehicle.id for vehicle in vehicles]
        found = passes.find_each(self._connection, ids)
        self._passes |= dict.fromkeys(ids) | found
        if missing := [id for id in ids if id not in found]:
            self._tombstones |= dict.fromkeys(missing) | erased.find_each(self._connection, missing)
        self._entries |= lists.entries_for_each(self._connection, [v.text for v in vehicles])

    def stored(self, id: str) -> StoredPass | None:
        if id not in self._passes:
            self._passes[id] = passes.find(self._connection, id)
        return self._passes[id]

    def records(self, id: str) -> list[GateRecord]:
        """What the gates have done about a pass, even if it has been erased since."""
        if stored := self.stored(id):
            return stored.gates
        if id not in self._tombstones:
            self._tombstones[id] = erased.find(self._connection, id)
        return tombstone.gates if (tombstone := self._tombstones[id]) else []

    def entries(self, text: str) -> list[Entry]:
        if text not in self._entries:
            self._entries[text] = lists.entries_for(self._connection, text)
        return self._entries[text]

    def stayed_before(self, vehicle: Pass) -> StoredPass | erased.Tombstone | None:
        return passes.stayed_before(self._connection, vehicle)
