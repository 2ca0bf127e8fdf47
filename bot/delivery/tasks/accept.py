"""The job that accepts what holds the gate of a posted summary's runs."""

import time

from msgspec.structs import replace

from bot import jobs
from bot.analysis.run_names import describe_run, origin
from bot.commands.deeds import Deed, check_approver, judge_again_from, record
from bot.comparisons import process_calls
from bot.comparisons.compare import basis_of, inputs_of
from bot.comparisons.main_line import Against, standing_of
from bot.comparisons.prepare_summary import can_accept, plan_again
from bot.comparisons.rules import line_of
from bot.conclusions.accepted import scope
from bot.context import Context
from bot.delivery.attempt import Attempt
from bot.delivery.tasks.summary import load_posted
from bot.projects import GateOptions
from bot.runs.catalogue import require_run
from storage.database import exemptions, outbox
from storage.errors import ConflictError
from storage.model.exemptions import Acceptance
from storage.model.runs import Run
from storage.text import listing


async def accept(attempt: Attempt, payload: jobs.Accept) -> None:
    """Store the acceptances, end the job and queue what follows from it, in one transaction."""
    context, request = attempt.context, attempt.request(payload)
    message, _ = await load_posted(attempt, payload.message)
    planned = await plan_again(context, message.key)
    found: list[tuple[Run, Acceptance]] = []
    for against in filter(can_accept, planned.gated if planned else ()):
        run = against.sides[-1][0]
        await check_approver(context, request, run.project, "accept a change")
        blank = Acceptance(
            run_id=run.key, by=payload.asker_name, at=time.time(), reason=payload.reason, subset=run.subset
        )
        if acceptance := await _filled(context, against, planned.gate if planned else None, blank):
            found.append((run, acceptance))
    if not found:
        async with context.outbox_transaction() as connection:
            await jobs.judge_again(connection, message.key, message.channel)
        raise ConflictError(
            "nothing_to_accept",
            "There is nothing to accept here now. Someone may have been quicker, or a newer run has come.",
        )

    first = found[0][0]
    what = listing([f"{scope(acceptance)} in {describe_run(run)}" for run, acceptance in found], 3)
    where = "".join(f", {part}" for part in origin(first)[:1])
    text = f"{payload.asker_name} accepted {what}{where}: “{payload.reason}”."
    text += " Its job will pass when it is run again." if line_of(context, first) else ""
    async with context.outbox_transaction() as connection:
        await outbox.end(connection, attempt.job, "done")
        log_id = await record(context, connection, request, Deed("accept", first.project, text, first))
        for run, acceptance in found:
            await require_run(connection, run.key)
            await exemptions.add_acceptance(
                connection, replace(acceptance, id=log_id), run, line_of(context, run)
            )
            await judge_again_from(context, connection, run)


async def _filled(
    context: Context, against: Against, gate: GateOptions | None, blank: Acceptance
) -> Acceptance | None:
    """Return the acceptance with what it covers, or None if the gate passes and no problem is open."""
    inputs = await inputs_of(context, await basis_of(context, against.sides, gate, against.history))
    filled = await context.analyst.run(process_calls.acceptance_of, inputs, blank, bool(gate and gate.strict))
    main_line = await standing_of(context, against)
    return filled if filled != blank or (main_line and main_line.ongoing) else None
