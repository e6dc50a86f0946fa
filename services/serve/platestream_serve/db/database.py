"""SQLite or PostgreSQL: connections, transactions, migrations, and the room that is left."""

import logging
import math
import re
import shutil
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from sqlalchemy import URL, Connection, create_engine, event, exc, inspect, make_url, text

from platestream_serve.db import locks
from platestream_serve.db.failures import DatabaseFault, is_outage, words_of
from platestream_shared.errors import SetupError, Unavailable, explained

if TYPE_CHECKING:
    from alembic.config import Config as AlembicConfig

log = logging.getLogger(__name__)

FILE = "platestream.sqlite"
SPARE_BYTES = 1000 * 10**6
"""Pictures stop when the disk has this much left, which still holds a million passes."""
NEARLY_FULL, SIZE_SECONDS = 0.9, 5.0
SQLITE_SIZE = (
    "SELECT (page_count - freelist_count) * page_size "
    "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
)
LOCK_SECONDS, JOURNAL_SECONDS = 20, 1
CONTENDED_PAUSE = 0.005
MESSAGES_AT_ONCE = 8
ISOLATION = "READ COMMITTED"
"""Whatever the server's default, a writer must see what a lock's last holder has written."""
SQLITE_SETTINGS = (
    "journal_mode = WAL",
    "synchronous = FULL",
    "foreign_keys = ON",
    "secure_delete = ON",
)
POSTGRES_SETTINGS = {
    "connect_timeout": 5,
    "tcp_user_timeout": 15_000,
    "keepalives_idle": 10,
}
"""The address may give others."""
# A writer that was cut off must not keep the others' locks. The limits are set for each
# transaction, because a pooler such as PgBouncer passes on no settings of a connection.
POSTGRES_LIMITS = (
    "SET LOCAL idle_in_transaction_session_timeout = '30s'; "
    f"SET LOCAL lock_timeout = '{LOCK_SECONDS}s'"
)
_AT_SIGN_IN_LOGIN = re.compile(r"@(?=(?:(?!\?\w+=).)*@)")
"""One that has another between it and the query, so the host does not begin there."""
_migrating = threading.Lock()  # Alembic keeps its context in a global


class Database:
    def __init__(self, url: URL, gigabytes: float | None = None, *, polled: bool = False) -> None:
        """One that is `polled` is only read, and several times a second. That spares it the
        round trips for transactions, and for checking that a connection is alive.
        """
        self._gigabytes, self._migrated = gigabytes, False
        self._bytes_used, self._measured = 0, -math.inf
        self.file = Path(url.database or "") if url.drivername == "sqlite" else None
        postgres_isolation = "AUTOCOMMIT" if polled else ISOLATION
        self.engine = create_engine(
            url,
            hide_parameters=True,  # errors would quote plates
            pool_pre_ping=not (self.file or polled),
            isolation_level=None if self.file else postgres_isolation,
            max_overflow=40 if self.file else 10,
            connect_args={"timeout": LOCK_SECONDS} if self.file else _postgres_settings(url),
        )
        self._transactional = self.engine
        if polled and not self.file:  # it may still be the first to find the tables out of date
            self._transactional = self.engine.execution_options(isolation_level=ISOLATION)
        if self.file:
            event.listen(self.engine, "do_connect", _open_without_creating)
            event.listen(self.engine, "connect", _set_up_sqlite)

    @classmethod
    def at(
        cls,
        url: str | None,
        data_dir: Path,
        gigabytes: float | None = None,
        *,
        must_exist: bool = False,
    ) -> Self:
        if url:
            if not url.startswith(("postgresql://", "postgres://", "postgresql+psycopg://")):
                raise SetupError("the database's address must begin with postgresql://")
            try:
                parsed = make_url(_AT_SIGN_IN_LOGIN.sub("%40", url))
                return cls(parsed.set(drivername="postgresql+psycopg"), gigabytes)
            except exc.ArgumentError, ValueError:  # its text may quote the password
                raise SetupError("the database's address cannot be parsed") from None
        if must_exist and not (data_dir / FILE).exists():
            raise SetupError(f"{data_dir}: it holds no database; give --data-dir or --database")
        with explained(data_dir):
            data_dir.mkdir(0o700, parents=True, exist_ok=True)
            (data_dir / FILE).touch(0o600)
            for file in data_dir.glob(f"{FILE}*"):  # a copy of a backup may be open to all
                with suppress(FileNotFoundError, PermissionError):
                    file.chmod(file.stat().st_mode & ~0o007)
        return cls(URL.create("sqlite", database=str(data_dir.resolve() / FILE)), gigabytes)

    def migrate(self) -> None:
        """Bring the tables up to date. Any number of processes may do so at once.

        A release has one migration, which only adds, so the next release's tables serve too.
        """
        from alembic import command, util
        from alembic.migration import MigrationContext

        settings = migration_settings()
        head = latest_revision()

        def up_to_date(connection: Connection) -> bool:
            revision = MigrationContext.configure(connection).get_current_revision()
            return revision in (str(head), str(head + 1))

        # Without the lock first: a worker that starts must not wait behind an import.
        with self._transaction(migrating=True) as connection:
            self._migrated = up_to_date(connection)
        if self._migrated:
            return
        with _migrating, self._transaction(migrating=True) as connection:
            self._lock(connection)
            settings.attributes["connection"] = connection
            try:
                if not up_to_date(connection):
                    command.upgrade(settings, "head")
            except util.CommandError:
                raise Unavailable("the database: a much later release has written it") from None
        self._migrated = True

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        if not self._migrated:
            self.migrate()
        with self._transaction() as connection:
            yield connection

    @contextmanager
    def writing(self, about: locks.Locks | None = None) -> Iterator[Connection]:
        """What it has read under these locks stays true until it ends. Without any, it is alone.

        On SQLite it is always alone.
        """
        with self.reading() as connection:
            if self.file or about is None:
                self._lock(connection)
                yield connection
                return
            sharing = f"SELECT pg_advisory_xact_lock_shared({locks.EVERYTHING})"
            own = [locks.waiting_for(about)] if about else []
            connection.exec_driver_sql("; ".join([POSTGRES_LIMITS, sharing, *own]))
            with locks.holding(connection, about):
                yield connection

    def write[Outcome](
        self, work: Callable[[Connection], Outcome], about: locks.Locks = locks.NONE
    ) -> Outcome:
        """For work that may find that it needs more locks, and then has to begin again."""
        deadline = time.monotonic() + LOCK_SECONDS
        while True:
            try:
                with self.writing(about) as connection:
                    return work(connection)
            except locks.LockConflict as error:
                if time.monotonic() > deadline:
                    raise
                about |= error.wanted
                time.sleep(0 if error.wanted else CONTENDED_PAUSE)

    def in_transactions[Item](self, messages: Sequence[Item]) -> list[Sequence[Item]]:
        """Where writers go side by side, each takes a few, so that they seldom meet."""
        size = MESSAGES_AT_ONCE if not self.file else max(1, len(messages))
        return [messages[start : start + size] for start in range(0, len(messages), size)]

    def has_room(self, connection: Connection) -> bool:
        if self.file and shutil.disk_usage(self.file.parent).free < SPARE_BYTES:
            return False
        if not self._gigabytes:
            return True
        # PostgreSQL looks at each of its files to answer, which is too slow for every pass.
        if self.file or time.monotonic() - self._measured > SIZE_SECONDS:
            size = SQLITE_SIZE if self.file else "SELECT pg_database_size(current_database())"
            self._bytes_used = connection.execute(text(size)).scalar_one()
            self._measured = time.monotonic()
        return self._bytes_used < NEARLY_FULL * self._gigabytes * 10**9

    def clock(self) -> float:
        """PostgreSQL's, in seconds since 1970."""
        with self.reading() as connection:
            return float(connection.scalar(text("SELECT extract(epoch FROM clock_timestamp())")))

    def wipe_journal(self) -> bool:
        """SQLite's journal still holds the pages of what was just deleted.

        Returns false if a long read is in the way. Writers wait meanwhile, so it gives up soon.
        """
        if not self.file:
            return True
        with self.reading() as connection:
            connection.exec_driver_sql(f"PRAGMA busy_timeout = {JOURNAL_SECONDS * 1000}")
            try:
                busy = connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
            finally:
                connection.exec_driver_sql(f"PRAGMA busy_timeout = {LOCK_SECONDS * 1000}")
        return not busy

    @contextmanager
    def _transaction(self, *, migrating: bool = False) -> Iterator[Connection]:
        """While the tables cannot be brought up to date, no message is at fault, so all wait."""
        try:
            with (self._transactional if migrating else self.engine).begin() as connection:
                yield connection
        except exc.TimeoutError:
            raise Unavailable("the database: all its connections are busy") from None
        except exc.IntegrityError, exc.DataError:
            raise
        except exc.DBAPIError as error:
            if migrating or is_outage(error):
                raise Unavailable(f"the database: {words_of(error)}") from None
            if self._is_blank():
                raise Unavailable("the database: its tables are gone") from None
            log.error("the database refuses a statement: %s", words_of(error))
            raise DatabaseFault(words_of(error)) from None

    def _is_blank(self) -> bool:
        """As it is for a while when a backup is restored."""
        with suppress(exc.SQLAlchemyError):
            return not inspect(self.engine).has_table("alembic_version")
        return False

    def _lock(self, connection: Connection) -> None:
        alone = f"{POSTGRES_LIMITS}; SELECT pg_advisory_xact_lock({locks.EVERYTHING})"
        connection.exec_driver_sql("BEGIN IMMEDIATE" if self.file else alone)


def migration_settings() -> AlembicConfig:
    from alembic.config import Config

    folder = str(Path(__file__).with_name("migrations"))
    settings = Config()
    settings.set_main_option("script_location", folder.replace("%", "%%"))
    return settings


def latest_revision() -> int:
    from alembic.script import ScriptDirectory

    return int(ScriptDirectory.from_config(migration_settings()).get_current_head() or 0)


def _postgres_settings(url: URL) -> dict[str, object]:
    unset = {name: value for name, value in POSTGRES_SETTINGS.items() if name not in url.query}
    # Behind a pooler, the next transaction may get a server that has not prepared the statement.
    return {**unset, "prepare_threshold": None}


def _open_without_creating(
    _dialect: object, _record: object, arguments: list[str], settings: dict[str, Any]
) -> Any:
    """A file that has gone is waited for. An empty one in its place would hide the loss."""
    return sqlite3.connect(f"{Path(arguments[0]).as_uri()}?mode=rw", uri=True, **settings)


def _set_up_sqlite(connection: Any, _: object) -> None:
    connection.isolation_level = None  # transactions begin where this module says
    for setting in SQLITE_SETTINGS:
        connection.execute(f"PRAGMA {setting}")
