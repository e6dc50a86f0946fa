"""The workers on Redis: throughput, replicas, idling, overload, and what one frame costs."""

import sys
import time
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import yaml

from benchmarks.measure import US, cpu_seconds, megabytes, scratch, show, timed
from benchmarks.speed import read_all
from platestream import Reader
from platestream_capture.photos import capture
from platestream_shared.engines import READING_STAGES
from platestream_shared.messages import Options
from platestream_shared.streams.broker import Broker
from platestream_shared.streams.cameras import camera_health
from platestream_shared.streams.submission import Mailbox, Submission
from tests.support.basics import DAY, SAMPLES, Process, until, workers
from tests.support.pipeline import system
from tests.support.servers import RedisServer


def submit(url, files):
    results = Submission(Mailbox(Broker(url))).run(partial(capture, f, Options()) for f in files)
    assert sum(not result.error for result in results) == len(files)


@contextmanager
def slowed(url, folder, stage, delay, replicas):
    with ExitStack() as stack:
        command = [sys.executable, "-m", "benchmarks.slow_worker", url, stage, delay]
        crew = [stack.enter_context(Process(command, folder / "slow.log")) for _ in range(replicas)]
        until(lambda: Broker(url).roster().serving(stage) == replicas)
        yield crew


def throughput(folder):
    files, shapes = (
        US * 10,
        {"two `worker all`": ["all", "all"], "one process a stage": READING_STAGES},
    )
    with ExitStack() as stack:
        jobs, crews = {"in process, 2 cores": partial(read_all, Reader(threads=2), files)}, {}
        for name, groups in shapes.items():
            server = stack.enter_context(RedisServer(folder))
            crews[name] = server, stack.enter_context(workers(server.url, folder, *groups))
            jobs[name] = partial(submit, server.url, files)
        seconds = timed(3, time.perf_counter, **jobs)
        base = seconds["in process, 2 cores"]
        show(
            ["dev/us", "Photos a second", "% of in process"],
            [[n, len(files) / s, 100 * base / s] for n, s in seconds.items()],
        )
        count, rows = 4 * len(files), []
        for name, (server, _) in crews.items():
            info = server.client.info()
            traffic = info["total_net_input_bytes"] + info["total_net_output_bytes"]
            rows.append(
                [
                    name,
                    1000 * cpu_seconds(server.child.pid) / count,
                    info["total_commands_processed"] / count,
                    traffic / count / 1000,
                ]
            )
        show(["For each photo", "Redis CPU ms", "Commands, in scripts too", "kB in and out"], rows)
        crew = crews["one process a stage"][1]
        ids = [worker.child.pid for worker in crew]
        show(
            ["Stage", "CPU ms a photo", "Peak MB"],
            [
                [s, 1000 * cpu_seconds(id) / count, megabytes(id, "VmHWM")]
                for s, id in zip(READING_STAGES, ids, strict=True)
            ],
        )


def replicas(folder):
    others, rates = [" ".join(READING_STAGES[:6]), "sequence refine"], {}
    for count in (1, 2, 4, 8):
        with (
            RedisServer(folder) as server,
            workers(server.url, folder, *others),
            slowed(server.url, folder, "svm", 0.1, count),
        ):
            started = time.perf_counter()
            submit(server.url, [DAY] * 200 * count)
            rates[count] = 200 * count / (time.perf_counter() - started)
    show(
        ["Replicas of svm, 100 ms a photo", "Photos a second", "% of linear"],
        [[n, r, 100 * r / n / rates[1]] for n, r in rates.items()],
    )


def take_over(folder):
    with RedisServer(folder) as server, slowed(server.url, folder, "locate", 99, 1) as (victim,):
        mailbox = Mailbox(Broker(server.url))
        mailbox.offer(0, capture(DAY, Options()), 1)
        with workers(server.url, folder, "all"):
            victim.kill()
            killed = time.perf_counter()
            until(lambda: mailbox.take(100))
            print(f"A killed worker's photo was read {time.perf_counter() - killed:.1f} s later.")


def idle(folder):
    def share(ids):
        time.sleep(5)
        before = cpu_seconds(*ids)
        time.sleep(30)
        return 100 * (cpu_seconds(*ids) - before) / 30

    with (
        system(folder) as up,
        RedisServer(folder) as server,
        workers(server.url, folder, *READING_STAGES, "track") as crew,
    ):
        ids = [
            up.child.pid,
            *Path(f"/proc/{up.child.pid}/task/{up.child.pid}/children").read_text().split(),
        ]
        apart = [process.child.pid for process in (server, *crew)]
        show(
            ["Idle, Redis included", "% of a core"],
            [["`up`", share(ids)], ["one process a stage", share(apart)]],
        )


def overload(folder):
    """Ten cameras of 10 frames a second and one of 1, against a `locate` that does 20."""
    video = {"source": str(SAMPLES / "traffic.mp4"), "loop": True}
    cameras = [video | {"name": f"busy {n}", "rate": 10} for n in range(10)] + [
        video | {"name": "quiet", "rate": 1}
    ]
    (folder / "site.yaml").write_text(yaml.safe_dump({"cameras": cameras}))
    rest = " ".join(READING_STAGES[1:]) + " track store notify"
    flags = ["--config", folder / "site.yaml", "--data-dir", folder / "overload"]
    with (
        RedisServer(folder) as server,
        workers(server.url, folder, "capture", rest, flags=flags) as crew,
    ):
        broker, rows = Broker(server.url), []
        with slowed(server.url, folder, "locate", 0.05, 1):
            for second in (20, 40, 60):
                time.sleep(20)
                shed = {camera.name: camera.shed for camera in camera_health(broker)}
                memory = [
                    server.client.info()["used_memory"] / 1e6,
                    *(megabytes(w.child.pid) for w in crew),
                ]
                rows.append(
                    [
                        second,
                        *memory,
                        broker.backlog("locate").oldest_seconds,
                        shed.pop("quiet"),
                        sum(shed.values()),
                    ]
                )
            started = time.perf_counter()
            submit(server.url, [DAY])
            waited = time.perf_counter() - started
        with workers(server.url, folder, "locate", "locate"):
            started = time.perf_counter()
            until(lambda: broker.backlog("locate").oldest_seconds < 0.1)
            recovered = time.perf_counter() - started
    show(
        [
            "Seconds at 5x",
            "Redis MB",
            "capture MB",
            "Worker MB",
            "Oldest, s",
            "Shed: quiet",
            "Shed: busy",
        ],
        rows,
    )
    print(
        f"A photo sent meanwhile took {waited:.1f} s. With enough "
        f"workers, the queue was gone in {recovered:.1f} s.\n"
    )


if __name__ == "__main__":
    for part in (throughput, replicas, take_over, idle, overload):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            with scratch() as folder:
                part(folder)
