"""What every request from Slack passes first: whose it is, and whether what it touches may be shown there."""

from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress

import msgspec
from slack_bolt import BoltResponse
from slack_bolt.async_app import AsyncApp, AsyncBoltContext

from bot.actions import Action, Drawing, Place
from bot.comparisons.store import check_comparison
from bot.context import Context
from bot.delivery.slack import Slack, SlackError
from bot.jobs import Asker
from bot.views import replies
from handlers.slack.members import Members
from handlers.slack.payloads import Body, asker_of, channel_of, is_request, thread_of, value_of
from storage.errors import UserError


def register(app: AsyncApp, bot: Context, slack: Slack, other_teams: Collection[str]) -> None:
    members = Members(slack, other_teams)

    @app.use
    async def door(
        body: Body, context: AsyncBoltContext, next_: Callable[[], Awaitable[BoltResponse]]
    ) -> BoltResponse:
        action: Body = next(iter(body.get("actions") or ()), {})
        try:
            if not action.get("action_id", "").startswith(f"{Action.LINK}:"):
                await members.check(body, context)
            if touched := _comparison(body, action):
                await check_comparison(bot, *touched)
        except UserError as refusal:
            return await _refuse(slack, body, refusal.message)
        return await next_()


def _comparison(body: Body, action: Body) -> tuple[str, str | None] | None:
    """The comparison that a click or a form is about, and the channel that it would be shown in."""
    for value in (value_of(action), (body.get("view") or {}).get("private_metadata") or ""):
        with suppress(msgspec.DecodeError):
            place = Place.read(value)
            return place.comparison, channel_of(body) or place.channel
        with suppress(msgspec.DecodeError):
            return Drawing.read(value).comparison, channel_of(body)
    return None


async def _refuse(slack: Slack, body: Body, text: str) -> BoltResponse:
    note, notice = replies.note(text), replies.notice_view(text)
    if "command" in body:
        return BoltResponse(status=200, body={**note.fields, "response_type": "ephemeral"})
    if body.get("type") == "view_submission":
        return BoltResponse(status=200, body={"response_action": "update", "view": notice})
    if body.get("type") == "block_suggestion":
        return BoltResponse(status=200, body={"options": []})
    with suppress(SlackError):
        if body.get("view", {}).get("type") == "modal":
            await slack.replace_view(body["view"]["id"], notice)
        elif is_request(event := body.get("event", {})):
            await slack.post_ephemeral(
                event["channel"], Asker(event["user"], "", None), note, event.get("thread_ts")
            )
        elif channel := channel_of(body):
            await slack.post_ephemeral(channel, asker_of(body), note, thread_of(body))
    return BoltResponse(status=200, body="")
