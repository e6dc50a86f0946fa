"""How much, and how often, a client may send."""

import time
from collections import OrderedDict
from collections.abc import Hashable

MOST_UPLOAD_BYTES, MOST_JSON_BYTES = 32 * 10**6, 64 * 10**3
MOST_BYTES_UNDER_WAY = 2000 * 10**6
WRONG_TOKENS_A_MINUTE = 30
MOST_REMEMBERED = 10_000


class Allowance:
    """A token bucket for each key."""

    def __init__(self, rate: float, burst: float) -> None:
        self._rate, self._burst = rate, burst
        self._buckets: OrderedDict[Hashable, tuple[float, float]] = OrderedDict()

    def left(self, key: Hashable) -> float:
        level, then = self._buckets.get(key, (self._burst, time.monotonic()))
        return min(self._burst, level + (time.monotonic() - then) * self._rate)

    def spend(self, key: Hashable) -> bool:
        if (left := self.left(key)) < 1:
            return False
        self._buckets[key] = left - 1, time.monotonic()
        self._buckets.move_to_end(key)
        if len(self._buckets) > MOST_REMEMBERED:
            self._buckets.popitem(last=False)
        return True
