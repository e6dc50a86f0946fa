"""The keys in Redis, and the atomic steps on them."""

import json
import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import msgpack
from redis import RedisCluster

from platestream_shared.streams.connection import connect
from platestream_shared.streams.partitions import FIRST_TAGS, ClusterPartitions

GROUP = "workers"
ROSTER = "platestream:workers"
PROBLEMS = "platestream:problems:workers"
TAKE_OVER_MS = 8000
"""A worker that has been quiet for this long is dead."""
KEEP_SECONDS = 24 * 3600

Command = tuple[str | bytes, ...]
"""Its second word is its key."""


@dataclass(frozen=True)
class Delivery:
    partition: str
    stage: str
    id: str
    fields: dict[bytes, bytes]
    attempt: int = 1

    @property
    def body(self) -> bytes:
        return self.fields.get(b"body", b"")

    @property
    def sender(self) -> str:
        """`job:` and a submission's id, or `camera:` and a name."""
        return self.fields.get(b"sender", b"").decode(errors="replace")

    @property
    def number(self) -> int:
        """Its place among its sender's frames."""
        digits = self.fields.get(b"number", b"")
        return int(digits) if digits.isdigit() and len(digits) < 19 else -1


@dataclass(frozen=True)
class Backlog:
    length: int = 0
    oldest_seconds: float = 0


@dataclass(frozen=True)
class Roster:
    now_ms: int
    workers: dict[str, dict[str, float]]
    """For each worker, its stages with their messages a second."""

    def serving(self, stage: str) -> int:
        return sum(stage in stages for stages in self.workers.values())


def key(partition: str, *name: str) -> str:
    return ":".join(["platestream", f"{{{partition}}}", *name])


def stream(partition: str, stage: str) -> str:
    return key(partition, "stage", stage)


def byte_count(partition: str, stage: str) -> str:
    """Of the submitted files in a stage's stream."""
    return key(partition, "bytes", stage)


def dead_letter_stream(partition: str) -> str:
    return key(partition, "dead-letters")


def stamp_ms(entry_id: str) -> int:
    return int(entry_id.partition("-")[0])


@cache
def _source(script: str) -> str:
    return (Path(__file__).parent / "lua" / f"{script}.lua").read_text()


class Broker:
    def __init__(self, url: str) -> None:
        self.redis = connect(url)
        self.sharded = isinstance(self.redis, RedisCluster)
        self._cluster_partitions = ClusterPartitions(self.redis) if self.sharded else None
        self._scripts: dict[str, Any] = {}

    @property
    def partitions(self) -> tuple[str, ...]:
        return self._cluster_partitions.current() if self._cluster_partitions else FIRST_TAGS[:1]

    def partition_of(self, sender: str) -> str:
        partitions = self.partitions
        return partitions[zlib.crc32(sender.encode()) % len(partitions)]

    def partitions_ever_of(self, sender: str) -> list[str]:
        """The sender's partition now, and those that it had while the Cluster was smaller."""
        partitions = self.partitions
        checksum = zlib.crc32(sender.encode())
        numbers = [len(partitions)]
        while numbers[-1] > len(FIRST_TAGS):
            numbers.append(numbers[-1] // 2)
        return [partitions[checksum % number] for number in numbers]

    def wake_channel(self, stage: str) -> str:
        """No read can block on several shards, so on a Cluster a channel wakes the workers."""
        return f"platestream:wake:{stage}" if self.sharded else ""

    def run(self, script: str, keys: Sequence[str], *arguments: str | bytes | int) -> Any:
        if script not in self._scripts:
            self._scripts[script] = self.redis.register_script(_source(script))
        return self._scripts[script](keys, arguments)

    def run_each(
        self, script: str, calls: Iterable[Sequence[str]], *arguments: str | bytes | int
    ) -> list[Any]:
        """`run` with each of these lists of keys, in one round trip to each shard."""
        source = _source(script)
        return self.pipelined(("EVAL", source, len(keys), *keys, *arguments) for keys in calls)

    def pipelined(self, commands: Iterable[tuple[str | bytes | int, ...]]) -> list[Any]:
        with self.redis.pipeline(transaction=False) as pipeline:
            for command in commands:
                pipeline.execute_command(*command)
            replies: list[Any] = pipeline.execute()
        return replies

    def values(self, keys: Sequence[str]) -> dict[str, bytes]:
        """Of those keys that exist."""
        found = (
            (self.redis.mget_nonatomic if self.sharded else self.redis.mget)(keys) if keys else []
        )
        return {name: value for name, value in zip(keys, found, strict=True) if value is not None}

    def now_ms(self) -> int:
        """By the roster's clock, as each shard has its own."""
        return int(self.run("now", [ROSTER]))

    def enqueue(
        self, partition: str, stage: str, sender: str, number: int, body: bytes
    ) -> list[Command]:
        entry = ("sender", sender, "number", str(number), "body", body)
        commands: list[Command] = [("XADD", stream(partition, stage), "*", *entry)]
        return (
            [*commands, ("PUBLISH", self.wake_channel(stage), partition)]
            if self.sharded
            else commands
        )

    def execute(self, commands: Iterable[Command]) -> None:
        for command in commands:
            self.redis.execute_command(*command)

    def settle(
        self,
        outcomes: Iterable[tuple[Delivery, list[Command]]],
        guard: tuple[str, str] | None = None,
    ) -> bool:
        """Acknowledge each delivery and run its commands, unless another worker was first.

        With a `guard` of a hash and its state's version, nothing happens once that has changed.
        """
        by_partition: dict[str, list[tuple[Delivery, list[Command]]]] = defaultdict(list)
        for outcome in outcomes:
            by_partition[outcome[0].partition].append(outcome)
        return all([self._settle(own, guard) for own in by_partition.values()])  # noqa: C419

    def guarded(self, commands: list[Command], guard: tuple[str, str]) -> bool:
        """Like `settle`, for work that came from no stream."""
        return self._settle([(None, commands)], guard)

    def _settle(
        self,
        outcomes: Iterable[tuple[Delivery | None, list[Command]]],
        guard: tuple[str, str] | None,
    ) -> bool:
        values: dict[bytes, int] = {}

        def by_reference(argument: str | bytes) -> str | int:
            if isinstance(argument, str):
                return argument
            return values.setdefault(argument, len(values) + 2)

        steps = []
        keys = set(guard[:1] if guard else ())
        for delivery, commands in outcomes:
            keys |= {str(command[1]) for command in commands if command[0] != "PUBLISH"}
            entry: list[str] = []
            count: list[str | int] = []
            if delivery:
                entry = [stream(delivery.partition, delivery.stage), delivery.id]
                keys.add(entry[0])
                if b"counted" in delivery.fields:
                    keys.add(counter := byte_count(delivery.partition, delivery.stage))
                    count = [counter, len(delivery.body)]
            references = [list(map(by_reference, command)) for command in commands]
            steps.append((entry, references, count))
        return bool(
            self.run("settle", sorted(keys), msgpack.packb((guard or (), steps)), *values) >= 0
        )

    def roster(self) -> Roster:
        now, members = self.run("roll_call", [ROSTER], TAKE_OVER_MS)
        return Roster(now, {name.decode(): json.loads(report) for name, report in members})

    def publish_problems(self, worker: str, problems: list[str]) -> None:
        """With no script, as a ban on scripts may be the problem."""
        if not problems:
            self.redis.hdel(PROBLEMS, worker)
            return
        self.redis.hset(PROBLEMS, worker, json.dumps([self._clock_ms(), problems]))
        self.redis.pexpire(PROBLEMS, TAKE_OVER_MS)

    def problems(self) -> list[str]:
        """Those of the living workers, each once."""
        found: set[str] = set()
        for worker, report in self.redis.hgetall(PROBLEMS).items():
            reported_ms, problems = json.loads(report)
            if self._clock_ms() - reported_ms <= TAKE_OVER_MS:
                found.update(problems)
            else:
                self.redis.hdel(PROBLEMS, worker)
        return sorted(found)

    def clock(self) -> float:
        """Redis's, in seconds since 1970."""
        seconds, microseconds = self.redis.time()
        return float(seconds + microseconds / 10**6)

    def _clock_ms(self) -> int:
        return int(self.clock() * 1000)

    def dead_letter_count(self) -> int:
        return sum(
            self.pipelined(("XLEN", dead_letter_stream(partition)) for partition in self.partitions)
        )

    def backlog(self, stage: str) -> Backlog:
        return self.backlogs([stage])[stage]

    def backlogs(self, stages: Sequence[str]) -> dict[str, Backlog]:
        """Finished entries are deleted, so a stream's length is its unfinished work."""
        if not stages:
            return {}
        streams = ([stream(partition, stage) for stage in stages] for partition in self.partitions)
        by_stage = zip(*self.run_each("backlog", streams), strict=True)
        return {
            stage: Backlog(sum(length for length, _ in parts), max(age for _, age in parts) / 1000)
            for stage, parts in zip(stages, by_stage, strict=True)
        }
