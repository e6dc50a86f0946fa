"""How often someone may do something."""

import math
from typing import Self

from limits import RateLimitItemPerSecond
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter

from platestream_shared.errors import PlatestreamError


class RateLimited(PlatestreamError):
    """The same request may work a little later."""


class RateLimit:
    """So many times in so many seconds, for each key. Each server counts by itself."""

    def __init__(self, times: int, seconds: int) -> None:
        self._limit = RateLimitItemPerSecond(times, seconds)
        self._storage = MemoryStorage()
        self._limiter = FixedWindowRateLimiter(self._storage)

    @classmethod
    def per_second(cls, rate: float) -> Self:
        seconds = math.ceil(1 / rate)
        return cls(round(rate * seconds), seconds)

    def is_reached(self, *key: str) -> bool:
        return not self._limiter.test(self._limit, *key)

    def spend(self, *key: str) -> bool:
        return self._limiter.hit(self._limit, *key)

    def refund(self, *key: str) -> None:
        self._storage.decr(self._limit.key_for(*key))
