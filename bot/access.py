"""Hides a project that is limited to some channels from all other channels."""

from dataclasses import replace

from bot.context import Context
from storage.database import runs
from storage.errors import UserError
from storage.text import shorten


async def context_for_channel(context: Context, channel: str | None) -> Context:
    """Return a context whose queries find only the runs that may be shown in the channel."""
    if not context.projects.any_limited:
        return context
    whole = context.with_all_projects.database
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
