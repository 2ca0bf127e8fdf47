"""The jobs that post a summary and edit it."""

from contextlib import closing

import msgspec
from sqlalchemy.ext.asyncio import AsyncConnection

from bot import jobs
from bot.analysis.comparison import Comparison
from bot.charts import legend
from bot.comparisons.draw import overview
from bot.comparisons.prepare_summary import plan
from bot.comparisons.review import reviews_of
from bot.comparisons.stored import Stored, check_comparison, load_comparison
from bot.delivery import post_with_chart
from bot.delivery.attempt import Attempt, first_accepted
from bot.delivery.slack import RefusedError
from bot.views.summary import Intro, Summary
from storage.database import comparisons, outbox, runs
from storage.database.outbox import Priority
from storage.model.runs import Run
from storage.text import listing


async def post(attempt: Attempt, payload: jobs.Summary) -> None:
    """Compare the runs and post the summary, then end the job and queue its follow-ups in one transaction."""
    job, progress = attempt.job, attempt.job.progress
    with closing(post_with_chart.ChartPost(attempt)) as chart_post:

        def start_chart(comparison: Comparison) -> None:
            # With `changes_only` the post may yet be skipped, so its chart is not uploaded early.
            if not payload.changes_only:
                chart_post.start(_chart(attempt, comparison))

        await _drop_deleted_plan(attempt)
        if "comparison" in progress:
            stored = await _load_if_allowed(attempt, progress["comparison"])
        elif planned := await plan(attempt.context, payload, start_chart):
            stored = planned.stored
            progress.update(comparison=stored.id, intro=msgspec.to_builtins(planned.intro))
        else:
            await attempt.end("skipped")
            return
        summary = await _summary(attempt, stored, progress["intro"], payload)
        ts, before_restore = await chart_post.post(
            _chart(attempt, stored.comparison), summary.versions, payload.thread_ts
        )
    link = None if payload.asker else await attempt.slack.permalink(job.channel, ts)

    async with attempt.context.outbox_transaction() as connection:
        await outbox.end(connection, job, "done")
        if not await comparisons.is_stored(connection, stored.id):
            # One of its runs was deleted while it was being posted.
            return
        message = comparisons.Message(
            job.key,
            job.channel,
            ts,
            stored.id,
            progress["intro"],
            post_with_chart.posted_file(attempt),
            payload.thread_ts,
            link,
        )
        await comparisons.add_message(connection, message)
        for key, follow_up in follow_ups(job.key, stored).items():
            await jobs.enqueue(connection, key, job.channel, follow_up, Priority.FOLLOW_UP, job.upload_key)
        # The buttons of a post from before a restore lead to a comparison that was lost. But a batch that the
        # restore cut short must not replace the post of the whole one.
        has_dead_buttons = before_restore and not stored.comparison.endings
        # A newer run may have come while this was being posted.
        if has_dead_buttons or await _successor(connection, payload) != summary.superseded_by:
            await jobs.revise(connection, job.key, job.channel)
        if await _has_changed_run(connection, stored.comparison):
            await jobs.judge_again(connection, job.key, job.channel)


async def _has_changed_run(connection: AsyncConnection, comparison: Comparison) -> bool:
    """Tell whether late scores have come for one of the runs since they were compared."""
    pairs = [(run, await runs.get(connection, run.key)) for side in comparison.sides for run in side]
    return any(now and now.revision != run.revision for run, now in pairs)


async def _drop_deleted_plan(attempt: Attempt) -> None:
    progress = attempt.job.progress
    if "comparison" in progress:
        async with attempt.context.database.read() as connection:
            if not await comparisons.is_stored(connection, progress["comparison"]):
                kept = jobs.without_plan(progress)
                progress.clear()
                progress.update(kept)


def follow_ups(key: str, stored: Stored) -> dict[str, jobs.Payload]:
    """Return the jobs that follow the summary that has this key, by their own keys."""
    of_a_comparison = {f"edit:{key}": jobs.Edit(key), f"findings:{key}": jobs.Findings(key)}
    return {
        **(of_a_comparison if stored.comparison.candidates else {}),
        f"index:{stored.id}": jobs.Index(stored.id),
    }


async def edit(attempt: Attempt, payload: jobs.Edit) -> None:
    """Update the summary after a review or a correction, and share in the thread a chart that it lacks."""
    message, stored = await load_posted(attempt, payload.message)
    async with attempt.context.database.read() as connection:
        posted = await jobs.summary_of(connection, message.key)
    summary, progress = await _summary(attempt, stored, message.intro, posted), attempt.job.progress
    # Each of these keys means that the message may show an old tally, or an image that an edit added.
    changed = summary.reviews or summary.intro.edited or summary.superseded_by
    if changed or progress.keys() & {"pictured", "edited", "image"}:
        progress["edited"] = True
        await attempt.save()
        message = await _update(attempt, message, summary)
    chart = _chart(attempt, stored.comparison)
    if chart and not (message.chart_file_id or progress.get("pictured") or summary.superseded_by):
        await post_with_chart.share(attempt, chart, message.thread)
    progress["pictured"] = True


async def _update(attempt: Attempt, message: comparisons.Message, summary: Summary) -> comparisons.Message:
    """Edit the message, and return its record, which has no chart file if Slack refused the chart."""

    async def show(file_id: str | None) -> None:
        await first_accepted(
            summary.versions(file_id), lambda one: attempt.slack.update(message.channel, message.ts, one)
        )

    try:
        await show(message.chart_file_id)
    except RefusedError as refusal:
        # The chart's file may have been deleted since.
        if not (message.chart_file_id and refusal.bad_content):
            raise
        # No later edit may bring the image back, as it would show broken. The chart moves to the thread.
        attempt.job.progress.pop("pictured", None)
        await attempt.save()
        async with attempt.context.database.write() as connection:
            await comparisons.clear_chart_file(connection, message.key)
        await show(None)
        return message._replace(chart_file_id=None)
    return message


def _chart(attempt: Attempt, comparison: Comparison) -> post_with_chart.Chart | None:
    if not comparison.candidates:
        return None
    base, *others = comparison.labels
    caption = f"{legend.key(comparison)} {listing(others)} against {base}".strip()
    return post_with_chart.Chart(lambda: overview(attempt.context, comparison), caption)


async def load_posted(attempt: Attempt, key: str) -> tuple[comparisons.Message, Stored]:
    """Load a posted summary's message and comparison, given the key of the job that posted it."""
    async with attempt.context.database.read() as connection:
        message = await comparisons.message(connection, key)
    return message, await _load_if_allowed(attempt, message.comparison_id)


async def _load_if_allowed(attempt: Attempt, comparison_id: str) -> Stored:
    """Load a comparison if the job's channel may see it.

    A resent job may predate a project's channel limit.
    """
    await check_comparison(attempt.context, comparison_id, attempt.job.channel)
    return await load_comparison(attempt.context, comparison_id)


async def _summary(attempt: Attempt, stored: Stored, intro: object, job: jobs.Summary | None) -> Summary:
    async with attempt.context.database.read() as connection:
        newer = await _successor(connection, job) if job else None
    return Summary(
        *stored, msgspec.convert(intro, Intro), await reviews_of(attempt.context, stored.id), newer
    )


async def _successor(connection: AsyncConnection, job: jobs.Summary) -> Run | None:
    """Return a finished run that supersedes those of an announcement, if all of them are superseded."""
    announced = [] if job.asker else [await runs.get(connection, run_id) for run_id in job.run_ids]
    newer = [run.superseded_by for run in announced if run]
    found = await runs.get(connection, newer[0]) if newer and newer[0] and all(newer) else None
    return found if found and found.status != "running" else None
