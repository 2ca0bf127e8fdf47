"""The jobs that post a message whose text is already written."""

from bot import jobs
from bot.access import is_direct_message
from bot.delivery.attempt import Attempt
from bot.views import replies
from bot.views.blocks import Message


async def post_note(attempt: Attempt, payload: jobs.Note) -> None:
    await attempt.post_once(replies.note(payload.text), thread_ts=payload.thread_ts)


async def post_reply(attempt: Attempt, payload: jobs.Reply) -> None:
    """Post the reply as an ephemeral message, or as an ordinary one in a direct message."""
    message, channel = Message(payload.text, payload.blocks), attempt.job.channel
    if is_direct_message(channel) or not payload.asker:
        await attempt.post_once(message, thread_ts=payload.thread_ts)
    # After a restore, it cannot be looked for, and most likely has been sent.
    elif not (restore := attempt.context.restore) or attempt.job.created_at > restore.restored_at:
        await attempt.slack.post_ephemeral(channel, payload.asker, message, payload.thread_ts)
