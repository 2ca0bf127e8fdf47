"""`/compare RUN...` compares the named runs."""

from bot.commands.arguments import Arguments, Word
from bot.commands.request import Request, queue_answer, subscribed_projects
from bot.context import Context
from bot.jobs import Summary
from bot.runs.source_sync import resolve_or_fetch


async def compare(context: Context, request: Request, arguments: Arguments) -> None:
    sides = await resolve_or_fetch(context, arguments.names, await subscribed_projects(context, request))
    await queue_answer(
        context,
        request,
        Summary([run.key for side in sides for run in side], side_sizes=list(map(len, sides))),
    )


def parse_run_names(words: list[Word], _usage: str) -> Arguments:
    """Parse run names. A `vs` between names is dropped, and `a1 + a2` becomes the pooled name `a1+a2`."""
    names: list[str] = []
    after_plus = False
    for position, word in enumerate(words):
        can_be_operator = not word.quoted and 0 < position < len(words) - 1
        if can_be_operator and word.text.lower() in ("vs", "vs."):
            continue
        is_plus = can_be_operator and word.text == "+"
        if is_plus or after_plus:
            names[-1] += word.text
        else:
            names.append(word.text)
        after_plus = is_plus
    return Arguments(names)
