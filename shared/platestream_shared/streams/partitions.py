"""A Cluster's partitions. Each is one hash slot, and there are more as the Cluster grows.

Their number is kept in Redis, where every process finds it. It doubles and never falls, so no
partition that holds anything is ever lost from sight.
"""

import math
import time
from contextlib import suppress
from functools import cache
from itertools import count
from typing import Any

from redis.crc import REDIS_CLUSTER_HASH_SLOTS as SLOTS
from redis.crc import key_slot

from platestream_shared.streams.failures import REDIS_FAILURES

FIRST_TAGS = ("p64", "p15", "p20", "p72", "p14", "p21", "p71", "p13", "p22", "p70", "p12", "p0")
"""Their slots lie evenly around the ring. A Redis that is no Cluster uses only the first."""
PER_SHARD = 4
"""At least, so that the shards get about equal shares."""
COUNT = "platestream:partitions"
"""A sorted set with one member, because a score can be raised and never lowered in one command."""
REFRESH_SECONDS = 2.0


@cache
def tags(number: int) -> tuple[str, ...]:
    """Each doubling keeps the tags that there are, and fills the gaps in the ring evenly."""
    if number <= len(FIRST_TAGS):
        return FIRST_TAGS
    earlier = tags(number // 2)
    taken = {round(key_slot(tag.encode()) * number / SLOTS) % number for tag in earlier}
    wanted = {place * SLOTS // number for place in range(number) if place not in taken}
    found = {}
    for serial in count():
        if (slot := key_slot(b"p%d" % serial)) in wanted:
            wanted.remove(slot)
            found[slot] = f"p{serial}"
        if not wanted:
            break
    return (*earlier, *(found[slot] for slot in sorted(found)))


def needed_for(shards: int) -> int:
    number = len(FIRST_TAGS)
    while number < PER_SHARD * shards:
        number *= 2
    return number


class ClusterPartitions:
    def __init__(self, redis: Any) -> None:
        self._redis = redis
        self._number = needed_for(len(redis.get_primaries()))
        self._refreshed = -math.inf

    def current(self) -> tuple[str, ...]:
        """While Redis is away, they are those that were last known."""
        if time.monotonic() - self._refreshed > REFRESH_SECONDS:
            with suppress(*REDIS_FAILURES):
                self._refresh()
            self._refreshed = time.monotonic()
        return tags(self._number)

    def _refresh(self) -> None:
        kept = int(self._redis.zscore(COUNT, "count") or len(FIRST_TAGS))
        self._number = max(self._number, kept)
        shards = int(self._redis.cluster_info()["cluster_size"])
        self._number = max(self._number, needed_for(shards))
        if self._number > kept:  # also after Redis has lost it
            self._redis.zadd(COUNT, {"count": self._number}, gt=True)
