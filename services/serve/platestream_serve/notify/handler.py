"""The `notify` stage: each notice into the outbox of every target that wants it, and the gates."""

import threading
import time
from collections.abc import Sequence
from functools import partial
from typing import Self

from sqlalchemy import Connection

from platestream_serve.db import locks
from platestream_serve.db.database import Database
from platestream_serve.history import outbox
from platestream_serve.history.notices import Notice
from platestream_serve.history.visits import occupancy_by_site
from platestream_serve.notify.alerts import AlertTarget
from platestream_serve.notify.commands import count_from_zero
from platestream_serve.notify.gate_controller import GateController
from platestream_serve.notify.mqtt import EventTarget, PassTarget, Presence
from platestream_serve.notify.relays import Relays
from platestream_serve.notify.sender import NoticeSender, Target
from platestream_serve.notify.webhooks import WebhookTarget
from platestream_serve.site.definitions import Layouts
from platestream_serve.site.layout import Layout
from platestream_shared import metrics
from platestream_shared.chores import repeat
from platestream_shared.streams.broker import Broker, Delivery

OCCUPANCY_SECONDS = 1.0


class NotifyHandler:
    def __init__(self, broker: Broker, database: Database, layouts: Layouts) -> None:
        self.broker, self.database, self.layouts = broker, database, layouts
        # Connections of their own: the senders may all be holding theirs, waiting to write.
        self._for_gates = Database(database.engine.url, polled=True)
        self._relays = Relays(self._for_gates)
        self._gates = GateController(
            broker, self._for_gates, self._relays, self._follow, layouts.latest
        )
        self._senders: dict[str, NoticeSender] = {}
        self._presence: Presence | None = None
        self._followed: Layout | None = None
        self._changing = threading.Lock()
        self._stopped = False
        self._done = threading.Event()

    def __enter__(self) -> Self:
        self._adopt()
        self._gates.start()
        repeat("publishing occupancy", self._show_occupancy, OCCUPANCY_SECONDS, self._done)
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._gates.stop()
        with self._changing:
            self._stopped = True
        for sender in self._senders.values():
            sender.stop()
        for sender in self._senders.values():
            sender.join(2)
        self._relays.close()
        self._for_gates.engine.dispose()
        if self._presence:
            self._presence.close()

    def __call__(self, deliveries: list[Delivery]) -> None:
        started = time.perf_counter()
        self.queue([Notice.unpack(delivery.body) for delivery in deliveries])
        self.broker.settle((delivery, []) for delivery in deliveries)
        metrics.count("notify", len(deliveries), time.perf_counter() - started)

    def queue(self, notices: list[Notice]) -> None:
        self._follow()
        senders = self._senders.values()
        wanted = [(c, notice) for notice in notices for c in senders if c.target.wants(notice)]
        for own in self.database.in_transactions(wanted):
            about = locks.together(outbox.locks_for(notice) for _, notice in own)
            self.database.write(partial(_queue, own), about)
        for sender, _ in wanted:
            sender.wake()

    def _show_occupancy(self) -> None:
        if presence := self._presence:
            layout = self.layouts.latest
            with self.database.reading() as connection:
                presence.show_occupancy(layout, occupancy_by_site(connection, layout))

    def _follow(self) -> Layout:
        with self._for_gates.reading() as connection:
            self.layouts.current(connection)
        return self._adopt()

    def _adopt(self) -> Layout:
        """A target that stays keeps its thread, and goes on with its new definition."""
        with self._changing:
            if (layout := self.layouts.latest) is self._followed or self._stopped:
                return layout
            self._relays.follow(layout)
            count_from_zero(layout)
            self._follow_mqtt(layout)
            old, senders = self._senders, {}
            for target in self._targets(layout):
                senders[target.name] = old.get(target.name) or NoticeSender(self.database, target)
                senders[target.name].target = target
            self._senders, self._followed = senders, layout
            for name in old.keys() - senders.keys():
                old[name].stop()
            return layout

    def _follow_mqtt(self, layout: Layout) -> None:
        settings = layout.config.mqtt
        if self._presence and self._presence.settings == settings:
            self._presence.follow(layout)
            return
        if self._presence:
            self._presence.close()
        self._presence = Presence(settings, layout, self._gates.press) if settings else None

    def _targets(self, layout: Layout) -> list[Target]:
        hooks = [hook for hook in layout.webhooks.values() if hook.only != "allowed"]
        targets: list[Target] = [WebhookTarget(self.database, hook) for hook in hooks]
        targets += [AlertTarget(self.database, a, layout.zone_of) for a in layout.alerts.values()]
        if self._presence:
            targets += [EventTarget(self.database, self._presence), PassTarget(self._presence)]
        return targets


def _queue(wanted: Sequence[tuple[NoticeSender, Notice]], connection: Connection) -> None:
    for sender, notice in wanted:
        sender.queue(connection, notice)
