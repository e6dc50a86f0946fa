"""Events from any `store` worker to everyone who is listening on this server."""

import asyncio
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from platestream_serve.history.notices import LIVE_CHANNEL
from platestream_shared.streams.broker import Broker
from platestream_shared.streams.channels import listen

MAX_BEHIND = 1000
Listener = asyncio.Queue[bytes | None]
"""None ends it."""


class LiveFeed:
    def __init__(self, broker: Broker) -> None:
        self._broker = broker
        self._closed = threading.Event()
        self._listeners: dict[Listener, asyncio.AbstractEventLoop] = {}
        threading.Thread(target=self._relay, daemon=True).start()

    @contextmanager
    def listening(self) -> Iterator[Listener]:
        listener = Listener()
        self._listeners[listener] = asyncio.get_running_loop()
        try:
            yield listener
        finally:
            del self._listeners[listener]

    def close(self) -> None:
        self._closed.set()
        self._spread(None)

    def _spread(self, event: bytes | None) -> None:
        for listener, loop in self._listeners.copy().items():
            if listener.qsize() <= MAX_BEHIND:
                keeps_up = listener.qsize() < MAX_BEHIND
                loop.call_soon_threadsafe(listener.put_nowait, event if keeps_up else None)

    def _relay(self) -> None:
        for batch in listen(self._broker, LIVE_CHANNEL, self._closed, 2):
            for event in batch:
                self._spread(event)
