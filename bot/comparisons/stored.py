"""Reads stored comparisons, and checks that one may be shown in a channel."""

from typing import NamedTuple

import msgspec

from bot.access import check_project
from bot.analysis.comparison import Comparison
from bot.context import Context
from storage.database import comparisons
from storage.errors import NotFoundError, UserError

SAMPLE_ID = "sample"
"""The id of the comparison that `doctor --post` shows, which is never in the service's database."""


class Stored(NamedTuple):
    """A comparison with its database id."""

    id: str
    comparison: Comparison


async def load_comparison(context: Context, comparison_id: str) -> Stored:
    async with context.database.read() as connection:
        found = await comparisons.get(connection, comparison_id)
        deleted = [] if found else await comparisons.deleted_runs(connection, comparison_id)
    if deleted:
        raise NotFoundError("run_deleted", f"r{deleted[-1]} has been deleted, and this comparison with it.")
    if found is None and comparison_id == SAMPLE_ID:
        raise NotFoundError(
            "unknown_comparison", "Your click reached runcompare, so buttons work. This sample has no items."
        )
    if found is None:
        raise NotFoundError(
            "unknown_comparison", "This comparison is no longer stored. Compare the runs again."
        )
    return Stored(comparison_id, msgspec.json.decode(found, type=Comparison))


async def check_comparison(context: Context, comparison_id: str, channel: str | None) -> None:
    """Raise an error if the comparison has a run that may not be shown in the channel.

    A button may predate a project's limit, or be in a message that someone forwarded. The context must be
    that of the channel.
    """
    async with context.database.read() as connection:
        for project in await comparisons.projects_of(connection, comparison_id):
            check_project(context, project, channel)
        if await comparisons.has_hidden_run(connection, comparison_id):
            raise UserError(
                "not_in_this_channel", "These runs were sent in private, and have not been shared here."
            )
