"""The one worker runtime. It hosts any stage, or several, through a `Handler`."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from platestream_shared import metrics, problems
from platestream_shared.chores import ErrorReporter, place_of
from platestream_shared.errors import Unavailable, UnreadableMessage
from platestream_shared.streams.broker import Delivery, stamp_ms
from platestream_shared.streams.connection import OUTAGES, REDIS_FAILURES, RedisRefusal
from platestream_shared.streams.consumer import Consumer
from platestream_shared.streams.dead_letters import add_dead_letter
from platestream_shared.supervision import give_up

log = logging.getLogger(__name__)

type Handler = Callable[[list[Delivery]], None]
"""Does the work and settles the deliveries, or raises."""

MAX_DELIVERIES, TRIES_ALONE = 4, 2
STAGE_TIMEOUT = 60.0
OUTAGE_PAUSE, REFUSAL_PAUSE = 0.5, 2.0


class Worker:
    def __init__(
        self, consumer: Consumer, handler: Handler, stage_timeout: float = STAGE_TIMEOUT
    ) -> None:
        self.consumer, self.handler, self.stage_timeout = consumer, handler, stage_timeout
        self._held: list[Delivery] = []
        self._beats_on_batch = 0

    def run(self, stop: threading.Event) -> None:
        """Work until `stop`; the batch in hand is finished first. Outages are waited out."""
        done = threading.Event()
        heart = threading.Thread(target=self._beat, args=(done,), daemon=True)
        heart.start()
        joined = False
        name = f"worker {' '.join(self.consumer.stages)}"
        complaint: type | None = None
        try:
            while not stop.is_set():
                metrics.HEARTBEAT.beat()
                try:
                    if not joined:
                        self.consumer.join()
                        if not complaint:
                            log.info("working on %s", ", ".join(self.consumer.stages))
                    joined = True
                    self._held = self._held or self._take()
                    if self._held:
                        self._work(self._held)
                    self._held, complaint = [], None
                    problems.clear(name)
                except RedisRefusal as error:
                    # The batch is kept, and goes on as soon as someone has put Redis right.
                    problems.report(name, f"is refused by {error}")
                    joined = False
                    complaint = type(error)
                    stop.wait(REFUSAL_PAUSE)
                except (*OUTAGES, Unavailable) as error:
                    if isinstance(error, Unavailable):
                        problems.report(name, f"is waiting for {error}")
                    elif type(error) is not complaint:
                        log.warning("waiting for Redis: %s", error)
                    joined = False
                    complaint = type(error)
                    stop.wait(OUTAGE_PAUSE)
                self._beats_on_batch = 0
        finally:
            done.set()
            heart.join()
            with suppress(*REDIS_FAILURES):
                self.consumer.leave()

    def _take(self) -> list[Delivery]:
        deliveries = self.consumer.take()
        now = time.time() + self.consumer.clock_offset
        for delivery in deliveries:
            metrics.QUEUE_WAIT.labels(delivery.stage).observe(
                max(0, now - stamp_ms(delivery.id) / 1000)
            )
            if delivery.attempt > 1:
                metrics.RECLAIMED.labels(delivery.stage).inc()
        return deliveries

    def _work(self, deliveries: list[Delivery]) -> None:
        if len(deliveries) > 1 and self._failure(deliveries) is None:
            return
        for delivery in deliveries:
            if reason := self._failure_alone(delivery):
                log.error("%s gave up on message %s: %s", delivery.stage, delivery.id, reason)
                add_dead_letter(self.consumer.broker, delivery, reason)
                metrics.ERRORS.labels(delivery.stage).inc()
                metrics.DEAD_LETTERS.labels(delivery.stage).inc()

    def _failure_alone(self, delivery: Delivery) -> str | None:
        """Try one message by itself. Returns why it is to be given up, if it is."""
        if delivery.attempt > MAX_DELIVERIES:
            return f"{MAX_DELIVERIES} workers died or hung on it"
        reason = None
        for _ in range(TRIES_ALONE):
            reason = self._failure([delivery])
            if reason is None:
                break
        return reason

    def _failure(self, deliveries: list[Delivery]) -> str | None:
        try:
            self.handler(deliveries)
        except (*OUTAGES, Unavailable):
            raise
        except UnreadableMessage as error:
            return str(error)
        except Exception as error:
            return place_of(error)
        return None

    def _beat(self, done: threading.Event) -> None:
        pause = self.consumer.take_over_ms / 4000
        attempts = ErrorReporter("the heartbeat")
        while not done.wait(pause):
            # Beats are counted, not seconds, so that a process that was suspended is not hung.
            self._beats_on_batch += 1
            if self._held and (self._beats_on_batch - 1) * pause > self.stage_timeout:
                give_up(f"a stage has not returned for {self.stage_timeout:g} s")
            with attempts, suppress(*OUTAGES):  # the main loop tells of those
                self.consumer.beat(self._held)
