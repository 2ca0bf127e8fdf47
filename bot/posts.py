"""What became of the automatic posts, and sending the failed ones again."""

import time
from typing import get_args

from bot import metrics
from bot.access import check_project
from bot.catalogue import require_run
from bot.context import Context
from bot.ingest import check_channel_id
from storage.database import outbox, runs, uploads
from storage.runs import Status

_PARTS = {"summary": "summary", "edit": "chart", "findings": "report"}
_STATES = {"done": "posted"}


async def posts_of(context: Context, run_id: int) -> list[dict[str, str | None]]:
    async with context.database.read() as connection:
        await require_run(connection, run_id)
        records = await outbox.of_upload(connection, (await uploads.of_run(connection, run_id)).key)
    return [
        {
            "channel": one.channel,
            "part": _PARTS[one.kind],
            "state": _STATES.get(one.state, one.state),
            "error": one.error,
        }
        for one in records
        if one.kind in _PARTS
    ]


async def resend(context: Context, run_id: int | None, channel: str | None = None) -> int:
    """One run's failed posts, or all. With a `channel`, a summary goes there instead. Returns how many."""
    check_channel_id(channel)
    async with context.posting() as connection:
        if run_id is None:
            return await outbox.resend(connection, None, channel)
        run = await require_run(connection, run_id)
        if channel:
            check_project(context, run.project, channel)
        return await outbox.resend(connection, (await uploads.of_run(connection, run_id)).key, channel)


async def update_gauges(context: Context) -> None:
    async with context.database.read() as connection:
        stored, failed = await runs.count(connection), await outbox.failed(connection)
        pending, since = await outbox.backlog(connection)
    for status in get_args(Status):
        metrics.RUNS.labels(status).set(stored.get(status, 0))
    metrics.PENDING.set(pending)
    metrics.OLDEST_PENDING.set(time.time() - since if since else 0)
    metrics.FAILED.set(len(failed))
