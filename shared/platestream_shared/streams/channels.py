"""Listening to a channel, through Redis's outages. What is published meanwhile is missed."""

import time
from collections.abc import Callable, Iterator
from threading import Event
from typing import Any

import redis

from platestream_shared.chores import ErrorReporter
from platestream_shared.streams.broker import Broker
from platestream_shared.streams.connection import SOCKET_TIMEOUT
from platestream_shared.streams.failures import RedisNotReady

OUTAGE_PAUSE = 0.2
MAX_BATCH = 1000
PING_SECONDS = 2.0


def listen(
    broker: Broker,
    channel: str,
    done: Event,
    seconds: float,
    missed: Callable[[], list[bytes]] = list,
) -> Iterator[list[bytes]]:
    """What has come, or nothing after `seconds`. Each subscription begins with `missed`."""
    attempts = ErrorReporter(f"listening to {channel}")
    while not done.is_set():
        with attempts, broker.redis.pubsub() as subscription:
            subscription.subscribe(channel)
            keepalive = Keepalive(subscription)
            while not done.is_set():
                batch: list[bytes] = []
                message = keepalive.next_message(seconds)
                while message:
                    if message["type"] == "subscribe":
                        batch += missed()
                        attempts.succeeded()
                    elif message["type"] == "message":
                        batch.append(message["data"])
                    message = len(batch) < MAX_BATCH and subscription.get_message(timeout=0)
                yield batch
        done.wait(OUTAGE_PAUSE)


class Keepalive:
    """A subscriber only reads, so a connection that has gone dead looks like a quiet channel."""

    def __init__(self, subscription: Any) -> None:
        self._subscription = subscription
        self._quiet_since = time.monotonic()
        self._asked = False

    def next_message(self, seconds: float) -> Any:
        try:
            message = self._subscription.get_message(timeout=seconds)
        except RedisNotReady:  # how one whose disk is full answers a ping
            self._check(heard=True)
            return None
        self._check(heard=bool(message))
        return message

    def _check(self, *, heard: bool) -> None:
        now = time.monotonic()
        if heard:
            self._quiet_since, self._asked = now, False
        elif self._asked and now - self._quiet_since > SOCKET_TIMEOUT:
            raise redis.TimeoutError("a subscription has gone silent")
        elif not self._asked and now - self._quiet_since > PING_SECONDS:
            self._subscription.ping()
            self._quiet_since, self._asked = now, True
