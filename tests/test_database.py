"""Poolers, addresses, and which errors of the database and of Redis's file are waited out."""

import os
import shutil
import sqlite3
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from sqlalchemy import event as engine_event
from sqlalchemy import make_url, text

from platestream.runtime.private_redis import private_redis
from platestream_serve.db import database as database_module
from platestream_serve.db import schema
from platestream_serve.db.database import FILE, Database
from platestream_serve.history.search import by_text
from platestream_serve.site.definitions import Layouts
from platestream_serve.store.handler import StoreHandler
from platestream_shared.errors import Unavailable
from platestream_shared.streams.broker import Broker
from platestream_shared.streams.dead_letters import dead_letters, discard
from tests.support.basics import Process, free_port, listening, program, until
from tests.support.history import fill
from tests.support.pipeline import event, send, working
from tests.test_store import CONFIG, count, found, store

PASSWORD = "p@ss/w@rd"


@contextmanager
def pgbouncer(url, mode, log):
    """With its default settings. Yields an address whose password is written as it is."""
    server, port = make_url(url), free_port()
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name)).chmod(0o755)
        (folder / "users").write_text(f'"test" "{PASSWORD}"\n')
        (folder / "ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={server.port}\n[pgbouncer]\n"
            f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = scram-sha-256\nauth_file = {folder}/users\n"
            f"pool_mode = {mode}\ndefault_pool_size = {2 if mode == 'transaction' else 20}\n"
        )
        user = ["-u", "nobody"] if os.geteuid() == 0 else []  # it refuses to run as root
        with Process([program("pgbouncer"), *user, folder / "ini"], log):
            listening(port)
            yield f"postgresql://test:{PASSWORD}@127.0.0.1:{port}/{server.database}"


def run_sql(url, folder, statement):
    engine = Database.at(url, folder).engine
    with engine.begin() as connection:
        result = connection.execute(text(statement))
        value = result.scalar() if result.returns_rows else None
    engine.dispose()
    return value


@pytest.mark.parametrize("mode", ["session", "transaction"])
def test_replicas_write_through_pgbouncer_into_the_user_s_schema(postgres, tmp_path, mode):
    url = postgres.new_database()
    own_schema = f"ALTER DATABASE {make_url(url).database} SET search_path = own"
    run_sql(url, tmp_path, f"CREATE SCHEMA own; {own_schema}")
    events = [event("ZA123AB", n + 1, "in") for n in range(8)]
    with pgbouncer(url, mode, tmp_path / "log") as pooled, ThreadPoolExecutor(3) as pool:
        replicas = [Database.at(pooled, tmp_path) for _ in range(3)]
        list(pool.map(lambda replica: [store(replica, each) for each in events], replicas))
        with replicas[0].writing() as connection:
            assert connection.scalar(text("SHOW lock_timeout")) == "20s"
        for replica in replicas:
            replica.engine.dispose()
    assert run_sql(url, tmp_path, "SELECT count(*) FROM own.passes") == len(events)


def test_a_search_path_in_the_address_is_kept(postgres, tmp_path):
    url = postgres.new_database()
    run_sql(url, tmp_path, "CREATE SCHEMA own")
    store(database := Database.at(f"{url}?options=-csearch_path%3Down", tmp_path), event("AB1"))
    database.engine.dispose()
    assert run_sql(url, tmp_path, "SELECT count(*) FROM own.passes") == 1


@pytest.mark.parametrize(
    ("login", "user", "password"),
    [
        ("me:p@ss", "me", "p@ss"),
        ("me:p%40ss", "me", "p@ss"),
        ("me:@a:b/c?d@", "me", "@a:b/c?d@"),
        ("me@server:secret", "me@server", "secret"),
    ],
)
def test_an_at_sign_in_the_login_is_not_taken_for_the_host(tmp_path, login, user, password):
    address = f"postgresql://{login}@127.0.0.1:5/plates?application_name=a@b"
    url = Database.at(address, tmp_path).engine.url
    assert (url.username, url.password, url.host, url.port) == (user, password, "127.0.0.1", 5)
    assert (url.database, url.query) == ("plates", {"application_name": "a@b"})


def test_a_refused_statement_ends_as_a_dead_letter_that_can_be_replayed(
    database, redis, broker, caplog
):
    def rename(old, new):
        with database.writing() as connection:
            connection.execute(text(f"ALTER TABLE pictures RENAME COLUMN {old} TO {new}"))

    rename("crop", "other")
    with working(broker, ["store"], StoreHandler(broker, database, Layouts(database, CONFIG))):
        send(broker, "store", event("ZA123AB"))
        (letter,) = until(lambda: list(dead_letters(broker)))
        assert "DatabaseFault" in letter.reason
        assert "crop" in caplog.text and "ZA123AB" not in caplog.text
        rename("other", "crop")
        discard(broker, letter, replay=True)
        until(lambda: found(database))
    redis.client.flushall()


def test_a_locked_database_is_an_outage(database, monkeypatch):
    monkeypatch.setattr(database_module, "LOCK_SECONDS", 0.05)
    monkeypatch.setattr(
        database_module, "POSTGRES_LIMITS", database_module.POSTGRES_LIMITS.replace("20s", "50ms")
    )
    other = Database(database.engine.url)
    with database.writing(), pytest.raises(Unavailable, match="lock"):
        store(other, event("AB1"))
    store(other, event("AB1"))
    other.engine.dispose()


def test_a_database_that_is_being_restored_is_an_outage(database):
    with database.writing() as connection:
        schema.metadata.drop_all(connection)
        connection.execute(text("DROP TABLE alembic_version"))
    with pytest.raises(Unavailable, match="tables are gone"):
        store(database, event("AB1"))


def test_a_replica_and_a_full_disk_are_outages_on_postgresql(postgres, tmp_path):
    database = Database.at(postgres.new_database(), tmp_path)
    full = "DO $$ BEGIN RAISE disk_full; END $$"
    for statement in (full, "SET TRANSACTION READ ONLY; DELETE FROM passes"):
        with pytest.raises(Unavailable), database.writing() as connection:
            connection.exec_driver_sql(statement)
    database.engine.dispose()


def test_a_full_or_absent_file_is_an_outage_and_an_open_one_is_closed(tmp_path):
    with closing(sqlite3.connect(tmp_path / FILE)):
        (tmp_path / FILE).chmod(0o644)
    store(database := Database.at(None, tmp_path), event("AB1"))
    assert {file.stat().st_mode & 0o007 for file in tmp_path.iterdir()} == {0}

    def limit(connection, _):
        connection.execute("PRAGMA max_page_count = 1")

    database.engine.dispose()
    engine_event.listen(database.engine, "connect", limit)
    with pytest.raises(Unavailable, match="full"):
        store(database, event("AB2"))
    engine_event.remove(database.engine, "connect", limit)
    database.engine.dispose()
    shutil.move(tmp_path / FILE, tmp_path / "away")
    with pytest.raises(Unavailable):
        store(database, event("AB2"))
    assert not (tmp_path / FILE).exists()
    shutil.move(tmp_path / "away", tmp_path / FILE)
    store(database, event("AB2"))
    assert count(database, schema.passes) == 2
    database.engine.dispose()


@pytest.mark.parametrize("torn", [b"", b"*3\r\n$3\r\nSET\r\n$4\r\nto"])
def test_the_private_redis_starts_after_a_power_cut_with_what_reached_the_disk(tmp_path, torn):
    with private_redis(tmp_path) as (url, server):
        Broker(url).redis.set("kept", b"ends in a zero\0")
        server.process.kill()
        server.process.wait()
    (file,) = tmp_path.rglob("*.incr.aof")
    file.write_bytes(file.read_bytes() + torn + bytes(3_000_000))
    with private_redis(tmp_path) as (url, _):
        assert Broker(url).redis.getdel("kept") == b"ends in a zero\0"
    assert not any(b"kept" in file.read_bytes() for file in tmp_path.rglob("*.aof"))


def test_postgresql_reads_only_the_newest_passes_for_a_short_search(postgres, tmp_path):
    database = Database.at(postgres.new_database(), tmp_path)
    fill(database, 4000)
    with database.reading() as connection:
        for wanted in [
            ("ZX", "partial"),
            ("QJ", "partial"),
            ("K?1*", "exact"),
            ("2X*", "look-alike"),
        ]:
            query, by = by_text(*wanted)
            page = query.order_by(by.c.first_seen.desc(), by.c.id.desc()).limit(50)
            sql = page.compile(database.engine, compile_kwargs={"literal_binds": True})
            plan = connection.exec_driver_sql(f"EXPLAIN {sql}").scalars().all()
            assert "using passes_by_time" in "".join(plan), wanted
    database.engine.dispose()
