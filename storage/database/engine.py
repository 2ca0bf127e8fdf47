"""Opens and migrates the database, SQLite or PostgreSQL, and provides transactions."""

import asyncio
import copy
import sqlite3
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field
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

from storage.database.viewer import Viewer
from storage.errors import StorageError, UserError

MIGRATIONS = Path(__file__).with_name("migrations")
_WRITE_LOCK_ID = 0x72756E636D70
_POSTGRESQL = ("postgres", "postgresql", "postgresql+asyncpg", "postgresql+psycopg", "postgresql+psycopg2")
# These mean a lost connection, a conflict, exhausted resources, a lock's timeout, a shutdown or an I/O error.
_TRANSIENT_SQLSTATES = ("08", "25", "40", "53", "55P03", "57", "58")
LOCK_WAIT_S = 10
"""How long a write waits in this process's queue once that stands still, and then for another process."""
_GIVES_WAY_S = 0.25
_SHRINK_A_LITTLE = "PRAGMA incremental_vacuum(250);"
_CAN_SHRINK = "SELECT auto_vacuum > 0 AND freelist_count > 0 FROM pragma_auto_vacuum, pragma_freelist_count"


@dataclass
class _Shared:
    """What all views of a database have in common."""

    # SQLite waits for its lock by polling, so without this queue a busy import would starve a command.
    writer: asyncio.Lock = field(default_factory=asyncio.Lock)
    bulk_writer: asyncio.Lock = field(default_factory=asyncio.Lock)
    quick_work: set[asyncio.Future[None]] = field(default_factory=set)
    full_at: float | None = None
    began_at: float = 0
    """When a write last got the lock."""


class Database:
    def __init__(self, url: str) -> None:
        self.path = database_path(url)
        """The path of the SQLite file, or None for PostgreSQL."""
        self.viewer = Viewer()
        self._engine = _sqlite(self.path) if self.path else _postgresql(url)
        self._shared = _Shared()

    def seen_by(self, viewer: Viewer) -> Self:
        """Return a view of this database in which queries find only what the viewer may see."""
        view = copy.copy(self)
        view.viewer = viewer
        return view

    def was_full_within(self, seconds: float) -> bool:
        """Tell whether a write has lately failed for lack of space, with nothing freed since."""
        return self._shared.full_at is not None and time.monotonic() - self._shared.full_at < seconds

    @asynccontextmanager
    async def read(self) -> AsyncIterator[AsyncConnection]:
        """Open a read transaction, which sees one consistent snapshot."""
        async with self._transaction(
            "BEGIN" if self.path else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
        ) as one:
            yield one

    @asynccontextmanager
    async def write(self, *, patient: bool = False) -> AsyncIterator[AsyncConnection]:
        """Open a transaction that holds the write lock of all replicas, so that a check and its write are
        atomic.

        Keep it short, and never wait for Slack or a worker inside it. With `patient`, it waits for another
        replica for as long as a migration takes.
        """
        start = ["BEGIN IMMEDIATE" if self.path else f"SELECT pg_advisory_xact_lock({_WRITE_LOCK_ID})"]
        start[:0] = ["SET LOCAL lock_timeout = 0"] if patient and not self.path else []
        await self._queue_for_writer()
        try:
            async with self._transaction(*start) as connection:
                self._shared.began_at = time.monotonic()
                yield connection
        finally:
            self._shared.writer.release()

    async def _queue_for_writer(self) -> None:
        """Wait for as long as the queue moves, because a busy database is not a locked one."""
        loop = asyncio.get_running_loop()
        timer: asyncio.TimerHandle

        def give_up_if_stuck() -> None:
            nonlocal timer
            if (left_s := self._shared.began_at + LOCK_WAIT_S - time.monotonic()) > 0:
                timer = loop.call_later(left_s, give_up_if_stuck)
            else:
                deadline.reschedule(loop.time())

        timer = loop.call_later(LOCK_WAIT_S, give_up_if_stuck)
        try:
            async with asyncio.timeout(None) as deadline:
                await self._shared.writer.acquire()
        except TimeoutError:
            raise StorageError("other writes are waiting for it", locked=True) from None
        finally:
            timer.cancel()

    @asynccontextmanager
    async def write_unlocked(self) -> AsyncIterator[AsyncConnection]:
        """Open a transaction for rows that nothing else touches. On PostgreSQL it skips the write lock."""
        async with self.write() if self.path else self._transaction("SELECT 1") as connection:
            yield connection

    @asynccontextmanager
    async def bulk_turn(self) -> AsyncIterator[None]:
        """Take a turn for one of many writes. Turns come one at a time, and give way to quick work."""
        async with self._shared.bulk_writer:
            if self._shared.quick_work:
                await asyncio.wait(self._shared.quick_work, timeout=_GIVES_WAY_S)
            yield

    @contextmanager
    def quick_work(self) -> Iterator[None]:
        ended: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._shared.quick_work.add(ended)
        try:
            yield
        finally:
            self._shared.quick_work.remove(ended)
            ended.set_result(None)

    async def give_back_space(self) -> None:
        """Shrink SQLite's file, and empty its write-ahead log, which still holds the deleted text.

        A file that an earlier release created keeps its size, and uses the free pages again.
        """
        while self.path and await self._outside_a_transaction(_SHRINK_A_LITTLE):
            pass
        self._shared.full_at = None

    async def empty_log(self) -> None:
        if self.path:
            await self._outside_a_transaction("")

    async def _outside_a_transaction(self, script: str) -> bool:
        """Run a script, move the write-ahead log into the file, and return whether it can shrink further."""
        async with self._shared.writer, self._engine.connect() as connection:
            driver: Any = (await connection.get_raw_connection()).driver_connection
            with _translate_outages():
                try:
                    # A long reader, such as a backup, keeps the log in use. Writes must not wait for that.
                    await driver.executescript(
                        f"PRAGMA busy_timeout = 200; {script} PRAGMA wal_checkpoint(TRUNCATE);"
                    )
                finally:
                    await driver.executescript(f"PRAGMA busy_timeout = {LOCK_WAIT_S * 1000};")
                ((can_shrink,),) = await driver.execute_fetchall(_CAN_SHRINK)
        return bool(can_shrink)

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
    async def _transaction(self, *start: str) -> AsyncIterator[AsyncConnection]:
        try:
            with _translate_outages():
                async with self._engine.begin() as connection:
                    await connection.execution_options(viewer=self.viewer)
                    for statement in start:
                        await connection.exec_driver_sql(statement)
                    yield connection
        except StorageError as outage:
            if outage.full:
                self._shared.full_at = time.monotonic()
            raise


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
            async with database.write(patient=True) as connection:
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
    except (exc.DBAPIError, sqlite3.Error) as error:
        cause = getattr(error, "orig", error)
        state, name = getattr(cause, "sqlstate", None) or "", getattr(cause, "sqlite_errorname", "")
        lost = getattr(error, "connection_invalidated", False) or isinstance(error, exc.InterfaceError)
        if (
            lost
            or state.startswith(_TRANSIENT_SQLSTATES)
            or name.startswith(("SQLITE_BUSY", "SQLITE_FULL", "SQLITE_IOERR"))
        ):
            raise StorageError(
                name or state or "the connection was lost",
                full=name in ("SQLITE_FULL", "SQLITE_IOERR_SHMSIZE") or state == "53100",
                locked=name.startswith("SQLITE_BUSY") or state == "55P03",
            ) from None
        raise
    except (ConnectionError, exc.TimeoutError, TimeoutError) as error:
        raise StorageError(type(error).__name__) from None


def _sqlite(path: Path) -> AsyncEngine:
    url = URL.create("sqlite+aiosqlite", database=str(path))
    # Parameters hold item text, which must stay out of error messages and the log.
    engine = create_async_engine(url, connect_args={"timeout": LOCK_WAIT_S}, hide_parameters=True)
    event.listen(engine.sync_engine, "connect", _configure)
    return engine


def _configure(connection: Any, _record: Any) -> None:
    # The driver would start transactions late and leave schema changes outside them.
    connection.isolation_level = None
    cursor = connection.cursor()
    cursor.execute("PRAGMA page_count")
    # Only a new file can be made able to shrink.
    for_new_file = [] if cursor.fetchone()[0] else ["auto_vacuum = INCREMENTAL"]
    for pragma in (*for_new_file, "journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
        cursor.execute(f"PRAGMA {pragma}")
    cursor.execute("PRAGMA secure_delete = ON")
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
            await connection.execute(
                f"SET idle_in_transaction_session_timeout = '30s'; SET lock_timeout = '{LOCK_WAIT_S}s'"
            )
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
