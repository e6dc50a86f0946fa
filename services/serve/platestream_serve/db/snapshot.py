"""Every row of a database at one moment, and those rows into an empty database of either kind.

The tables are those that the database has, not those of `schema`, so that an older release's
database is copied as it is. JSON stays text, which keeps SQL's null apart from JSON's.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psycopg
from alembic import command
from alembic.migration import MigrationContext
from sqlalchemy import (
    JSON,
    URL,
    Connection,
    Engine,
    LargeBinary,
    MetaData,
    Table,
    Text,
    cast,
    create_engine,
    exc,
    func,
    inspect,
    select,
)

from platestream_serve.db.database import Database, migration_settings
from platestream_serve.db.failures import words_of
from platestream_serve.db.schema import metadata
from platestream_shared.errors import SetupError

ROWS_AT_ONCE, PICTURES_AT_ONCE = 2000, 20
VERSION_TABLE = "alembic_version"
type Rows = Sequence[Sequence[Any]]


class Snapshot:
    """Writers go on meanwhile, and it sees nothing of what they write."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        revision = MigrationContext.configure(connection).get_current_revision()
        if revision is None:
            raise SetupError("the database is empty: platestream has never run on it")
        self.revision = int(revision)
        self.tables = _tables_of(connection)

    def batches(self, table: Table) -> Iterator[Rows]:
        columns = [cast(c, Text) if isinstance(c.type, JSON) else c for c in table.c]
        size = PICTURES_AT_ONCE if holds_pictures(table) else ROWS_AT_ONCE
        query = select(*columns).execution_options(yield_per=size)
        for rows in self._connection.execute(query).partitions():
            yield [tuple(row) for row in rows]


@contextmanager
def snapshot_of(database: Database) -> Iterator[Snapshot]:
    with _explained(), database.engine.connect() as connection:
        if database.file:
            connection.exec_driver_sql("BEGIN")
        else:
            connection.execution_options(isolation_level="REPEATABLE READ")
            # A slow disk under the backup may leave it idle for long.
            connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
        yield Snapshot(connection)


def holds_pictures(table: Table) -> bool:
    return any(isinstance(column.type, LargeBinary) for column in table.c)


def require_empty(database: Database) -> None:
    with _explained(), database.engine.connect() as connection:
        if inspect(connection).has_table(VERSION_TABLE):
            name = database.engine.url.database
            raise SetupError(f"the database {name!r} is in use: give --database an empty one")


class Loader:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.tables = _tables_of(connection)

    def load(self, table: Table, columns: list[str], batches: Iterable[Rows]) -> None:
        quote = self._connection.dialect.identifier_preparer.quote
        target = f"{quote(table.name)} ({', '.join(quote(table.c[c].name) for c in columns)})"
        if self._connection.dialect.name == "sqlite":
            statement = f"INSERT INTO {target} VALUES ({', '.join('?' * len(columns))})"
            for rows in batches:
                self._connection.exec_driver_sql(statement, [tuple(row) for row in rows])
            return
        driver: Any = self._connection.connection.driver_connection
        with driver.cursor().copy(f"COPY {target} FROM STDIN") as copy:
            for rows in batches:
                for row in rows:
                    copy.write_row(row)
        if (serial := table.autoincrement_column) is not None:
            sequence = func.pg_get_serial_sequence(quote(table.name), serial.name)
            self._connection.execute(select(func.setval(sequence, func.max(serial))))


@contextmanager
def loading(database: Database, revision: int) -> Iterator[Loader]:
    """Into tables of this revision. After a failure PostgreSQL is empty again.

    SQLite's file must then be thrown away: it is written without a journal, which would take
    as much room again.
    """
    engine = _unjournalled(database.file) if database.file else database.engine
    try:
        with _explained(), engine.begin() as connection:
            settings = migration_settings()
            settings.attributes["connection"] = connection
            command.upgrade(settings, str(revision))
            yield Loader(connection)
            if not database.file:  # until it has statistics, it plans as for empty tables
                connection.exec_driver_sql("ANALYZE")
    finally:
        engine.dispose()


def _unjournalled(file: Path) -> Engine:
    engine = create_engine(URL.create("sqlite", database=str(file)), hide_parameters=True)
    with engine.connect() as connection:  # the pool lends this same one out again
        connection.exec_driver_sql("PRAGMA journal_mode = OFF")
    return engine


def _tables_of(connection: Connection) -> list[Table]:
    """Each after those that it refers to. Another program's tables are left alone."""
    (found := MetaData()).reflect(connection, only=lambda name, _: name in metadata.tables)
    return found.sorted_tables


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except exc.DBAPIError as error:
        raise SetupError(f"the database: {words_of(error)}") from None
    except psycopg.Error as error:  # COPY goes past SQLAlchemy. Later lines may quote a row.
        raise SetupError(f"the database: {str(error).splitlines()[0]}") from None
