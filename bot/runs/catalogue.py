"""Lists, fetches and deletes stored runs."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sqlalchemy.ext.asyncio import AsyncConnection

from bot.access import in_brief
from bot.analysis.run_names import describe_run
from bot.context import Context
from bot.runs.eligibility import check_finished, check_has_items
from bot.runs.resolve import Resolver, match_project, similar_names
from storage.database import contents, runs, subscriptions
from storage.errors import NotFoundError, UserError
from storage.model.runs import Item, Run
from storage.text import listing, one_line, shorten

RECENT = 15
_MOST_SEARCH_RESULTS = 50


class Recent(NamedTuple):
    """A list of recent runs, with the ids of the pinned runs."""

    runs: list[Run]
    pinned: set[int]
    projects: list[str]
    """The projects that the list is limited to, if any."""


async def require_run(connection: AsyncConnection, run_id: int) -> Run:
    if run := await runs.get(connection, run_id):
        return run
    raise NotFoundError("unknown_run", f"There is no run r{run_id}. It may have been deleted; list the runs.")


async def get_run(context: Context, run_id: int) -> Run:
    async with context.database.read() as connection:
        return await require_run(connection, run_id)


async def find_runs(context: Context, names: Sequence[str]) -> list[Run]:
    """Resolve names to stored runs, without checking that they can be compared."""
    async with context.database.read() as connection:
        return await Resolver(connection, context).all(names)


async def list_runs(context: Context, labels: Mapping[str, str], before: int | None, limit: int) -> list[Run]:
    """Return a page of runs without their large parts."""
    async with in_brief(context).database.read() as connection:
        return await runs.page(connection, labels, before, limit)


async def items_of(context: Context, run_id: int, rows: range, *, traces: bool) -> tuple[Run, list[Item]]:
    """Return a finished run, and its items at these rows."""
    async with context.database.read() as connection:
        run = await require_run(connection, run_id)
        check_finished(run)
        check_has_items(run)
        found = await contents.items(connection, run_id, rows, traces=traces)
    return run, [found[row] for row in sorted(found)]


async def recent_runs(context: Context, channel: str, project: str | None = None) -> Recent:
    """Return the newest runs of the named project, else of the channel's subscriptions, else of all."""
    async with context.database.read() as connection:
        known = await runs.projects(connection)
        if project is None:
            projects = [
                name for name in await subscriptions.projects_of(connection, channel) if name in known
            ]
        elif found := match_project(project, known):
            projects = [found]
        else:
            raise NotFoundError("unknown_project", no_such_project(project, known))
        pinned = {run.key for run in await runs.pinned(connection)}
        return Recent(await runs.newest(connection, projects, RECENT), pinned, projects)


async def search_runs(context: Context, text: str) -> list[Run]:
    async with context.database.read() as connection:
        return await runs.search(connection, one_line(text), _MOST_SEARCH_RESULTS)


def no_such_project(typed: str, known: list[str]) -> str:
    """Return the error message for an unknown project, with suggestions."""
    others = [shorten(name, 40) for name in similar_names(typed, known) or known]
    advice = f"There are runs of {listing(others)}." if others else "Send one with runcompare push."
    return f"No run of a project called “{shorten(typed, 60)}” is stored yet. {advice}"


async def columns_of(context: Context, chosen: Sequence[Run]) -> list[bytes]:
    """Return each run's packed columns. Raises NotFoundError if a run has been deleted."""
    found = []
    async with context.database.read() as connection:
        for run in chosen:
            packed = await contents.packed_columns(connection, run.key) if run.id else context.unstored
            if packed is None:
                raise deleted_error(run)
            found.append(packed)
    return found


def deleted_error(run: Run) -> UserError:
    return NotFoundError("run_deleted", f"{describe_run(run)} has been deleted, and its items with it.")
