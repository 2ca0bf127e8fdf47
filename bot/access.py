"""Keeps a project that is limited to some channels out of all the others."""

from dataclasses import replace

from bot.context import Context
from storage.database import runs
from storage.errors import UserError
from storage.text import shorten


async def context_for_channel(context: Context, channel: str | None) -> Context:
    """The context in which no query finds a run that may not be shown there."""
    if not context.projects.any_limited:
        return context
    whole = context.unhidden.database
    async with whole.read() as connection:
        known = {*await runs.projects(connection), *context.projects.named}
    return replace(
        context, database=whole.hiding([p for p in known if not context.projects.shows(p, channel)])
    )


def check_project(context: Context, project: str, channel: str | None) -> None:
    if not context.projects.shows(project, channel):
        raise UserError(
            "not_in_this_channel",
            f"{shorten(project, 60)} is limited to other channels by runcompare.toml. Use one of those.",
        )
