"""Opens and migrates the database, SQLite or PostgreSQL, and provides transactions."""

import asyncio
import copy
from collections.abc import AsyncIterator, Collection, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any, Self
from urllib.parse import parse_qsl, urlencode, urlsplit

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from alembic.util import CommandError
from sqlalchemy import URL, Connection, event, exc
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine, create_async_engine

from storage.errors import StorageError, UserError

MIGRATIONS = Path(__file__).with_name("migrations")
_WRITE_LOCK_ID = 0x72756E636D70
_POSTGRESQL = ("postgres", "postgresql", "postgresql+asyncpg", "postgresql+psycopg", "postgresql+psycopg2")
# These SQLSTATE classes mean a lost connection, a conflict, exhausted resources, a shutdown or an I/O error.
_TRANSIENT_SQLSTATES = ("08", "25", "40", "53", "57", "58")


class Database:
    def __init__(self, url: str) -> None:
        self.path = database_path(url)
        """The path of the SQLite file, or None for PostgreSQL."""
        self._engine = _sqlite(self.path) if self.path else _postgresql(url)
        # SQLite waits for its lock by polling, so without this queue a busy import would starve a command.
        self._writer = asyncio.Lock()
        self._hidden: frozenset[str] = frozenset()

    def hiding(self, projects: Collection[str]) -> Self:
        """Return a view of this database in which queries on runs leave out these projects."""
        view = copy.copy(self)
        view._hidden = frozenset(projects)
        return view

    @asynccontextmanager
    async def read(self) -> AsyncIterator[AsyncConnection]:
        """Open a read transaction, which sees one consistent snapshot."""
        async with self._transaction(
            "BEGIN" if self.path else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
        ) as one:
            yield one

    @asynccontextmanager
    async def write(self) -> AsyncIterator[AsyncConnection]:
        """Open a transaction that holds the write lock of all replicas, so that a check and its write are
        atomic.

        Keep it short, and never wait for Slack or a worker inside it.
        """
        start = "BEGIN IMMEDIATE" if self.path else f"SELECT pg_advisory_xact_lock({_WRITE_LOCK_ID})"
        async with self._writer, self._transaction(start) as connection:
            yield connection

    @asynccontextmanager
    async def write_unlocked(self) -> AsyncIterator[AsyncConnection]:
        """Open a transaction for rows that nothing else touches. On PostgreSQL it skips the write lock."""
        async with self.write() if self.path else self._transaction("SELECT 1") as connection:
            yield connection

    async def is_current(self) -> bool:
        """Return whether the schema is the one that this release uses."""
        async with self.read() as connection:
            revision = await connection.run_sync(
                lambda sync: MigrationContext.configure(sync).get_current_revision()
            )
        return revision == ScriptDirectory(MIGRATIONS).get_current_head()

    async def copy_file(self, path: Path) -> None:
        """Copy a SQLite database to a file as it is, whatever its schema."""
        with _translate_outages():
            async with self._engine.connect() as connection:
                await connection.exec_driver_sql("VACUUM INTO ?", (str(path),))

    async def close(self) -> None:
        await self._engine.dispose()

    @asynccontextmanager
    async def _transaction(self, start: str) -> AsyncIterator[AsyncConnection]:
        with _translate_outages():
            async with self._engine.begin() as connection:
                await connection.execution_options(hidden_projects=self._hidden)
                await connection.exec_driver_sql(start)
                yield connection


def hidden_from(connection: AsyncConnection) -> frozenset[str]:
    """Return the projects that this connection must not show."""
    assert connection.sync_connection
    return frozenset(connection.sync_connection.get_execution_options()["hidden_projects"])


def database_path(url: str) -> Path | None:
    if url.partition("://")[0] in _POSTGRESQL:
        return None
    scheme, _, path = url.partition(":///")
    if scheme not in ("sqlite", "sqlite+aiosqlite") or path in ("", ":memory:"):
        raise UserError(
            "bad_setting",
            "DATABASE_URL must name a SQLite file, as in sqlite:///runcompare.db, or start with postgresql://.",
        )
    return Path(path)


def describe(url: str) -> str:
    """Return the database's location for use in messages, without its password."""
    if path := database_path(url):
        return str(path)
    return url.rpartition("@")[2].rpartition("://")[2].partition("?")[0] or "the local PostgreSQL"


@asynccontextmanager
async def open_database(url: str, *, migrate: bool = True) -> AsyncIterator[Database]:
    """Open the database and migrate it.

    With `migrate=False` the schema is left alone, so the release that wrote it can still open it. See
    `Database.is_current`.
    """
    database, where = Database(url), describe(url)
    try:
        try:
            if database.path:
                database.path.parent.mkdir(parents=True, exist_ok=True)
            # The write lock makes replicas that start together migrate one at a time.
            async with database.write() as connection:
                if migrate:
                    await connection.run_sync(_migrate)
        except (OSError, exc.DBAPIError, StorageError) as error:
            cause = getattr(error, "orig", None) or getattr(error, "strerror", None) or error
            raise UserError(
                "bad_setting", f"The database at {where} cannot be opened ({cause}). Check DATABASE_URL."
            ) from None
        except CommandError:
            raise UserError(
                "bad_setting", f"The database at {where} was written by a newer runcompare. Upgrade this one."
            ) from None
        yield database
    finally:
        await database.close()


@contextmanager
def _translate_outages() -> Iterator[None]:
    try:
        yield
    except exc.DBAPIError as error:
        state, name = getattr(error.orig, "sqlstate", None) or "", getattr(error.orig, "sqlite_errorname", "")
        lost = error.connection_invalidated or isinstance(error, exc.InterfaceError)
        if (
            lost
            or state.startswith(_TRANSIENT_SQLSTATES)
            or name.startswith(("SQLITE_BUSY", "SQLITE_FULL", "SQLITE_IOERR"))
        ):
            raise StorageError(
                name or state or "the connection was lost", full=name == "SQLITE_FULL" or state == "53100"
            ) from None
        raise
    except (ConnectionError, exc.TimeoutError, TimeoutError) as error:
        raise StorageError(type(error).__name__) from None


def _sqlite(path: Path) -> AsyncEngine:
    url = URL.create("sqlite+aiosqlite", database=str(path))
    # Parameters hold item text, which must stay out of error messages and the log.
    engine = create_async_engine(url, connect_args={"timeout": 30}, hide_parameters=True)
    event.listen(engine.sync_engine, "connect", _configure)
    return engine


def _configure(connection: Any, _record: Any) -> None:
    # The driver would start transactions late and leave schema changes outside them.
    connection.isolation_level = None
    cursor = connection.cursor()
    for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
        cursor.execute(f"PRAGMA {pragma}")
    cursor.close()


def _postgresql(url: str) -> AsyncEngine:
    import asyncpg

    async def connect() -> Any:
        try:
            # asyncpg handles options such as sslmode itself, but would pass channel_binding to the server.
            options = [pair for pair in parse_qsl(urlsplit(url).query) if pair[0] != "channel_binding"]
            dsn = f"postgresql://{url.partition('://')[2].partition('?')[0]}?{urlencode(options)}"
            connection = await asyncpg.connect(dsn, timeout=10, command_timeout=120)
            # A replica that freezes while it holds the write lock must not block the others.
            await connection.execute("SET idle_in_transaction_session_timeout = '30s'")
        except ValueError:
            raise StorageError("its address is malformed") from None
        except (OSError, asyncpg.PostgresError, asyncpg.InterfaceError) as error:
            raise StorageError(str(error) or type(error).__name__) from None
        return connection

    return create_async_engine(
        "postgresql+asyncpg://",
        async_creator=connect,
        hide_parameters=True,
        pool_pre_ping=True,
        max_overflow=5,
    )


def _migrate(connection: Connection) -> None:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, "head")
