"""Watches the runs that can change in their source: until they stop, and then for scores that come late.

What was seen, and when to look again, is in the database. So a restart loses nothing, and replicas share the
work.
"""

import logging
import time

from sqlalchemy.ext.asyncio import AsyncConnection

from bot.context import Context, Source
from bot.jobs import Fetch, enqueue
from storage.database import source_runs
from storage.database.outbox import Priority
from storage.database.source_runs import ListedRun
from storage.errors import UserError
from storage.sources.common.watched import Progress, WatchedSource
from storage.sources.source import SourceRun
from storage.text import one_line, short_hash

log = logging.getLogger(__name__)

_REQUESTS_PER_POLL = 20
"""Once a poll's looks have taken this many, the other runs wait for the next poll."""
_REQUESTS_OF_A_FAILURE = 5
_LONGEST_PAUSE_S = 3600


async def look_at_due_runs(context: Context, name: str) -> None:
    """Look at the runs whose turn it is, and queue a fetch for each that has changed and is quiet again."""
    reader, began, requests = context.sources[name].reader, time.time(), 0
    while isinstance(reader, WatchedSource) and requests < _REQUESTS_PER_POLL:
        if not (listed := await _claim(context, name, began)):
            return
        try:
            progress = await reader.progress(listed.key)
        except UserError as error:
            requests += _REQUESTS_OF_A_FAILURE
            await _put_off(context, reader, listed, error.code)
            continue
        requests += progress.requests
        async with context.outbox_transaction() as connection:
            listed = await record(context, connection, name, reader, progress, asked_for=False)
            if listed.mark and listed.mark != listed.stored_mark and quiet_for(listed) >= reader.quiet_s:
                # A run that lacks items is fetched once more, when it is taken to have stopped.
                await _queue(connection, listed, quiet_for(listed) >= context.stop_after_s)


async def record(
    context: Context,
    connection: AsyncConnection,
    name: str,
    reader: WatchedSource,
    progress: Progress,
    *,
    asked_for: bool,
) -> ListedRun:
    """Store what a look has found, and when the next one is due."""
    if not (listed := await source_runs.get(connection, name, progress.run.id)):
        listed = to_listed(name, context.sources[name], progress.run, is_history=False)
        await source_runs.add(connection, listed)
    now = time.time()
    if listed.mark is None:
        # A platform's times leave out what it has yet to take in, so a new run is seen to be quiet first.
        dated = asked_for or listed.is_history or reader.reports_end
        listed = listed._replace(mark=progress.mark, marked_at=min(now, progress.moved_at) if dated else now)
    elif listed.mark != progress.mark:
        # If it changes before it is stored, it had not finished when the source was connected.
        is_history = listed.is_history and bool(listed.upload_key or reader.reports_end)
        listed = listed._replace(mark=progress.mark, marked_at=now, is_history=is_history)
    await _schedule(context, connection, reader, listed)
    return listed


async def record_stored(
    context: Context, connection: AsyncConnection, reader: WatchedSource, seen: ListedRun
) -> None:
    """Note that the stored run is at least as new as `seen`, which was looked at before the download."""
    listed = await source_runs.get(connection, seen.source, seen.key) or seen
    await _schedule(context, connection, reader, listed._replace(stored_mark=seen.mark))


def quiet_for(listed: ListedRun) -> float:
    return 0 if listed.marked_at is None else max(time.time() - listed.marked_at, 0)


def to_listed(name: str, source: Source, run: SourceRun, is_history: bool) -> ListedRun:
    project = source.project or run.project
    return ListedRun(name, run.id, one_line(run.name), project, run.dataset, run.finished_at, is_history)


async def _claim(context: Context, name: str, due_by: float) -> ListedRun | None:
    """Take a run's turn from the other replicas. If this one dies, the run is due again at the next poll."""
    async with context.database.read() as connection:
        if not await source_runs.due(connection, name, due_by):
            return None
    async with context.database.write() as connection:
        if listed := await source_runs.due(connection, name, due_by):
            again_at = time.time() + context.sources[name].poll_s
            await source_runs.save_watch(connection, listed._replace(check_at=again_at))
    return listed


async def _put_off(context: Context, reader: WatchedSource, seen: ListedRun, error: str) -> None:
    log.warning("A run of the source %s cannot be looked at: %s", seen.source, error)
    async with context.outbox_transaction() as connection:
        listed = await source_runs.get(connection, seen.source, seen.key) or seen
        listed = listed._replace(marked_at=listed.marked_at or time.time())
        await _schedule(context, connection, reader, listed)
        if not listed.upload_key:
            # A job tries again, keeps later runs from passing this one, and shows in `doctor` if it fails.
            await _queue(connection, listed, error)


async def _schedule(
    context: Context, connection: AsyncConnection, reader: WatchedSource, listed: ListedRun
) -> None:
    """Save the run. The longer it has been quiet, the longer is the pause before the next look."""
    quiet_s, is_current = quiet_for(listed), listed.mark and listed.mark == listed.stored_mark
    watch_s = reader.watch_s if is_current else max(reader.watch_s, reader.quiet_s, context.stop_after_s)
    pause_s = min(max(quiet_s / 4, reader.quiet_s / 2), _LONGEST_PAUSE_S)
    check_at = time.time() + pause_s if quiet_s < watch_s else None
    await source_runs.save_watch(connection, listed._replace(check_at=check_at))


async def _queue(connection: AsyncConnection, listed: ListedRun, occasion: object) -> None:
    """Queue one fetch for each state and occasion, however often they are seen."""
    state = [listed.source, listed.key, listed.mark, listed.marked_at, listed.stored_mark, occasion]
    job = Fetch(listed.source, listed.key)
    await enqueue(connection, f"fetch:{short_hash(state, 16)}", "", job, Priority.FETCH)
