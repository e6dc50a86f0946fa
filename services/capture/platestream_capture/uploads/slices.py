"""Slow work in slices, so that one thread can do it and still see each new upload at once."""

import time
from collections import deque
from collections.abc import Callable, Iterator

SWEEP_SLICE_SECONDS = 0.001
SWEEP_STEPS, SWEEP_SECONDS = 20, 0.5
"""A sweep takes at least so many steps in a slice, and starts again at most so often."""
Work = Iterator[None]
"""It yields wherever it can be put aside."""


def work_on(queue: deque[Work], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while queue and time.monotonic() < deadline:
        if not _stepped(queue[0]):
            queue.popleft()


class Rescan:
    """Goes through everything again and again. Each round is told when the one before began."""

    def __init__(self, new_round: Callable[[float], Work]) -> None:
        self._new_round = new_round
        self._round: Work = iter(())
        self._began = time.time()

    def advance(self) -> None:
        deadline = time.monotonic() + SWEEP_SLICE_SECONDS
        steps = 0
        while steps < SWEEP_STEPS or time.monotonic() < deadline:
            steps += 1
            if not _stepped(self._round):
                if abs(time.time() - self._began) >= SWEEP_SECONDS:
                    self._round, self._began = self._new_round(self._began), time.time()
                return


def _stepped(work: Work) -> bool:
    """False once it is done."""
    return next(work, False) is None
