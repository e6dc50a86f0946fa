"""What the worker runtime promises, on real Redis."""

import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack
from functools import partial

import httpx
import msgpack
import pytest

from platestream_capture.photos import capture
from platestream_shared.engines import READING_STAGES
from platestream_shared.errors import SetupError
from platestream_shared.messages import Frame, Options
from platestream_shared.streams import dead_letters
from platestream_shared.streams.broker import Broker
from platestream_shared.streams.cameras import WINDOW, CameraKeys
from platestream_shared.streams.consumer import Consumer
from platestream_shared.streams.routing import StageHandler
from platestream_shared.streams.submission import MIN_JOBS, Mailbox, Submission
from platestream_shared.supervision import BROKEN
from tests.support.basics import (
    DAY,
    SAMPLES,
    Process,
    free_port,
    ip,
    program,
    rows,
    run,
    until,
    workers,
)
from tests.support.pipeline import leftovers, seen, send, working
from tests.support.servers import RedisServer, cluster, sentinels


def job(name):
    return Frame(source=str(name), captured_at=0, options=Options(), route=["locate"])


def submitted(broker, count):
    return Submission(Mailbox(broker)).run(partial(job, number) for number in range(count))


def echo(broker, stage=list):
    return StageHandler(broker, {"locate": stage})


def all_came(results, count):
    return [(r.file, r.error) for r in results] == [(str(n), None) for n in range(count)]


@pytest.mark.parametrize("groups", [["all"], READING_STAGES], ids=["together", "apart"])
def test_submit_prints_what_read_prints(redis, tmp_path, groups):
    (tmp_path / "short.jpg").write_bytes(DAY.read_bytes()[:5000])
    inputs = [SAMPLES, tmp_path / "short.jpg", "missing.jpg", DAY]
    with workers(redis.url, tmp_path, *groups) as crew:
        for flags in (["--json"], ["--engine", "classic", "--region", "ro"]):
            through = run("submit", *inputs, "--wait", "--redis", redis.url, *flags, status=1)
            assert through.stdout == run("read", *inputs, *flags, status=1).stdout
    assert {worker.child.returncode for worker in crew} == {0}


def test_a_submission_waits_for_workers_and_its_results_for_their_reader(redis, broker, tmp_path):
    (receipt,) = rows(run("submit", SAMPLES, "--redis", redis.url, "--json"))
    port = free_port()
    with workers(redis.url, tmp_path, "all", flags=["--metrics-port", port]):
        until(lambda: not broker.backlog("locate").length)
        figures = httpx.get(f"http://127.0.0.1:{port}/metrics").text
    results = run("results", receipt["submission"], "--redis", redis.url, "--json")
    assert results.stdout == run("read", SAMPLES, "--json").stdout
    for stage in READING_STAGES:
        for name, value in (
            ("frames_total", 5),
            ("errors_total", 0),
            ("backlog", 0),
            ("service_seconds_count", 5),
        ):
            assert f'platestream_{name}{{stage="{stage}"}} {value}.0' in figures
    assert 'platestream_queue_wait_seconds_count{stage="locate"} 5.0' in figures
    assert "B99BNX" not in figures
    Mailbox(broker, receipt["submission"]).close()


@pytest.fixture(
    params=["redis", "redis8", "valkey", "redis-sentinel", "redis-cluster", "valkey-cluster"]
)
def any_broker(request, tmp_path):
    kind, _, shape = request.param.partition("-")
    with ExitStack() as stack:
        if shape:
            url, _ = stack.enter_context(
                {"sentinel": sentinels, "cluster": cluster}[shape](tmp_path, kind)
            )
        else:
            url = stack.enter_context(RedisServer(tmp_path, kind=kind)).url
        yield (broker := Broker(url))
        assert leftovers(broker) == []


def test_the_contract_holds_on_every_server(any_broker):
    """Order, a dead worker, a poisoned message and a flush."""
    broker, mailbox = any_broker, Mailbox(any_broker)
    dead = Consumer(broker, ["locate"])
    dead.join()
    mailbox.offer(0, job("orphan"), 9)
    assert until(dead.take)

    def picky(frames):
        assert "13" not in [frame.source for frame in frames]
        return frames

    with working(broker, ["locate"], echo(broker, picky), take_over_ms=600):
        assert until(lambda: mailbox.take(100))[0].file == "orphan"
        mailbox.close()
        results = list(submitted(broker, 100))
        assert [r.file for r in results if not r.error] == [str(n) for n in range(100) if n != 13]
        assert results[13].error.startswith("13: locate failed: AssertionError")
        assert broker.dead_letter_count() == 1
        broker.redis.flushall()
        assert all_came(submitted(broker, 13), 13)


def test_a_cluster_spreads_senders_over_its_shards(tmp_path):
    with cluster(tmp_path) as (url, shards):
        broker = Broker(url)
        for camera in range(30):
            assert CameraKeys(broker, f"camera {camera}").offer(seen(0))
        assert all(shard.client.dbsize() > 4 for shard in shards)


def test_tls_and_an_acl_user(tmp_path):
    key, certificate, port = tmp_path / "key", tmp_path / "certificate", free_port()
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    run(*request.split(), "-keyout", key, "-out", certificate, command=[program("openssl")])
    tls = [
        f"tls-port {port}",
        f"tls-cert-file {certificate}",
        f"tls-key-file {key}",
        "tls-auth-clients no",
    ]
    user = "user reader on >s3cret ~platestream:* &platestream:* +@all -@dangerous +info"
    with RedisServer(tmp_path, *tls, user, "user default off"):
        url = f"rediss://reader:s3cret@127.0.0.1:{port}?ssl_ca_certs={certificate}"
        broker = Broker(url)
        with working(broker, ["locate"], echo(broker)):
            assert all_came(submitted(broker, 5), 5)
        for wrong in (url.replace("s3cret", "s3cret2"), url.partition("?")[0]):
            assert "s3cret" not in run("status", "--redis", wrong, status=2).stderr


@pytest.mark.parametrize(
    "url",
    ["localhost", "redis+ring://:s3cret@a", "redis+sentinel://:s3cret@a", "redis://:s3cret@a:b"],
)
def test_a_bad_address_is_refused_without_its_password(url):
    with pytest.raises(SetupError) as refusal:
        Broker(url)
    assert "s3cret" not in str(refusal.value)


def test_a_slow_worker_keeps_its_message(broker):
    taken = []

    def slow(frames):
        taken.extend(frames)
        time.sleep(4)
        return frames

    replica = partial(working, broker, ["locate"], echo(broker, slow), take_over_ms=2000)
    with replica(), replica():
        assert all_came(submitted(broker, 1), 1)
    assert len(taken) == 1


def test_a_message_that_is_finished_twice_is_handed_on_once(broker):
    consumer, mailbox = Consumer(broker, ["locate"]), Mailbox(broker)
    consumer.join()
    mailbox.offer(0, job("a"), 9)
    deliveries = consumer.take()
    echo(broker)(deliveries)
    assert list(mailbox.take(10)) == [0]
    echo(broker)(deliveries)
    assert mailbox.take(10) == {}
    mailbox.close()
    consumer.leave()


def test_dead_letters_are_listed_shown_replayed_and_purged(redis, broker):
    def letters(*words):
        return run("dead-letters", *words, "--redis", redis.url)

    for body in (b"\xc1junk", msgpack.packb({"version": 99}), job("fine").pack()):
        send(broker, "locate", body, "nobody")
    with working(broker, ["locate"], echo(broker, lambda _: 1 / 0)):
        until(lambda: broker.dead_letter_count() == 3)
    listed = rows(letters("list", "--json"))
    assert [row["reason"].split()[0] for row in listed] == [
        "malformed",
        "unknown",
        "ZeroDivisionError",
    ]
    assert rows(letters("show", listed[2]["id"]))[0]["message"]["source"] == "fine"
    letters("replay", listed[2]["id"])
    done = []
    with working(
        broker, ["locate"], lambda d: done.append(broker.settle((each, []) for each in d))
    ):
        until(lambda: done)
    assert letters("purge", "--all").stdout == "Purged 2.\n"


@pytest.mark.parametrize(
    ("fault", "status"), [("os.abort()", -signal.SIGABRT), ("time.sleep(99)", BROKEN)]
)
def test_a_message_that_kills_workers_takes_no_other_along(redis, broker, tmp_path, fault, status):
    script = f"""
import os, threading, time
from platestream_shared.streams import broker, consumer, routing, worker
def stage(frames):
    if any(frame.source == "1" for frame in frames):
        {fault}
    return frames
own, stop = broker.Broker("{redis.url}"), threading.Event()
def handle(deliveries):
    routing.StageHandler(own, {{"locate": stage}})(deliveries)
threading.Timer(20, stop.set).start()
worker.Worker(consumer.Consumer(own, ["locate"], 200), handle, 0.5).run(stop)
"""
    mailbox = Mailbox(broker)
    for number in range(3):
        mailbox.offer(number, job(number), 9)
    for _ in range(4):
        assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == status
    with working(broker, ["locate"], echo(broker), take_over_ms=200):
        until(lambda: not mailbox.still_open())
        time.sleep(2.5)  # for the dead to be forgotten
    results = mailbox.peek()
    assert [results[n].error for n in range(3)] == [
        None,
        "1: locate failed: 4 workers died or hung on it",
        None,
    ]
    mailbox.close()
    dead_letters.discard(broker, *dead_letters.dead_letters(broker), replay=False)


def test_a_full_redis_drains_and_tells_the_sender_why_it_waits(redis, broker, tmp_path, caplog):
    with workers(redis.url, tmp_path, "locate", " ".join(READING_STAGES[1:])) as crew:
        crew[0].child.send_signal(signal.SIGSTOP)
        mailbox = Mailbox(broker)
        for number in range(20):
            mailbox.offer(number, capture(DAY, Options()), 99)
        redis.client.config_set("maxmemory", 1)
        crew[0].child.send_signal(signal.SIGCONT)
        until(lambda: len(mailbox.peek()) == 20)
        mailbox.close()

        def make_room():
            until(lambda: "Redis is full" in caplog.text)
            redis.client.config_set("maxmemory", 0)

        threading.Thread(target=make_room).start()
        (result,) = Submission(Mailbox(broker)).run([partial(capture, DAY, Options())])
        assert result.plates


def test_a_bulk_sender_and_a_busy_camera_leave_room_for_others(redis, broker):
    bulk, busy = Mailbox(broker), CameraKeys(broker, "busy")
    assert sum(bulk.offer(n, job(n), MIN_JOBS) for n in range(500)) == MIN_JOBS
    assert sum(busy.offer(seen(n)) for n in range(500)) == WINDOW
    assert Mailbox(broker).offer(0, job(0), MIN_JOBS)
    assert CameraKeys(broker, "quiet").offer(seen(0))
    redis.client.flushall()


def test_a_worker_imports_only_what_its_stage_needs(redis, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    with workers(redis.url, tmp_path, "tree", "track") as crew:
        for worker in crew:
            imported = {line.rpartition("|")[2].strip() for line in worker.output.splitlines()}
            assert "redis" in imported
            assert not imported & {"cv2", "onnxruntime", "av", "sqlalchemy", "fastapi", "sklearn"}


@pytest.mark.skipif(os.geteuid() != 0, reason="network namespaces need root")
def test_workers_in_separate_networks_survive_a_partition(tmp_path):
    name = f"ps{os.getpid()}"
    if subprocess.run([program("ip"), "netns", "add", f"{name}s"], check=False).returncode:
        pytest.skip("this machine allows no network namespaces")
    with ExitStack() as stack:
        stack.callback(ip, f"netns delete {name}s")
        inside = {side: [program("ip"), "netns", "exec", name + side] for side in "sab"}
        for net, side in enumerate("ab"):
            ip(f"netns add {name}{side}")
            stack.callback(ip, f"netns delete {name}{side}")
            ip(f"-n {name}s link add name {side} type veth peer name s netns {name}{side}")
            for space, link, host in (("s", side, 1), (side, "s", 2)):
                ip(f"-n {name}{space} address add 10.9.{net}.{host}/24 dev {link}")
                ip(f"-n {name}{space} link set dev {link} up")
        socket = f"{stack.enter_context(tempfile.TemporaryDirectory())}/redis"
        server = [program("redis-server"), "--protected-mode", "no", "--save", ""]
        server += ["--unixsocket", socket]
        stack.enter_context(Process([*inside["s"], *server], tmp_path / "redis.log"))
        for net, side in enumerate("ab"):
            stack.enter_context(
                workers(f"redis://10.9.{net}.1", tmp_path, "all", prefix=inside[side])
            )
        broker, texts = Broker(f"unix://{socket}"), []
        for result in Submission(Mailbox(broker)).run([partial(capture, DAY, Options())] * 200):
            texts.append(result.plates[0].text)
            if len(texts) == 20:
                ip(f"-n {name}s link set dev a down")
        assert texts == ["B99BNX"] * 200
        until(lambda: broker.roster().serving("locate") == 1)
        ip(f"-n {name}s link set dev a up")
        until(lambda: broker.roster().serving("locate") == 2)
