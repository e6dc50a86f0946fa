"""Live cameras from a real RTSP server, which shares the machine: load, delay and restarts."""

import json
import sys
import threading
import time
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import av
import numpy as np
import yaml

from benchmarks.measure import cpu_seconds, megabytes, scratch, show
from benchmarks.road import Road
from platestream_serve.store.handler import LIVE_CHANNEL
from platestream_shared.streams.broker import Broker
from platestream_shared.streams.cameras import camera_health
from tests.support.basics import until, workers
from tests.support.pipeline import system
from tests.support.servers import RedisServer, RtspServer

FRAME_RATE, SECONDS, LONGEST_DELAY = 25, 30, 150


def under_load(folder, urls, count):
    cameras = [{"name": f"camera {n}", "source": urls[n % len(urls)]} for n in range(count)]
    (home := folder / str(count)).mkdir()
    with system(home, {"cameras": cameras}) as up:
        broker, delays = Broker(up.redis), []
        ids = Path(f"/proc/{up.child.pid}/task/{up.child.pid}/children").read_text().split()
        time.sleep(8)
        before, used, started = (
            camera_health(broker),
            [cpu_seconds(id) for id in ids],
            time.monotonic(),
        )
        traffic = broker.redis.info()
        with broker.redis.pubsub(ignore_subscribe_messages=True) as channel:
            channel.subscribe(LIVE_CHANNEL)
            while time.monotonic() < started + SECONDS:
                if (message := channel.get_message(timeout=0.2)) and (
                    told := json.loads(message["data"])
                )["event"] == "announced":
                    delays.append(
                        1000
                        * (
                            time.time()
                            - datetime.fromisoformat(told["pass"]["last_seen"]).timestamp()
                        )
                    )
        after, info = camera_health(broker), broker.redis.info()
        redis, capture, *others = (
            (cpu_seconds(id) - then) / SECONDS for id, then in zip(ids, used, strict=True)
        )
        memory = megabytes(ids[1])
    shed = sum(c.shed for c in after) - sum(c.shed for c in before)
    slowest, delay = (
        min(camera.rate for camera in after),
        float(np.percentile(delays or [np.inf], 95)),
    )
    moved = (
        sum(
            info[name] - traffic[name]
            for name in ("total_net_input_bytes", "total_net_output_bytes")
        )
        / SECONDS
        / 1e6
    )
    commands = round(
        (info["total_commands_processed"] - traffic["total_commands_processed"]) / SECONDS
    )
    holds = not shed and slowest > 4.7 and delay < LONGEST_DELAY
    return holds, [
        count,
        slowest,
        shed,
        len(delays),
        delay,
        capture,
        sum(others),
        redis,
        moved,
        commands,
        memory,
    ]


def bare_rate(urls, count):
    """The frame rate of the slowest of `count` cameras that are only decoded."""
    frames, done = [0] * count, threading.Event()

    def decode(number):
        with (
            suppress(av.FFmpegError),
            av.open(
                urls[number % len(urls)], options={"rtsp_transport": "tcp"}, timeout=10
            ) as camera,
        ):
            camera.streams.video[0].codec_context.thread_count = 1
            for _ in camera.decode(video=0):
                frames[number] += 1
                if done.is_set():
                    return

    threads = [threading.Thread(target=decode, args=(number,)) for number in range(count)]
    for thread in threads:
        thread.start()
    time.sleep(8)
    before = np.array(frames)
    time.sleep(8)
    rate = (frames - before).min() / 8
    done.set()
    for thread in threads:
        thread.join()
    return rate


def load(folder, video):
    with RtspServer(folder) as server:
        urls, table = [], []
        for number in range(8):  # out of step, as cameras are
            urls.append(server.play(f"camera{number}", video))
            time.sleep(0.43)
        for count in range(8, 99, 4):
            holds, row = under_load(folder, urls, count)
            table.append(row)
            if not holds:
                break
        heads = (
            "Cameras,Slowest rate,Shed,Events,95% delay ms,capture cores,Worker "
            "cores,Redis cores,Redis MB/s,Commands/s,capture MB"
        )
        show(heads.split(","), table)
        failing = next(n for n in range(24, 999, 8) if bare_rate(urls, n) < 0.94 * FRAME_RATE)
        print(f"Bare decoding holds {failing - 8} cameras and not {failing}.\n")


def restarts(folder, video):
    with RtspServer(folder) as server, RedisServer(folder) as redis:
        (folder / "site.yaml").write_text(
            yaml.safe_dump({"cameras": [{"name": "gate", "source": server.play("gate", video)}]})
        )
        broker, table = Broker(redis.url), []
        with workers(
            redis.url, folder, "capture", "all track", flags=["--config", folder / "site.yaml"]
        ) as (capture, _):
            for restart in range(21):
                since = time.time()
                until(
                    lambda since=since: (camera_health(broker)[0].last_frame or 0) > since,
                    tolerating=[IndexError],
                )
                if restart % 5 == 0:
                    table.append(
                        [
                            restart,
                            megabytes(capture.child.pid),
                            len(list(Path(f"/proc/{capture.child.pid}/fd").iterdir())),
                        ]
                    )
                server.kill()
                time.sleep(0.3)
                server.start()
        show(["Restarts recovered from", "capture MB", "Open files"], table)


if __name__ == "__main__":
    with scratch() as folder:
        film = Road(20, seed=1).film(folder / "road.mp4", FRAME_RATE, 30)
        for part in (load, restarts):
            if part.__name__ in (sys.argv[1:] or [part.__name__]):
                part(folder, film)
