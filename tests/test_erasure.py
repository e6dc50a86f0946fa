"""Erasing, deleting, correcting and retention, with a real Redis and both databases."""

import json
import subprocess
import time
from datetime import UTC, datetime
from random import Random

import pytest
from sqlalchemy import select, update

from platestream_serve.access.outcomes import GateReport
from platestream_serve.db import remnants, schema
from platestream_serve.db.database import Database
from platestream_serve.db.snapshot import snapshot_of
from platestream_serve.history import deletion, erasure, outbox, repair
from platestream_serve.history.correcting import correct_pass
from platestream_serve.history.notices import LIVE_CHANNEL, spread
from platestream_serve.history.records import GateRecord
from platestream_serve.history.retention import apply_retention
from platestream_serve.history.spelling import look_of
from platestream_serve.site import audit
from platestream_serve.site.definitions import Layouts
from platestream_serve.site.layout import Layout
from platestream_serve.store.handler import StoreHandler
from platestream_shared.config import Config
from platestream_shared.identity import identity
from platestream_shared.streams import dead_letters
from platestream_shared.streams.append_only import REQUESTS, Rewriter, request_rewrite
from platestream_shared.streams.broker import Broker
from platestream_shared.streams.cameras import CameraKeys
from platestream_shared.streams.consumer import Consumer
from platestream_shared.streams.erasure import stand_in
from platestream_track.handler import TrackHandler
from tests.support.basics import until
from tests.support.lanes import slovak
from tests.support.pipeline import event, seen, send
from tests.support.servers import RedisServer, cluster
from tests.test_store import CAMERAS, count, found, put_on_list, states, store

PLATE, OTHER = "NSG979", "WSG979"
CONFIG = Config(cameras=[*CAMERAS, {"name": "yard", "source": "c", "site": "depot"}])
LAYOUT = Layout(CONFIG)
DAY_SECONDS = 86400


@pytest.fixture
def broker(redis):
    """No worker runs, so messages stay."""
    yield Broker(redis.url)
    redis.client.flushall()


@pytest.fixture
def sqlite(tmp_path):
    yield (database := Database.at(None, tmp_path / "data"))
    database.engine.dispose()


def erase(database, broker, plate=PLATE, sites=None):
    return erasure.erase_plate(database, broker, LAYOUT, "admin", plate, sites)


def correct(database, broker, id, text):
    return correct_pass(database, broker, LAYOUT, "guard", id, text)


def everything_in(database):
    with database.reading() as connection:
        tables = schema.metadata.sorted_tables
        return repr([connection.execute(select(table)).all() for table in tables])


def report_on(passing, outcome="opened", matches=()):
    record = GateRecord(gate="bar", outcome=outcome, reason="listed", time=datetime.now(UTC))
    return GateReport(record=record, vehicle=passing.vehicle, matches=matches)


def work_off(broker, stage, handler):
    consumer = Consumer(broker, [stage])
    consumer.join()
    while broker.backlog(stage).length:
        handler(consumer.take())


def test_no_later_message_brings_a_pass_back_but_the_next_visit_is_stored(database, broker):
    store(database, announced := event(PLATE, 1, "in"))
    send(broker, "store", waiting := event(PLATE, 2, "out"))
    assert erase(database, broker).passes == 1
    closing = event(PLATE, 1, "in", closed=True)
    assert store(database, report_on(announced), waiting, announced, closing) == [None] * 4
    assert PLATE not in everything_in(database)
    (failure,) = store(database, report_on(waiting, "relay failed"))
    assert (failure.event, failure.camera, failure.vehicle) == ("relay_failed", "out", None)
    store(database, event(PLATE, 3, "in"))
    assert states(database, PLATE) == [("present", None)]


def test_a_pass_that_was_corrected_to_another_plate_stays_and_loses_only_its_read(database, broker):
    (notice,) = store(database, misread := event(PLATE, 1, "in", id="misread"))
    store(database, event(PLATE, 2, "in", id="own"))
    with database.writing() as connection:
        outbox.add(connection, "hook", notice, once=False)
    spread(broker, notice)
    correct(database, broker, "misread", OTHER)
    expected = erasure.ErasureCount(passes=1, kept=1)
    assert erasure.count_plate(database, "admin", PLATE) == expected
    with broker.redis.pubsub(ignore_subscribe_messages=True) as live:
        live.subscribe(LIVE_CHANNEL)
        assert live.get_message(timeout=60) is None  # it has subscribed
        assert erase(database, broker) == expected
        told = json.loads(until(live.get_message)["data"])
    assert told == {"event": "erased", "site": "main", "passes": ["own"], "kept": ["misread"]}
    assert broker.backlog("notify").length == 1  # the correction
    late = store(database, report_on(misread), event(PLATE, 1, "in", id="misread", closed=True))
    with database.writing() as connection:
        for each in [notice, *late]:
            outbox.add(connection, "hook", each, once=False)
    (kept,) = found(database)
    assert (kept.text, kept.read_text, kept.closed, kept.has_pictures) == (OTHER, "", True, True)
    assert PLATE not in everything_in(database)
    assert count(database, schema.outbox) == 2


def test_one_pass_goes_alone_and_a_limit_to_sites_holds(database, broker):
    day = [(1, "in"), (2, "out"), (3, "yard")]
    store(database, *(event(PLATE, *when, id=when[1]) for when in day), config=CONFIG)
    assert not erasure.delete_pass(database, broker, LAYOUT, "admin", "out", ["depot"])
    assert not correct_pass(database, broker, LAYOUT, "admin", "out", OTHER, ["depot"])
    assert erasure.delete_pass(database, broker, LAYOUT, "admin", "out")
    assert states(database, PLATE) == [("present", None)]
    assert erasure.count_plate(database, "admin", PLATE, ["depot"]).passes == 1
    assert [erase(database, broker, sites=sites).passes for sites in ([], ["depot"])] == [0, 1]
    assert [item.id for item in found(database)] == ["in"]
    with database.reading() as connection:
        assert PLATE in connection.scalars(select(schema.audit.c.plate)).all()


def test_searches_that_tell_of_the_plate_are_blanked_and_others_stay(database):
    revealing = ["SG97", "NSG*", "N?G979", "N5G979", "XNSG979", PLATE]
    lines = [("search", text) for text in [*revealing, OTHER, "KE*"]] + [("add entry", "SG97")]
    with database.writing() as connection:
        for action, text in lines:
            audit.record(connection, "admin", action, text)
    deletion.erase(database, PLATE)
    with database.reading() as connection:
        left = connection.scalars(select(schema.audit.c.plate).order_by("id")).all()
    assert left == [None] * len(revealing) + [OTHER, "KE*", "SG97"]


def test_copies_that_sqlite_left_when_it_moved_rows_go_too(sqlite, broker):
    random = Random(0)
    plates = list(dict.fromkeys(slovak(random) for _ in range(1000)))
    for closed in (False, True):
        numbered = enumerate(plates, 1)
        store(sqlite, *(event(text, n, "in", closed=closed, picture=b"x") for n, text in numbered))

    def content():
        # Another process reads it, as closing the file here would release SQLite's locks.
        until(sqlite.wipe_journal)
        return subprocess.check_output(["cat", sqlite.file])

    def still_there(texts):
        stored = content()
        return [t for t in texts if t.encode() in stored or look_of(t).encode() in stored]

    before = content()
    entries = {text: before.count(look_of(text).encode()) for text in plates}
    # A look that differs from the plate's identity belongs in one row and one index.
    copied = [t for t in plates if entries[t] > 2 and look_of(t) != identity(t)][:30]
    for plate in copied:
        deletion.erase(sqlite, plate)
    remaining = still_there(copied)
    assert remaining
    *early, late = remaining
    for plate in early:
        erase(sqlite, broker, plate)
    assert still_there(early) == []
    with snapshot_of(sqlite):  # as a backup does
        erase(sqlite, broker, late)
    until(lambda: still_there(copied) == [])
    remnants._rebuild(sqlite, "table", "passes")
    left = len(plates) - len(copied)
    assert (count(sqlite, schema.passes), count(sqlite, schema.pictures)) == (left, left)
    with sqlite.reading() as connection:
        assert connection.exec_driver_sql("PRAGMA integrity_check").scalar() == "ok"
        assert connection.exec_driver_sql("PRAGMA foreign_keys").scalar()


def test_a_correction_has_its_own_matches_and_marks_only_a_change_or_a_confirmation(sqlite, broker):
    for plate in (PLATE, OTHER):
        put_on_list(sqlite, "watch", plate)
    sure, doubtful = event(PLATE, 1, id="sure"), event(PLATE, 2, id="doubt", confirmed=False)
    notice, _ = store(sqlite, sure, doubtful)
    assert not correct(sqlite, broker, "sure", "nsg 979").corrected
    assert (count(sqlite, schema.audit), broker.backlog("notify").length) == (0, 0)
    assert correct(sqlite, broker, "doubt", PLATE).corrected
    assert correct(sqlite, broker, "sure", OTHER).corrected
    (late,) = store(sqlite, report_on(sure, matches=notice.matches))
    assert (late.vehicle.text, [match.plate for match in late.matches]) == (OTHER, [OTHER])
    back = correct(sqlite, broker, "sure", PLATE)
    assert (back.corrected, [match.plate for match in back.matches]) == (False, [PLATE])
    (reread,) = store(sqlite, event(OTHER, 3, id="sure"))
    assert [match.plate for match in found(sqlite, text=OTHER)[0].matches] == [OTHER]
    assert reread.vehicle.text == OTHER
    store(sqlite, event("BNO1234", 4, id="gap", printed="B-NO 1234"))
    assert correct(sqlite, broker, "gap", "BN-O 1234").corrected
    correct(sqlite, broker, "gap", "BNO1235")
    back = correct(sqlite, broker, "gap", "BNO1234")
    assert (back.corrected, back.printed) == (False, "B-NO 1234")


def test_retention_goes_by_site_and_takes_pictures_sooner(database):
    depot = {"name": "depot", "retention_days": 10, "picture_days": 6}
    config = Config(cameras=CONFIG.cameras, sites=[depot], retention_days=4, picture_days=2)
    ages = [(camera, days) for camera in ("in", "yard", "unknown") for days in (1, 3, 5, 7, 11)]
    now = time.time()
    store(
        database,
        *(event(f"A{days}", now - days * DAY_SECONDS, camera) for camera, days in ages),
        event("PARKED", now - 11 * DAY_SECONDS, "in", last_seen=datetime.now(UTC)),
        config=config,
    )
    assert apply_retention(database, Layout(config))[:2] == (7, 3)
    left = {(item.camera, item.text): item.has_pictures for item in found(database)}
    assert left == {
        **{(camera, "A1"): True for camera in ("in", "yard", "unknown")},
        **{(camera, "A3"): camera == "yard" for camera in ("in", "yard", "unknown")},
        ("yard", "A5"): True,
        ("yard", "A7"): False,
        ("in", "PARKED"): True,
    }
    assert count(database, schema.pictures) == sum(left.values())


def test_the_store_applies_retention_and_gives_old_passes_their_site(database, broker):
    old = event("OLD1", time.time() - 3 * DAY_SECONDS, "yard", closed=True)
    store(database, old, event("NEW1", camera="yard"), event("NEW2", camera="gone"))
    with database.writing() as connection:
        connection.execute(update(schema.passes).values(site=None))
    config = Config(cameras=CONFIG.cameras, sites=[{"name": "depot", "retention_days": 2}])
    with StoreHandler(broker, database, Layouts(database, config)):
        until(lambda: broker.redis.info()["aof_rewrites"])
    assert {item.text: item.site for item in found(database)} == {"NEW1": "depot", "NEW2": None}


def test_a_pass_whose_track_redis_has_lost_is_closed_once(database, broker):
    storing = StoreHandler(broker, database, Layouts(database, CONFIG))
    for moment in range(20):
        assert CameraKeys(broker, "in").offer(seen(moment / 5, (PLATE, 100), camera="in"))
        work_off(broker, "track", TrackHandler(broker))
    work_off(broker, "store", storing)
    assert repair.close_lost_passes(database, broker) == 0
    broker.redis.flushall()
    assert [repair.close_lost_passes(database, broker) for _ in "ab"] == [1, 1]
    work_off(broker, "store", storing)
    (closed,) = found(database)
    assert (closed.closed, closed.text, closed.has_pictures) == (True, PLATE, True)
    assert (repair.close_lost_passes(database, broker), broker.backlog("notify").length) == (0, 1)


def test_dead_letters_go_with_their_plate_and_with_age(sqlite, broker):
    store(sqlite, own := event(PLATE, 1e9 + 100, "in", closed=True))
    for moment in (101, 500):  # frames that were never read
        send(broker, "locate", seen(moment, camera="in"), "camera:in")
    for message in (own, event(PLATE, 7), event(OTHER), b"broken " + PLATE.encode()):
        send(broker, "locate", message)
    (consumer := Consumer(broker, ["locate"])).join()
    for delivery in consumer.take():
        dead_letters.add_dead_letter(broker, delivery, "a test")
    erase(sqlite, broker)
    frame, other = (letter.message() for letter in dead_letters.dead_letters(broker))
    assert (frame["captured_at"], other["vehicle"]["text"]) == (1e9 + 500, OTHER)
    assert dead_letters.expire(broker, dead_letters.KEEP_DAYS) == 0
    until(lambda: dead_letters.expire(broker, 1e-7) and not broker.dead_letter_count())


def rewrite(broker):
    broker.redis.delete(REQUESTS)  # the later ones would take a minute
    request_rewrite(broker)
    rewriter = Rewriter(broker)
    until(lambda: rewriter.work() and not broker.redis.exists(REQUESTS))


@pytest.mark.parametrize(
    ("setting", "warns"),
    [
        ('rename-command BGREWRITEAOF ""', True),
        ("user default on nopass ~* &* +@all -@dangerous", True),
        ("appendonly no", False),
    ],
)
def test_an_outside_redis_that_cannot_be_rewritten_still_erases(
    sqlite, tmp_path, caplog, setting, warns
):
    with RedisServer(tmp_path, setting) as server:
        store(sqlite, event(PLATE, camera="in"))
        broker = Broker(server.url)
        assert erase(sqlite, broker).passes == 1
        rewrite(broker)
    assert ("refuses to rewrite" in caplog.text) == warns
    assert bool(list(tmp_path.rglob("*.aof"))) == warns


def test_a_rewrite_that_began_before_the_request_does_not_count(broker):
    broker.redis.set("platestream:slow", 1)
    broker.redis.config_set("rdb-key-save-delay", 60 * 10**6)
    broker.redis.bgrewriteaof()
    request_rewrite(broker)
    until(Rewriter(broker).work)
    assert broker.redis.exists(REQUESTS)
    broker.redis.config_set("appendonly", "no")  # this ends the slow one


def test_every_shard_of_a_cluster_is_rewritten(tmp_path):
    with cluster(tmp_path) as (url, shards):
        rewrite(Broker(url))
        assert [shard.client.info()["aof_rewrites"] for shard in shards] == [1, 1, 1]


def test_a_stand_in_fits_many_plates_and_seldom_the_next_one():
    random = Random(0)
    plates = {slovak(random) for _ in range(3000)}
    assert 0.95 * len(plates) < len(set(map(stand_in, plates))) < len(plates)
    assert not any(sign.isalnum() for plate in plates for sign in stand_in(plate))
    assert stand_in("TÜ-AB 1O") == stand_in("TUAB10")
