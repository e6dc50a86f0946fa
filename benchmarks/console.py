"""What each page of the console costs with 100,000 passes, and with a million."""

import sys
import time
from contextlib import ExitStack
from datetime import date, timedelta
from functools import partial

from benchmarks.measure import scratch, show, timed
from platestream_serve.db.database import Database
from platestream_shared.streams.broker import Broker
from tests.support.history import CAMERAS, REGULAR, fill
from tests.support.servers import Postgres, RedisServer
from tests.support.web import web

DAY = date.today() - timedelta(20)
PAGES = [
    "/",
    "/status",
    "/passes",
    f"/passes?text={REGULAR[2:]}",
    "/passes?text=ZZZZ9",
    "/passes?camera=depot+exit",
    f"/passes?since_date={DAY}&since_time=16:24&until_time=16:24",
    "/passes?doubtful=1",
    "/passes?doubtful=1&site=depot",
    "/passes?text=KE",
    "/passes?list=Staff",
    "/passes/ID",
    f"/erase?plate={REGULAR}",
    "/visits",
    "/visits?state=present",
    f"/visits?text={REGULAR[2:]}",
    "/visits?overstayed=1",
    "/visits/unmatched",
    "/visits?state=closed&site=depot",
    "/visits?since_date=2020-01-01&until_date=2020-01-02",
    "/dashboard?site=main",
    "/dashboard?site=main&days=30",
    "/cameras",
    "/lists/1",
    "/alarms",
    "/system",
    "/audit",
]
AT_ONE_SITE = ["/", "/passes", f"/passes?text={REGULAR[2:]}", "/visits", "/dashboard"]


def pages(folder, new_url=lambda: None):
    with ExitStack() as running:
        broker, sites = Broker(running.enter_context(RedisServer(folder)).url), {}
        for count in (100_000, 1_000_000):
            fill(database := Database.at(new_url(), folder / str(count)), count)
            sites[count] = running.enter_context(web(broker, database, cameras=CAMERAS))
        compare(sites[100_000], sites[1_000_000])


def compare(small, large):
    callers = {}
    for name, site in (("small", small), ("large", large)):
        site.admin.post("/v1/lists", json={"name": "Staff", "kind": "allow"})
        site.admin.post("/v1/lists/1/entries", json={"plate": REGULAR})
        id = site.admin.get("/v1/passes?limit=1").json()["items"][0]["id"]
        callers[name] = (
            site.user("Installer", "admin"),
            site.user("Manager", "manager", "depot"),
            id,
        )
    table = []
    for who, paths in enumerate((PAGES, AT_ONE_SITE)):
        for path in paths:
            jobs = {n: partial(c[who].get, path.replace("ID", c[2])) for n, c in callers.items()}
            assert all(job().status_code == 200 for job in jobs.values()), path
            seconds = timed(7, time.perf_counter, **jobs)
            name = path + (", limited to a site" if who else "")
            small_ms, large_ms = 1000 * seconds["small"], 1000 * seconds["large"]
            table.append([name, small_ms, large_ms, large_ms / small_ms])
    show(["Page", "ms with 100,000", "ms with 1,000,000", "Ratio"], table)


def pages_on_postgresql(folder):
    with Postgres() as server:
        pages(folder, server.new_database)


if __name__ == "__main__":
    for part in (pages, pages_on_postgresql):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            with scratch() as folder:
                part(folder)
