"""`pin` and `unpin`: set and clear a series' baseline."""

from bot.analysis.run_names import describe_run, describe_series
from bot.commands.request import Request, enqueue_answer, subscribed_projects
from bot.comparisons.store import load_comparison
from bot.context import Context
from bot.jobs import Note
from bot.runs.catalogue import require_run
from bot.runs.resolve import choose_one
from storage.database import runs
from storage.errors import NotFoundError, UserError
from storage.model.runs import Run


async def pin(context: Context, request: Request, name: str) -> None:
    await _pin(context, request, await choose_one(context, name, await subscribed_projects(context, request)))


async def pin_from_summary(context: Context, request: Request, comparison_id: str, position: int) -> None:
    await _pin(context, request, (await load_comparison(context, comparison_id)).comparison.runs[position])


async def unpin(context: Context, request: Request, name: str) -> None:
    run = await choose_one(context, name, await subscribed_projects(context, request))
    async with context.posting() as connection:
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


async def _pin(context: Context, request: Request, run: Run) -> None:
    if not run.totals.items:
        raise UserError("empty", f"{describe_run(run)} has no items to compare with. Pin another run.")
    if not run.on_main_branch(context.main_branches):
        raise UserError(
            "not_on_main_line",
            f"{describe_run(run)} is from a pull request or a side branch, so it cannot be the baseline. "
            f"Pin a run from {' or '.join(context.main_branches)}.",
        )
    async with context.posting() as connection:
        await require_run(connection, run.key)
        before = await runs.pin_of(connection, run.series)
        await runs.pin(connection, run)
        text = f"{request.who} pinned {describe_run(run)} as the baseline of {describe_series(run)}"
        text += f", in place of {describe_run(before)}." if before and before.id != run.id else "."
        if run.status != "completed":
            text += " That run did not complete, so comparisons with it have Low confidence."
        await enqueue_answer(connection, request, Note(text))
