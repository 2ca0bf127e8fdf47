"""What each kind of job does. Every step records its result, so a restart resumes and never repeats."""

import re
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import assert_never

import msgspec

from bot import jobs
from bot.comparisons import draw as charts
from bot.comparisons import trends
from bot.comparisons.browse import rows_at
from bot.comparisons.export import exporter_of
from bot.comparisons.items import index_of
from bot.comparisons.store import load_comparison
from bot.conclusions.trend import Trend
from bot.delivery import charts as pictures
from bot.delivery.attempt import Attempt, LaterError
from bot.delivery.slack import File
from bot.delivery.tasks import sent_files, summary
from bot.runs import source_sync
from bot.runs.catalogue import get_run
from bot.views import explore, replies
from bot.views import trend as trend_view
from bot.views.blocks import Message
from bot.views.evals import item_view
from storage.database import outbox
from storage.errors import NotFoundError
from storage.text import shorten

_KEEPS_ITS_PLACE_S = 3600


async def perform(attempt: Attempt, payload: jobs.Payload) -> None:
    match payload:
        case jobs.Summary():
            return await summary.post(attempt, payload)
        case jobs.TakeFiles():
            return await sent_files.take(attempt, payload)
        case jobs.Fetch():
            await _fetch(attempt, payload)
        case jobs.Edit():
            await summary.edit(attempt, payload)
        case jobs.Findings():
            await summary.post_report(attempt, payload)
        case jobs.Retry():
            await summary.retry_report(attempt, payload)
        case jobs.Index():
            await index_of(attempt.context, await load_comparison(attempt.context, payload.comparison))
        case jobs.Note():
            await attempt.post_once(replies.note(payload.text), thread_ts=payload.thread_ts)
        case jobs.Reply():
            await _reply(attempt, payload)
        case jobs.Share():
            await _share(attempt, payload)
        case jobs.Draw():
            await _draw(attempt, payload)
        case jobs.Export():
            await _export(attempt, payload)
        case jobs.ShowTrend():
            await _show_trend(attempt, payload)
        case _:
            assert_never(payload)
    return await attempt.end()


def is_direct(channel: str) -> bool:
    return channel.startswith("D")


def _who(payload: jobs.Answer) -> str:
    return shorten(payload.asker.name if payload.asker else "", 40) or "Someone"


async def _fetch(attempt: Attempt, payload: jobs.Fetch) -> None:
    async with attempt.context.database.read() as connection:
        waiting = await outbox.waiting_before(connection, attempt.job)
    # A run that overtook an earlier one would have the wrong baseline, and become that one's.
    blocked = any(
        other["source"] == payload.source and error != "run_not_finished" for other, error in waiting
    )
    if blocked and time.time() - attempt.job.created_at < _KEEPS_ITS_PLACE_S:
        raise LaterError(attempt.timing.first_retry)
    try:
        await source_sync.fetch(attempt.context, payload)
    except NotFoundError:
        # What polling saw may since have been overwritten or removed.
        if payload.notified:
            raise


async def _reply(attempt: Attempt, payload: jobs.Reply) -> None:
    message, channel = Message(payload.text, payload.blocks), attempt.job.channel
    if is_direct(channel) or not payload.asker:
        await attempt.post_once(message, thread_ts=payload.thread_ts)
    else:
        await attempt.slack.post_ephemeral(channel, payload.asker, message, payload.thread_ts)


async def _share(attempt: Attempt, payload: jobs.Share) -> None:
    stored = await load_comparison(attempt.context, payload.place.comparison)
    (row,) = await rows_at(attempt.context, stored, [payload.place.entry or 0])
    runner = attempt.context.runner_for(row.entry.size)
    message = await runner.run(item_view.shared, stored.comparison, payload.place, row, _who(payload))
    await attempt.post_once(message, thread_ts=payload.thread_ts)


async def _draw(attempt: Attempt, payload: jobs.Draw) -> None:
    comparison = (await load_comparison(attempt.context, payload.drawing.comparison)).comparison
    caption = explore.caption(comparison, payload.drawing)
    chart = pictures.Chart(lambda: charts.draw(attempt.context, comparison, payload.drawing), caption)
    await pictures.share(attempt, chart, payload.thread_ts, f"{_who(payload)} drew {caption}")


async def _export(attempt: Attempt, payload: jobs.Export) -> None:
    stored = await load_comparison(attempt.context, payload.comparison)
    stem = re.sub(r"[^\w.-]+", "-", "-vs-".join(stored.comparison.labels))[:80].strip("-.") or "comparison"
    with TemporaryDirectory(prefix="runcompare-") as folder:

        async def make() -> list[File]:
            exporter, csv, html = (
                await exporter_of(attempt.context, stored),
                Path(folder, "csv"),
                Path(folder, "html"),
            )
            await exporter.write_csv(csv)
            await exporter.write_html(html)
            return [File(f"{stem}.{path.name}", f"{stem}.{path.name}", path) for path in (csv, html)]

        note = f"{_who(payload)} exported this comparison. Download the HTML file and open it in a browser."
        await attempt.share_once(make, replies.note(note), payload.thread_ts)


async def _show_trend(attempt: Attempt, payload: jobs.ShowTrend) -> None:
    context, progress = attempt.context, attempt.job.progress
    if "trend" not in progress:
        progress["trend"] = msgspec.to_builtins(
            await trends.trend(context, await get_run(context, payload.run_id))
        )
    trend = msgspec.convert(progress["trend"], Trend)
    chart = None
    if trend.metrics:
        chart = pictures.Chart(lambda: context.analyst.run(trends.draw, trend), trend_view.title(trend))
    if "ts" not in progress:
        others = await trends.other_series(context, trend.runs[-1])
        with closing(pictures.ChartPost(attempt)) as chart_post:
            progress["ts"] = await chart_post.post(
                chart, lambda file_id: [trend_view.message(trend, others, file_id)], payload.thread_ts
            )
        progress.pop("sending_at", None)
        await attempt.save()
    if chart and not pictures.posted_file(attempt):
        await pictures.share(attempt, chart, payload.thread_ts or progress["ts"])
