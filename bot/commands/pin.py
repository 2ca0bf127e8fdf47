"""`/compare pin RUN` makes a run the baseline of its series."""

from bot.analysis.run_names import describe_run, describe_series
from bot.commands.arguments import Arguments
from bot.commands.deeds import Deed, check_approver, is_repeat, record
from bot.commands.request import Request, subscribed_projects
from bot.comparisons.stored import load_comparison
from bot.context import Context
from bot.runs.catalogue import require_run
from bot.runs.resolve import resolve_one
from storage.database import runs
from storage.errors import UserError
from storage.model.runs import Run


async def pin(context: Context, request: Request, arguments: Arguments) -> None:
    run = await resolve_one(context, arguments.names[0], await subscribed_projects(context, request))
    await _pin(context, request, run)


async def pin_from_summary(context: Context, request: Request, comparison_id: str, position: int) -> None:
    """Pin the run at `position` in a comparison, as chosen in the summary's menu."""
    stored = await load_comparison(context, comparison_id)
    await _pin(context, request, stored.comparison.runs[position])


async def _pin(context: Context, request: Request, run: Run) -> None:
    if not run.totals.items:
        raise UserError("empty", f"{describe_run(run)} has no items to compare with. Pin another run.")
    if not run.on_main_branch(context.main_branches):
        source = (
            "was sent as a file in Slack" if run.sent_in_slack else "is from a pull request or a side branch"
        )
        raise UserError(
            "not_on_main_line",
            f"{describe_run(run)} {source}, so it cannot be the baseline. "
            f"Pin a run from {' or '.join(context.main_branches)}.",
        )
    await check_approver(context, request, run.project, "pin a baseline")
    async with context.outbox_transaction() as connection:
        if await is_repeat(connection, request):
            return
        now = await require_run(connection, run.key)
        left_out = {
            "a subset": now.subset,
            "excluded": now.excluded,
            f"superseded by r{now.superseded_by}": now.superseded_by,
        }
        if what := next((words for words, holds in left_out.items() if holds), None):
            raise UserError(
                "not_on_main_line", f"{describe_run(run)} is {what}, so it cannot be the baseline."
            )
        before = await runs.pin_of(connection, run.series)
        await runs.pin(connection, run)
        text = request.did(f"pinned {describe_run(run)} as the baseline of {describe_series(run)}")
        text += f", in place of {describe_run(before)}." if before and before.id != run.id else "."
        if run.status != "completed":
            text += " That run did not complete, so comparisons with it have Low confidence."
        await record(context, connection, request, Deed("pin", run.project, text, run))
