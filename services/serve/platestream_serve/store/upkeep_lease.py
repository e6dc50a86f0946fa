"""Work that one `store` worker does for all. The others stand by."""

import threading
from collections.abc import Callable
from contextlib import suppress

from platestream_shared.chores import repeat
from platestream_shared.streams.broker import Broker
from platestream_shared.streams.connection import REDIS_FAILURES
from platestream_shared.streams.consumer import worker_name

LEASE = "platestream:upkeep:lease"
LEASE_MS, RENEW_SECONDS = 4000, 1.0


class UpkeepLease:
    """It only saves work: every such job is safe to do twice at once."""

    def __init__(self, broker: Broker, done: threading.Event) -> None:
        self.broker = broker
        self._done = done
        self._worker = worker_name()
        self._ours = threading.Event()

    def begin(self) -> None:
        repeat("taking turns at upkeep", self._renew, RENEW_SECONDS, self._done)

    def end(self) -> None:
        with suppress(*REDIS_FAILURES):
            self.broker.run("lease", [LEASE], self._worker, 0)

    def repeat(self, name: str, job: Callable[[], object], seconds: float) -> None:
        def when_ours() -> None:
            while not self._done.is_set():
                if self._ours.wait(RENEW_SECONDS):
                    job()
                    return

        repeat(name, when_ours, seconds, self._done)

    def _renew(self) -> None:
        ours = True  # retention must go on while Redis is away
        with suppress(*REDIS_FAILURES):
            ours = self.broker.run("lease", [LEASE], self._worker, LEASE_MS)
        if ours:
            self._ours.set()
        else:
            self._ours.clear()
