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
from platestream_shared.streams.broker import KEEP_SECONDS, Broker, byte_count, key, stream
from platestream_shared.streams.connection import OUTAGES, REDIS_FAILURES

log = logging.getLogger(__name__)

type Capture = Callable[[], Frame]
"""Makes an input's frame. It is called again if Redis loses the job."""

JOBS_PER_WORKER, MIN_JOBS = 12, 48
"""How many files one submission may have under way, so that others never wait long behind it."""
JOBS_WITHOUT_WORKERS = 1000
MAX_QUEUED_BYTES = 256 * 2**20
MAX_HELD_RESULTS = 20_000
CHECK_SECONDS, COMPLAIN_SECONDS = 1.0, 5.0


class Mailbox:
    """One sender's jobs in Redis: those still open, and the results of the others."""

    def __init__(self, broker: Broker, name: str | None = None) -> None:
        self.broker = broker
        self.name = name or secrets.token_hex(8)
        self._sender = f"job:{self.name}"
        self._partition = self._find() if name else broker.partition_of(self._sender)
        self._open = key(self._partition, self._sender, "open")
        self._results = key(self._partition, self._sender, "results")

    def _find(self) -> str:
        """The partition of an earlier submission, made when the Cluster was perhaps smaller."""
        partitions = self.broker.partitions_ever_of(self._sender)
        for partition in partitions:
            keys = (key(partition, self._sender, part) for part in ("open", "results"))
            if self.broker.redis.exists(*keys):
                return partition
        return partitions[0]

    def offer(self, number: int, frame: Frame, window: int) -> bool:
        """Queue a job, unless `window` of them are open or the queue is full."""
        stage = frame.route[0]
        keys = [stream(self._partition, stage), self._open, byte_count(self._partition, stage)]
        limits = (window, MAX_QUEUED_BYTES, KEEP_SECONDS)
        wake = (self.broker.wake_channel(stage), self._partition)
        return bool(
            self.broker.run("admit_job", keys, self._sender, number, frame.pack(), *limits, *wake)
        )

    def still_open(self) -> set[int]:
        return set(map(int, self.broker.redis.smembers(self._open)))

    def peek(self) -> dict[int, Result]:
        return _results(self.broker.redis.xrange(self._results))

    def take(self, wait_ms: int) -> dict[int, Result]:
        """Read from the start and delete what was read: ids may go back when Redis fails over."""
        reply = self.broker.redis.xread({self._results: "0"}, block=wait_ms)
        if not reply:
            return {}
        entries = reply[0][1]
        self.broker.redis.xdel(self._results, *(entry_id for entry_id, _ in entries))
        return _results(entries)

    def close(self) -> None:
        with suppress(*REDIS_FAILURES):  # the keys also expire
            self.broker.redis.delete(self._results, self._open)


def _results(entries: list[tuple[bytes, dict[bytes, bytes]]]) -> dict[int, Result]:
    return {int(fields[b"number"]): Frame.unpack(fields[b"body"]).result() for _, fields in entries}


class Submission:
    """Feeds a mailbox as fast as the workers take it, through outages, and says why it waits.

    Raises `RedisRefusal`. What was queued by then stays queued.
    """

    def __init__(self, mailbox: Mailbox) -> None:
        self.mailbox = mailbox
        self._window = MIN_JOBS
        self._next_check = 0.0
        self._progress_at = time.monotonic()
        self._trouble = ""

    def send(self, captures: Iterable[Capture]) -> Iterator[Result | None]:
        """Queue each input and leave its result in Redis. Yields None, or why it was not sent."""
        for number, capture in enumerate(captures):
            frame = capture()
            while not (frame.error or self._offer(number, frame)):
                self._check(JOBS_WITHOUT_WORKERS)
                time.sleep(0.02)
            yield frame.result() if frame.error else None

    def run(self, captures: Iterable[Capture]) -> Iterator[Result]:
        """Exactly one result per input, whatever happens to Redis or the workers on the way."""
        inputs = enumerate(captures)
        unsent: deque[tuple[int, Capture]] = deque()
        sent: dict[int, Capture] = {}
        finished: dict[int, Result] = {}
        due = 0
        while True:
            audit = self._check()
            while len(sent) < self._window:
                if not unsent and len(finished) < MAX_HELD_RESULTS and (job := next(inputs, None)):
                    unsent.append(job)
                if not unsent:
                    break
                number, capture = unsent[0]
                if (frame := capture()).error:
                    finished[number] = frame.result()
                elif self._offer(number, frame):
                    sent[number] = capture
                else:
                    break
                unsent.popleft()
            if not (sent or unsent or finished):
                break
            if sent or unsent:
                finished |= self._receive(sent, unsent, audit=audit)
            while due in finished:
                yield finished.pop(due)
                due += 1
        self.mailbox.close()

    def _receive(
        self, sent: dict[int, Capture], unsent: deque[tuple[int, Capture]], *, audit: bool
    ) -> dict[int, Result]:
        """Results for jobs in `sent`, which leave it. An audit moves lost ones back to `unsent`."""
        try:
            # Asked before the results are read, so a job is in one of the two unless it is lost.
            still_open = self.mailbox.still_open() if audit else sent.keys()
            results = {n: r for n, r in self.mailbox.take(200).items() if sent.pop(n, None)}
        except OUTAGES as error:
            self._note(error)
            return {}
        if results:
            self._progress_at = time.monotonic()
            self._trouble = ""
        if audit and (lost := sorted(sent.keys() - still_open)):
            log.warning("Redis lost %d jobs; sending them again", len(lost))
            unsent += [(number, sent.pop(number)) for number in lost]
        return results

    def _offer(self, number: int, frame: Frame) -> bool:
        try:
            admitted = self.mailbox.offer(number, frame, self._window)
        except OUTAGES as error:
            self._note(error)
            return False
        if admitted:
            self._progress_at = time.monotonic()
            self._trouble = ""
        return admitted

    def _note(self, error: Exception) -> None:
        full = isinstance(error, OutOfMemoryError)
        self._trouble = "Redis is full (maxmemory)" if full else f"Redis does not answer ({error})"
        time.sleep(0.02 if full else 0.2)

    def _check(self, unattended: int = MIN_JOBS) -> bool:
        """Now and then: fit the window to the workers, and say why nothing moves."""
        now = time.monotonic()
        broker = self.mailbox.broker
        if now < self._next_check:
            return False
        self._next_check = now + CHECK_SECONDS
        stalled, reason = now - self._progress_at > COMPLAIN_SECONDS, self._trouble
        with suppress(*OUTAGES):
            roster = broker.roster()
            workers = sum(
                not stages.keys().isdisjoint(READING_STAGES) for stages in roster.workers.values()
            )
            self._window = max(MIN_JOBS, JOBS_PER_WORKER * workers) if workers else unattended
            if stalled and not reason:
                idle = [
                    s for s in READING_STAGES if not roster.serving(s) and broker.backlog(s).length
                ]
                missing = [f"no worker runs {', '.join(idle)}"] if idle else []
                reason = "; ".join(missing + broker.problems())
        if stalled:
            log.warning(
                "waiting: %s", reason or "the workers are busy, or taking over from one that died"
            )
            self._progress_at = now
        return True
