"""Each target has a thread that takes its notices out of the outbox."""

import logging
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, Protocol

from prometheus_client import Counter, Gauge
from sqlalchemy import Connection, Row

from platestream_serve.db import locks
from platestream_serve.db.database import Database
from platestream_serve.db.failures import DatabaseFault
from platestream_serve.db.schema import now
from platestream_serve.history import outbox
from platestream_serve.history.notices import Notice
from platestream_serve.notify.failures import NotDelivered, Refused
from platestream_shared.back_off import back_off
from platestream_shared.chores import ErrorReporter, place_of
from platestream_shared.errors import Unavailable

log = logging.getLogger(__name__)

FIRST_PAUSE, MAX_PAUSE, MAX_RETRY_PAUSE = 0.5, 15.0, 600.0
LOOK_SECONDS, SPARE_SECONDS = 2.0, 2.0
SENT = Counter("platestream_notifications", "Attempts to notify", ["target", "outcome"])
WAITING = Gauge("platestream_notifications_waiting", "Notices not yet delivered", ["target"])


class Target(Protocol):
    name: str
    timeout: float
    once: bool
    """Whether it hears of a vehicle only once."""

    @property
    def max_attempts(self) -> int | None:
        """For one that cannot tell a refusal from an outage."""

    def wants(self, notice: Notice) -> bool: ...

    def send(self, notice: Notice) -> None:
        """Raises `NotDelivered`."""


class NoticeSender:
    def __init__(self, database: Database, target: Target) -> None:
        self.database, self.target, self.name = database, target, target.name
        self._awake, self._done = threading.Event(), threading.Event()
        self._failures, self._repeat_at = 0, 0.0
        for outcome in ("delivered", "failed", "given_up"):
            SENT.labels(self.name, outcome)
        WAITING.labels(self.name).set_function(self._waiting)
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._done.set()
        self.wake()
        WAITING.remove(self.name)

    def join(self, seconds: float) -> None:
        self._thread.join(seconds)

    def wake(self) -> None:
        self._awake.set()

    def queue(self, connection: Connection, notice: Notice) -> None:
        # An overstay is news even to those who have heard of the vehicle's arrival.
        once = self.target.once and notice.kind != "overstay"
        outbox.add(connection, self.name, notice, once=once)

    def _run(self) -> None:
        attempts = ErrorReporter(self.name)
        while not self._done.is_set():
            self._awake.clear()
            pause = LOOK_SECONDS
            with attempts:
                pause = self._work()
            self._awake.wait(pause)

    def _work(self) -> float:
        """Send one notice, or else say how long to wait."""
        with self.database.reading() as connection:
            row = outbox.first(connection, self.name)
        if row is None:
            return LOOK_SECONDS
        # A failing target gets few repeats, but each new notice at once.
        wait = max((row.due - now()) / 1000, self._repeat_at - time.monotonic()) if row.due else 0
        if wait > 0:
            return min(wait, LOOK_SECONDS)
        with self.database.writing(locks.NONE) as connection:
            if not outbox.claim(connection, row, self.target.timeout + SPARE_SECONDS):
                return 0
        self._deliver(row)
        return 0

    def _deliver(self, row: Row[Any]) -> None:
        try:
            self.target.send(Notice.unpack(row.body).as_of(datetime.now(UTC)))
        except Unavailable:
            raise
        except NotDelivered as error:
            self._failed(row, error)
        except Exception as error:
            self._failed(row, Refused(place_of(error)))
        else:
            self._failures, self._repeat_at = 0, 0
            SENT.labels(self.name, "delivered").inc()
            with self.database.writing(locks.NONE) as connection:
                outbox.finish(connection, row.id)

    def _failed(self, row: Row[Any], error: NotDelivered) -> None:
        limit = self.target.max_attempts
        is_trial = row.event.startswith("site-test-")  # someone is waiting to hear how it went
        if is_trial or isinstance(error, Refused) or (limit and row.attempts + 1 >= limit):
            log.error("%s: a notice is given up, because %s", self.name, error)
            SENT.labels(self.name, "given_up").inc()
            with self.database.writing(locks.NONE) as connection:
                outbox.give_up(connection, row.id, str(error))
            return
        if not self._failures:
            log.warning("%s fails, and will be tried again: %s", self.name, error)
        SENT.labels(self.name, "failed").inc()
        self._repeat_at = time.monotonic() + back_off(self._failures, FIRST_PAUSE, MAX_PAUSE)
        self._failures += 1
        with self.database.writing(locks.NONE) as connection:
            outbox.postpone(connection, row, back_off(row.attempts, FIRST_PAUSE, MAX_RETRY_PAUSE))

    def _waiting(self) -> float:
        with suppress(Unavailable, DatabaseFault), self.database.reading() as connection:
            return outbox.waiting(connection, self.name)
        return float("nan")
