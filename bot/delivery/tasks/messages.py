"""The jobs that post a message whose text is already written."""

from bot import jobs
from bot.delivery.attempt import Attempt
from bot.views import replies
from bot.views.blocks import Message


async def post_note(attempt: Attempt, payload: jobs.Note) -> None:
    await attempt.post_once(replies.note(payload.text), thread_ts=payload.thread_ts)


async def post_reply(attempt: Attempt, payload: jobs.Reply) -> None:
    """Post the reply as an ephemeral message, or as an ordinary one in a direct message."""
    message, channel = Message(payload.text, payload.blocks), attempt.job.channel
    is_direct_message = channel.startswith("D")
    if is_direct_message or not payload.asker:
        await attempt.post_once(message, thread_ts=payload.thread_ts)
    else:
        await attempt.slack.post_ephemeral(channel, payload.asker, message, payload.thread_ts)
