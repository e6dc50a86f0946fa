"""One worker's membership of the consumer groups: taking entries, holding them, leaving."""

import json
import os
import secrets
import socket
import time
from collections import defaultdict, deque
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from redis import OutOfMemoryError, ResponseError

from platestream_shared import metrics
from platestream_shared.streams.broker import GROUP, ROSTER, TAKE_OVER_MS, Broker, Delivery, stream

BLOCK_SECONDS = 1.0
RECLAIM_SECONDS = 2.0
BATCH, PICTURE_BATCH = 32, 16


def worker_name() -> str:
    return f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(2)}"


class Consumer:
    def __init__(
        self, broker: Broker, stages: Sequence[str], take_over_ms: int = TAKE_OVER_MS
    ) -> None:
        self.broker, self.stages, self.take_over_ms = broker, stages, take_over_ms
        self.name = worker_name()
        self.clock_offset = 0.0
        """Redis's clock less ours, in seconds."""
        self._redis = broker.redis
        self._batch = PICTURE_BATCH if "locate" in stages else BATCH
        self._next_reclaim = 0.0
        self._joined: tuple[str, ...] = ()
        self._to_visit: deque[str] = deque()
        self._orphaned: list[str] = []
        self._wake_ups: Any = None
        self._counts: deque[tuple[float, dict[str, int]]] = deque(maxlen=4)

    def join(self) -> None:
        """Also after a flush or a failover. Groups start at 0, so they take over any backlog."""
        self._joined, self._next_reclaim = (), 0.0
        self._join_new_partitions()
        if self.broker.sharded:
            self._unsubscribe()
            self._wake_ups = self._redis.pubsub()
            self._wake_ups.subscribe(*map(self.broker.wake_channel, self.stages))
        with suppress(OutOfMemoryError):  # a full Redis is when its workers are needed most
            self.beat([])

    def take(self) -> list[Delivery]:
        """A dead worker's entries come one at a time, so that a bad one harms only itself."""
        if not self._orphaned and time.monotonic() >= self._next_reclaim:
            self._survey()
        while self._orphaned:
            if orphan := self._reclaim(self._orphaned[-1]):
                return [orphan]
            self._orphaned.pop()
        if not self.broker.sharded:
            return self._read(self._joined[0], round(BLOCK_SECONDS * 1000))
        while wake_up := self._wake_ups.get_message(timeout=0 if self._to_visit else BLOCK_SECONDS):
            partition = wake_up["data"].decode() if wake_up["type"] == "message" else ""
            if partition in self._joined and partition not in self._to_visit:
                self._to_visit.append(partition)
        while self._to_visit:
            partition = self._to_visit.popleft()
            if deliveries := self._read(partition, None):
                if len(deliveries) >= self._batch:  # else the next entry's wake-up will say so
                    self._to_visit.append(partition)
                return deliveries
        return []

    def beat(self, held: list[Delivery]) -> None:
        """Show life. Claiming with JUSTID renews an entry without counting as an attempt."""
        ids = defaultdict(list)
        for delivery in held:
            ids[stream(delivery.partition, delivery.stage)].append(delivery.id)
        for name, own in ids.items():
            self._redis.xclaim(name, GROUP, self.name, 0, own, justid=True)
        now_ms, _ = self.broker.run("roll_call", [ROSTER], TAKE_OVER_MS, self.name, self._rates())
        self.clock_offset = now_ms / 1000 - time.time()

    def leave(self) -> None:
        self._unsubscribe()
        self._redis.hdel(ROSTER, self.name)
        with suppress(ResponseError):  # a group is gone, and the consumer with it
            self.broker.run_each("leave", map(self._streams, self._joined), self.name)

    def _join_new_partitions(self) -> None:
        partitions = self.broker.partitions
        for partition in partitions[len(self._joined) :]:
            for name in self._streams(partition):
                try:
                    self._redis.xgroup_create(name, GROUP, "0", mkstream=True)
                except ResponseError as error:
                    # A full Redis refuses to create a group, even one that it has.
                    if "BUSYGROUP" not in str(error) and not self._has_group(name):
                        raise
        self._joined = partitions

    def _survey(self) -> None:
        """For dead workers' entries, and those whose wake-up was missed."""
        self._join_new_partitions()
        found = self.broker.run_each("survey", map(self._streams, self._joined), self.take_over_ms)
        for partition, (has_entries, has_orphans) in zip(self._joined, found, strict=True):
            if has_entries and partition not in self._to_visit:
                self._to_visit.append(partition)
            if has_orphans:
                self._orphaned.append(partition)
        self._next_reclaim = time.monotonic() + min(RECLAIM_SECONDS, self.take_over_ms / 4000)

    def _has_group(self, name: str) -> bool:
        with suppress(ResponseError):  # the first error says more
            return bool(self._redis.xinfo_groups(name))
        return False

    def _rates(self) -> str:
        now = time.monotonic()
        done = {stage: metrics.FINISHED[stage] for stage in self.stages}
        self._counts.append((now, done))
        then, before = self._counts[0]
        return json.dumps({s: round((done[s] - before[s]) / max(now - then, 1), 2) for s in done})

    def _unsubscribe(self) -> None:
        if self._wake_ups:
            self._wake_ups.close()

    def _streams(self, partition: str) -> list[str]:
        return [stream(partition, stage) for stage in self.stages]

    def _read(self, partition: str, block_ms: int | None) -> list[Delivery]:
        wanted = dict.fromkeys(self._streams(partition), ">")
        return [
            Delivery(partition, name.decode().rpartition(":")[2], entry_id.decode(), fields)
            for name, entries in self._redis.xreadgroup(
                GROUP, self.name, wanted, self._batch, block_ms
            )
            for entry_id, fields in entries
        ]

    def _reclaim(self, partition: str) -> Delivery | None:
        found = self.broker.run("reclaim", self._streams(partition), self.name, self.take_over_ms)
        if not found:
            return None
        place, entry_id, flat, attempt = found
        fields = dict(zip(flat[::2], flat[1::2], strict=True))
        return Delivery(partition, self.stages[place - 1], entry_id.decode(), fields, attempt)
