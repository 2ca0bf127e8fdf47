"""Parses a command's text, runs its sub-command, and turns errors into private replies."""

from collections.abc import Awaitable
from typing import NamedTuple

from bot.access import context_for_channel
from bot.commands.arguments import Arguments, quote, split_words
from bot.commands.request import Request
from bot.commands.table import NO_VERB, SUB_COMMANDS
from bot.context import Context
from bot.faults import report_fault
from bot.views import replies
from bot.views.blocks import Message
from storage.errors import StorageError, UserError


class Command(NamedTuple):
    verb: str
    """The sub-command's key in `SUB_COMMANDS`."""
    arguments: Arguments


async def run_command(context: Context, request: Request, text: str) -> Message | None:
    """Run a command and return its private reply, if it has one. Public replies go through the outbox."""
    return await errors_as_reply(_parse_and_run(context, request, text))


async def errors_as_reply(work: Awaitable[Message | None]) -> Message | None:
    """Return the reply of `work`, or a reply that explains why it failed."""
    try:
        return await work
    except UserError as error:
        return replies.note(error.message)
    except StorageError:
        return replies.note("runcompare cannot use its database just now. Try again in a minute.")
    except Exception as error:
        return replies.note(report_fault(error, "answering a command"))


def parse(text: str, slash_command: str) -> Command:
    """Parse the text after the slash command. A quoted first word is a run's name, never a verb."""
    words = split_words(text)
    if not words:
        verb = "help"
    elif not words[0].quoted and words[0].text.lower() in SUB_COMMANDS:
        verb, words = words[0].text.lower(), words[1:]
    else:
        verb = NO_VERB
    return Command(verb, SUB_COMMANDS[verb].parse(words, f"{slash_command} {verb}".strip()))


def corrected_text(command: Command, typed: str, meant: str) -> str:
    """Return the command's text with the name `typed` replaced by `meant`, for a "Did you mean" button."""

    def correct(name: str) -> str:
        if name == typed:
            return meant
        return "+".join(meant if pooled == typed else pooled for pooled in name.split("+"))

    # When no name was typed, `typed` is empty and `meant` becomes the only name.
    names = [quote(correct(name)) for name in command.arguments.names or [""]]
    return " ".join([command.verb, *names]).strip()


async def _parse_and_run(context: Context, request: Request, text: str) -> Message | None:
    command = parse(text, context.command)
    try:
        in_channel = await context_for_channel(context, request.channel)
        return await SUB_COMMANDS[command.verb].run(in_channel, request, command.arguments)
    except UserError as error:
        buttons = [(one.label, corrected_text(command, one.typed, one.name)) for one in error.choices]
        needs_hint = error.code == "unknown_run" and not buttons
        hint = f" See {context.command} list, or {context.command} help." if needs_hint else ""
        return replies.note(error.message + hint, buttons)
