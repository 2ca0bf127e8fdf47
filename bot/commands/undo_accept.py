"""Undoes an acceptance."""

from bot.analysis.run_names import describe_run
from bot.commands.deeds import Deed, check_approver, judge_again_from, judge_posts_again, record
from bot.commands.request import Request
from bot.comparisons.stored import load_comparison
from bot.context import Context
from storage.database import exemptions, gate_log, runs
from storage.errors import ConflictError
from storage.text import listing


async def undo_acceptance(context: Context, request: Request, comparison_id: str, log_id: int) -> None:
    """Undo the acceptance that the summary of this comparison shows."""
    shown = (await load_comparison(context, comparison_id)).comparison.runs[-1]
    await check_approver(context, request, shown.project, "undo an acceptance")
    async with context.outbox_transaction() as connection:
        entry = await gate_log.get(connection, log_id)
        ids = (
            await exemptions.remove_acceptances(connection, log_id)
            if entry and entry.project == shown.project
            else []
        )
        if not (entry and ids):
            raise ConflictError("not_accepted", "That acceptance has been undone already.")
        found = [run for run_id in ids if (run := await runs.get(connection, run_id))]
        names = listing([describe_run(run) for run in found] or [f"r{ids[0]}"], 3)
        text = request.did(f"undid {entry.by or 'someone'}'s acceptance of {names}.")
        await record(context, connection, request, Deed("undo_accept", shown.project, text, shown))
        for run in found:
            await judge_again_from(context, connection, run)
        await judge_posts_again(connection, {shown.key})
