"""Lists, fetches and deletes stored runs."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy.ext.asyncio import AsyncConnection

from bot.compare import load
from bot.context import Context
from bot.naming import Resolver, match_project, near_names
from bot.views import home
from storage.database import comparisons, contents, runs, subscriptions
from storage.errors import NotFoundError
from storage.runs import Run
from storage.text import listing, one_line, shorten

RECENT = 15
_FOUND = 50


class Recent(NamedTuple):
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
    async with context.database.read() as connection:
        return await Resolver(connection, context.main_branches).all(names)


async def list_runs(context: Context, project: str | None, before: int | None, limit: int) -> list[Run]:
    async with context.database.read() as connection:
        return await runs.page(connection, project, before, limit)


async def delete_run(context: Context, run_id: int) -> None:
    async with context.database.write() as connection:
        await require_run(connection, run_id)
        content_id = await runs.remove(connection, run_id)
    await contents.discard(context.database, [content_id] if content_id else [])


async def recent_runs(context: Context, channel: str, project: str | None = None) -> Recent:
    """Of the named project; else of those the channel subscribes to; else of all."""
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
        return await runs.search(connection, one_line(text), _FOUND)


async def overview(context: Context) -> home.Overview:
    async with context.database.read() as connection:
        heads = await runs.series_heads(connection, context.main_branches)
        pinned, newest = await runs.pinned(connection), await runs.newest(connection, (), home.RUNS)
        posted = await comparisons.recently_posted(connection, 4 * home.COMPARISONS)
    stored = [await load(context, key) for key in dict.fromkeys(message.comparison_id for message in posted)]
    shown = [
        one
        for one in stored
        if one.comparison.verdict
        and all(context.projects.shows(run.project, None) for side in one.comparison.sides for run in side)
    ]
    return home.Overview(heads, pinned, newest, shown[: home.COMPARISONS])


def no_such_project(typed: str, known: list[str]) -> str:
    others = [shorten(name, 40) for name in near_names(typed, known) or known]
    advice = f"There are runs of {listing(others)}." if others else "Send one with runcompare push."
    return f"No run of a project called “{shorten(typed, 60)}” is stored yet. {advice}"
