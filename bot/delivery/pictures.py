"""Puts a chart into a message that has been posted."""

from collections.abc import Awaitable, Callable

from bot.delivery.attempt import Attempt, LaterError
from bot.delivery.slack import File, RefusedError
from bot.views import blocks, replies

Draw = Callable[[], Awaitable[bytes]]


def chart_file(png: bytes, caption: str) -> File:
    return File("chart.png", "Chart", png, blocks.clip(caption, 500))


async def embed(
    attempt: Attempt, draw: Draw, show: Callable[[str], Awaitable[None]], caption: str, thread_ts: str
) -> str | None:
    """Returns the file's id, or None if it went to the thread instead.

    Slack refuses an image until it has processed the upload, and does not say when that is.
    """
    progress, waits = attempt.job.progress, attempt.timing.image_waits

    async def as_file() -> list[File]:
        return [chart_file(await draw(), caption)]

    if (tries := progress.get("image_tries", 0)) <= len(waits):
        if not progress.get("image"):
            (file,) = await as_file()
            file_id = await attempt.slack.stage(file)
            await attempt.slack.release({file_id: file.title})
            progress["image"] = file_id
            await attempt.save()
        if await _shown(show, progress["image"]):
            return str(progress["image"])
        progress["image_tries"] = tries + 1
        if tries < len(waits):
            raise LaterError(waits[tries])
    await attempt.share_once(as_file, replies.note(caption), thread_ts)
    return None


async def _shown(show: Callable[[str], Awaitable[None]], file_id: str) -> bool:
    try:
        await show(file_id)
    except RefusedError as refusal:
        if refusal.image_not_ready:
            return False
        raise
    return True
