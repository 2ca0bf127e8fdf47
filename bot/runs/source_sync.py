"""Finds runs in the configured sources: on a poll, on a notification, or when someone names one."""

import asyncio
import logging
import secrets
import time
from collections.abc import Sequence
from contextlib import suppress

from bot import monitoring
from bot.access import check_upload
from bot.context import Context
from bot.jobs import Fetch, enqueue
from bot.runs.resolve import resolve_sides
from bot.runs.source_fetch import fetch
from bot.runs.source_watch import look_at_due_runs, to_listed
from bot.views.picker import SourceOnlyRun
from storage.database import runs, source_runs
from storage.database.outbox import Priority
from storage.database.source_runs import ListedRun
from storage.errors import NotFoundError, UserError
from storage.model.runs import Run
from storage.sources.common.watched import WatchedSource
from storage.text import listing, one_line, short_hash, shorten

log = logging.getLogger(__name__)

_MOST_LISTED = 500
_HISTORY_STORED = 10
"""How many existing runs the first poll imports, so that the first new run has a baseline."""
_MOST_SEARCH_RESULTS = 50
_POLL_TIMEOUT_S = 20
_LONGEST_ID = 2000


async def poll_forever(context: Context, name: str) -> None:
    """Poll a source at its interval. With polling off, lists it once, so that its history is known."""
    interval_s = context.sources[name].poll_s
    while True:
        try:
            await poll(context, name)
            if not interval_s:
                return
            await look_at_due_runs(context, name)
        except Exception as error:
            log.warning(
                "The source %s cannot be polled: %s", name, getattr(error, "code", type(error).__name__)
            )
        await asyncio.sleep(interval_s or 60)


async def poll(context: Context, name: str) -> None:
    """Record the source's finished runs and, if polling is on, have each new one fetched."""
    source = context.sources[name]
    try:
        found = await source.reader.list_finished(_MOST_LISTED)
    except Exception:
        monitoring.SOURCE_UP.labels(name).set(0)
        raise
    monitoring.SOURCE_UP.labels(name).set(1)
    watched = source.reader if isinstance(source.reader, WatchedSource) else None
    async with context.outbox_transaction() as connection:
        horizon = await source_runs.horizon(connection, name)
        if horizon is None:
            await source_runs.connect(connection, name, max((run.finished_at for run in found), default=0))
        known = {one.key for one in await source_runs.with_keys(connection, name, [run.id for run in found])}
        for rank, run in reversed(list(enumerate(found))):
            if run.id not in known:
                known.add(run.id)
                # A file that was moved has a new id, but the same name and finish time.
                moved = not watched and await source_runs.has_twin(
                    connection, name, one_line(run.name), run.finished_at
                )
                is_history = horizon is None or run.finished_at < horizon or moved
                # It may still be running, and is fetched once it has stopped changing.
                waits = bool(watched and not watched.reports_end and not is_history)
                listed = to_listed(name, source, run, is_history)
                await source_runs.add(connection, listed._replace(check_at=time.time() if waits else None))
                wanted = not is_history or (horizon is None and rank < _HISTORY_STORED)
                if source.poll_s and wanted and not waits:
                    await enqueue(
                        connection,
                        f"fetch:{short_hash([name, run.id], 16)}",
                        "",
                        Fetch(name, run.id),
                        Priority.FETCH,
                    )


async def notify(context: Context, name: str, run_id: str) -> None:
    """Validate a notification that a source has a new run, and queue its fetch."""
    if name not in context.sources:
        known = (
            f"There are {listing(list(context.sources), 20)}."
            if context.sources
            else "Add one to runcompare.toml."
        )
        raise NotFoundError("unknown_source", f"There is no source called “{shorten(name, 60)}”. {known}")
    check_upload(context, context.sources[name].project or "whichever its file names")
    parts = run_id.replace("\\", "/").split("/")
    if (
        "://" in run_id
        or ".." in parts
        or not parts[0]
        or len(run_id) > _LONGEST_ID
        or not run_id.isprintable()
    ):
        raise UserError(
            "bad_run", "A notification names a run inside its source: not a URL, nor a path out of it."
        )
    async with context.outbox_transaction() as connection:
        await enqueue(
            connection, f"notified:{secrets.token_hex(12)}", "", Fetch(name, run_id, True), Priority.FETCH
        )


async def resolve_or_fetch(
    context: Context, names: Sequence[str], projects: Sequence[str] = (), *, for_gate: bool = False
) -> list[list[Run]]:
    """Resolve names to sides like `resolve_sides`, and fetch the runs that are not stored from the sources.

    Sources are asked only if a name is not found, so one that is down does not affect stored runs.
    """
    try:
        return await resolve_sides(context, names, projects, for_gate=for_gate)
    except NotFoundError:
        if not context.sources:
            raise
    return await resolve_sides(context, await _fetch_missing(context, names), projects, for_gate=for_gate)


async def _fetch_missing(context: Context, names: Sequence[str]) -> list[str]:
    """Fetch the named runs that exist only in a source, and return the names with ids in their place."""
    resolved: list[str] = []
    polled = False
    for name in names:
        sides = []
        for part in name.split("+"):
            if not (listed := await _find_unstored(context, one_line(part))) and not polled:
                polled = True
                await asyncio.gather(*(_poll_now(context, source) for source in context.sources))
                listed = await _find_unstored(context, one_line(part))
            # Channel restrictions are lifted, so that what is stored does not depend on who asked first.
            job = listed and Fetch(listed.source, listed.key)
            stored = await fetch(context.unrestricted, job, named=True) if job else []
            sides.append([f"id:{run.id}" for run in stored] or [part])
        resolved += sides[0] if len(sides) == 1 else ["+".join(side[0] for side in sides)]
    return resolved


async def search(context: Context, text: str) -> list[SourceOnlyRun]:
    """Return the runs that match `text` and are listed by a source, but not stored."""
    async with context.database.read() as connection:
        found = await source_runs.search(
            connection, list(context.sources), one_line(text), _MOST_SEARCH_RESULTS
        )
    return [
        SourceOnlyRun(
            Run(
                name=one.name,
                project=one.project or one.source,
                dataset=one.dataset,
                finished_at=one.finished_at,
            ),
            one.source,
            one.id or 0,
        )
        for one in found
    ]


async def _find_unstored(context: Context, name: str) -> ListedRun | None:
    async with context.database.read() as connection:
        if not all(run.from_slack for run in await runs.named(connection, name)):
            return None
        return next(iter(await source_runs.named(connection, list(context.sources), name)), None)


async def _poll_now(context: Context, name: str) -> None:
    with suppress(UserError, TimeoutError):
        async with asyncio.timeout(_POLL_TIMEOUT_S):
            await poll(context.unrestricted, name)
