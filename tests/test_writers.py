"""PostgreSQL's writers go side by side, and the outcome is as if they had taken turns."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import pairwise
from random import Random
from string import ascii_uppercase

import pytest
from sqlalchemy import select, text

from platestream_serve.access import list_editing, lists, outcomes
from platestream_serve.access.decision_data import DecisionData
from platestream_serve.access.entries import NewEntry
from platestream_serve.access.list_export import export_list
from platestream_serve.db import database as database_module
from platestream_serve.db import locks, schema
from platestream_serve.db.database import Database
from platestream_serve.history import alarms, deletion, outbox, passes, visits
from platestream_serve.history.erasure import count_plate
from platestream_serve.history.notices import Notice
from platestream_serve.history.records import GateRecord
from platestream_serve.history.search import Search
from platestream_serve.site import users
from platestream_serve.site.layout import Layout
from platestream_serve.site.permissions import ADMIN
from platestream_shared.config import Config
from platestream_shared.errors import Conflict, NotFound, Unavailable
from tests.support.basics import until
from tests.support.pipeline import event
from tests.test_store import count, found, put_on_list, store

CAMERAS = [
    {"name": f"{site} {role} {lane}", "source": "a", "site": site, "role": role}
    for site in ("main", "depot")
    for role in ("entry", "exit")
    for lane in (1, 2, 3)
]
CONFIG = Config(cameras=CAMERAS)
LAYOUT = Layout(CONFIG)
GROUP = 3
"""So many passes come at once, with plates that are alike."""
WATCHED = "A0X123AB"


class Logging(Database):
    """Keeps the work that changed something, in the order in which it gave up its locks."""

    def __init__(self, url):
        super().__init__(url)
        self.log, self.begun, self.ended = [], [], []

    def write(self, work, about=locks.NONE):
        def logged(connection):
            self.begun.append(work)
            if outcome := work(connection):
                self.log.append(work)
            time.sleep(0.02)  # as a slow disk does, so that others overlap it
            return outcome

        try:
            return super().write(logged, about)
        finally:
            self.ended.append(work)


@pytest.fixture
def new_database(postgres, tmp_path):
    made = []

    def make(kind=Database):
        made.append(kind(Database.at(postgres.new_database(), tmp_path).engine.url))
        return made[-1]

    yield make
    for database in made:
        database.engine.dispose()


def side_by_side(*jobs):
    """What each gave or raised. They begin at the same moment."""
    start = threading.Barrier(len(jobs))

    def run(job):
        start.wait()
        return job()

    with ThreadPoolExecutor(len(jobs)) as pool:
        futures = [pool.submit(run, job) for job in jobs]
    return [future.exception() or future.result() for future in futures]


def correct(id, typed, connection):
    if passes.row_to_change(connection, id):
        if notice := outcomes.correct(connection, LAYOUT, id, typed):
            alarms.follow(connection, notice)
        return notice
    return None


def tell(notice, connection):
    if row := passes.row_to_change(connection, notice.vehicle.id):
        outbox.add(connection, "alert", notice, once=True)
    return row


def close_visit(id, connection):
    with suppress(NotFound, Conflict):
        return visits.close(connection, ADMIN, id)


def traffic(random, number):
    """What may happen to one pass: its messages, and perhaps something that a person does."""
    # Every fourth group has the same plates, and the rest have plates of their own.
    group, id = number // GROUP, f"p{number}"
    start = ascii_uppercase[group] * 3 if group % 4 else WATCHED[:3]
    family = [start + end for end in ("123AB", "123AC", "124AC")]
    role = ["entry", "exit", random.choice(["entry", "exit"])][number % GROUP]
    camera = f"{'depot' if group % 3 == 2 else 'main'} {role} {number % GROUP + 1}"
    about = {"when": 1000 + number, "camera": camera, "id": id, "picture": b"jpeg"}
    first = event(random.choice(family), confirmed=random.random() < 0.8, **about)
    last = event(random.choice([first.vehicle.text] * 6 + family), closed=True, **about)
    record = GateRecord(gate=camera, outcome="opened", reason="", time=first.vehicle.last_seen)
    messages = [first, last, outcomes.GateReport(record=record, vehicle=first.vehicle), first]
    if number % 2:
        random.shuffle(messages)
    its_own = schema.passes.c.id == id
    action = random.choice(
        [
            partial(correct, id, random.choice(family)),
            partial(tell, Notice(vehicle=first.vehicle)),
            partial(close_visit, id),
            partial(deletion.erase_some, wanted=its_own),
            partial(passes.delete_some, wanted=its_own),
        ]
    )
    return messages, action


def contents(database):
    """Without serial numbers and the clock's times."""
    incidental = {"alarms": "id", "outbox": "id created", "erased_passes": "erased"}
    names = ["passes", "trigrams", "pictures", "told", *incidental]
    with database.reading() as connection:
        connection.execute(text("UPDATE passes SET ended = 0 WHERE ended > 10000000"))
        tables = {}
        for name in names:
            left_out = incidental.get(name, "").split()
            columns = [c for c in schema.metadata.tables[name].c if c.name not in left_out]
            tables[name] = sorted(map(repr, connection.execute(select(*columns))))
        return tables


def test_concurrent_writers_end_as_if_they_had_taken_turns(new_database):
    random, together, in_turn = Random(1), new_database(Logging), new_database()
    for database in (together, in_turn):
        put_on_list(database, "watch", WATCHED)
    jobs = []
    for number in range(0, 60, GROUP):
        messages, actions = zip(*(traffic(random, number + n) for n in range(GROUP)), strict=True)
        rest = [message for own in messages for message in own[1:]]
        mixed = [own[0] for own in messages] + random.sample(rest, len(rest))
        cuts = [0, 1, 2, 3, 4, 6, 8, 10, 12]
        for start, end in pairwise(cuts):
            jobs.append(partial(store, together, *mixed[start:end], config=CONFIG))
        jobs += [partial(together.write, action) for action in actions]
    with ThreadPoolExecutor(12) as pool:
        list(pool.map(lambda job: job(), jobs))  # a deadlock would be raised here
    with in_turn.writing() as connection:
        for work in together.log:
            work(connection)
    assert contents(together) == contents(in_turn)
    assert len(together.begun) > len(together.ended), "no writer has ever met another"
    with together.reading() as connection:
        assert connection.scalar(text("SELECT count(*) FROM passes WHERE inexact"))
    assert count(together, schema.erased_passes) and count(together, schema.alarms)


@pytest.fixture
def impatient(monkeypatch):
    """Whoever waits for a lock fails."""
    limits = database_module.POSTGRES_LIMITS.replace("20s", "50ms")
    monkeypatch.setattr(database_module, "POSTGRES_LIMITS", limits)


def test_only_what_could_pair_or_has_the_same_camera_waits(new_database, impatient):
    database, entering = new_database(), event("ZA123AB", 1, "main entry 1")
    put_on_list(database, "allow", "KE456CD")
    keep = partial(store, database, config=CONFIG)
    with (
        database.writing(locks.of_list(1)) as importing,
        database.writing(outcomes.locks_for(entering)) as storing,
    ):
        lists.add_entries(importing, 1, [NewEntry(plate="NR789EF").row("allow", None)])
        outcomes.record_event(storing, LAYOUT, entering, with_pictures=True)
        assert keep(event("KE456CD", None, "main entry 2"))[0].allowed
        assert keep(event("ZA123XY", 2, "depot exit 1"))
        list_editing.create_list(database, LAYOUT, "me", lists.NewList(name="new", kind="deny"))
        list_editing.add_entry(database, LAYOUT, "me", 2, NewEntry(plate="BAD111"))
        misread = event("ZA123A8", 3, "main exit 1")
        for other in (misread, event("PO000GH", 4, "main entry 1")):
            with pytest.raises(Unavailable, match="lock"):
                keep(other)
    keep(misread)
    with database.reading() as connection:
        assert visits.of_pass(connection, passes.find(connection, entering.vehicle.id)).inexact


def test_searches_exports_and_gates_wait_for_no_writer(new_database, impatient):
    database, van = new_database(), event("ZA123AB")
    put_on_list(database, "allow", "ZA123AB")
    store(database, van)
    with database.writing() as alone:
        passes.correct(alone, van.vehicle.id, "KE456CD")
        lists.remove(alone, 1)
        Search(text="ZA123AB").log(database, ADMIN, "search")
        Search(text="ZA123AB").log_export(database, ADMIN, "export")
        assert b"ZA123AB" in export_list(database, LAYOUT, "me", 1)
        assert count_plate(database, "me", "ZA123AB").passes == len(found(database)) == 1
        with database.reading() as connection:
            assert DecisionData(connection).entries("ZA123AB")
    assert count(database, schema.audit) == 4


def test_limits_hold_among_those_who_come_at_once(new_database, monkeypatch):
    database = new_database()
    monkeypatch.setattr(users.passwords, "hash_of", lambda _: "hash")
    monkeypatch.setattr(lists, "MAX_PATTERNS", 2)
    ids = range(1, 5)
    for id in ids:
        new = users.NewUser(name=f"admin {id}", role="admin", password="a long password")
        users.create(database, LAYOUT, ADMIN, new)
        put_on_list(database, "watch", f"AB{id}")
    side_by_side(*(partial(users.remove, database, ADMIN, id) for id in ids))
    assert count(database, schema.users) == 1
    adding = partial(list_editing.add_entry, database, LAYOUT, "me")
    added = side_by_side(*(partial(adding, id, NewEntry(plate="ZA12*")) for id in ids))
    assert sum(isinstance(outcome, Conflict) for outcome in added) == 2

    database.write(lambda connection: outbox.add(connection, "alert", Notice(), once=False))
    with database.reading() as connection:
        row = outbox.first(connection, "alert")
    claim = partial(database.write, partial(outbox.claim, row=row, seconds=9))
    assert sorted(side_by_side(*[claim] * 4)) == [False, False, False, True]


def test_an_alarm_that_a_writer_has_is_acknowledged_after_it(new_database):
    database = new_database(Logging)
    with database.writing() as connection:
        alarms.follow(connection, Notice(kind="camera_down", camera="in"))
    with ThreadPoolExecutor(1) as pool:
        with database.writing(locks.OUTAGES) as connection:
            alarms.follow(connection, Notice(kind="camera_up", camera="in"))
            done = pool.submit(database.write, partial(alarms.acknowledge, caller=ADMIN, ids=[1]))
            until(lambda: len(database.begun) > 1)
        assert done.result() == 1


def test_asking_about_many_vehicles_at_once_gives_the_same_facts(database):
    for kind, plate in [("watch", "ZA1*"), ("allow", "ZA123AB"), ("deny", "2A1?3A8")]:
        put_on_list(database, kind, plate, look_alikes=kind == "deny")
    events = [event(text, 1) for text in ("ZA123AB", "ZA123A8", "KE456CD", "NR789EF")]
    record = GateRecord(gate="bar", outcome="opened", reason="", time=events[0].vehicle.last_seen)
    store(database, *(outcomes.GateReport(record=record, vehicle=e.vehicle) for e in events[:3]))
    deletion.erase(database, "KE456CD")
    vehicles = [each.vehicle for each in events]
    with database.reading() as connection:
        singly, at_once = DecisionData(connection), DecisionData(connection)
        at_once.fetch(vehicles)
        expected, answers = (
            [(facts.stored(v.id), facts.records(v.id), facts.entries(v.text)) for v in vehicles]
            for facts in (singly, at_once)
        )
    assert answers == expected
    assert [(len(r), len(e)) for _, r, e in answers] == [(1, 3), (1, 3), (1, 0), (0, 0)]
