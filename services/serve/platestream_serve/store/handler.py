"""The `store` stage. A message is acknowledged only after its pass has been committed."""

import logging
import threading
import time
from collections.abc import Sequence
from functools import partial
from typing import Self

from prometheus_client import Counter, Gauge
from sqlalchemy import Connection

from platestream_serve.access import lists
from platestream_serve.access.outcomes import (
    REPORTER,
    GateReport,
    locks_for,
    record_event,
    record_report,
)
from platestream_serve.db import locks
from platestream_serve.db.database import Database
from platestream_serve.history import alarms, erased, erasure
from platestream_serve.history.notices import Notice, spread, spreading
from platestream_serve.history.site_watch import SiteWatch
from platestream_serve.site.definitions import Layouts
from platestream_serve.site.outages import Outages
from platestream_serve.store.upkeep import Upkeep
from platestream_serve.store.upkeep_lease import UpkeepLease
from platestream_shared import metrics
from platestream_shared.chores import repeat
from platestream_shared.messages import PassEvent
from platestream_shared.streams.broker import Broker, Delivery
from platestream_shared.streams.cameras import camera_health
from platestream_shared.streams.describing import skip_describing
from platestream_shared.streams.erasure import is_stand_in

log = logging.getLogger(__name__)

ROOM_SECONDS, WATCH_SECONDS = 60.0, 2.0
NO_ROOM = Gauge("platestream_pictures_stopped", "1 while the disk is too full for pictures")
DROPPED = Counter("platestream_pictures_dropped", "Events stored without their pictures")


class StoreHandler:
    def __init__(self, broker: Broker, database: Database, layouts: Layouts) -> None:
        self.broker, self.database, self.layouts = broker, database, layouts
        self._outages = Outages(database, partial(spread, broker))
        self._sites = SiteWatch(database, partial(spread, broker))
        self._room = True
        self._done = threading.Event()
        self._lease = UpkeepLease(broker, self._done)

    def __enter__(self) -> Self:
        self._lease.begin()
        Upkeep(self.broker, self.database, self.layouts).start(self._lease, self._done)
        repeat("measuring the room", self._measure_room, ROOM_SECONDS, self._done)
        self._lease.repeat("watching the cameras", self._watch_cameras, WATCH_SECONDS)
        self._lease.repeat("watching the sites", self._watch_sites, WATCH_SECONDS)
        rescue = partial(skip_describing, self.broker)
        self._lease.repeat("fetching passes that nobody describes", rescue, WATCH_SECONDS)
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._lease.end()

    def __call__(self, deliveries: list[Delivery]) -> None:
        for own in self.database.in_transactions(deliveries):
            self._store_and_settle(own)

    def _store_and_settle(self, deliveries: Sequence[Delivery]) -> None:
        started = time.perf_counter()
        messages: list[PassEvent | GateReport] = [
            GateReport.unpack(d.body) if d.sender.startswith(REPORTER) else PassEvent.unpack(d.body)
            for d in deliveries
        ]
        notices = self.store(messages)
        self._forget_again([m for m, notice in zip(messages, notices, strict=True) if not notice])
        self.broker.settle(
            (delivery, spreading(self.broker, delivery.partition, [notice] if notice else []))
            for delivery, notice in zip(deliveries, notices, strict=True)
        )
        metrics.count("store", len(deliveries), time.perf_counter() - started)

    def store(self, messages: Sequence[PassEvent | GateReport]) -> list[Notice | None]:
        about = locks.together(map(locks_for, messages))
        notices = self.database.write(partial(self._record, messages), about)
        for notice in notices:  # it searches the lists, which need not hold up other writers
            if notice and notice.vehicle and notice.kind == "doubtful":
                with self.database.reading() as connection:
                    notice.nearest = lists.nearest(connection, notice.vehicle.text, notice.site)
        if not self._room:
            DROPPED.inc(sum(isinstance(message, PassEvent) for message in messages))
        return notices

    def _record(
        self, messages: Sequence[PassEvent | GateReport], connection: Connection
    ) -> list[Notice | None]:
        layout = self.layouts.current(connection)
        room = self._has_room(connection)
        notices = [
            record_report(connection, layout, message)
            if isinstance(message, GateReport)
            else record_event(connection, layout, message, with_pictures=room)
            for message in messages
        ]
        for news in filter(None, notices):
            alarms.follow(connection, news)
        return notices

    def _has_room(self, connection: Connection) -> bool:
        room = self.database.has_room(connection)
        if room and not self._room:
            log.warning("there is room again, so pictures are kept")
        elif self._room and not room:
            log.error("the disk is nearly full: passes are kept, but their pictures are not")
        self._room = room
        NO_ROOM.set(not room)
        return room

    def _measure_room(self) -> None:
        with self.database.reading() as connection:
            self._has_room(connection)

    def _forget_again(self, messages: list[PassEvent | GateReport]) -> None:
        """A message that names an erased pass's plate has brought its text back into Redis."""
        vehicles = [message.vehicle for message in messages if message.vehicle]
        if named := [vehicle for vehicle in vehicles if not is_stand_in(vehicle.text)]:
            with self.database.reading() as connection:
                ids = erased.among(connection, [vehicle.id for vehicle in named])
            if ids:
                erasure.forget(self.broker, [vehicle for vehicle in named if vehicle.id in ids])

    def _watch_cameras(self) -> None:
        self._outages.look(self.layouts.current(), camera_health(self.broker))

    def _watch_sites(self) -> None:
        self._sites.look(self.layouts.current())
