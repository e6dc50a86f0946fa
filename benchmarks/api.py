"""HTTP: what an upload adds to a read, many clients, and searches as the store grows."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks.measure import US, cpu_seconds, scratch, show, timed
from platestream import Reader
from platestream_serve.db.database import Database
from tests.support.history import fill
from tests.support.pipeline import system
from tests.support.servers import Postgres

SEARCHES = {
    "first page": "",
    "exact": "text=ZA123AB",
    "look-alike": "text=2A123A8&match=look-alike",
    "partial, 2": "text=KE&match=partial",
    "partial, 3": "text=23A&match=partial",
    "partial, 5": "text=123AB&match=partial",
    "partial, absent": "text=ZZZZ9&match=partial",
    "camera": "camera=depot+exit",
}


def uploads(folder):
    photos, reader = [file.read_bytes() for file in US] * 3, Reader()
    with system(folder) as up:
        ids = Path(f"/proc/{up.child.pid}/task/{up.child.pid}/children").read_text().split()

        def upload(photo):
            return up.api.post("/v1/read", files={"upload": photo}).status_code

        def spent(job, clock):
            started = clock()
            for photo in photos:
                job(photo)
            return 1000 * (clock() - started) / len(photos)

        def upload_body(photo):
            return up.api.post("/v1/read", content=photo).status_code

        system_clock, table = partial(cpu_seconds, *ids), []
        for name, send in (("as the body", upload_body), ("in a form", upload)):
            rounds = [
                (spent(reader.read, time.process_time), spent(send, system_clock)) for _ in range(4)
            ]
            read, served = sorted(rounds[1:], key=lambda pair: pair[1] - pair[0])[1]
            table.append([name, read, served, served - read])
        show(["CPU ms, one at a time", "Read", "Upload, all processes", "Added"], table)
        started, used = time.perf_counter(), system_clock()
        with ThreadPoolExecutor(50) as pool:
            statuses = list(pool.map(upload, photos * 5))
        show(
            ["Uploads by 50 clients", "Errors", "A second", "CPU ms added"],
            [
                [
                    len(statuses),
                    len(statuses) - statuses.count(200),
                    len(statuses) / (time.perf_counter() - started),
                    1000 * (system_clock() - used) / len(statuses) - read,
                ]
            ],
        )


def searches(folder, new_url=lambda: None):
    flags = []
    for count in (100_000, 1_000_000):
        (folder / str(count)).mkdir()
        fill(Database.at(url := new_url(), folder / str(count) / "data"), count)
        flags.append(["--threads", 1, *(["--database", url] if url else [])])
    with (
        system(folder / "100000", None, *flags[0]) as small,
        system(folder / "1000000", None, *flags[1]) as large,
    ):
        table = []
        for name, query in SEARCHES.items():
            jobs = {
                size: partial(up.api.get, f"/v1/passes?{query}")
                for size, up in (("small", small), ("large", large))
            }
            assert jobs["large"]().status_code == 200
            seconds = timed(30, time.perf_counter, **jobs)
            table.append(
                [
                    name,
                    1000 * seconds["small"],
                    1000 * seconds["large"],
                    seconds["large"] / seconds["small"],
                ]
            )
    show(["Search", "ms with 100,000", "ms with 1,000,000", "Ratio"], table)


def searches_on_postgresql(folder):
    with Postgres() as server:
        searches(folder, server.new_database)


if __name__ == "__main__":
    for part in (uploads, searches, searches_on_postgresql):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            with scratch() as folder:
                part(folder)
