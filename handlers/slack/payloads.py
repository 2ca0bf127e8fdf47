"""What Slack's payloads say: who asked, where, and what they entered."""

import re
from hashlib import sha256
from typing import Any

from bot.actions import Action
from bot.commands.request import Request
from bot.delivery.slack import Slack
from bot.jobs import Asker

Body = dict[str, Any]

# Slack allows three seconds for an acknowledgement, so a handler waits at most this long before sending it.
MAX_ACK_DELAY_S = 2


def ids(*actions: Action) -> re.Pattern[str]:
    return re.compile(f"^({'|'.join(actions)}):")


def asker_of(body: Body) -> Asker:
    user = body.get("user") or {"id": body["user_id"], "username": body.get("user_name")}
    return Asker(user["id"], user.get("username") or "", body.get("response_url"))


def channel_of(body: Body) -> str | None:
    """None for a click in a modal or on Home."""
    channel: str | None = body.get("channel_id") or (body.get("channel") or {}).get("id")
    return channel


def thread_of(body: Body) -> str | None:
    """The thread that the clicked message is a reply in."""
    message = body.get("message") or {}
    thread_ts: str | None = message.get("thread_ts") or (body.get("container") or {}).get("thread_ts")
    return None if thread_ts == message.get("ts") else thread_ts


def replies_of(body: Body) -> str | None:
    """Where a reply to the clicked message goes."""
    return thread_of(body) or (body.get("message") or {}).get("ts")


async def request_of(
    slack: Slack, body: Body, channel: str | None = None, thread_ts: str | None = None
) -> Request:
    """To be answered in `channel`; else where it was made; else in a direct message."""
    asker, key = asker_of(body), sha256(body["trigger_id"].encode()).hexdigest()[:24]
    where = channel or channel_of(body) or await slack.direct_channel(asker.user)
    return Request(f"command:{key}", where, asker, thread_ts or thread_of(body))


def value_of(action: Body) -> str:
    return next(iter(values_of(action)), "")


def values_of(control: Body) -> list[str]:
    options = control.get("selected_options") or [control.get("selected_option") or control]
    return [value for one in options if (value := one.get("value") or one.get("selected_conversation"))]


def entered(view: Body) -> dict[str, list[str]]:
    """By action id."""
    blocks = view.get("state", {}).get("values", {}).values()
    return {key: values_of(one) for block in blocks for key, one in block.items()}


def is_request(event: Body) -> bool:
    """Whether an event is a person's new mention or direct message, and not an edit or an echo."""
    to_the_bot = event.get("type") == "app_mention" or event.get("channel_type") == "im"
    by_a_person = event.get("user") and not event.get("bot_id")
    new = event.get("subtype") in (None, "file_share", "thread_broadcast") and not event.get("edited")
    return bool(to_the_bot and by_a_person and new)
