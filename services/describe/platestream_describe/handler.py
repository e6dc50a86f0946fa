"""The `describe` stage on Redis. Whatever goes wrong here, the pass goes on to `store`."""

import logging
import time
from dataclasses import replace

from platestream_describe.stage import Describe
from platestream_shared import metrics
from platestream_shared.chores import place_of
from platestream_shared.messages import PassEvent
from platestream_shared.streams.broker import Broker, Delivery
from platestream_shared.streams.worker import Handler

log = logging.getLogger(__name__)

MAX_ATTEMPTS = 2
"""If this many workers have died on an event, its picture may be the cause."""


class DescribeHandler:
    """With the `store` handler of its own process, it hands on without a hop."""

    def __init__(self, broker: Broker, describe: Describe, store: Handler | None = None) -> None:
        self.broker, self.describe, self.store = broker, describe, store

    def __call__(self, deliveries: list[Delivery]) -> None:
        deliveries = [self._described(delivery) for delivery in deliveries]
        if self.store:
            self.store(deliveries)
        else:
            self.broker.settle(
                (d, self.broker.enqueue(d.partition, "store", d.sender, d.number, d.body))
                for d in deliveries
            )

    def _described(self, delivery: Delivery) -> Delivery:
        # The queue of `store` also holds the gates' reports.
        if not delivery.sender.startswith("pass:") or delivery.attempt > MAX_ATTEMPTS:
            return delivery
        started = time.perf_counter()
        body = delivery.body
        try:
            event = PassEvent.unpack(body)
            if event.picture:
                body = self.describe([event])[0].pack()
        except Exception as error:
            log.error("message %s is not described: %s", delivery.id, place_of(error))
            metrics.ERRORS.labels("describe").inc()
        metrics.count("describe", 1, time.perf_counter() - started)
        return replace(delivery, fields=delivery.fields | {b"body": body})
