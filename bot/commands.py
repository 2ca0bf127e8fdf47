"""What a person can ask for in a channel. Each request commits together with the post that answers it."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace
from sqlalchemy.ext.asyncio import AsyncConnection

from bot import sources
from bot.access import check_project
from bot.catalogue import no_such_project, require_run
from bot.compare import choose, choose_one, load
from bot.context import Context
from bot.delivery.jobs import Answer, Asker, Note, ShowTrend, Summary, enqueue
from bot.naming import match_project
from bot.trends import series_head
from bot.views.names import describe_run, describe_series
from storage.database import runs, subscriptions
from storage.database.outbox import Priority
from storage.database.subscriptions import Subscription
from storage.errors import NotFoundError, UserError
from storage.labels import read_labels
from storage.runs import Run
from storage.text import listing, shorten


@dataclass(frozen=True)
class Request:
    key: str
    """The same when Slack delivers one command twice."""
    channel: str
    asker: Asker
    thread_ts: str | None = None

    @property
    def who(self) -> str:
        return shorten(self.asker.name, 40) or "Someone"


async def compare(context: Context, request: Request, names: Sequence[str]) -> None:
    sides = await choose_anywhere(context, names, await _subscribed(context, request))
    await ask_for(
        context,
        request,
        Summary([run.key for side in sides for run in side], side_sizes=list(map(len, sides))),
    )


async def choose_anywhere(
    context: Context, names: Sequence[str], projects: Sequence[str] = ()
) -> list[list[Run]]:
    """Sources are asked only for what is not stored, so one that is down stops nothing else."""
    try:
        return await choose(context, names, projects)
    except NotFoundError:
        if not context.sources:
            raise
    return await choose(context, await sources.bring(context, names), projects)


async def trend(context: Context, request: Request, name: str | None = None) -> None:
    await ask_for(
        context,
        request,
        ShowTrend((await series_head(context, name, await _subscribed(context, request))).key),
    )


async def ask_for(context: Context, request: Request, job: Answer) -> None:
    async with context.posting() as connection:
        await _post(connection, request, job)


async def pin(context: Context, request: Request, name: str) -> None:
    await _pin(context, request, await choose_one(context, name, await _subscribed(context, request)))


async def pin_from_summary(context: Context, request: Request, comparison_id: str, position: int) -> None:
    await _pin(context, request, (await load(context, comparison_id)).comparison.runs[position])


async def unpin(context: Context, request: Request, name: str) -> None:
    run = await choose_one(context, name, await _subscribed(context, request))
    async with context.posting() as connection:
        pinned = await runs.pin_of(connection, run.series)
        if pinned is None:
            raise NotFoundError(
                "not_pinned", f"No run is pinned for {describe_series(run)}, so nothing changed."
            )
        await runs.unpin(connection, run.series)
        text = (
            f"{request.who} unpinned {describe_run(pinned)}. "
            f"New runs of {describe_series(run)} are compared with the main line's previous run."
        )
        await _post(connection, request, Note(text))


async def subscribe(
    context: Context, request: Request, project: str, changes_only: bool, branch: str | None
) -> None:
    project = read_labels({"project": project}).get("project", "default")
    check_project(context, project, request.channel)
    async with context.posting() as connection:
        known = await runs.projects(connection)
        project = match_project(project, known) or project
        await subscriptions.put(connection, Subscription(request.channel, project, changes_only, branch))
        text = f"{request.who} subscribed this channel to {shorten(project, 60)}. Each finished run"
        text += f" on a branch matching {shorten(branch, 60)}" if branch else ""
        text += " is posted here" + (
            ", unless it is Similar with no new error or regression." if changes_only else "."
        )
        if project not in known:
            text += f" {no_such_project(project, known)}"
        await _post(connection, request, Note(text))


async def unsubscribe(context: Context, request: Request, project: str) -> None:
    async with context.posting() as connection:
        current = await subscriptions.projects_of(connection, request.channel)
        found = match_project(project, current)
        if found is None:
            others = listing([shorten(name, 40) for name in current]) or "no project"
            raise NotFoundError(
                "not_subscribed",
                f"This channel is not subscribed to “{shorten(project, 60)}”. It follows {others}.",
            )
        await subscriptions.remove(connection, request.channel, found)
        text = f"{request.who} unsubscribed this channel from {shorten(found, 60)}."
        await _post(connection, request, Note(text))


async def _subscribed(context: Context, request: Request) -> list[str]:
    async with context.database.read() as connection:
        return await subscriptions.projects_of(connection, request.channel)


async def _pin(context: Context, request: Request, run: Run) -> None:
    if not run.totals.items:
        raise UserError("empty", f"{describe_run(run)} has no items to compare with. Pin another run.")
    if not run.on_main_branch(context.main_branches):
        raise UserError(
            "not_on_main_line",
            f"{describe_run(run)} is from a pull request or a side branch, so it cannot be the baseline. "
            f"Pin a run from {' or '.join(context.main_branches)}.",
        )
    async with context.posting() as connection:
        await require_run(connection, run.key)
        before = await runs.pin_of(connection, run.series)
        await runs.pin(connection, run)
        text = f"{request.who} pinned {describe_run(run)} as the baseline of {describe_series(run)}"
        text += f", in place of {describe_run(before)}." if before and before.id != run.id else "."
        if run.status != "completed":
            text += " That run did not complete, so comparisons with it have Low confidence."
        await _post(connection, request, Note(text))


async def _post(connection: AsyncConnection, request: Request, job: Answer) -> None:
    addressed = replace(job, asker=request.asker, thread_ts=request.thread_ts)
    await enqueue(connection, request.key, request.channel, addressed, Priority.COMMAND)
