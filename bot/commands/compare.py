"""What a person can ask for in a channel. Each request commits together with the post that answers it."""

from collections.abc import Sequence

from bot.commands.request import Request, queue_answer, subscribed_projects
from bot.context import Context
from bot.jobs import Summary
from bot.runs.source_sync import choose_anywhere


async def compare(context: Context, request: Request, names: Sequence[str]) -> None:
    sides = await choose_anywhere(context, names, await subscribed_projects(context, request))
    await queue_answer(
        context,
        request,
        Summary([run.key for side in sides for run in side], side_sizes=list(map(len, sides))),
    )
