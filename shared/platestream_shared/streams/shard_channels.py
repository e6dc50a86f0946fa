"""Following keys whose every new value is also published on a shard channel of the same name.

Unlike an ordinary channel, a shard channel is not copied to every server of a Cluster.
"""

import threading
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from queue import Empty, Full, Queue
from typing import Any

from redis.exceptions import AskError, ClusterCrossSlotError

from platestream_shared.chores import ErrorReporter
from platestream_shared.streams.broker import Broker
from platestream_shared.streams.channels import MAX_BATCH, OUTAGE_PAUSE, Keepalive
from platestream_shared.streams.failures import sorting_errors

LOOK_SECONDS = 0.1
MAX_WAITING_BATCHES = 1000
Values = dict[str, bytes]


class KeyFollower:
    """A key's value comes when it is first followed, after an outage, and whenever it is set."""

    def __init__(self, broker: Broker, what: str, done: threading.Event) -> None:
        self.broker, self.what, self.done = broker, what, done
        self.heard: Queue[Values] = Queue(MAX_WAITING_BATCHES)
        self._listeners: dict[str, _Listener] = {}

    def follow(self, keys: Iterable[str]) -> None:
        """These and no others. Call it often, because a key may move to another shard."""
        redis = self.broker.redis
        by_server = defaultdict(set)
        nodes = {}
        for key in keys:
            node = redis.get_node_from_key(key) if self.broker.sharded else None
            server = node.name if node else ""
            nodes[server] = node
            by_server[server].add(key)
        for server in self._listeners.keys() - by_server.keys():
            self._listeners.pop(server).keys = frozenset()
        for server, own in by_server.items():
            if server not in self._listeners:
                client = redis.get_redis_connection(nodes[server]) if server else redis
                self._listeners[server] = _Listener(self, client, frozenset(own))
            elif own != self._listeners[server].keys:
                self._listeners[server].keys = frozenset(own)

    def take(self, seconds: float) -> Values:
        """The latest value of each key that has news, or nothing after `seconds`."""
        values: Values = {}
        with suppress(Empty):
            values |= self.heard.get(timeout=seconds)
            for _ in range(self.heard.qsize()):
                values |= self.heard.get_nowait()
        return values


class _Listener:
    """One server's connection, with a thread that ends when no key is left to it."""

    def __init__(self, follower: KeyFollower, client: Any, keys: frozenset[str]) -> None:
        self._follower, self._client, self.keys = follower, client, keys
        self._attempts = ErrorReporter(f"listening to {follower.what}")
        threading.Thread(target=self._run, daemon=True).start()

    @property
    def _needed(self) -> bool:
        return bool(self.keys) and not self._follower.done.is_set()

    def _run(self) -> None:
        while self._needed:
            with self._attempts:
                self._listen()
            self._follower.done.wait(OUTAGE_PAUSE)
        self._attempts.succeeded()

    @sorting_errors
    def _listen(self) -> None:
        """It ends when a key has moved, or nobody takes the values. The next call catches up."""
        broker = self._follower.broker
        if broker.sharded:  # it shows the Cluster's client where the keys are now
            broker.values(list(self.keys))
        subscribed: frozenset[str] = frozenset()
        with suppress(AskError, ClusterCrossSlotError, Full), self._client.pubsub() as subscription:
            keepalive = Keepalive(subscription)
            while self._needed:
                if (wanted := self.keys) is not subscribed:
                    for key in wanted - subscribed:  # one command can name only one slot
                        subscription.ssubscribe(key)
                    for key in subscribed - wanted:
                        subscription.sunsubscribe(key)
                    subscribed = wanted
                values, joined, left = _read(subscription, keepalive)
                if left & subscribed:
                    return
                if joined:
                    values |= broker.values(joined)
                    self._attempts.succeeded()
                if values:
                    self._follower.heard.put_nowait(values)


def _read(subscription: Any, keepalive: Keepalive) -> tuple[Values, list[str], set[str]]:
    """What was published, and the subscriptions that have begun and ended."""
    values: Values = {}
    joined: list[str] = []
    left: set[str] = set()
    for number in range(MAX_BATCH):
        message = subscription.get_message() if number else keepalive.next_message(LOOK_SECONDS)
        if not message:
            break
        if message["type"] == "smessage":
            values[message["channel"].decode()] = message["data"]
        elif message["type"] == "ssubscribe":
            joined.append(message["channel"].decode())
        elif message["type"] == "sunsubscribe":
            left.add(message["channel"].decode())
    return values, joined, left
