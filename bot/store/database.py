"""The connection, its migrations, and the threads that keep SQL off the event loop."""

import asyncio
import fcntl
import functools
import os
import secrets
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.util import CommandError
from sqlalchemy import URL, Connection, Engine, Table, create_engine, event, make_url, text
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, DBAPIError, SQLAlchemyError

from bot import redact
from bot.errors import InputError
from bot.store.tables import probe

P = ParamSpec("P")
R = TypeVar("R")
SETTING = "WHYPENDING_DATABASE_URL"
_MIGRATION_LOCK = 0x77687970  # arbitrary: "whyp"
_POSTGRES_CONNECTIONS = 4


class StoreError(Exception):
    """The database did not answer. The work can be tried again."""


class Database:
    def __init__(self, url: str) -> None:
        """Connects and migrates. Raises InputError when that cannot be done."""
        address = _address(url)
        self.is_sqlite = address.get_backend_name() == "sqlite"
        self._engine = _sqlite(address) if self.is_sqlite else _postgres(address)
        self._threads = ThreadPoolExecutor(1 if self.is_sqlite else _POSTGRES_CONNECTIONS, "store")
        self._presence: int | None = None
        try:
            self._migrate()
        except (SQLAlchemyError, CommandError) as error:
            self.close()
            cause = "a newer release has migrated it" if isinstance(error, CommandError) else _cause(error)
            raise InputError(f"cannot use {redact.text(url)}: {cause}", SETTING) from error

    def attend(self) -> bool:
        """Registers this process as a worker. True when it is surely the only one, so that every lease is dead."""
        if not self.is_sqlite:
            return False
        self._presence = os.open(f"{self._engine.url.database}-lock", os.O_CREAT | os.O_RDWR, 0o600)
        try:
            fcntl.flock(self._presence, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        finally:
            fcntl.flock(self._presence, fcntl.LOCK_SH)
        return True

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        self._engine.dispose()
        if self._presence is not None:
            os.close(self._presence)
            self._presence = None

    async def run(self, work: Callable[[Connection], R]) -> R:
        return await asyncio.get_running_loop().run_in_executor(self._threads, self._transact, work)

    def _transact(self, work: Callable[[Connection], R]) -> R:
        try:
            with self._engine.begin() as connection:
                return work(connection)
        except SQLAlchemyError as error:
            raise StoreError(_cause(error)) from error

    def _migrate(self) -> None:
        config = Config()
        config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
        with self._engine.begin() as connection:
            if not self.is_sqlite:
                connection.execute(text("SELECT pg_advisory_xact_lock(:key)"), {"key": _MIGRATION_LOCK})
            config.attributes["connection"] = connection
            command.upgrade(config, "head")


def inspect(url: str) -> str:
    """Describes the database, without creating or migrating it. Raises InputError when it cannot be used."""
    address = _address(url)
    is_sqlite = address.get_backend_name() == "sqlite"
    if is_sqlite and not (file := Path(address.database or "")).exists():
        if not os.access(file.parent, os.W_OK):
            raise InputError(f"cannot create {file}: its folder is missing or not writable", SETTING)
        return f"{file.absolute()} will be created"
    engine = create_engine(address) if is_sqlite else _postgres(address)
    try:
        with engine.connect() as connection:
            revision = MigrationContext.configure(connection).get_current_revision()
    except SQLAlchemyError as error:
        raise InputError(f"cannot use {redact.text(url)}: {_cause(error)}", SETTING) from error
    finally:
        engine.dispose()
    return f"{redact.text(url)}, " + (f"schema {revision}" if revision else "empty")


def transaction(
    work: Callable[Concatenate[Connection, P], R],
) -> Callable[Concatenate[Database, P], Coroutine[Any, Any, R]]:
    """Makes `work(connection, ...)` into `await work(database, ...)`, run as one transaction."""

    @functools.wraps(work)
    async def run(database: Database, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return await database.run(lambda connection: work(connection, *args, **kwargs))

    return run


def insert(connection: Connection, table: Table) -> sqlite.Insert | postgresql.Insert:
    """An INSERT that can take ON CONFLICT."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


def insert_new(connection: Connection, table: Table, **values: Any) -> bool:
    """False when the row was there already."""
    statement = insert(connection, table).on_conflict_do_nothing().returning(*table.primary_key)
    return connection.execute(statement, values).first() is not None


@transaction
def ping(connection: Connection) -> None:
    """Writes about as much as an answer does: a full disk or a read-only database can still be read."""
    filler = {"filler": secrets.token_hex(8192)}
    row = insert(connection, probe).values(id="readyz", **filler)
    connection.execute(row.on_conflict_do_update(index_elements=["id"], set_=filler))


def _address(url: str) -> URL:
    wanted = InputError("expected sqlite:///FILE or postgresql://USER:PASSWORD@HOST/DATABASE", SETTING)
    try:
        address = make_url(url)
    except (ArgumentError, ValueError):
        raise wanted from None
    if address.get_backend_name() in ("postgres", "postgresql"):
        return address.set(drivername="postgresql+psycopg")
    if address.get_backend_name() != "sqlite" or address.database in (None, "", ":memory:"):
        raise wanted
    return address.set(drivername="sqlite")


def _sqlite(address: URL) -> Engine:
    engine = create_engine(address, connect_args={"timeout": 10}, hide_parameters=True, pool_reset_on_return=None)

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: Any) -> None:
        connection.isolation_level = None
        connection.execute("PRAGMA journal_mode=WAL")
        connection.execute("PRAGMA synchronous=NORMAL")

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        # Stands in for FOR UPDATE, and makes a migration atomic: the driver would not wrap its DDL.
        connection.exec_driver_sql("BEGIN IMMEDIATE")

    return engine


def _postgres(address: URL) -> Engine:
    options = {"connect_timeout": 5, "tcp_user_timeout": 10_000, "prepare_threshold": None}
    return create_engine(
        address, connect_args=options, pool_size=_POSTGRES_CONNECTIONS, pool_pre_ping=True, hide_parameters=True
    )


def _cause(error: Exception) -> str:
    return redact.text(str(error.orig if isinstance(error, DBAPIError) else error).partition("\n")[0])
