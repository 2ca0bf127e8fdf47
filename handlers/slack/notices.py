"""Sends replies that only the person who made a request can see."""

import logging

from bot.delivery.slack import Slack, SlackError
from bot.jobs import Asker
from bot.views import replies
from bot.views.blocks import Message
from handlers.slack.payloads import Body, asker_of, channel_of, is_home_opening, is_message_to_bot, thread_of

log = logging.getLogger(__name__)


async def reply_privately(slack: Slack, body: Body, reply: Message | None) -> None:
    """Post the reply, if there is one, where the request was made. From Home, use a direct message."""
    if reply:
        asker = asker_of(body)
        channel = channel_of(body) or await slack.direct_channel(asker.user)
        await slack.post_ephemeral(channel, asker, reply, thread_of(body))


async def show_notice(slack: Slack, body: Body, text: str) -> None:
    """Show a refusal or an error: in the view that the request came from, or else as a private reply."""
    event = body.get("event")
    try:
        if body.get("view", {}).get("type") == "modal":
            await slack.replace_view(body["view"]["id"], replies.notice_view(text))
        elif event and is_home_opening(event):
            await slack.publish_home(event["user"], replies.notice_home(text))
        elif event and is_message_to_bot(event):
            asker = Asker(event["user"], "", None)
            await slack.post_ephemeral(event["channel"], asker, replies.note(text), event.get("thread_ts"))
        elif "user" in body or "user_id" in body:
            await reply_privately(slack, body, replies.note(text))
    except SlackError as error:
        log.warning("Cannot tell the user: %s", error)
