"""Queries on a run's content: its numbers, its item text and its items' traces.

Content is hidden while it is written, is read by row, and is deleted once no run refers to it.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Collection, Iterable
from contextlib import nullcontext, suppress

from sqlalchemy import Table, delete, exists, false, insert, or_, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.database.engine import Database
from storage.database.spare_space import keep_reserve, make_room
from storage.database.tables import contents, item_texts, item_traces, runs
from storage.errors import StorageError
from storage.model.item_batches import batch_of, decode_item, item_lines, with_trace
from storage.model.runs import Item, Run

_ROWS_AT_ONCE = 2000
ABANDONED_AFTER_S = 3600
_hidden = ~exists().where(runs.c.content_id == contents.c.id)


async def stage(database: Database, columns: bytes, batches: Iterable[bytes]) -> int:
    """Write hidden content and return its id.

    Each batch has its own transaction, so that the write lock stays free for commands and posts.
    """
    async with database.write_unlocked() as connection:
        created = insert(contents).values(touched_at=time.time(), columns=columns).returning(contents.c.id)
        content_id: int = (await connection.execute(created)).scalar_one()
    first = 0
    try:
        for batch in batches:
            async with database.bulk_turn() if first else nullcontext():
                first += await _write_batch(database, content_id, first, batch)
    except Exception:
        with suppress(StorageError):
            await discard(database, [content_id])
        raise
    return content_id


async def _write_batch(database: Database, content_id: int, first: int, batch: bytes) -> int:
    """Write a batch's items from row `first` on, and return how many it has."""
    lines, traces = item_lines(batch)
    marks = "?, ?, ?" if database.path else "$1, $2, $3"
    async with database.write_unlocked() as connection:
        for table, texts in ((item_texts, enumerate(lines)), (item_traces, traces.items())):
            # SQLAlchemy's own insert would keep the event loop several times as long.
            if rows := [(content_id, first + n, text) for n, text in texts]:
                statement = f'INSERT INTO {table.name} (content_id, "row", json) VALUES ({marks})'
                await connection.exec_driver_sql(statement, rows)
        await connection.execute(update(contents).filter_by(id=content_id).values(touched_at=time.time()))
    return len(lines)


async def discard(database: Database, content_ids: Iterable[int]) -> None:
    """Delete each of these contents unless a run refers to it. On a full disk, it takes smaller steps."""
    rows = _ROWS_AT_ONCE
    for content_id in content_ids:
        while await _is_hidden(database, content_id):
            try:
                await _delete_some(database, content_id, rows)
            except StorageError as outage:
                if not outage.full or rows == 1:
                    raise
                rows = max(rows // 4, 1)
                await make_room(database)
    if rows < _ROWS_AT_ONCE:
        # Otherwise new runs would fill that room, and leave none for the next deletion.
        await asyncio.to_thread(keep_reserve, database)


async def _is_hidden(database: Database, content_id: int) -> bool:
    async with database.read() as connection:
        return bool(await connection.scalar(select(exists().where(contents.c.id == content_id, _hidden))))


async def _delete_some(database: Database, content_id: int, rows: int) -> None:
    async with database.write() as connection:
        if not await connection.scalar(select(exists().where(contents.c.id == content_id, _hidden))):
            return
        for table in (item_traces, item_texts):
            ours = table.c.content_id == content_id
            some_rows = select(table.c.row).where(ours).limit(rows)
            if (await connection.execute(delete(table).where(ours, table.c.row.in_(some_rows)))).rowcount:
                return
        await connection.execute(delete(contents).where(contents.c.id == content_id))


async def sweep(database: Database) -> None:
    """Delete the hidden content that a crash left behind."""
    abandoned = select(contents.c.id).where(_hidden, contents.c.touched_at < time.time() - ABANDONED_AFTER_S)
    async with database.read() as connection:
        content_ids = (await connection.scalars(abandoned)).all()
    await discard(database, content_ids)


async def packed_columns(connection: AsyncConnection, run_id: int) -> bytes | None:
    found: bytes | None = await connection.scalar(
        select(contents.c["columns"]).join(runs).where(runs.c.id == run_id)
    )
    return found


async def items(
    connection: AsyncConnection, run_id: int, rows: Collection[int], *, traces: bool = False
) -> dict[int, Item]:
    """Return the run's items at these rows. They have their steps, context and link only with `traces`."""
    found = {row: decode_item(text) for row, text in await _json_at(connection, item_texts, run_id, rows)}
    if traces:
        for row, text in await _json_at(connection, item_traces, run_id, rows):
            found[row] = with_trace(found[row], text)
    return found


async def _json_at(
    connection: AsyncConnection, table: Table, run_id: int, rows: Collection[int]
) -> list[tuple[int, str]]:
    content_id = select(runs.c.content_id).where(runs.c.id == run_id).scalar_subquery()
    query = select(table.c.row, table.c.json).where(table.c.content_id == content_id)
    wanted = list(rows)
    found: list[tuple[int, str]] = []
    for start in range(0, len(wanted), _ROWS_AT_ONCE):
        some = await connection.execute(query.where(table.c.row.in_(wanted[start : start + _ROWS_AT_ONCE])))
        found += [(row, text) for row, text in some]
    return found


async def batches_of(database: Database, run: Run) -> list[bytes]:
    """Return a run's items with their traces, packed as they were staged."""
    found = []
    for first in range(0, run.totals.items, _ROWS_AT_ONCE):
        rows = range(first, min(first + _ROWS_AT_ONCE, run.totals.items))
        async with database.read() as connection:
            texts, traces = [
                dict(await _json_at(connection, of, run.key, rows)) for of in (item_texts, item_traces)
            ]
        found += [batch_of(texts, traces)] if texts else []
    return found


async def texts_like(
    database: Database, run: Run, hints: Collection[str]
) -> AsyncIterator[list[tuple[int, str]]]:
    """Yield the rows whose JSON contains any hint, ignoring case, using one short transaction per batch.

    A hint must be lower-case ASCII letters and digits.
    """
    content_id = select(runs.c.content_id).where(runs.c.id == run.key).scalar_subquery()
    query = select(item_texts.c.row, item_texts.c.json).where(
        item_texts.c.content_id == content_id, or_(false(), *map(item_texts.c.json.icontains, hints))
    )
    for first in range(0, run.totals.items, _ROWS_AT_ONCE):
        async with database.read() as connection:
            found = await connection.execute(
                query.where(item_texts.c.row.between(first, first + _ROWS_AT_ONCE - 1))
            )
        yield [(row, text) for row, text in found]
