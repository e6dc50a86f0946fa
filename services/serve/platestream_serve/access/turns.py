"""A gate fires once for a vehicle, however many workers decide. Redis keeps whose turn it is."""

import zlib
from hashlib import blake2b
from typing import Literal

from platestream_serve.db.schema import now, stamp
from platestream_serve.site.layout import GateTarget
from platestream_shared.identity import identity
from platestream_shared.results import Pass
from platestream_shared.streams.broker import Broker, key

CLAIM_MS = 2000
"""A command whose sender has died is sent by another after this."""
RETRY_MS = 1000
KEEP_SECONDS = 3600
"""After the vehicle was last in view."""
SAME_VEHICLE_MS = 8000
"""A plate that the gate's cameras have seen within this time is the same vehicle."""
TurnState = Literal["free", "claimed", "busy", "done", "twin"]
"""A `twin` is another pass of a vehicle that the gate has just opened for."""


class Turn:
    def __init__(self, broker: Broker, gate: GateTarget, vehicle: Pass) -> None:
        self.broker = broker
        self._last_seen = stamp(vehicle.last_seen)
        scope = f"gate:{gate.name}:{gate.camera}"
        plate = blake2b(identity(vehicle.text).encode(), digest_size=8).hexdigest()
        # Not a partition's tag, which would change as a Cluster grows.
        tag = f"g{zlib.crc32(scope.encode()):x}"
        self._pass = key(tag, scope, vehicle.id, "turn")
        self._plate = key(tag, scope, plate, "turn")

    def ask(self, *, claim: bool) -> TurnState:
        in_view = self._last_seen + SAME_VEHICLE_MS - now()
        keep = (CLAIM_MS if claim else 0, KEEP_SECONDS * 1000, min(in_view, SAME_VEHICLE_MS))
        state: TurnState = self.broker.run("gate_turn", [self._pass, self._plate], *keep).decode()
        return state

    def renew(self) -> None:
        for name in (self._pass, self._plate):
            self.broker.redis.pexpire(name, CLAIM_MS, gt=True)

    def opened(self) -> None:
        self.broker.redis.set(self._pass, "opened", ex=KEEP_SECONDS)
        self.broker.redis.set(self._plate, "opened", px=SAME_VEHICLE_MS)

    def failed(self, *, for_good: bool) -> None:
        state, keep = ("failed", KEEP_SECONDS * 1000) if for_good else ("pausing", RETRY_MS)
        self.broker.redis.set(self._pass, state, px=keep)
        self.broker.redis.delete(self._plate)
