"""The job that shares one item of a comparison as a message."""

from bot import jobs
from bot.comparisons.browse import load_rows
from bot.comparisons.stored import load_comparison
from bot.delivery.attempt import Attempt
from bot.views.evals import item_view


async def post_item(attempt: Attempt, payload: jobs.Share) -> None:
    stored = await load_comparison(attempt.context, payload.place.comparison)
    (row,) = await load_rows(attempt.context, stored, [payload.place.entry or 0])
    runner = attempt.context.runner_for(row.entry.size)
    message = await runner.run(item_view.shared, stored.comparison, payload.place, row, payload.asker_name)
    await attempt.post_once(message, thread_ts=payload.thread_ts)
