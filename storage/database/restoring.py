"""Makes a restored database safe to use: it lacks all that happened after its backup was made."""

import time
from typing import NamedTuple

from msgspec.structs import replace
from sqlalchemy import Table, func, select, text
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.database import facts, outbox, runs, tables
from storage.model.runs import Notice

# People hold these ids: in jobs, in messages, in buttons and in the picker.
_GIVEN_OUT = (tables.runs, tables.gate_log, tables.source_runs)
# Nobody knows how many ids were given out after the backup, so more are skipped than a service can give.
# The skip grows with time, so that a second restore of the same backup passes the ids of the first.
_IDS_SKIPPED, _IDS_SKIPPED_PER_S, _MOST_IDS_SKIPPED = 10_000, 10, 100_000_000
_MAY_LACK_ITEMS = Notice(
    "restored", "The database was restored while this run was being sent, so it may lack items."
)


class Restore(NamedTuple):
    """The time whose posts the database knows nothing of."""

    backed_up_at: float
    restored_at: float


async def backup_time(connection: AsyncConnection) -> float | None:
    """Return when the backup was made, if the database is one that has not been restored yet."""
    is_file = connection.dialect.name == "sqlite"
    minutes = await connection.scalar(text("PRAGMA user_version")) if is_file else None
    return minutes * 60 if minutes else None


def backup_mark() -> str:
    """Return the statement that marks a SQLite file as a backup. It works whatever the file's schema."""
    return f"PRAGMA user_version = {int(time.time() // 60)}"


async def last_restore(connection: AsyncConnection) -> Restore | None:
    found = await facts.get(connection, "restore")
    return Restore(*found) if found else None


async def record_restore(connection: AsyncConnection, backed_up_at: float | None) -> int:
    """Skip the ids that may have been given out since the backup, and return the next run's id.

    If the backup's time is not known, that of its newest run or job stands in.
    """
    now = time.time()
    if backed_up_at is None:
        times = [
            await connection.scalar(select(func.max(t.c.created_at))) for t in (tables.runs, tables.outbox)
        ]
        backed_up_at = max(filter(None, times), default=now)
    skipped = min(_IDS_SKIPPED + int(_IDS_SKIPPED_PER_S * max(now - backed_up_at, 0)), _MOST_IDS_SKIPPED)
    for table in _GIVEN_OUT:
        await set_last_id(connection, table, await last_id(connection, table) + skipped)
    for run in await runs.running_since(connection, float("inf")):
        if _MAY_LACK_ITEMS not in run.warnings:
            await runs.save_progress(connection, replace(run, warnings=(*run.warnings, _MAY_LACK_ITEMS)))
    await outbox.end_waits(connection)
    await facts.put(connection, "restore", Restore(backed_up_at, now))
    if connection.dialect.name == "sqlite":
        await connection.execute(text("PRAGMA user_version = 0"))
    return await last_id(connection, tables.runs) + 1


async def last_id(connection: AsyncConnection, table: Table) -> int:
    """Return the highest id ever issued. Deleted rows count, because `r42` must never mean another run."""
    if connection.dialect.name == "postgresql":
        query = "SELECT pg_sequence_last_value(pg_get_serial_sequence(:name, 'id'))"
    else:
        query = "SELECT seq FROM sqlite_sequence WHERE name = :name"
    given = await connection.scalar(text(query), {"name": table.name})
    return int(max(given or 0, await connection.scalar(select(func.max(table.c.id))) or 0))


async def set_last_id(connection: AsyncConnection, table: Table, last: int) -> None:
    values = {"name": table.name, "last": last}
    if last and connection.dialect.name == "postgresql":
        await connection.execute(text("SELECT setval(pg_get_serial_sequence(:name, 'id'), :last)"), values)
    elif last:
        await connection.execute(text("DELETE FROM sqlite_sequence WHERE name = :name"), values)
        await connection.execute(text("INSERT INTO sqlite_sequence VALUES (:name, :last)"), values)
