"""What every request from Slack passes first: whose it is, and whether what it touches may be shown there."""

import logging
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress

import msgspec
from slack_bolt import BoltResponse
from slack_bolt.async_app import AsyncApp, AsyncBoltContext

from bot.access import check_comparison
from bot.context import Context
from bot.delivery.slack import Slack, SlackError
from bot.views import replies
from bot.views.places import Action, Drawing, Place
from handlers.slack.payloads import Body, asker_of, channel_of, thread_of, value_of
from storage.errors import UserError

log = logging.getLogger(__name__)

_OUTSIDER = "Only members of the workspace that runs runcompare can use it."


def register(app: AsyncApp, bot: Context, slack: Slack, other_teams: Collection[str]) -> None:
    @app.use
    async def door(
        body: Body, context: AsyncBoltContext, next_: Callable[[], Awaitable[BoltResponse]]
    ) -> BoltResponse:
        ours = {context.authorize_result and context.authorize_result.team_id, *other_teams}
        action: Body = next(iter(body.get("actions") or ()), {})
        try:
            if not _teams(body) <= ours and not action.get("action_id", "").startswith(f"{Action.LINK}:"):
                log.warning("Refused a request from another workspace")
                raise UserError("outsider", _OUTSIDER)
            if touched := _comparison(body, action):
                await check_comparison(bot, *touched)
        except UserError as refusal:
            return await _refuse(slack, body, refusal.message)
        return await next_()


def _teams(body: Body) -> set[str | None]:
    """The workspace that it was sent in, and the person's own. They differ in a shared channel."""
    event, user = body.get("event") or {}, body.get("user") or {}
    installed = (body.get("authorizations") or [{}])[0].get("team_id")
    where = installed or body.get("team_id") or (body.get("team") or {}).get("id")
    person = user.get("team_id") or event.get("user_team") or event.get("team") or body.get("team_id")
    return {where, person or where}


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
            await slack.replace_view(body["view"], notice)
        elif channel := channel_of(body):
            await slack.whisper(channel, asker_of(body), note, thread_of(body))
    return BoltResponse(status=200, body="")
