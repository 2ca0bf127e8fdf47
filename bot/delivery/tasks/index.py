"""The job that builds a comparison's item index, so that the first click does not wait for it."""

from bot import jobs
from bot.analysis.kinds import analysis_kind
from bot.comparisons.items import load_item_index
from bot.comparisons.stored import load_comparison
from bot.delivery.attempt import Attempt


async def build(attempt: Attempt, payload: jobs.Index) -> None:
    stored = await load_comparison(attempt.context, payload.comparison)
    if analysis_kind(stored.comparison).HAS_ITEMS:
        await load_item_index(attempt.context, stored)
