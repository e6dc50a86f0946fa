"""Who is before a camera's gate, as a guard needs to know it."""

from dataclasses import dataclass

from sqlalchemy import Connection, select

from platestream_serve.access import lists
from platestream_serve.access.lane import at_the_gate, wrong_way
from platestream_serve.db import schema
from platestream_serve.history import passes
from platestream_serve.history.records import GateRecord, Match, StoredPass
from platestream_serve.site.layout import MQTT
from platestream_shared.definitions import Camera
from platestream_shared.messages import Lane
from platestream_shared.streams.broker import Broker
from platestream_shared.streams.cameras import CameraKeys

RECENT_MS = 5 * 60_000
"""A camera that takes stills says nothing more of a vehicle, which may wait all the same."""


@dataclass(frozen=True)
class AtTheGate:
    vehicle: StoredPass
    in_view: bool
    behind: int
    near_matches: list[Match]

    @property
    def decisions(self) -> list[GateRecord]:
        return [record for record in self.vehicle.gates if record.gate != MQTT]

    @property
    def let_in(self) -> bool:
        return any(record.outcome == "opened" for record in self.decisions)

    @property
    def recent(self) -> bool:
        return self.in_view or schema.now() - schema.stamp(self.vehicle.last_seen) < RECENT_MS


def lane_of(broker: Broker, camera: Camera) -> Lane | None:
    packed = CameraKeys(broker, camera.name).lane()
    return Lane.unpack(packed) if packed else None


def first_in(lane: Lane | None, camera: Camera) -> str | None:
    """The id of the pass that an open gate would let in."""
    vehicle = lane and at_the_gate(lane, camera.faces)
    return vehicle.id if vehicle else None


def vehicle_at(connection: Connection, camera: Camera, lane: Lane | None) -> AtTheGate | None:
    """The first in the lane, or else the last that the camera has seen."""
    first = first_in(lane, camera)
    stored = passes.find(connection, first) if first else None
    in_view, behind = stored is not None, 0
    if lane and stored:
        coming = [s for s in lane.vehicles if not wrong_way(s.vehicle.direction, camera.faces)]
        behind = sum(seen.visible and seen.vehicle.id != first for seen in coming)
    if not (stored := stored or _latest(connection, camera)) or stored.site != camera.site:
        return None
    found = AtTheGate(stored, in_view, behind, [])
    if found.recent and not found.let_in:
        named = {match.plate for match in stored.matches}
        near = lists.nearest(connection, stored.text, camera.site)
        if stored.confirmed or stored.corrected:  # else choosing its own text confirms it
            near = [match for match in near if not match.exact]
        found.near_matches.extend(match for match in near if match.plate not in named)
    return found


def _latest(connection: Connection, camera: Camera) -> StoredPass | None:
    own = select(schema.passes).filter_by(camera=camera.name)
    row = connection.execute(own.order_by(schema.passes.c.first_seen.desc()).limit(1)).first()
    return StoredPass.of(row) if row else None
