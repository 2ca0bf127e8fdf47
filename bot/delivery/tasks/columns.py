"""The jobs that correct the columns of a comparison's runs, and bring their summaries up to date."""

import dataclasses
from collections.abc import Mapping, Sequence

from msgspec.structs import replace
from sqlalchemy.ext.asyncio import AsyncConnection

from bot import jobs
from bot.analysis.comparison import MAX_RUNS
from bot.analysis.run_names import describe_run
from bot.commands.deeds import Deed, check_approver, record
from bot.commands.request import Request, enqueue_answer
from bot.comparisons.columns import read_otherwise, stored_tables
from bot.comparisons.prepare_summary import plan
from bot.comparisons.stored import check_comparison, load_comparison
from bot.context import Context
from bot.delivery.attempt import Attempt
from bot.delivery.tasks.judge_again import show_instead
from bot.runs.correct import Correction, correcting
from bot.views import columns
from storage.database import comparisons, kept_files, outbox
from storage.database.outbox import Priority
from storage.errors import NotFoundError, UserError
from storage.model.runs import Run
from storage.text import listing, shorten

_MOST_SUMMARIES_UPDATED = 50


async def correct(attempt: Attempt, payload: jobs.CorrectColumns) -> None:
    """Correct the runs, end the job and queue all that follows from it, in one transaction."""
    context, job = attempt.context, attempt.job
    await check_comparison(context, payload.comparison, job.channel)
    comparison = (await load_comparison(context, payload.comparison)).comparison
    compared = await stored_tables(context, comparison)
    request = attempt.request(payload)
    from_jobs = [run for run in compared if not run.sent_in_slack]
    for project in {run.project for run in (compared if payload.for_project else from_jobs)}:
        await check_approver(context, request, project, "set its columns")
    decided = {heading: payload.roles[heading] for heading in payload.decided}
    # Anyone can send a file, so its columns say nothing of how a job's runs are to be read.
    related = [
        run for run in await read_otherwise(context, compared, decided) if from_jobs or run.sent_in_slack
    ]
    async with correcting(context, Correction(compared, payload.roles), Correction(related, decided)) as (
        connection,
        became,
    ):
        if not became:
            raise NotFoundError("no_file", columns.send_again(compared))
        await outbox.end(connection, job, "done")
        for message in (await comparisons.messages_showing(connection, became.keys()))[
            :_MOST_SUMMARIES_UPDATED
        ]:
            await _queue_recompare(attempt, connection, payload, message, became)

        corrected = [run for now in became.values() for run in now]
        again = columns.send_again([run for run in compared if run.key not in became])
        await enqueue_answer(
            connection,
            dataclasses.replace(request, key=f"corrected:{job.key}"),
            jobs.Note(f"{_what_was_set(payload, corrected)} {again}".strip()),
        )
        if payload.for_project:
            await _save_for_project(context, connection, request, payload, compared[-1].project)
        elif from_jobs:
            text = _what_was_set(payload, [run for run in corrected if not run.private] or from_jobs)
            deed = Deed("columns", from_jobs[-1].project, text, from_jobs[-1])
            await record(context, connection, request, deed, answer=False)


def _what_was_set(payload: jobs.CorrectColumns, corrected: Sequence[Run]) -> str:
    names = listing(list(dict.fromkeys(map(describe_run, corrected))), 6)
    if roles := columns.describe(payload.roles, payload.decided):
        return f"{payload.asker_name} set the columns of {names}: {roles}."
    return f"{payload.asker_name} confirmed the columns of {names}."


async def recompare(attempt: Attempt, payload: jobs.Recompare) -> None:
    """Point a summary at a new comparison of its runs, and have the summary and its findings edited."""
    context, job, key = attempt.context, attempt.job, payload.message
    try:
        planned = await plan(context, payload.summary, lambda _: None)
    except UserError:
        if payload.asker:
            raise
        planned = None
    async with context.outbox_transaction() as connection:
        await outbox.end(connection, job, "done" if planned else "skipped")
        if planned:
            intro = replace(planned.intro, corrected_by=payload.corrected_by)
            await show_instead(connection, key, job.channel, planned._replace(intro=intro))
            await outbox.amend(connection, key, jobs.fields_of(payload.summary))


async def _queue_recompare(
    attempt: Attempt,
    connection: AsyncConnection,
    correction: jobs.CorrectColumns,
    message: comparisons.Message,
    became: Mapping[int, Sequence[Run]],
) -> None:
    if (posted := await jobs.summary_of(connection, message.key)) is None:
        return
    summary = _with_corrected_runs(posted, became)
    job = jobs.Recompare(message.key, summary, correction.asker_name)
    if (message.channel, message.thread) == (attempt.job.channel, correction.thread_ts):
        job = replace(job, asker=correction.asker, thread_ts=correction.thread_ts)
    key = f"recompare:{attempt.job.key}:{message.key}"
    await jobs.enqueue(connection, key, message.channel, job, Priority.COMMAND)


def _with_corrected_runs(summary: jobs.Summary, became: Mapping[int, Sequence[Run]]) -> jobs.Summary:
    def now(run_id: int) -> list[int]:
        return [run.key for run in became[run_id]] if run_id in became else [run_id]

    run_ids = list(dict.fromkeys(one for run_id in summary.run_ids for one in now(run_id)))
    if run_ids != summary.run_ids:
        summary = replace(summary, run_ids=run_ids[:MAX_RUNS] if summary.asker else run_ids, side_sizes=[])
    baseline_id = summary.baseline_id and now(summary.baseline_id)[0]
    return replace(summary, baseline_id=baseline_id, changes_only=False)


async def _save_for_project(
    context: Context,
    connection: AsyncConnection,
    request: Request,
    payload: jobs.CorrectColumns,
    project: str,
) -> None:
    """Save the roles that the person decided, or else all of them."""
    headings = payload.decided or list(payload.roles)
    saved = await kept_files.saved_roles(connection, project)
    await kept_files.save_roles(connection, project, saved | {one: payload.roles[one] for one in headings})
    text = (
        f"{payload.asker_name} set how later runs of {shorten(project, 60)} are read: "
        f"{columns.describe(payload.roles, headings)}."
    )
    await record(context, connection, request, Deed("columns", project, text))
