"""`subscribe` and `unsubscribe`: a channel's automatic posts."""

from bot.access import check_project
from bot.commands.request import Request, enqueue_answer
from bot.context import Context
from bot.jobs import Note
from bot.runs.catalogue import no_such_project
from bot.runs.resolve import match_project
from storage.database import runs, subscriptions
from storage.database.subscriptions import Subscription
from storage.errors import NotFoundError
from storage.model.labels import read_labels
from storage.text import listing, shorten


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
        await enqueue_answer(connection, request, Note(text))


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
        await enqueue_answer(connection, request, Note(text))
