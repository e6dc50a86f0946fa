"""Recordings that were joined end to end, whose time starts again at each joint."""

from collections import defaultdict
from typing import Any

import av

MAX_REORDERING_SECONDS = 0.5


class Joiner:
    """Makes time go on instead. All streams are shifted alike, so the sound stays in step."""

    def __init__(self) -> None:
        self._shifts = [0.0]
        """Seconds to add, for each of the recordings."""
        self._recording: defaultdict[int, int] = defaultdict(int)
        self._latest: dict[int, float] = {}
        """Both by stream, since each reaches a joint in its own time."""
        self._end = 0.0

    def shift(self, packet: av.Packet[Any]) -> None:
        """In place. The packets of an ordinary file stay as they are."""
        if packet.dts is None:
            return
        stream = packet.stream_index
        tick = float(packet.time_base)
        seconds = packet.dts * tick
        if seconds < self._latest.get(stream, seconds) - MAX_REORDERING_SECONDS:
            self._recording[stream] += 1
            if self._recording[stream] == len(self._shifts):
                self._shifts.append(self._end - seconds)
        self._latest[stream] = seconds
        ticks = round(self._shifts[self._recording[stream]] / tick)
        packet.dts += ticks
        if packet.pts is not None:
            packet.pts += ticks
        self._end = max(self._end, (packet.dts + (packet.duration or 0)) * tick)
