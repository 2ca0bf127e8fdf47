"""Parses a command's text, runs its sub-command, and turns errors into private replies."""

import asyncio
import re
from collections.abc import Awaitable, Sequence
from contextlib import ExitStack
from typing import NamedTuple

from bot.access import context_for_person
from bot.commands.arguments import Arguments, Word, quote, split_words, strip_markup
from bot.commands.help import show_help
from bot.commands.phrases import Phrase, all_known, read_phrase
from bot.commands.request import Request, queue_answer
from bot.commands.table import NO_VERB, SUB_COMMANDS, help_lines
from bot.context import Context
from bot.faults import report_fault
from bot.jobs import Ask
from bot.views import replies
from bot.views.blocks import Message
from bot.views.question import LONGEST_QUESTION
from storage.database import comparisons
from storage.errors import UserError
from storage.text import listing, one_line, shorten

_NOT_UNDERSTOOD = ("unknown_run", "too_many_runs")
_LONGEST_TURN_S = 1
"""A command that takes longer, as one that fetches from a source does, goes on and lets the next start."""


class Command(NamedTuple):
    verb: str
    """The sub-command's key in `SUB_COMMANDS`."""
    arguments: Arguments


async def run_command(context: Context, request: Request, text: str) -> Message | None:
    """Run a command and return its private reply, if it has one. Public replies go through the outbox."""
    # A burst of commands waits here, and not in the database's queues ahead of uploads and posts.
    await context.command_turns.acquire()
    with ExitStack() as turn:
        turn.callback(context.command_turns.release)
        turn.callback(asyncio.get_running_loop().call_later(_LONGEST_TURN_S, turn.close).cancel)
        return await errors_as_reply(_parse_and_run(context, request, text))


async def errors_as_reply(work: Awaitable[Message | None]) -> Message | None:
    """Return the reply of `work`, or a reply that explains why it failed."""
    try:
        return await work
    except UserError as error:
        return replies.note(error.message)
    except Exception as error:
        return replies.note(report_fault(error, "answering a command"))


def parse(text: str, slash_command: str) -> Command:
    """Parse the text after the slash command. A quoted first word is a run's name, never a verb."""
    return _command_of(split_words(text), slash_command)


def _command_of(words: list[Word], slash_command: str) -> Command:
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
    context, words = await context_for_person(context, request.channel, request.asker.user), split_words(text)
    verb = SUB_COMMANDS.get(words[0].text.lower()) if words else None
    if verb and verb.yields and await all_known(context, words):
        words[0] = Word(words[0].text, quoted=True)
    phrase = await read_phrase(context, words, SUB_COMMANDS)
    if _is_question(text, phrase) and await _ask(context, request, text):
        return None
    if phrase.is_thanks:
        return replies.note(f"You're welcome. There is more in {context.command} help.")
    command, *rivals = (_command_of(reading, context.command) for reading in phrase.readings)
    if rivals:
        buttons = [_comparison_button(one.arguments.names) for one in (command, *rivals)]
        return replies.note("Those words fit more than one set of runs. Choose, or use quotes.", buttons)
    try:
        return await SUB_COMMANDS[command.verb].run(context, request, command.arguments)
    except UserError as error:
        # "list the items that broke" starts like a command, and "q17" looks like a run's name.
        starts_as_command = command.verb != NO_VERB and len(words) < 3
        mistyped = error.choices or starts_as_command or words[0].text in phrase.names
        unclear = error.code in (*_NOT_UNDERSTOOD, "unknown_project")
        if unclear and ("?" in text or not mistyped) and await _ask(context, request, text):
            return None
        if phrase.is_prose and not (error.choices and len(words) < 3) and error.code in _NOT_UNDERSTOOD:
            return await _help_instead(context, request, phrase, error.message if len(words) < 3 else "")
        buttons = [(one.label, corrected_text(command, one.typed, one.name)) for one in error.choices]
        needs_hint = error.code == "unknown_run" and not buttons
        hint = f" See {context.command} list, or {context.command} help." if needs_hint else ""
        return replies.note(error.message + hint, buttons)


def _is_question(text: str, phrase: Phrase) -> bool:
    """Tell whether a text can be nothing but a question, so that it need not be tried as a command."""
    asks_for_help = re.match(r"\W*help( \S+){3}", text, re.IGNORECASE)
    return bool(asks_for_help or (phrase.is_prose and not phrase.names) or (phrase.is_thanks and "?" in text))


async def _ask(context: Context, request: Request, text: str) -> bool:
    """Queue the text as a question, if it was written in the thread of a comparison."""
    if not (request.asker.in_thread and request.thread_ts):
        return False
    async with context.database.read() as connection:
        comparison_id = await comparisons.in_thread(connection, request.channel, request.thread_ts)
    if comparison_id:
        await queue_answer(
            context, request, Ask(comparison_id, one_line(strip_markup(text))[:LONGEST_QUESTION])
        )
    return comparison_id is not None


async def _help_instead(context: Context, request: Request, phrase: Phrase, cause: str) -> Message:
    """Answer words that are no command with the help, and offer to compare any runs that they mention."""
    buttons = [_comparison_button(phrase.names)] if phrase.names else []
    note = replies.note(cause or "runcompare did not understand that.", buttons)
    return Message(note.text, [*note.blocks, *(await show_help(context, request, help_lines())).blocks])


def _comparison_button(names: Sequence[str]) -> tuple[str, str]:
    label = listing([f"“{shorten(name, 24)}”" for name in names])
    return f"Compare {label}", " ".join(map(quote, names))
