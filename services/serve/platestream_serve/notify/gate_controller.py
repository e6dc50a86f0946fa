"""Asks for a decision on each waiting vehicle: when its lane changes, and twice a second.

It follows the lanes themselves and not a queue, and it never writes to the database. So nothing
can hold a command up, and none is ever sent for a moment that has passed. Replicas share the
cameras, and whoever first claims a vehicle's turn fires.
"""

import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial

from platestream_serve.access.candidates import GateCandidate
from platestream_serve.access.decision_data import DecisionData
from platestream_serve.access.erased_texts import ErasedTexts
from platestream_serve.access.lane import at_the_gate, outline
from platestream_serve.access.open_requests import ORDERS, OpenRequest
from platestream_serve.access.turns import Turn
from platestream_serve.db.database import Database
from platestream_serve.history.notices import Notice
from platestream_serve.history.records import GateRecord
from platestream_serve.notify.commands import Command, CommandSender
from platestream_serve.notify.lane_share import LaneShare
from platestream_serve.notify.relays import Relays
from platestream_serve.site.layout import MQTT, GateTarget, Layout
from platestream_shared.chores import ErrorReporter, repeat
from platestream_shared.errors import Unavailable, UnreadableMessage
from platestream_shared.messages import Lane
from platestream_shared.streams.broker import Broker
from platestream_shared.streams.cameras import LANE_SECONDS, CameraKeys
from platestream_shared.streams.channels import listen

TICK_SECONDS, REFRESH_SECONDS, SHARE_SECONDS = 0.4, 0.25, 0.4
ROUND_SECONDS = 0.1
"""The lanes that are due are looked at together, this often."""
REMIND_SECONDS = 1.0
"""How often Redis hears that a vehicle whose decision stands is still there."""
STALLED_SECONDS, PRESS_MS = 2.0, 1000
MIN_TO_FETCH_TOGETHER, MAX_LANES_AT_ONCE = 3, 100

PassAndGate = tuple[str, str]


@dataclass
class WatchedLane:
    lane: Lane
    heard: float = 0
    decided: float = 0
    outline: object = None
    erased_texts: ErasedTexts = field(default_factory=ErasedTexts)
    refusals: dict[PassAndGate, str] = field(default_factory=dict)
    """The reason that was last reported."""
    asked: dict[PassAndGate, tuple[str, float]] = field(default_factory=dict)
    """With which text, and when, its turn was last asked about."""

    def replace(self, lane: Lane) -> None:
        self.lane, self.heard = self.erased_texts.restore(lane), time.monotonic()
        ids = {seen.vehicle.id for seen in lane.vehicles}
        self.refusals = {key: reason for key, reason in self.refusals.items() if key[0] in ids}
        self.asked = {key: asked for key, asked in self.asked.items() if key[0] in ids}


class GateController:
    def __init__(
        self,
        broker: Broker,
        database: Database,
        relays: Relays,
        layout: Callable[[], Layout],
        first: Layout,
    ) -> None:
        self.broker, self.database, self._refresh, self._layout = broker, database, layout, first
        self._done = threading.Event()
        self._sender = CommandSender(broker, relays, self._done)
        self._lanes: dict[str, WatchedLane] = {}
        self._refreshed = 0.0
        self._following = ErrorReporter("following the site")
        self._share = LaneShare(broker, self._done)
        self._deciding: dict[str, ErrorReporter] = defaultdict(
            lambda: ErrorReporter("deciding at a gate")
        )
        self._deciding_together = ErrorReporter("deciding at the gates")

    def start(self) -> None:
        for loop in (self._follow_lanes, self._follow_orders):
            threading.Thread(target=loop, daemon=True).start()

    def stop(self) -> None:
        self._done.set()
        self._share.leave()
        self._sender.wait(3)

    def press(self, gate: str) -> None:
        """Every replica hears a button, and one of them acts."""

        def act() -> None:
            with ErrorReporter("a button"):
                if self.broker.redis.set(f"platestream:press:{gate}:turn", 1, px=PRESS_MS, nx=True):
                    self._open_by_hand(gate, MQTT, lambda _: None)

        threading.Thread(target=act, daemon=True).start()

    def _follow_lanes(self) -> None:
        self._follow_site()
        repeat("sharing the gates", self._renew_share, SHARE_SECONDS, self._done)
        looked = 0.0
        while not self._done.is_set():
            if time.monotonic() - self._refreshed > REFRESH_SECONDS:
                self._follow_site()
            heard = [self._hear(packed) for packed in self._share.news(ROUND_SECONDS / 2)]
            self._decide([watched for watched in heard if watched])
            if (now := time.monotonic()) - looked > ROUND_SECONDS:
                looked = now
                self._decide(self._due(now))

    def _follow_site(self) -> None:
        with self._following:
            self._layout, self._refreshed = self._refresh(), time.monotonic()

    def _renew_share(self) -> None:
        """A worker that cannot reach the database goes quiet, so that the others take over."""
        if time.monotonic() - self._refreshed < STALLED_SECONDS:
            self._share.renew(self._layout)

    def _hear(self, packed: bytes) -> WatchedLane | None:
        """Returns it if it must be decided at once. Most lanes only show a vehicle a bit nearer."""
        with suppress(UnreadableMessage):
            lane = Lane.unpack(packed)
            camera = self._layout.cameras.get(lane.camera)
            if not (lane.vehicles and camera):
                self._lanes.pop(lane.camera, None)
                return None
            watched = self._lanes.setdefault(lane.camera, WatchedLane(lane))
            watched.replace(lane)
            with self._deciding[lane.camera]:
                before = watched.outline
                watched.outline = outline(watched.lane, camera.faces)
                return watched if watched.outline != before else None
        return None

    def _due(self, now: float) -> list[WatchedLane]:
        for camera, watched in list(self._lanes.items()):
            if now - watched.heard > LANE_SECONDS or camera not in self._share.cameras:
                del self._lanes[camera]
        return [each for each in self._lanes.values() if now - each.decided > TICK_SECONDS]

    def _decide(self, lanes: list[WatchedLane]) -> None:
        layout = self._layout
        for start in range(0, len(lanes), MAX_LANES_AT_ONCE):
            batch = lanes[start : start + MAX_LANES_AT_ONCE]
            with self._deciding_together:
                for watched, candidates in self._candidates(layout, batch):
                    with self._deciding[watched.lane.camera]:
                        for candidate in candidates:
                            for gate in layout.gate_targets(watched.lane.camera):
                                self._act(watched, candidate, gate)

    def _candidates(
        self, layout: Layout, lanes: list[WatchedLane]
    ) -> list[tuple[WatchedLane, list[GateCandidate]]]:
        for watched in lanes:
            watched.decided = time.monotonic()
        lanes = [watched for watched in lanes if _has_a_candidate(layout, watched.lane)]
        if not lanes:
            return []
        vehicles = [seen.vehicle for watched in lanes for seen in watched.lane.vehicles]
        try:
            with self.database.reading() as connection:
                facts = DecisionData(connection)
                if len(vehicles) >= MIN_TO_FETCH_TOGETHER:
                    facts.fetch(vehicles)
                return [(watched, _candidates_in(watched, facts, layout)) for watched in lanes]
        except Exception as error:
            if isinstance(error, Unavailable) or len(lanes) == 1:
                raise
        found = []
        for watched in lanes:  # so that one faulty lane keeps no other's gate shut
            with self._deciding[watched.lane.camera]:
                found += self._candidates(layout, [watched])
        return found

    def _act(self, watched: WatchedLane, candidate: GateCandidate, gate: GateTarget) -> None:
        if self._sender.has(gate, candidate.vehicle.id):
            return
        decision = candidate.decision(gate)
        served = candidate.served(gate)
        key = (candidate.vehicle.id, gate.name)
        refused_already = not decision.opens and watched.refusals.get(key) == decision.reason
        text, asked = watched.asked.get(key, (None, 0.0))
        reminded = text == candidate.vehicle.text and time.monotonic() - asked < REMIND_SECONDS
        if (served or refused_already) and reminded:
            return
        turn = Turn(self.broker, gate, candidate.vehicle)
        turn_state = turn.ask(claim=decision.opens and not served)
        watched.asked[key] = candidate.vehicle.text, time.monotonic()
        if served or refused_already or turn_state in ("busy", "done"):
            return
        notice = Notice(
            vehicle=candidate.vehicle,
            site=candidate.camera.site,
            matches=candidate.matches(allow=not candidate.seen.recording),
            allowed=decision.opens,
        )
        frame_time = datetime.fromtimestamp(watched.lane.time, UTC)
        record = partial(GateRecord, gate=gate.name, time=notice.time, frame_time=frame_time)
        if turn_state == "claimed":
            since = candidate.failing_since(gate)
            self._sender.start(Command(gate, notice, turn, None, since, frame_time))
        elif turn_state == "twin":
            turn.opened()
            self._sender.report(record(outcome="opened", reason="already open"), notice)
        else:
            if gate.name != MQTT or decision.reason == "parked":
                self._sender.report(record(outcome="refused", reason=decision.reason), notice)
            watched.refusals[key] = decision.reason

    def _follow_orders(self) -> None:
        attempts = ErrorReporter("opening by hand")
        for batch in listen(self.broker, ORDERS, self._done, 0.5):
            for packed in batch:
                with attempts:
                    if (order := OpenRequest.unpack(packed)).take(self.broker):
                        self._open_by_hand(order.gate, order.by, partial(order.answer, self.broker))

    def _open_by_hand(self, name: str, by: str, answer: Callable[[str | None], None]) -> None:
        if time.monotonic() - self._refreshed < STALLED_SECONDS:  # else the database is away
            self._follow_site()
        layout = self._layout
        if name not in layout.gates:
            answer("the notify worker does not know this gate: give it the same site file")
            return
        gate = GateTarget(name, layout.gates[name])
        waiting = [
            at_the_gate(lane, layout.cameras[camera].faces)
            for camera in layout.gates[name].cameras
            if camera in layout.cameras and (lane := self._lane_of(camera))
        ]
        vehicle = next(filter(None, waiting), None)
        notice = Notice(vehicle=vehicle)
        order = GateRecord(gate=name, outcome="opened", reason="", time=notice.time, by=by)
        self._sender.report(order, notice, ordered=True)
        turn = Turn(self.broker, gate, vehicle) if vehicle else None
        self._sender.start(Command(gate, notice, turn, by), answer)

    def _lane_of(self, camera: str) -> Lane | None:
        """Also of another worker's camera."""
        if watched := self._lanes.get(camera):
            return watched.lane
        packed = CameraKeys(self.broker, camera).lane()
        return ErasedTexts().restore(Lane.unpack(packed)) if packed else None


def _has_a_candidate(layout: Layout, lane: Lane) -> bool:
    return bool(layout.gate_targets(lane.camera)) and any(seen.reported for seen in lane.vehicles)


def _candidates_in(
    watched: WatchedLane, facts: DecisionData, layout: Layout
) -> list[GateCandidate]:
    lane, remembered = watched.lane, watched.erased_texts.passes
    camera = layout.cameras[lane.camera]
    candidates = [
        GateCandidate(facts, layout, camera, lane, seen, remembered.get(seen.vehicle.id))
        for seen in lane.vehicles
        if seen.reported
    ]
    remembered.update(
        {candidate.stored.id: candidate.stored for candidate in candidates if candidate.stored}
    )
    return candidates
