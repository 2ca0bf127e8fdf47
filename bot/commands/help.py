"""`/compare help` shows how to use the slash command."""

from collections.abc import Sequence

from bot.commands.request import Request
from bot.context import Context
from bot.runs.catalogue import recent_runs
from bot.views.blocks import Message
from bot.views.help import HelpLine, help_message


async def show_help(context: Context, request: Request, lines: Sequence[tuple[str, HelpLine]]) -> Message:
    recent = await recent_runs(context, request.channel)
    return help_message(context.command, lines, recent.runs)
