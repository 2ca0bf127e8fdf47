"""The job that posts the trend of a series of runs."""

from contextlib import closing

import msgspec

from bot import jobs
from bot.comparisons import trend_names, trends
from bot.conclusions.trend import Trend
from bot.delivery import post_with_chart
from bot.delivery.attempt import Attempt
from bot.runs.catalogue import get_run
from bot.views.trend import message, title


async def post(attempt: Attempt, payload: jobs.ShowTrend) -> None:
    """Post the trend with its chart. A chart that is not ready in time is shared in the thread."""
    context, progress = attempt.context, attempt.job.progress
    if "trend" not in progress:
        newest = await get_run(context, payload.run_id)
        progress["trend"] = msgspec.to_builtins(await trends.trend(context, newest))
    trend = msgspec.convert(progress["trend"], Trend)
    chart = None
    if trend.metrics:
        chart = post_with_chart.Chart(lambda: context.analyst.run(trends.draw, trend), title(trend))
    if "ts" not in progress:
        others = await trend_names.other_series(context, trend.runs[-1])
        with closing(post_with_chart.ChartPost(attempt)) as chart_post:
            progress["ts"], _ = await chart_post.post(
                chart, lambda file_id: [message(trend, others, file_id)], payload.thread_ts
            )
        progress.pop("sending_at", None)
        await attempt.save()
    if chart and not post_with_chart.posted_file(attempt):
        await post_with_chart.share(attempt, chart, payload.thread_ts or progress["ts"])
