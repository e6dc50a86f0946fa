"""Prometheus metrics per stage. Labels never hold plate text or credentials."""

from collections.abc import Iterator, Sequence

from prometheus_client import REGISTRY, Counter, Histogram, start_http_server
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from platestream_shared.errors import explained
from platestream_shared.messages import Frame
from platestream_shared.streams.broker import Broker
from platestream_shared.streams.connection import OUTAGES

_SECONDS = (
    0.0001,
    0.00025,
    0.0005,
    0.001,
    0.0025,
    0.005,
    0.01,
    0.025,
    0.05,
    0.1,
    0.25,
    1,
    5,
    15,
    60,
)

FRAMES = Counter("platestream_frames", "Frames that a stage has finished", ["stage"])
ERRORS = Counter("platestream_errors", "Frames that failed in a stage", ["stage"])
DEAD_LETTERS = Counter("platestream_dead_letters", "Messages given up on", ["stage"])
RECLAIMED = Counter("platestream_reclaimed", "Messages taken over from a dead worker", ["stage"])
SERVICE = Histogram(
    "platestream_service_seconds", "A stage's time per frame", ["stage"], buckets=_SECONDS
)
QUEUE_WAIT = Histogram(
    "platestream_queue_wait_seconds", "Time in a stage's stream", ["stage"], buckets=_SECONDS
)


def observe(stage: str, frames: list[Frame], seconds: float) -> None:
    FRAMES.labels(stage).inc(len(frames))
    ERRORS.labels(stage).inc(sum(frame.error is not None for frame in frames))
    service = SERVICE.labels(stage)
    for _ in frames:
        service.observe(seconds / len(frames))


class _Backlogs(Collector):
    def __init__(self, broker: Broker, stages: Sequence[str]) -> None:
        self.broker, self.stages = broker, stages

    def collect(self) -> Iterator[GaugeMetricFamily]:
        length = GaugeMetricFamily("platestream_backlog", "Unfinished messages", labels=["stage"])
        age = GaugeMetricFamily(
            "platestream_backlog_age_seconds", "Age of the oldest", labels=["stage"]
        )
        try:
            for stage in self.stages:
                backlog = self.broker.backlog(stage)
                length.add_metric([stage], backlog.length)
                age.add_metric([stage], backlog.oldest_seconds)
        except OUTAGES:
            return  # an unknown backlog must not read as none
        yield from (length, age)


def serve(broker: Broker, stages: Sequence[str], host: str, port: int) -> None:
    for stage in stages:  # so that a rate exists before the first event
        for metric in (FRAMES, ERRORS, DEAD_LETTERS, RECLAIMED, SERVICE, QUEUE_WAIT):
            metric.labels(stage)
    REGISTRY.register(_Backlogs(broker, stages))
    with explained(f"metrics on {host}:{port}"):
        start_http_server(port, host)
