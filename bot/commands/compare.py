"""`/compare RUN...` compares the named runs."""

from sqlalchemy.ext.asyncio import AsyncConnection

from bot.commands.arguments import Arguments, Word
from bot.commands.request import Request, enqueue_answer, subscribed_projects
from bot.context import Context
from bot.jobs import Summary
from bot.runs.source_sync import resolve_or_fetch
from storage.database import runs, uploads
from storage.model.runs import Run
from storage.text import listing


async def compare(context: Context, request: Request, arguments: Arguments) -> None:
    sides = await resolve_or_fetch(context, arguments.names, await subscribed_projects(context, request))
    named = [run for side in sides for run in side]
    async with context.outbox_transaction() as connection:
        notes = await _share(connection, request, named)
        job = Summary([run.key for run in named], side_sizes=list(map(len, sides)), notes=notes)
        await enqueue_answer(connection, request, job)


async def _share(connection: AsyncConnection, request: Request, named: list[Run]) -> list[str]:
    """Let the channel see the files of the asker's private runs, and return a note on that."""
    unshared = [
        run
        for run in named
        if run.owner == request.asker.user
        and request.channel not in await runs.channels_of(connection, run.key)
    ]
    for run in unshared:
        for one in await runs.of_upload(connection, (await uploads.of_run(connection, run.key)).key):
            await runs.show_in(connection, one.key, request.channel)
    ids = listing([f"r{run.id}" for run in unshared], 10)
    return [f"Shared here from a direct message: {ids}"] if unshared else []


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
