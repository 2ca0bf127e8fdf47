"""The jobs that make a summary: the post, its edits, and the report in its thread."""

import msgspec

from bot.access import check_comparison
from bot.analysis import headline
from bot.announce import plan
from bot.charts import legend
from bot.compare import Stored, load
from bot.delivery import jobs, pictures
from bot.delivery.attempt import Attempt, LaterError, first_accepted
from bot.delivery.slack import RefusedError
from bot.findings.report import Report
from bot.pictures import overview
from bot.reports import report_for
from bot.review import reviews_of
from bot.views import replies, thread
from bot.views.summary import Intro, Summary
from storage.database import comparisons, outbox
from storage.database.outbox import Priority


async def post(attempt: Attempt, payload: jobs.Summary) -> None:
    """It ends its job itself, together with queueing what follows."""
    job, progress = attempt.job, attempt.job.progress
    if "comparison" in progress:
        stored = await _allowed(attempt, progress["comparison"])
    elif planned := await plan(attempt.context, payload):
        stored = planned.stored
        progress.update(comparison=stored.id, intro=msgspec.to_builtins(planned.intro))
    else:
        await attempt.end("skipped")
        return

    summary = await _summary(attempt, stored, progress["intro"])
    ts = await attempt.post_once(*summary.versions, thread_ts=payload.thread_ts)
    follow_ups: dict[str, jobs.Payload] = {}
    if stored.comparison.candidates:
        follow_ups = {f"edit:{job.key}": jobs.Edit(job.key), f"findings:{job.key}": jobs.Findings(job.key)}
    follow_ups[f"index:{stored.id}"] = jobs.Index(stored.id)
    async with attempt.context.posting() as connection:
        await outbox.end(connection, job, "done")
        message = comparisons.Message(
            job.key, job.channel, ts, stored.id, progress["intro"], None, payload.thread_ts
        )
        await comparisons.add_message(connection, message)
        for key, follow_up in follow_ups.items():
            await jobs.enqueue(connection, key, job.channel, follow_up, Priority.FOLLOW_UP, job.upload_key)


async def edit(attempt: Attempt, payload: jobs.Edit) -> None:
    message, stored = await _posted(attempt, payload.message)
    summary, progress = await _summary(attempt, stored, message.intro), attempt.job.progress

    async def show(file_id: str | None) -> None:
        versions = summary._replace(chart_file_id=file_id).versions
        await first_accepted(versions, lambda one: attempt.slack.update(message.channel, message.ts, one))

    if progress.get("pictured") or progress.get("chart_refused"):
        await show(message.chart_file_id)
        if refused := progress.get("chart_refused"):
            # It stays a failed job, which can be sent again.
            raise RefusedError(refused)
        return
    comparison = stored.comparison
    caption = f"{legend.key(comparison)} {headline.title(comparison)}".strip()
    try:
        file_id = await pictures.embed(
            attempt, lambda: overview(attempt.context, comparison), show, caption, message.thread
        )
    except RefusedError as refusal:
        # The tally does not depend on the chart.
        progress["chart_refused"] = refusal.code
        if summary.reviews:
            await show(None)
        raise
    async with attempt.context.database.write() as connection:
        await outbox.save(connection, attempt.job, attempt.timing.lease)
        await comparisons.set_chart(connection, message.key, file_id)
    progress["pictured"] = True
    if summary.reviews and not file_id:
        await show(None)


async def post_report(attempt: Attempt, payload: jobs.Findings) -> None:
    message, stored = await _posted(attempt, payload.message)
    await attempt.post_once(thread.message(*stored, await _report(attempt, stored)), thread_ts=message.thread)


async def retry_report(attempt: Attempt, payload: jobs.Retry) -> None:
    stored, channel = await load(attempt.context, payload.comparison), attempt.job.channel
    report = await _report(attempt, stored)
    if not report.problem:
        await attempt.slack.update(channel, payload.ts, thread.message(*stored, report))
    elif payload.asker:
        again = replies.note(f"The AI failed again: {report.problem}.")
        await attempt.slack.whisper(channel, payload.asker, again, payload.thread_ts)


async def _report(attempt: Attempt, stored: Stored) -> Report:
    if report := await report_for(attempt.context, stored, attempt.job):
        return report
    raise LaterError(attempt.timing.first_retry)


async def _posted(attempt: Attempt, key: str) -> tuple[comparisons.Message, Stored]:
    async with attempt.context.database.read() as connection:
        message = await comparisons.message(connection, key)
    return message, await _allowed(attempt, message.comparison_id)


async def _allowed(attempt: Attempt, comparison_id: str) -> Stored:
    """A job that is sent again may be older than a project's limit."""
    await check_comparison(attempt.context, comparison_id, attempt.job.channel)
    return await load(attempt.context, comparison_id)


async def _summary(attempt: Attempt, stored: Stored, intro: object) -> Summary:
    return Summary(*stored, msgspec.convert(intro, Intro), await reviews_of(attempt.context, stored.id))
