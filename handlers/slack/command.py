"""The slash command, and the buttons that stand for one."""

from collections.abc import Awaitable

from bot.access import context_for_channel
from bot.commands import compare
from bot.commands.pin import pin, unpin
from bot.commands.request import Request
from bot.commands.subscribe import subscribe, unsubscribe
from bot.commands.trend import trend
from bot.context import Context
from bot.faults import report_fault
from bot.runs import catalogue
from bot.views import replies
from bot.views.blocks import Message
from handlers.slack.grammar import Command, parse, spell
from storage.errors import StorageError, UserError

# Slack waits three seconds for an acknowledgement.
PATIENCE_S = 2


async def answer(context: Context, request: Request, text: str) -> Message | None:
    """Returns the private reply, if there is one. Whatever is public goes through the outbox."""

    async def parse_and_run() -> Message | None:
        command = parse(text, context.command)
        try:
            return await _run(await context_for_channel(context, request.channel), request, command)
        except UserError as error:
            choices = [(choice.label, spell(command, choice.typed, choice.name)) for choice in error.choices]
            unknown = error.code == "unknown_run" and not choices
            hint = f" See {context.command} list, or {context.command} help." if unknown else ""
            return replies.note(error.message + hint, choices)

    return await explained(parse_and_run())


async def explained(work: Awaitable[Message | None]) -> Message | None:
    try:
        return await work
    except UserError as error:
        return replies.note(error.message)
    except StorageError:
        return replies.note("runcompare cannot use its database just now. Try again in a minute.")
    except Exception as error:
        return replies.note(report_fault(error, "answering a command"))


async def _run(context: Context, request: Request, command: Command) -> Message | None:
    match command.verb:
        case "help" | "pick":
            return replies.help_message(
                context.command, (await catalogue.recent_runs(context, request.channel)).runs
            )
        case "list":
            return replies.run_list(*await catalogue.recent_runs(context, request.channel, *command.names))
        case "trend":
            await trend(context, request, *command.names)
        case "pin":
            await pin(context, request, command.names[0])
        case "unpin":
            await unpin(context, request, command.names[0])
        case "subscribe":
            await subscribe(context, request, command.names[0], command.changes_only, command.branch)
        case "unsubscribe":
            await unsubscribe(context, request, command.names[0])
        case _:
            await compare.compare(context, request, command.names)
    return None
