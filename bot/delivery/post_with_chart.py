"""Posts a message with its chart in it, or shares the chart in the thread.

An image has to be in a message when it is first posted: one that an edit adds shows as a broken picture.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from bot.delivery.attempt import Attempt, Posted
from bot.delivery.slack import BusyError, File, RefusedError, SlackError, UnclearError
from bot.views import blocks, replies
from bot.views.blocks import Message

log = logging.getLogger(__name__)

_POSTED_FILE = "chart_file"
"""This progress key holds the id of the file in the last post sent, so that the id survives a crash."""


class Chart(NamedTuple):
    draw: Callable[[], Awaitable[bytes]]
    caption: str

    async def file(self) -> File:
        return File("chart.png", "Chart", await self.draw(), blocks.clip(self.caption, 500))


async def share(attempt: Attempt, chart: Chart, thread_ts: str | None, note: str = "") -> None:
    """Share the chart as a separate message, with `note` as its text, or else the caption."""

    async def files() -> list[File]:
        return [await chart.file()]

    await attempt.share_once(files, replies.note(note or chart.caption), thread_ts)


def posted_file(attempt: Attempt) -> str | None:
    """Return the file id of the chart in the job's post, or None if the post has no chart."""
    return attempt.job.progress.get(_POSTED_FILE)


class ChartPost:
    """A post that waits a few seconds for its chart. Close it to cancel an unfinished upload."""

    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self._upload: asyncio.Task[None] | None = None
        self._file_id = posted_file(attempt)
        self._deadline = time.monotonic() + attempt.timing.chart_wait

    def close(self) -> None:
        if self._upload:
            self._upload.cancel()

    def start(self, chart: Chart | None) -> None:
        """Start drawing and uploading the chart in the background, while the caller prepares the message."""
        attempt = self._attempt
        if chart and not (self._upload or self._file_id or attempt.context.charts_in_thread):
            self._deadline = time.monotonic() + attempt.timing.chart_wait
            self._upload = asyncio.create_task(self._upload_or_log(chart))

    async def post(
        self, chart: Chart | None, versions: Callable[[str | None], Sequence[Message]], thread_ts: str | None
    ) -> Posted:
        """Post exactly once. `versions` renders the message, given the chart's file id."""
        attempt, progress = self._attempt, self._attempt.job.progress

        async def prepare() -> None:
            self.start(chart)
            if self._upload:
                await asyncio.wait([self._upload], timeout=self._time_left)
                self.close()
            progress[_POSTED_FILE] = self._file_id

        async def send() -> str:
            while file_id := progress[_POSTED_FILE]:
                try:
                    return await attempt.post(versions(file_id), thread_ts)
                except RefusedError as refusal:
                    if not refusal.bad_content:
                        raise
                    if refusal.image_not_ready and self._time_left:
                        await asyncio.sleep(attempt.timing.chart_poll)
                    else:
                        progress[_POSTED_FILE] = None
                await attempt.record_sending()
            return await attempt.post(versions(None), thread_ts)

        posted = await attempt.once(send, thread_ts, prepare)
        if posted.before_restore:
            images = (
                block.get("slack_file", {}).get("id") for block in posted.before_restore.get("blocks", ())
            )
            progress[_POSTED_FILE] = next(filter(None, images), None)
        return posted

    @property
    def _time_left(self) -> float:
        return max(self._deadline - time.monotonic(), 0)

    async def _upload_or_log(self, chart: Chart) -> None:
        """Upload the chart. A failure is only logged, so that it never stops the post.

        Sharing the chart in the thread later hits the same failure, and reports it.
        """
        try:
            self._file_id = file_id = await self._upload_with_retries(await chart.file())
        except Exception as error:
            cause = error if isinstance(error, SlackError) else type(error).__name__
            log.warning("Job %s posts without its chart: %s", self._attempt.job.id, cause)
            return
        # If Slack does not say whether the file is ready, the attempt to post will show it.
        with suppress(SlackError):
            while not await self._attempt.slack.is_processed(file_id):
                await asyncio.sleep(self._attempt.timing.chart_poll)

    async def _upload_with_retries(self, file: File) -> str:
        """Upload the file, retrying while there is time.

        That is safe, as a file with no channel is not visible.
        """
        slack = self._attempt.slack
        while True:
            try:
                file_id = await slack.upload(file)
                await slack.complete_upload({file_id: file.title})
            except (BusyError, UnclearError) as error:
                asked_s = error.wait_s if isinstance(error, BusyError) else None
                if (wait_s := asked_s or self._attempt.timing.first_retry) >= self._time_left:
                    raise
                await asyncio.sleep(wait_s)
            else:
                return file_id
