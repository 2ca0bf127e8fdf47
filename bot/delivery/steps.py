"""What each kind of job does. Every step records its result, so a restart resumes and never repeats."""

import json
from typing import assert_never

import msgspec

from bot import heavy
from bot.analysis import headline
from bot.announce import plan
from bot.charts import legend
from bot.compare import Stored, load
from bot.delivery.attempt import Attempt, LaterError, first_accepted
from bot.delivery.jobs import Edit, Findings, Index, Note, Payload, Retry, Summary, enqueue
from bot.delivery.slack import RefusedError
from bot.findings.report import Report
from bot.items import index_of
from bot.reports import report_for
from bot.views import blocks, replies, summary, thread
from bot.views.summary import Intro
from storage.database import comparisons, outbox
from storage.database.outbox import Priority


async def perform(attempt: Attempt, payload: Payload) -> None:
    match payload:
        case Summary():
            return await _post_summary(attempt, payload)
        case Note():
            await attempt.post_once(replies.note(payload.text))
        case Edit():
            await _show_chart(attempt, *await _posted(attempt, payload.message))
        case Findings():
            message, stored = await _posted(attempt, payload.message)
            await attempt.post_once(
                thread.message(*stored, await _report(attempt, stored)), thread_ts=message.ts
            )
        case Retry():
            await _retry_report(attempt, payload)
        case Index():
            await index_of(attempt.context, await load(attempt.context, payload.comparison))
        case _:
            assert_never(payload)
    return await attempt.end()


async def _post_summary(attempt: Attempt, payload: Summary) -> None:
    job, progress = attempt.job, attempt.job.progress
    if "comparison" in progress:
        stored = await load(attempt.context, progress["comparison"])
    elif planned := await plan(attempt.context, payload):
        stored = planned.stored
        progress.update(comparison=stored.id, intro=msgspec.to_builtins(planned.intro))
    else:
        await attempt.end("skipped")
        return

    ts = await attempt.post_once(*_versions(stored, progress["intro"], None))
    follow_ups: dict[str, Payload] = {}
    if stored.comparison.candidates:
        follow_ups = {f"edit:{job.key}": Edit(job.key), f"findings:{job.key}": Findings(job.key)}
    follow_ups[f"index:{stored.id}"] = Index(stored.id)
    async with attempt.context.posting() as connection:
        await outbox.end(connection, job, "done")
        message = comparisons.Message(job.key, job.channel, ts, stored.id, progress["intro"])
        await comparisons.add_message(connection, message)
        for key, follow_up in follow_ups.items():
            await enqueue(connection, key, job.channel, follow_up, Priority.FOLLOW_UP)


async def _report(attempt: Attempt, stored: Stored) -> Report:
    if report := await report_for(attempt.context, stored, attempt.job):
        return report
    raise LaterError(attempt.timing.first_retry)


async def _retry_report(attempt: Attempt, payload: Retry) -> None:
    stored, channel = await load(attempt.context, payload.comparison), attempt.job.channel
    report = await _report(attempt, stored)
    if report.problem:
        await attempt.slack.whisper(
            channel, payload.asker, replies.note(f"The AI failed again: {report.problem}.")
        )
    else:
        await attempt.slack.update(channel, payload.ts, thread.message(*stored, report))


async def _show_chart(attempt: Attempt, message: comparisons.Message, stored: Stored) -> None:
    """Slack refuses an image until it has processed the upload, and does not say when that is."""
    progress, waits = attempt.job.progress, attempt.timing.image_waits
    filename = f"comparison-{stored.id}.png"
    tries = progress.get("image_tries", 0)
    if tries <= len(waits):
        if await _embed_chart(attempt, message, stored, filename):
            return
        progress["image_tries"] = tries + 1
        if tries < len(waits):
            raise LaterError(waits[tries])
        await _record_chart(attempt, message, None)
    await _share_chart(attempt, message, stored, filename)


async def _embed_chart(attempt: Attempt, message: comparisons.Message, stored: Stored, filename: str) -> bool:
    """False if the image is not ready yet. It is uploaded only once."""
    file_id = message.chart_file_id
    if file_id is None:
        png = await attempt.context.analyst.run(heavy.draw, stored.comparison)
        file_id = await attempt.slack.upload(png, filename)
        await _record_chart(attempt, message, file_id)
    try:
        versions = _versions(stored, message.intro, file_id)
        await first_accepted(versions, lambda one: attempt.slack.update(message.channel, message.ts, one))
    except RefusedError as refusal:
        if refusal.image_not_ready:
            return False
        raise
    return True


async def _share_chart(attempt: Attempt, message: comparisons.Message, stored: Stored, filename: str) -> None:
    """As a file in the thread."""
    png = await attempt.context.analyst.run(heavy.draw, stored.comparison)
    caption = f"{legend.key(stored.comparison)} {headline.title(stored.comparison)}".strip()
    await attempt.once(
        lambda: attempt.slack.upload(
            png,
            filename,
            channel=message.channel,
            thread_ts=message.ts,
            alt_txt=blocks.clip(caption, 500),
            # Older SDKs put this in the query string as it is.
            blocks=json.dumps(replies.note(caption).blocks),
        ),
        lambda since: attempt.slack.find_file(message.channel, filename, since, message.ts),
    )


async def _record_chart(attempt: Attempt, message: comparisons.Message, file_id: str | None) -> None:
    async with attempt.context.database.write() as connection:
        await outbox.save(connection, attempt.job, attempt.timing.lease)
        await comparisons.set_chart(connection, message.key, file_id)


async def _posted(attempt: Attempt, key: str) -> tuple[comparisons.Message, Stored]:
    async with attempt.context.database.read() as connection:
        message = await comparisons.message(connection, key)
    return message, await load(attempt.context, message.comparison_id)


def _versions(stored: Stored, intro: object, chart_file_id: str | None) -> list[blocks.Message]:
    read = msgspec.convert(intro, Intro)
    return [summary.message(*stored, read, chart_file_id, simple=simple) for simple in (False, True)]
