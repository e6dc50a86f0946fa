"""The store, on SQLite and on PostgreSQL."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from itertools import permutations
from random import Random

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import func, select, text

from platestream_serve.access import lists
from platestream_serve.access.entries import NewEntry
from platestream_serve.access.waiting import vehicle_at
from platestream_serve.db import schema
from platestream_serve.db.database import Database
from platestream_serve.history import deletion, passes, visits
from platestream_serve.history.corrections import export_corrections
from platestream_serve.history.search import Search
from platestream_serve.history.spelling import look_of
from platestream_serve.site import audit
from platestream_serve.site.definitions import Layouts
from platestream_serve.site.layout import Layout
from platestream_serve.site.permissions import ADMIN
from platestream_serve.store.handler import StoreHandler
from platestream_shared import problems
from platestream_shared.alphabet import fold
from platestream_shared.config import Config
from platestream_shared.errors import Unavailable
from platestream_training.labels import load_labels
from tests.support.basics import DAY, until
from tests.support.pipeline import event, send, working

CAMERAS = [
    {"name": "in", "source": "a", "role": "entry"},
    {"name": "out", "source": "b", "role": "exit"},
]
CONFIG = Config(cameras=CAMERAS, timezone="Asia/Shanghai")


def store(database, *events, config=CONFIG):
    return StoreHandler(None, database, Layouts(database, config)).store(list(events))


def found(database, **wanted):
    with database.reading() as connection:
        return Search(**wanted).run(connection, Layout(CONFIG), ADMIN).items


def count(database, table):
    with database.reading() as connection:
        return connection.scalar(select(func.count()).select_from(table))


def put_on_list(database, kind, plate, look_alikes=False, sites=(), **entry):
    new = lists.NewList(name=f"{kind} {plate}", kind=kind, look_alikes=look_alikes, sites=sites)
    row = NewEntry(plate=plate, **entry).row(kind, CONFIG.timezone)
    with database.writing() as connection:
        lists.add_entries(connection, lists.create(connection, new), [row])


def test_the_migrations_give_the_schema(database):
    with database.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []


def test_the_next_release_s_database_serves_and_a_much_later_one_is_left_alone(database):
    with database.writing() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '3'"))
        connection.execute(text("ALTER TABLE passes ADD COLUMN colour TEXT"))
    database.migrate()
    store(database, event("ZA123AB"))
    assert len(found(database)) == 1
    with database.writing() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '999'"))
    with pytest.raises(Unavailable, match="later release"):
        database.migrate()


def test_repeats_in_any_order_give_one_closed_pass(database):
    for number, order in enumerate(permutations([False, False, True])):
        id = {"id": f"p{number}", "when": number + 1}
        store(
            database,
            *(event("ZA123AB" if closed else "ZA128AB", closed=closed, **id) for closed in order),
        )
    assert [(p.text, p.closed) for p in found(database)] == [("ZA123AB", True)] * 6
    assert (count(database, schema.pictures), count(database, schema.trigrams)) == (6, 30)


def test_replicas_write_side_by_side(database):
    events = [event("ZA123AB", n + 1, "in" if n % 2 == 0 else "out") for n in range(20)]
    replicas = [Database(database.engine.url) for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda replica: [store(replica, each) for each in events], replicas))
    assert len(found(database)) == 20
    for replica in replicas:
        replica.engine.dispose()


def test_searches_agree_with_a_plain_reading_of_them(database):
    random = Random(0)
    events = [
        event(
            "".join(random.choices("B80OI1京", k=random.randint(3, 6))),
            random.randint(1, 40),
            random.choice("ab"),
            id=f"p{n}",
        )
        for n in range(150)
    ]
    store(database, *events)
    newest = sorted((e.vehicle for e in events), key=lambda v: (v.first_seen, v.id), reverse=True)
    rules = {
        "exact": lambda a, b: fold(a) == fold(b),
        "partial": lambda a, b: fold(a) in fold(b),
        "look-alike": lambda a, b: look_of(a) == look_of(b),
    }
    for _ in range(60):
        match, camera, since = (
            random.choice(list(rules)),
            random.choice(["a", None]),
            random.randint(0, 20),
        )
        typed = random.choice(newest).text[random.randint(0, 2) :]
        search = Search(
            text=typed.lower(), match=match, camera=camera, since=since, until=35, limit=3
        )
        ids = []
        with database.reading() as connection:
            while True:
                page = search.run(connection, Layout(CONFIG), ADMIN)
                ids += [item.id for item in page.items]
                if not page.next:
                    break
                search.after = page.next
        assert ids == [
            v.id
            for v in newest
            if rules[match](typed, v.text)
            and camera in (None, v.camera)
            and since <= v.first_seen.timestamp() < 35
        ]


def test_only_a_fresh_confirmed_live_read_of_exactly_the_plate_is_allowed(database):
    put_on_list(database, "allow", "za 123-ab")
    right = event("ZA123AB")
    wrong = [
        event("ZA123A8"),
        event("ZA123A"),
        event("ZA123AB", time.time() - 60),
        event("ZA123AB", time.time() + 600),
        event("ZA123AB", camera="a", confirmed=False),
        event("ZA123AB", camera="b", recording=True),
        event("ZA123AB", camera="c", closed=True),
    ]
    assert [notice.on_list("allow") for notice in store(database, right, *wrong)] == [True] + [
        False
    ] * 7
    assert sum(len(item.matches) for item in found(database)) == 1


def test_a_watch_list_may_match_look_alikes_and_says_so(database):
    put_on_list(database, "watch", "ZA123AB", look_alikes=True)
    put_on_list(database, "watch", "KE800XY")
    notices = store(database, *(event(text, 5) for text in ("ZA123AB", "2A123A8", "KEB00XY")))
    assert [[match.exact for match in notice.matches] for notice in notices] == [
        [True],
        [False],
        [],
    ]
    assert {item.text for item in found(database, list="watch ZA123AB")} == {"ZA123AB", "2A123A8"}


def test_periods_and_schedules_go_by_the_site_s_clock(database):
    put_on_list(
        database,
        "watch",
        "A11",
        valid_from="2.3.2026",
        valid_until="2026-03-09",
        schedule="Mon-Tue 22:00-02:00",
    )
    expected = {
        "02-23T23": False,
        "03-02T21": False,
        "03-02T22": True,
        "03-04T01": True,
        "03-04T23": False,
        "03-09T23": True,
        "03-10T01": False,
    }
    for local, listed in expected.items():
        moment = datetime.fromisoformat(f"2026-{local}:30+08:00").timestamp()
        assert store(database, event("A11", moment))[0].on_list("watch") == listed, local


def states(database, text):
    entries = select(schema.passes).filter_by(text=text, role="entry").order_by("first_seen")
    with database.reading() as connection:
        return [(row.visit, row.exited) for row in connection.execute(entries)]


def test_visits_pair_whatever_the_order_of_arrival(database):
    day = [(1, "out"), (2, "in"), (3, "in"), (4, "elsewhere"), (5, "out"), (6, "out"), (7, "in")]
    for seed in range(8):
        text = f"AB{seed}"
        store(database, *(event(text, *when) for when in Random(seed).sample(day, len(day))))
        assert states(database, text) == [
            ("exit missed", None),
            ("left", 5000),
            ("present", None),
        ]
    with database.reading() as connection:
        assert visits.occupancy(connection) == {"main": 8}


def test_a_correction_keeps_the_read_pairs_the_visit_and_joins_the_data_set(database, tmp_path):
    store(database, event("B99BNX", 1, "in"), event("B99BMX", 9, "out", id="misread"))
    with database.writing() as connection:
        passes.correct(connection, "misread", "B99BNX")
    store(database, event("B99BMX", 9, "out", id="misread", closed=True))
    assert next((p.text, p.read_text) for p in found(database, text="9BN", match="partial")) == (
        "B99BNX",
        "B99BMX",
    )
    assert found(database, text="9BM", match="partial") == []
    assert states(database, "B99BNX") == [("left", 9000)]
    assert export_corrections(database, tmp_path / "set", most_confirmed=0) == 1
    (label,) = load_labels(tmp_path / "set")
    assert (label.texts, label.file.read_bytes()) == (["B99BNX"], DAY.read_bytes())


def test_erasing_leaves_no_trace(database, tmp_path):
    store(
        database,
        *(event("QQ777QQ", n + 1, picture=b"its portrait") for n in range(250)),
        event("OTHER1"),
    )
    with database.writing() as connection:
        audit.record(connection, "admin", "search", "QQ777QQ")
    assert deletion.erase(database, "QQ777QQ") == 250
    assert [
        count(database, table) for table in (schema.passes, schema.pictures, schema.trigrams)
    ] == [1, 1, 4]
    with database.reading() as connection:
        assert connection.scalars(select(schema.audit.c.plate)).all() == [None]
    for file in (tmp_path / "data").glob("*"):
        assert b"QQ777QQ" not in file.read_bytes() and b"its portrait" not in file.read_bytes()


def test_a_full_disk_stops_pictures_loudly_and_not_reads(database, caplog):
    store(small := Database(database.engine.url, gigabytes=1e-6), event("ZA123AB"))
    small.engine.dispose()
    assert [item.has_pictures for item in found(database)] == [False]
    assert count(database, schema.pictures) == 0
    assert "nearly full" in caplog.text


def test_an_outage_loses_nothing(redis, broker, postgres, tmp_path):
    database = Database.at(postgres.new_database(), tmp_path)
    database.migrate()
    with working(broker, ["store"], StoreHandler(broker, database, Layouts(database, CONFIG))):
        postgres.stop()
        for number in range(50):
            send(broker, "store", event(f"AB{number}"))
        until(lambda: "store is waiting for the database" in str(problems.current()))
        postgres.start()
        until(lambda: broker.backlog("notify").length == 50)
    assert count(database, schema.passes) == 50
    database.engine.dispose()
    redis.client.flushall()


def test_a_guard_is_offered_a_plate_s_own_lapsed_entry_only_to_confirm_a_doubtful_read(database):
    for plate in ("TN555EE", "TN556EE"):
        put_on_list(database, "allow", plate, valid_until="2020-12-31")

    def offered(camera, **read):
        store(database, event("TN555EE", time.time(), camera.name, **read))
        with database.reading() as connection:
            return [match.plate for match in vehicle_at(connection, camera, None).near_matches]

    assert offered(CONFIG.cameras[0]) == ["TN556EE"]
    assert offered(CONFIG.cameras[1], confirmed=False) == ["TN555EE", "TN556EE"]
