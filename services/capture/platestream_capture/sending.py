"""Where a camera's frames go."""

import time
from typing import Protocol

from platestream_capture.feed import Captured
from platestream_shared import metrics
from platestream_shared.streams.broker import Broker
from platestream_shared.streams.cameras import CameraKeys


class Destination(Protocol):
    def send(self, captured: Captured) -> bool:
        """After False or an error, the same frame may come again."""

    @property
    def may_preview(self) -> bool: ...

    def close(self) -> None:
        """The worker is stopping."""


class StreamSender:
    """Into the stream of each frame's first stage, as an image file."""

    may_preview = True

    def __init__(self, broker: Broker, name: str, worker: str) -> None:
        self._keys = CameraKeys(broker, name)
        self._worker = worker

    def send(self, captured: Captured) -> bool:
        started = time.perf_counter()
        frame = captured.frame.model_copy(update={"picture": captured.file})
        if admitted := self._keys.offer(frame, self._worker):
            metrics.observe("capture", [frame], time.perf_counter() - started)
        return admitted

    def close(self) -> None:
        pass
