"""The job that draws and shares a chart that someone asked for."""

from bot import jobs
from bot.comparisons.draw import draw
from bot.comparisons.stored import load_comparison
from bot.delivery import post_with_chart
from bot.delivery.attempt import Attempt
from bot.views import explore


async def post_chart(attempt: Attempt, payload: jobs.Draw) -> None:
    comparison = (await load_comparison(attempt.context, payload.drawing.comparison)).comparison
    caption = explore.caption(comparison, payload.drawing)
    chart = post_with_chart.Chart(lambda: draw(attempt.context, comparison, payload.drawing), caption)
    await post_with_chart.share(attempt, chart, payload.thread_ts, f"{payload.asker_name} drew {caption}")
