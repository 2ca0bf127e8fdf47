"""Reports the state of automatic posts, and resends or dismisses the failed ones."""

import math
import time
from typing import get_args

from sqlalchemy.ext.asyncio import AsyncConnection

from bot import monitoring
from bot.access import check_project
from bot.context import Context
from bot.delivery.outcomes import reset_retries
from bot.delivery.tasks.registry import KINDS
from bot.runs.catalogue import require_run
from bot.runs.upload import check_channel_id
from storage.database import comparisons, outbox, runs, uploads
from storage.errors import StorageError, UserError
from storage.model.runs import Status

_PARTS = {tag: kind.part for tag, kind in KINDS.items() if kind.part}
_MOVABLE = {tag for tag, kind in KINDS.items() if kind.movable}
_STATES = {"done": "posted"}


async def posts_of(context: Context, run_id: int) -> list[dict[str, str | None]]:
    """Return the state of each post that announces a run, in the API's format."""
    async with context.database.read() as connection:
        await require_run(connection, run_id)
        records = await outbox.of_upload(connection, (await uploads.of_run(connection, run_id)).key)
        links = await comparisons.links(connection, [one.key for one in records])
    return [
        {
            "channel": one.channel,
            "part": _PARTS[one.kind],
            "state": _STATES.get(one.state, one.state),
            "error": one.error,
            "link": links.get(one.key),
        }
        for one in records
        if one.kind in _PARTS
    ]


async def resend_failed(context: Context, run_id: int | None, channel: str | None = None) -> int:
    """Queue the failed posts of one run, or of all runs, again. Return how many there were.

    If `channel` is given, the run's summary is posted there instead.
    """
    check_channel_id(channel)
    if channel and run_id is None:
        raise UserError("usage", "Name the run whose post is to go to that channel.")
    async with context.outbox_transaction() as connection:
        if channel and run_id:
            check_project(context, (await require_run(connection, run_id)).project, channel)
        failed = await unreported_failures(connection, await _upload_key(connection, run_id))
        for job in failed:
            target = channel if channel and job.kind in _MOVABLE else job.channel
            await outbox.requeue(connection, job.id, target, reset_retries(job.progress))
    return len(failed)


async def unreported_failures(
    connection: AsyncConnection, upload_key: str | None = None
) -> list[outbox.Record]:
    """Return the failed jobs that have no asker. An asker is told of a failure, and can ask again."""
    return [job for job in await outbox.failed(connection, upload_key) if not job.payload.get("asker")]


async def dismiss_failed(context: Context, run_id: int | None) -> int:
    async with context.database.write() as connection:
        return await outbox.dismiss(connection, await _upload_key(connection, run_id))


async def _upload_key(connection: AsyncConnection, run_id: int | None) -> str | None:
    if run_id is None:
        return None
    await require_run(connection, run_id)
    return (await uploads.of_run(connection, run_id)).key


async def update_gauges(context: Context) -> None:
    try:
        async with context.database.read() as connection:
            stored, failed = await runs.count(connection), await unreported_failures(connection)
            pending, since = await outbox.backlog(connection)
    except StorageError:
        by_status = map(monitoring.RUNS.labels, get_args(Status))
        for gauge in (*by_status, monitoring.PENDING, monitoring.OLDEST_PENDING, monitoring.FAILED):
            gauge.set(math.nan)
        return
    for status in get_args(Status):
        monitoring.RUNS.labels(status).set(stored.get(status, 0))
    monitoring.PENDING.set(pending)
    monitoring.OLDEST_PENDING.set(time.time() - since if since else 0)
    monitoring.FAILED.set(len(failed))
