"""Workers that share out cameras, and so have to know of each other."""

import time
from collections.abc import Iterable
from hashlib import blake2b

from platestream_shared.streams.broker import Broker
from platestream_shared.streams.consumer import worker_name

ALIKE_SECONDS = 5.0
"""Workers learn of a new camera one after the other, and stay one group meanwhile."""


class WorkerGroup:
    """Those of one kind that know the same cameras. Others have another site file."""

    def __init__(self, broker: Broker, kind: str, silence_ms: int) -> None:
        self.broker = broker
        self.worker = worker_name()
        self._roster, self._silence_ms = f"platestream:{kind}:workers", silence_ms
        self._last_alike: dict[str, float] = {}

    def roll_call(self, cameras: Iterable[str], report: str = "") -> dict[str, str]:
        """Show life. Returns each member's report, this worker's too."""
        digest = blake2b("\n".join(sorted(cameras)).encode(), digest_size=8).hexdigest()
        call = ("roll_call", [self._roster], self._silence_ms)
        self.broker.run(*call, self.worker, f"{digest} {report}")
        now = time.monotonic()
        members = {self.worker: report}
        last_alike = {}
        for name, line in self.broker.run(*call)[1]:
            worker = name.decode()
            known, _, reported = line.decode().partition(" ")
            alike = now if known == digest else self._last_alike.get(worker)
            if alike is not None and now - alike <= ALIKE_SECONDS:
                members[worker], last_alike[worker] = reported, alike
        self._last_alike = last_alike
        return members

    def leave(self) -> None:
        self.broker.redis.hdel(self._roster, self.worker)
