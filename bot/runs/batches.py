"""Handles runs that are uploaded in chunks while they run, and completed by a final call."""

from pathlib import Path

from msgspec.structs import replace
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.analysis.evals.totals import progress
from bot.analysis.run_names import describe_run
from bot.context import Context
from bot.runs import read_files
from bot.runs.announce import queue_announcements
from bot.runs.catalogue import get_run, require_run
from bot.runs.shards import join
from bot.runs.upload import unpacked_size
from storage.database import contents, runs, shards, uploads
from storage.database.shards import StoredShard
from storage.errors import ConflictError, UnusableError
from storage.model.runs import Run, Status
from storage.text import shorten


async def add_chunk(context: Context, run_id: int, key: str, path: Path) -> Run:
    """Add a chunk of items to a running run. Sending the same chunk under the same key changes nothing."""
    async with context.database.read() as connection:
        run = await require_run(connection, run_id)
        if await _shards_of(connection, run):
            raise ConflictError("sharded", f"{describe_run(run)} is sent in shards. Send these items as one.")
    chunk, digest = await context.for_import(path.stat().st_size).importer.run(
        read_files.prepare_chunk, run, path, context.limits
    )
    async with context.database.write() as connection:
        run = await require_run(connection, run_id)
        known = await uploads.chunk_digest(connection, run_id, key)
        if known == digest:
            return run
        if known:
            raise ConflictError(
                "chunk_differs",
                f"Chunk “{shorten(key, 60)}” was already sent with other items. Give new items a new key.",
            )
        if run.status != "running":
            raise ConflictError(
                "run_finished", f"{describe_run(run)} has ended, and takes no more items. Start a new run."
            )
        read_files.check_item_limit(run, chunk.run, context.limits)
        notices = {notice.code: notice for notice in (*chunk.run.warnings, *run.warnings)}
        run = replace(run, totals=progress(run.totals, chunk.run.totals), warnings=tuple(notices.values()))
        await uploads.add_chunk(connection, run_id, key, digest)
        await uploads.add_parts(connection, run_id, chunk.batches)
        await runs.save_progress(connection, run)
    return run


async def complete(context: Context, run_id: int, status: Status | None) -> Run:
    """End a running run. It is idempotent, and safe to call concurrently with `add_chunk` or itself."""
    while True:
        async with context.database.read() as connection:
            run = await require_run(connection, run_id)
            parts, sharded = await uploads.parts(connection, run_id), await _shards_of(connection, run)
        if run.status != "running":
            if status not in (None, run.status):
                raise ConflictError(
                    "run_finished", f"{describe_run(run)} already ended as {run.status}, which cannot change."
                )
            return run
        if sharded:
            if status == "completed" and len(sharded) < sharded[0].total:
                raise ConflictError(
                    "missing_shards", f"{describe_run(run)} lacks a shard. End it as stopped or failed."
                )
            await join(context, sharded[0].batch_key, status or "stopped")
            return await get_run(context, run_id)
        if not parts and status in (None, "completed"):
            raise UnusableError(
                "empty", f"{describe_run(run)} has no items. Send some first, or end it as failed or stopped."
            )
        await _try_finish(context, run, status or "completed", parts)


async def _try_finish(context: Context, run: Run, status: Status, parts: list[bytes]) -> None:
    """Store the finished run and queue its announcements, unless it has changed since it was read."""
    ended, columns, batches = await context.for_import(unpacked_size(parts)).importer.run(
        read_files.prepare_batch, replace(run, status=status), parts, context.projects
    )
    content_id = await contents.stage(context.database, columns, batches)
    try:
        async with context.outbox_transaction() as connection:
            if await runs.get(connection, run.key) == run:
                await runs.save_progress(connection, ended, content_id)
                await uploads.remove_parts(connection, run.key)
                await queue_announcements(
                    context, connection, [ended], await uploads.of_run(connection, run.key)
                )
    finally:
        await contents.discard(context.database, [content_id])


async def _shards_of(connection: AsyncConnection, run: Run) -> list[StoredShard]:
    return await shards.of_upload(connection, (await uploads.of_run(connection, run.key)).key)
