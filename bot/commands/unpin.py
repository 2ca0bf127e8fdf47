"""`/compare unpin NAME` clears the pinned baseline of a run's series, or of a project or dataset."""

from bot.analysis.run_names import describe_run, describe_series
from bot.commands.arguments import Arguments
from bot.commands.deeds import Deed, check_approver, record
from bot.commands.request import Request, subscribed_projects
from bot.context import Context
from bot.runs.resolve import Resolver, resolve_one
from storage.database import runs
from storage.errors import Choice, NotFoundError, UserError
from storage.model.runs import Run
from storage.text import count, fold, shorten

_MOST_CHOICES = 10


async def unpin(context: Context, request: Request, arguments: Arguments) -> None:
    name = arguments.names[0]
    run = await _pin_named_by_series(context, name) or await resolve_one(
        context, name, await subscribed_projects(context, request)
    )
    await check_approver(context, request, run.project, "unpin a baseline")
    async with context.outbox_transaction() as connection:
        pinned = await runs.pin_of(connection, run.series)
        if pinned is None:
            raise _not_pinned(describe_series(run))
        await runs.unpin(connection, run.series)
        text = request.did(
            f"unpinned {describe_run(pinned)}. "
            f"New runs of {describe_series(run)} are compared with the main line's previous run."
        )
        await record(context, connection, request, Deed("unpin", run.project, text, pinned))


async def _pin_named_by_series(context: Context, name: str) -> Run | None:
    """Return the pinned run of the project or dataset of this name, or None if it is neither's name.

    A run's name comes first.
    """
    async with context.database.read() as connection:
        if await Resolver(connection, context).knows(name):
            return None
        series = {run.series for run in await runs.last_of_each_series(connection) if _is_of(run, name)}
        pins = [run for run in await runs.pinned(connection) if run.series in series]
    if series and not pins:
        raise _not_pinned(shorten(name, 60))
    if len(pins) > 1:
        raise UserError(
            "ambiguous_run",
            f"{shorten(name, 60)} has {count(len(pins), 'pinned run')}. Choose the one to unpin.",
            [
                Choice(name, f"id:{run.id}", f"{describe_series(run)}: {run.name}")
                for run in pins[:_MOST_CHOICES]
            ],
        )
    return next(iter(pins), None)


def _is_of(run: Run, name: str) -> bool:
    datasets = [run.dataset, f"{run.project}/{run.dataset}", describe_series(run)] if run.dataset else []
    return fold(name) in map(fold, [run.project, *datasets])


def _not_pinned(where: str) -> UserError:
    return NotFoundError("not_pinned", f"No run is pinned for {where}, so nothing changed.")
