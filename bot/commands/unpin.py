"""`/compare unpin RUN` clears the pinned baseline of that run's series."""

from bot.analysis.run_names import describe_run, describe_series
from bot.commands.arguments import Arguments
from bot.commands.request import Request, enqueue_answer, subscribed_projects
from bot.context import Context
from bot.jobs import Note
from bot.runs.resolve import resolve_one
from storage.database import runs
from storage.errors import NotFoundError


async def unpin(context: Context, request: Request, arguments: Arguments) -> None:
    run = await resolve_one(context, arguments.names[0], await subscribed_projects(context, request))
    async with context.outbox_transaction() as connection:
        pinned = await runs.pin_of(connection, run.series)
        if pinned is None:
            raise NotFoundError(
                "not_pinned", f"No run is pinned for {describe_series(run)}, so nothing changed."
            )
        await runs.unpin(connection, run.series)
        text = (
            f"{request.who} unpinned {describe_run(pinned)}. "
            f"New runs of {describe_series(run)} are compared with the main line's previous run."
        )
        await enqueue_answer(connection, request, Note(text))
