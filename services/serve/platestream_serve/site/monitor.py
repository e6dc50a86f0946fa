"""The state of the whole system, for any number of open pages, however long Redis takes."""

import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor

from sqlalchemy import Connection

from platestream_serve.access.faults import faults_of
from platestream_serve.db.database import Database
from platestream_serve.history import outbox
from platestream_serve.site.definitions import Layouts
from platestream_serve.site.layout import Layout
from platestream_serve.site.permissions import Caller
from platestream_shared.streams.broker import Broker
from platestream_shared.streams.status import Status, status_of

FRESH_SECONDS, PATIENCE_SECONDS = 1.0, 2.0
FAULTS_SHARE = 0.01
"""Of the time, open pages spend at most this much on looking for faults in long lists."""


class Pipeline(Status):
    pictures_kept: bool
    """False while the disk is nearly full."""
    notices_given_up: int
    faults: list[str]
    """What keeps a gate shut or an alert silent, such as a list that is named but missing."""

    def seen_by(self, caller: Caller, layout: Layout) -> Pipeline:
        if caller.sites is None:
            return self
        own = self.model_copy()
        cameras = layout.seen_by(caller, "cameras")
        own.cameras = [camera for camera in self.cameras if camera.name in cameras]
        gates = tuple(f"gate {name!r}:" for name in layout.seen_by(caller, "gates"))
        own.faults = [fault for fault in self.faults if fault.startswith(gates)]
        if self.problems:  # a worker's own words may name another site's camera
            own.problems = ["a worker reports a fault, which an admin of all sites can see"]
        return own


class Monitor:
    def __init__(self, broker: Broker, database: Database, layouts: Layouts) -> None:
        self._broker, self._database, self._layouts = broker, database, layouts
        self._thread = ThreadPoolExecutor(1)
        self._lock = threading.Lock()
        self._latest: Future[Pipeline] | None = None
        self._asked = self._faults_due = 0.0
        self._faults: list[str] = []

    def measure(self, *, sparing: bool = False) -> Pipeline:
        with self._database.reading() as connection:
            room = self._database.has_room(connection)
            given_up = outbox.count_given_up(connection)
            faults = self._faults_of(connection, sparing)
        status = dict(status_of(self._broker))
        return Pipeline(**status, pictures_kept=room, notices_given_up=given_up, faults=faults)

    def recent(self) -> Pipeline | None:
        """None if Redis fails, or does not answer in time."""
        with self._lock:
            stale = time.monotonic() - self._asked > FRESH_SECONDS
            if self._latest is None or (stale and self._latest.done()):
                self._latest = self._thread.submit(self.measure, sparing=True)
                self._asked = time.monotonic()
            latest, deadline = self._latest, self._asked + PATIENCE_SECONDS
        try:
            return latest.result(max(0, deadline - time.monotonic()))
        except Exception:  # whatever the cause, a page must not look as if all were well
            return None

    def _faults_of(self, connection: Connection, sparing: bool) -> list[str]:
        if not sparing or time.monotonic() >= self._faults_due:
            started = time.thread_time()
            self._faults = faults_of(connection, self._layouts.current(connection))
            self._faults_due = time.monotonic() + (time.thread_time() - started) / FAULTS_SHARE
        return self._faults
