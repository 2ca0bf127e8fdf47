"""Periodic maintenance. Every replica runs all of it, and every step is idempotent."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from bot.analysis.run_names import describe_run, when
from bot.comparisons.retention import Retention
from bot.context import Context
from bot.jobs import Note, enqueue
from bot.runs import batches
from storage import scratch
from storage.database import contents, outbox, runs, subscriptions
from storage.database.spare_space import keep_reserve
from storage.errors import StorageError, UserError
from storage.text import fold, shorten

log = logging.getLogger(__name__)

# Retention keeps the jobs with this key prefix, because their rows stop a notice from being posted twice.
_SILENCE_PREFIX = "silence:"


async def run_upkeep(context: Context, every_s: float, keep_s: float | None) -> None:
    retention = Retention(context, _SILENCE_PREFIX)
    # What frees space comes first, and a step that fails does not keep the others from running.
    steps: list[Callable[[], Awaitable[None]]] = [
        partial(asyncio.to_thread, scratch.sweep),
        partial(contents.sweep, context.database),
        *([lambda: retention.expire(time.time() - keep_s)] if keep_s else []),
        partial(asyncio.to_thread, keep_reserve, context.database),
        partial(_stop_stale_batches, context),
        partial(_report_silence, context, time.time()),
    ]
    while True:
        for step in steps:
            try:
                await step()
            except StorageError as outage:
                log.warning("Upkeep waits for the database, which %s (%s)", outage.trouble, outage)
            except Exception:
                log.exception("Upkeep failed; trying again later")
        await asyncio.sleep(every_s)


async def _stop_stale_batches(context: Context) -> None:
    async with context.database.read() as connection:
        stale = await runs.running_since(connection, time.time() - context.stop_after_s)
        stale += await runs.running_since(connection, time.time() - context.shard_wait_s, sharded=True)
    for run in stale:
        # The run may have just ended or been deleted.
        with suppress(UserError):
            await batches.complete(context, run.key, "stopped")


async def _report_silence(context: Context, started: float) -> None:
    """Tell subscribers, once, when a project's expected run is overdue.

    For a project with no runs yet, the time counts from the start of this process.
    """
    async with context.database.read() as connection:
        known = await runs.projects(connection)
    awaited = [name for name in context.projects.named if fold(name) not in map(fold, known)]
    for project in (*known, *awaited):
        if not (hours := context.projects.get(project).expect_every_hours):
            continue
        async with context.outbox_transaction() as connection:
            last = await runs.last_finished(connection, [project], None)
            if time.time() - ((last and last.finished_at) or started) < hours * 3600:
                continue
            text = f"No run of {shorten(project, 60)} has arrived for {hours:g} hours. " + (
                f"The last was {describe_run(last)}, at {when(last)}." if last else "None has ever arrived."
            )
            for one in await subscriptions.to_project(connection, project):
                if context.projects.shows(project, one.channel):
                    key = f"{_SILENCE_PREFIX}{one.channel}:{last and last.id}:{project}"
                    await enqueue(connection, key, one.channel, Note(text), outbox.Priority.AUTOMATIC)
