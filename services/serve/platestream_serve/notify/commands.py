"""Carrying out one command to a gate, and reporting what came of it."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from prometheus_client import Counter, Histogram

from platestream_serve.access.outcomes import REPORTER, GateReport
from platestream_serve.access.turns import CLAIM_MS, Turn
from platestream_serve.history.notices import Notice
from platestream_serve.history.records import GateRecord
from platestream_serve.notify.failures import NotDelivered, Refused, Unanswered
from platestream_serve.notify.relays import Relays
from platestream_serve.site.layout import MQTT, GateTarget, Layout
from platestream_shared.chores import place_of, repeat
from platestream_shared.streams.broker import Broker
from platestream_shared.streams.cameras import SENDER
from platestream_shared.streams.connection import REDIS_FAILURES

log = logging.getLogger(__name__)

RETRY_SECONDS = 30.0
"""After this a vehicle's gate is not tried again: it would open at a moment nobody expects."""
COMMANDS = Counter("platestream_gate_commands", "Commands to gates", ["gate", "outcome"])
DELAY = Histogram(
    "platestream_gate_seconds",
    "From the deciding frame to the relay's answer",
    buckets=(0.05, 0.1, 0.15, 0.25, 0.5, 1, 2, 5),
)


@dataclass(frozen=True)
class Command:
    gate: GateTarget
    notice: Notice
    turn: Turn | None
    by: str | None = None
    failing_since: datetime | None = None
    frame_time: datetime | None = None


def count_from_zero(layout: Layout) -> None:
    """Prometheus sees no increase in a counter that first appears at 1."""
    for name in layout.gates:
        for outcome in ("opened", "failed"):
            COMMANDS.labels(name, outcome)


class CommandSender:
    def __init__(self, broker: Broker, relays: Relays, done: threading.Event) -> None:
        self.broker, self.relays, self._done = broker, relays, done
        self._under_way: dict[tuple[str, str], Command] = {}
        repeat("renewing the gates' claims", self._renew, CLAIM_MS / 5000, done)

    def has(self, gate: GateTarget, pass_id: str) -> bool:
        """Also true while Redis, being away, cannot be told that the gate has opened."""
        return (gate.name, pass_id) in self._under_way

    def start(self, command: Command, answer: Callable[[str | None], None] | None = None) -> None:
        vehicle = command.notice.vehicle
        key = command.gate.name, vehicle.id if vehicle else str(id(command))
        self._under_way[key] = command
        threading.Thread(target=self._run, args=(key, command, answer), daemon=True).start()

    def wait(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self._under_way and time.monotonic() < deadline:
            time.sleep(0.01)

    def report(self, record: GateRecord, notice: Notice, *, ordered: bool = False) -> None:
        report = GateReport(
            record=record, vehicle=notice.vehicle, matches=notice.matches, ordered=ordered
        )
        sender = REPORTER + record.gate
        partition = self.broker.partition_of(SENDER + (notice.place or ""))
        self.broker.execute(self.broker.enqueue(partition, "store", sender, 0, report.pack()))

    def _run(
        self, key: tuple[str, str], command: Command, answer: Callable[[str | None], None] | None
    ) -> None:
        failure: NotDelivered | None = None
        try:
            self.relays.admit(command.gate.via, command.notice)
        except NotDelivered as error:
            failure = error
        except Exception as error:
            failure = NotDelivered(place_of(error))
        record = GateRecord(
            gate=command.gate.name,
            outcome="relay failed" if failure else "opened",
            reason=str(failure or ("by hand" if command.by else "listed")),
            time=datetime.now(UTC),
            frame_time=command.frame_time,
            by=command.by,
        )
        _observe(command, record)
        try:
            self._persist(partial(self._settle, command, failure))
            if not (failure and command.gate.name == MQTT):
                self._persist(partial(self.report, record, command.notice))
            if answer:
                self._persist(partial(answer, record.reason if failure else None))
        finally:
            self._under_way.pop(key, None)

    def _settle(self, command: Command, failure: NotDelivered | None) -> None:
        if command.turn and not failure:
            command.turn.opened()
        elif command.turn and not command.by:
            # A relay that may have switched is not switched again: many gates would close.
            command.turn.failed(
                for_good=isinstance(failure, Refused | Unanswered) or _overdue(command)
            )

    def _persist(self, step: Callable[[], None]) -> None:
        while True:
            try:
                return step()
            except REDIS_FAILURES:
                if self._done.wait(0.1):
                    return None

    def _renew(self) -> None:
        for command in list(self._under_way.values()):
            if command.turn and not command.by:
                command.turn.renew()


def _overdue(command: Command) -> bool:
    since = command.failing_since
    return since is not None and (datetime.now(UTC) - since).total_seconds() > RETRY_SECONDS


def _observe(command: Command, record: GateRecord) -> None:
    failed = record.outcome != "opened"
    COMMANDS.labels(record.gate, "failed" if failed else "opened").inc()
    if failed and not command.failing_since:
        log.error("gate %r has not opened: %s", record.gate, record.reason)
    elif record.frame_time and not failed:
        DELAY.observe(max(0, (record.time - record.frame_time).total_seconds()))
