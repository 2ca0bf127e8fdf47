"""Reads stored comparisons, and checks that one may be shown in a channel."""

from typing import NamedTuple

import msgspec

from bot.access import check_project
from bot.analysis.comparison import Comparison
from bot.context import Context
from storage.database import comparisons
from storage.errors import NotFoundError

SAMPLE_ID = "sample"
"""The comparison that `doctor --post` shows. The service's database never has it."""


class Stored(NamedTuple):
    id: str
    comparison: Comparison


async def load_comparison(context: Context, comparison_id: str) -> Stored:
    async with context.database.read() as connection:
        found = await comparisons.get(connection, comparison_id)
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
    """A button may be older than the limit, or in a message that someone forwarded."""
    if context.projects.any_limited:
        for side in (await load_comparison(context, comparison_id)).comparison.sides:
            for run in side:
                check_project(context, run.project, channel)
