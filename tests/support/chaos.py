"""Photos through real workers, while a seeded series of faults hits them and Redis."""

import signal
import threading
import time
from collections import Counter
from contextlib import ExitStack, suppress
from functools import partial
from itertools import count
from random import Random

from redis import RedisError

from platestream import Reader
from platestream_capture.photos import NamedBytes, capture
from platestream_shared.streams import dead_letters
from platestream_shared.streams.broker import Broker
from platestream_shared.streams.submission import Mailbox, Submission
from tests.support.basics import PLATES, SAMPLES, until, workers
from tests.support.pipeline import leftovers
from tests.support.servers import RedisServer, sentinels

GROUPS = ("all", "all", "locate", "svm sequence refine")


class Faults:
    def __init__(self, servers, crew, random):
        self.servers, self.crew, self.random = servers, crew, random

    @property
    def master(self):
        def only():
            masters = [s for s in self.servers if s.client.info()["role"] == "master"]
            return len(masters) == 1 and masters[0]

        return until(only, tolerating=[RedisError])

    def kill_worker(self):
        worker = self.random.choice(self.crew)
        worker.kill()
        worker.start()

    def stop_worker(self):
        worker = self.random.choice(self.crew)
        worker.stop()
        worker.start()

    def freeze_worker(self):
        child = self.random.choice(self.crew).child
        child.send_signal(signal.SIGSTOP)
        threading.Timer(self.random.choice([1, 3, 11]), child.send_signal, [signal.SIGCONT]).start()

    def restart_redis(self):
        (master := self.master).kill()
        master.start()

    def flush_redis(self):
        self.master.client.flushall()

    def fill_redis(self):
        (master := self.master).client.config_set("maxmemory", 1)
        time.sleep(1)
        master.client.config_set("maxmemory", 0)

    def cut_off_redis(self):
        (master := self.master).child.send_signal(signal.SIGSTOP)
        time.sleep(self.random.choice([0.5, 0.5, 6]))
        master.child.send_signal(signal.SIGCONT)
        master.client.client_kill_filter(_type="normal", skipme=True)

    def fail_over(self):
        master = self.master
        replicas = [server.client for server in self.servers if server is not master]
        until(
            lambda: all(replica.info().get("master_link_status") == "up" for replica in replicas),
            tolerating=[RedisError],
        )
        master.kill()
        until(
            lambda: any(replica.info()["role"] == "master" for replica in replicas),
            tolerating=[RedisError],
        )
        master.start()


STANDALONE = (
    "kill_worker stop_worker freeze_worker restart_redis flush_redis fill_redis cut_off_redis"
).split()
UNDER_SENTINEL = ["fail_over", "kill_worker"]


def chaos(folder, photos, faults, seed, *, sentinel=False):
    """Goes on until both counts are reached, and returns what came of it."""
    random, reader, report = Random(seed), Reader(), Counter()
    files = [NamedBytes(name, (SAMPLES / name).read_bytes()) for name in PLATES]
    files.append(NamedBytes("broken.jpg", files[0].data[:3000]))
    expected = list(reader.read_many(files))
    with ExitStack() as stack:
        if sentinel:
            url, servers = stack.enter_context(sentinels(folder))
        else:
            servers = [stack.enter_context(RedisServer(folder))]
            url = servers[0].url
        broker = Broker(url)
        with workers(url, folder, *GROUPS) as crew:
            striker, kinds = (
                Faults(servers, crew, random),
                UNDER_SENTINEL if sentinel else STANDALONE,
            )
            plan = [kinds[number % len(kinds)] for number in range(faults)]
            random.shuffle(plan)

            def strike():
                for kind in plan:
                    time.sleep(random.uniform(0.2, 1.2))
                    getattr(striker, kind)()
                    report[kind] += 1
                    report["faults"] += 1

            striking = threading.Thread(target=strike, daemon=True)

            def jobs():
                for number in count():
                    if number >= photos and not striking.is_alive():
                        return
                    report["sent"] += 1
                    yield partial(capture, files[number % len(files)], reader.options)

            striking.start()
            mailbox = Mailbox(broker)
            for number, result in enumerate(Submission(mailbox).run(jobs())):
                same = result == expected[number % len(files)]
                report["equal" if same else "visible errors" if result.error else "wrong"] += 1
            for letter in list(dead_letters.dead_letters(broker)):
                dead_letters.discard(broker, letter, replay=False)
            # Living workers are the streams' only consumers once the dead are forgotten.
            with suppress(AssertionError):
                until(lambda: _only_the_living(broker, len(crew)), 40, [RedisError])
        # One that is stopped just after a fault may fail to sign off. The next worker forgets it.
        if leftovers(broker):
            with workers(url, folder, "all"), suppress(AssertionError):
                until(lambda: _only_the_living(broker, 1), 40, [RedisError])
        report["leftovers"] = len(leftovers(broker))
    return report


def _only_the_living(broker, crew):
    living = set(broker.roster().workers)
    streams = [key for key in leftovers(broker) if ":stage:" in key]
    consumers = {
        c["name"].decode() for key in streams for c in broker.redis.xinfo_consumers(key, "workers")
    }
    return len(living) == crew and consumers <= living and not any(map(broker.redis.xlen, streams))
