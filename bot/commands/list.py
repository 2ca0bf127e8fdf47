"""`/compare list [PROJECT]` shows recent runs."""

from bot.commands.arguments import Arguments
from bot.commands.request import Request
from bot.context import Context
from bot.runs.catalogue import recent_runs
from bot.views import replies
from bot.views.blocks import Message


async def list_runs(context: Context, request: Request, arguments: Arguments) -> Message:
    recent = await recent_runs(context, request.channel, arguments.first_name)
    return replies.run_list(recent.runs, recent.pinned, recent.projects)
