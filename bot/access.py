"""Decides what a channel, a person and an API token may see. docs/operations.md has the whole table."""

from dataclasses import replace

from bot.context import Context
from storage.database import runs
from storage.database.viewer import Viewer
from storage.errors import ForbiddenError, UserError
from storage.text import listing, shorten


async def context_for_channel(context: Context, channel: str | None, user: str | None = None) -> Context:
    """Return a context whose queries find only the runs that may be shown in the channel.

    With `user`, they also find the runs that this person has sent in a direct message.
    """
    known = set(context.projects.named)
    if context.projects.any_limited:
        async with context.unrestricted.database.read() as connection:
            known.update(await runs.projects(connection))
    hidden = frozenset(name for name in known if not context.projects.shows(name, channel))
    return _seen_by(context, Viewer(hidden, private_runs="own", channel=channel, user=user))


async def context_for_person(context: Context, channel: str | None, user: str) -> Context:
    """Return the context for a person's command, which names and lists runs but never analyses them."""
    return in_brief(await context_for_channel(context, channel, user))


def context_for_token(context: Context, projects: frozenset[str] | None) -> Context:
    """Return the context for an API token, which may be limited to some projects."""
    return _seen_by(context, Viewer(only_projects=projects, private_runs="own" if projects else "posted"))


def in_brief(context: Context) -> Context:
    return _seen_by(context, context.database.viewer._replace(brief=True))


def check_project(context: Context, project: str, channel: str | None) -> None:
    if not context.projects.shows(project, channel):
        raise UserError(
            "not_in_this_channel",
            f"{shorten(project, 60)} is limited to other channels by runcompare.toml. Use one of those.",
        )


def check_upload(context: Context, project: str, channel: str | None = None) -> None:
    """Refuse a run whose project is beyond the token that sends it, or the channel that it is sent to."""
    allowed = context.database.viewer.only_projects
    if allowed is not None and project not in allowed:
        raise ForbiddenError(
            "forbidden",
            f"This token is limited to {listing(sorted(allowed), 10)}, and the run's project is "
            f"{shorten(project, 60)}. Give the right --project, or use another token.",
        )
    if channel:
        check_project(context, project, channel)


def is_direct_message(channel: str) -> bool:
    return channel.startswith("D")


def _seen_by(context: Context, viewer: Viewer) -> Context:
    return replace(context, database=context.database.seen_by(viewer))
