"""Posted photos through the workers. All share one mailbox, and one thread that empties it."""

import asyncio
import threading
import time
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from itertools import count

from platestream_shared.errors import Unavailable, UnreadableMessage
from platestream_shared.messages import Frame
from platestream_shared.results import Result
from platestream_shared.streams.broker import Broker
from platestream_shared.streams.connection import OUTAGES, REDIS_FAILURES
from platestream_shared.streams.submission import Mailbox

WINDOW = 64
PATIENCE, RESEND_SECONDS, CROWDED_PAUSE = 30.0, 2.0, 0.05


class PhotoRequests:
    def __init__(self, broker: Broker) -> None:
        self.served = 0
        self._mailbox = Mailbox(broker)
        self._numbers = count()
        self._waiting: dict[int, Future[Result]] = {}
        self._wanted = threading.Event()
        threading.Thread(target=self._collect, daemon=True).start()

    async def read(self, frame: Frame) -> Result:
        number = next(self._numbers)
        deadline = time.monotonic() + PATIENCE
        answer = asyncio.wrap_future(self._waiting.setdefault(number, Future()))
        self._wanted.set()
        try:
            while time.monotonic() < deadline:
                # Offering a job that is still open does nothing; one that Redis lost goes again.
                admitted = await asyncio.to_thread(self._offer, number, frame)
                await asyncio.wait([answer], timeout=RESEND_SECONDS if admitted else CROWDED_PAUSE)
                if answer.done():
                    self.served += 1
                    return answer.result()
            raise Unavailable(f"the workers: no result came in {PATIENCE:g} s")
        finally:
            del self._waiting[number]
            answer.cancel()

    def close(self) -> None:
        self._mailbox.close()

    def _offer(self, number: int, frame: Frame) -> bool:
        try:
            return self._mailbox.offer(number, frame, WINDOW)
        except OUTAGES:
            return False

    def _collect(self) -> None:
        while self._wanted.wait():
            self._wanted.clear()
            while self._waiting:
                try:
                    results = self._mailbox.take(1000)
                except (*REDIS_FAILURES, UnreadableMessage):
                    time.sleep(CROWDED_PAUSE)
                    continue
                for number, result in results.items():
                    with suppress(KeyError, InvalidStateError):  # its request has ended
                        self._waiting[number].set_result(result)
