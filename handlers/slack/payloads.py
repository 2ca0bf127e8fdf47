"""Reads the body of a request from Slack: who sent it, from where, and what they entered."""

from hashlib import sha256
from typing import Any

from bot.commands.request import Request
from bot.delivery.slack import Slack
from bot.jobs import Asker

Body = dict[str, Any]

# Slack allows three seconds for an acknowledgement, so a handler waits at most this long before sending it.
MAX_ACK_DELAY_S = 2


def asker_of(body: Body) -> Asker:
    user = body.get("user") or {"id": body["user_id"], "username": body.get("user_name")}
    return Asker(user["id"], user.get("username") or "", body.get("response_url"), bool(thread_of(body)))


def channel_of(body: Body) -> str | None:
    """Return the channel of the request, or None if it came from a modal or the Home tab."""
    channel: str | None = body.get("channel_id") or (body.get("channel") or {}).get("id")
    return channel


def thread_of(body: Body) -> str | None:
    """Return the thread of the clicked message, or None if that message is not a reply."""
    message = body.get("message") or {}
    thread_ts: str | None = message.get("thread_ts") or (body.get("container") or {}).get("thread_ts")
    return None if thread_ts == message.get("ts") else thread_ts


def reply_thread_of(body: Body) -> str | None:
    """Return the thread in which a reply to the clicked message belongs."""
    return thread_of(body) or (body.get("message") or {}).get("ts")


async def request_of(
    slack: Slack, body: Body, channel: str | None = None, thread_ts: str | None = None
) -> Request:
    """Build a request to be answered in `channel`, else where it was made, else in a direct message."""
    asker, key = asker_of(body), sha256(body["trigger_id"].encode()).hexdigest()[:24]
    where = channel or channel_of(body) or await slack.direct_channel(asker.user)
    return Request(f"command:{key}", where, asker, thread_ts or thread_of(body))


def clicked_value(body: Body) -> str:
    """Return the value of the clicked button, the chosen option or the entered text."""
    return next(iter(clicked_values(body)), "")


def clicked_values(body: Body) -> list[str]:
    return _values_of(body["actions"][0])


def view_metadata(body: Body) -> str:
    """Return the state that the bot stored in the modal, or an empty string if there is none."""
    return (body.get("view") or {}).get("private_metadata") or ""


def form_values(view: Body) -> dict[str, list[str]]:
    """Return the current values of a view's controls, by action id."""
    blocks = view.get("state", {}).get("values", {}).values()
    return {action_id: _values_of(control) for block in blocks for action_id, control in block.items()}


def is_message_to_bot(event: Body) -> bool:
    """Return whether an event is a person's new mention or direct message, rather than an edit or an echo."""
    to_the_bot = event.get("type") == "app_mention" or event.get("channel_type") == "im"
    by_a_person = event.get("user") and not event.get("bot_id")
    new = event.get("subtype") in (None, "file_share", "thread_broadcast") and not event.get("edited")
    return bool(to_the_bot and by_a_person and new)


def is_home_opening(event: Body) -> bool:
    return event.get("type") == "app_home_opened" and event.get("tab") == "home"


def _values_of(control: Body) -> list[str]:
    if "selected_users" in control:
        return list(control["selected_users"])
    options = control.get("selected_options") or [control.get("selected_option") or control]
    return [value for one in options if (value := one.get("value") or one.get("selected_conversation"))]
