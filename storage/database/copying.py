"""Copies a consistent snapshot of the database, to back it up, restore it or move it to PostgreSQL."""

import os
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

from sqlalchemy import insert, literal, select, text

from storage.database import restoring, tables
from storage.database.engine import Database, describe, open_database
from storage.errors import ConflictError
from storage.scratch import scratch_folder

_AUTOINCREMENTED = (
    tables.contents,
    tables.runs,
    tables.chunk_parts,
    tables.outbox,
    tables.source_runs,
    tables.gate_log,
)
_ABANDONED_AFTER_S = 3600


async def copy_to(source: Database, url: str) -> None:
    """Copy everything into an empty database, in one transaction.

    The source is not changed, even if an earlier release wrote it. The copy of a backup counts as restored.
    """
    if await source.is_current():
        await _copy(source, url)
        return
    if not source.path:
        raise ConflictError(
            "other_release", "Another release of runcompare wrote this database. Use that one, or pg_dump."
        )
    with scratch_folder() as folder:
        await source.copy_file(folder / "copy.db")
        async with open_database(f"sqlite:///{folder}/copy.db") as migrated:
            await _copy(migrated, url)


async def _copy(source: Database, url: str) -> None:
    async with open_database(url) as target, target.write() as writer, source.read() as reader:
        for table in tables.metadata.sorted_tables:
            if await writer.scalar(select(literal(1)).select_from(table).limit(1)):
                raise ConflictError(
                    "not_empty", f"The database at {describe(url)} is not empty. Name a new one."
                )
        for side in (reader, writer):
            if side.dialect.name == "postgresql":
                await side.execute(text("SET LOCAL idle_in_transaction_session_timeout = 0"))
        for table in tables.metadata.sorted_tables:
            # Item texts are small and numerous, whereas other tables can hold large blobs.
            size = {tables.item_texts: 2000, tables.item_traces: 200}.get(table, 10)
            async for rows in (
                (await reader.stream(select(table).execution_options(yield_per=size))).mappings().partitions()
            ):
                await writer.execute(insert(table), [dict(row) for row in rows])
        for table in _AUTOINCREMENTED:
            await restoring.set_last_id(writer, table, await restoring.last_id(reader, table))
        if backed_up_at := await restoring.backup_time(reader):
            await restoring.record_restore(writer, backed_up_at)


async def back_up(source: Database, path: Path) -> None:
    """Copy the database into a SQLite file, which appears only once it is complete."""
    if path.exists():
        raise ConflictError("not_empty", f"{path} exists already. Name a new file.")
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    mark = restoring.backup_mark()
    try:
        partial.parent.mkdir(parents=True, exist_ok=True)
        _sweep_partial_backups(partial.parent)
        await (source.copy_file(partial) if source.path else copy_to(source, f"sqlite:///{partial}"))
        with closing(sqlite3.connect(partial)) as copy:
            # The backup of a backup is as old as the first.
            if not copy.execute("PRAGMA user_version").fetchone()[0]:
                copy.execute(mark)
        partial.chmod(0o600)
        partial.rename(path)
    finally:
        partial.unlink(missing_ok=True)


def _sweep_partial_backups(folder: Path) -> None:
    for path in folder.glob(".*.[0-9]*.partial*"):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > _ABANDONED_AFTER_S and _is_sqlite(path):
                path.unlink()


def _is_sqlite(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(15) == b"SQLite format 3" or path.name.endswith(("-wal", "-shm", "-journal"))
