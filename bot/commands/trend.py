"""`trend`: a series' main line over time."""

from bot.commands.request import Request, queue_answer, subscribed_projects
from bot.comparisons.trends import series_head
from bot.context import Context
from bot.jobs import ShowTrend


async def trend(context: Context, request: Request, name: str | None = None) -> None:
    await queue_answer(
        context,
        request,
        ShowTrend((await series_head(context, name, await subscribed_projects(context, request))).key),
    )
