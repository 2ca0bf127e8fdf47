"""Opens the database, brings it up to date, and hands out transactions."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, Connection, event
from sqlalchemy.exc import DatabaseError
from sqlalchemy.ext.asyncio import AsyncConnection, create_async_engine

from storage.errors import UserError

MIGRATIONS = Path(__file__).with_name("migrations")


class Database:
    def __init__(self, path: Path) -> None:
        url = URL.create("sqlite+aiosqlite", database=str(path))
        # Parameters hold item text, which must stay out of errors and so out of the log.
        self._engine = create_async_engine(url, connect_args={"timeout": 30}, hide_parameters=True)
        event.listen(self._engine.sync_engine, "connect", _configure)
        # SQLite's own waiting is a poll, in which a busy import would starve a command.
        self._writer = asyncio.Lock()

    @asynccontextmanager
    async def read(self) -> AsyncIterator[AsyncConnection]:
        """One consistent snapshot."""
        async with self._engine.begin() as connection:
            await connection.exec_driver_sql("BEGIN")
            yield connection

    @asynccontextmanager
    async def write(self) -> AsyncIterator[AsyncConnection]:
        """The one writer. Keep it short, and never wait for Slack or a worker inside it."""
        async with self._writer, self._engine.begin() as connection:
            await connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    async def close(self) -> None:
        await self._engine.dispose()


def database_path(url: str) -> Path:
    scheme, _, path = url.partition(":///")
    if scheme not in ("sqlite", "sqlite+aiosqlite") or path in ("", ":memory:"):
        raise UserError(
            "bad_setting", "DATABASE_URL must name a SQLite file, such as sqlite:///runcompare.db."
        )
    return Path(path)


@asynccontextmanager
async def open_database(url: str) -> AsyncIterator[Database]:
    path = database_path(url)
    database = Database(path)
    try:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            async with database.write() as connection:
                await connection.run_sync(_migrate)
        except (OSError, DatabaseError) as error:
            cause = error.orig if isinstance(error, DatabaseError) else error.strerror
            raise UserError(
                "bad_setting", f"The database at {path} cannot be opened ({cause}). Check DATABASE_URL."
            ) from None
        except CommandError:
            raise UserError(
                "bad_setting", f"The database at {path} was written by a newer runcompare. Upgrade this one."
            ) from None
        yield database
    finally:
        await database.close()


def _configure(connection: Any, _record: Any) -> None:
    # The driver would start transactions late and leave schema changes outside them.
    connection.isolation_level = None
    cursor = connection.cursor()
    for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
        cursor.execute(f"PRAGMA {pragma}")
    cursor.close()


def _migrate(connection: Connection) -> None:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, "head")
