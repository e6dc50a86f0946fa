"""Sending files through the workers and getting every result back, in order."""

import logging
import secrets
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from redis.exceptions import OutOfMemoryError

from platestream_shared.engines import READING_STAGES
from platestream_shared.messages import Frame
from platestream_shared.results import Result
from platestream_shared.streams.broker import KEEP_SECONDS, Broker, key, stream
from platestream_shared.streams.connection import OUTAGES

log = logging.getLogger(__name__)

JOBS_PER_WORKER, FEWEST_JOBS = 24, 64
"""How many files one submission may have under way, so that others never wait long behind it."""
JOBS_WITHOUT_WORKERS = 1000
MOST_QUEUED_BYTES = 256 * 2**20
MOST_HELD_RESULTS = 20_000
CHECK_SECONDS, COMPLAIN_SECONDS = 1.0, 5.0


class Submission:
    """`capture` makes an input's frame. It is called again if Redis loses the job."""

    def __init__(self, broker: Broker, name: str | None = None) -> None:
        self.broker, self.name = broker, name or secrets.token_hex(8)
        self._sender = f"job:{self.name}"
        self._partition = broker.partition_of(self._sender)
        self._open = key(self._partition, self._sender, "open")
        self._results = key(self._partition, self._sender, "results")
        self._window = FEWEST_JOBS
        self._next_check = 0.0
        self._progress_at = time.monotonic()
        self._trouble = ""

    def send(self, captures: Iterable[Callable[[], Frame]]) -> Iterator[Result | None]:
        """Queue each input and leave its result in Redis. Yields None, or why it was not sent."""
        for number, capture in enumerate(captures):
            frame = capture()
            while not (frame.error or self._offer(number, frame)):
                self._check()
                time.sleep(0.02)
            yield frame.result() if frame.error else None

    def collect(self) -> tuple[list[Result], int]:
        """The results so far, in order, and how many are still to come."""
        unfinished = self.broker.redis.scard(self._open)
        frames = {int(f[b"number"]): f[b"body"] for _, f in self.broker.redis.xrange(self._results)}
        return [Frame.unpack(frames[number]).result() for number in sorted(frames)], unfinished

    def run(self, captures: Iterable[Callable[[], Frame]]) -> Iterator[Result]:
        """Exactly one result per input, whatever happens to Redis or the workers on the way."""
        inputs = enumerate(captures)
        under_way: dict[int, Callable[[], Frame]] = {}
        finished: dict[int, Result] = {}
        lost: deque[int] = deque()
        refused: tuple[int, Frame] | None = None
        due, exhausted = 0, False
        while not exhausted or under_way or refused:
            checked = self._check()
            while refused or lost or (not exhausted and len(under_way) < self._window):
                if not refused and lost:
                    number = lost.popleft()
                    if number not in under_way:
                        continue
                    refused = number, under_way[number]()
                elif not refused:
                    if len(finished) >= MOST_HELD_RESULTS:
                        break
                    if exhausted := (item := next(inputs, None)) is None:
                        break
                    assert item
                    under_way[item[0]] = item[1]
                    refused = item[0], item[1]()
                number, frame = refused
                if number in under_way and frame.error:
                    del under_way[number]
                    finished[number] = frame.result()
                elif number in under_way and not self._offer(number, frame):
                    break
                refused = None
            try:
                # Asked before the results are read, so a job is in one of the two unless lost.
                still_open = self.broker.redis.smembers(self._open) if checked else None
                for number, result in self._receive(wait=bool(under_way)):
                    if under_way.pop(number, None):
                        finished[number] = result
                if still_open is not None:
                    unsent = {*lost, *(refused[:1] if refused else ())}
                    if missing := sorted(under_way.keys() - set(map(int, still_open)) - unsent):
                        log.warning("Redis lost %d jobs; sending them again", len(missing))
                        lost += missing
            except OUTAGES as error:
                self._note(error)
            while due in finished:
                yield finished.pop(due)
                due += 1
        self._clean_up()

    def _offer(self, number: int, frame: Frame) -> bool:
        stage = frame.route[0]
        limits = (self._window, MOST_QUEUED_BYTES, KEEP_SECONDS)
        try:
            admitted = self.broker.run(
                "admit_job",
                [stream(self._partition, stage), self._open],
                *(self._sender, number, frame.pack(), *limits, self.broker.bell(stage), self._partition),
            )
        except OUTAGES as error:
            if isinstance(error, OutOfMemoryError):
                self._trouble = "Redis is full (maxmemory)"
            else:
                self._note(error)
            return False
        if admitted:
            self._progress_at, self._trouble = time.monotonic(), ""
        return bool(admitted)

    def _receive(self, *, wait: bool) -> list[tuple[int, Result]]:
        """Read from the start and delete what was read: ids may go back when Redis fails over."""
        reply = self.broker.redis.xread({self._results: "0"}, block=200 if wait else None)
        if not reply:
            return []
        entries = reply[0][1]
        self._progress_at = time.monotonic()
        self.broker.redis.xdel(self._results, *(entry_id for entry_id, _ in entries))
        return [(int(fields[b"number"]), Frame.unpack(fields[b"body"]).result()) for _, fields in entries]

    def _note(self, error: Exception) -> None:
        self._trouble = f"Redis does not answer ({error})"
        time.sleep(0.2)

    def _check(self) -> bool:
        """Now and then: fit the window to the workers, and say why nothing moves."""
        now = time.monotonic()
        if now < self._next_check:
            return False
        self._next_check = now + CHECK_SECONDS
        reason = self._trouble
        with suppress(*OUTAGES):
            roster = self.broker.roster()
            workers = sum(stages[0] in READING_STAGES for stages in roster.workers.values())
            self._window = max(FEWEST_JOBS, JOBS_PER_WORKER * workers) if workers else JOBS_WITHOUT_WORKERS
            if not reason and now - self._progress_at > COMPLAIN_SECONDS:
                idle = [s for s in READING_STAGES if not roster.serving(s) and self.broker.backlog(s).length]
                reason = f"no worker runs {', '.join(idle)}" if idle else ""
        if now - self._progress_at > COMPLAIN_SECONDS:
            log.warning("waiting: %s", reason or "the workers are busy, or taking over from one that died")
            self._progress_at = now
        return True

    def _clean_up(self) -> None:
        with suppress(*OUTAGES):  # the keys also expire
            self.broker.redis.delete(self._results, self._open)
