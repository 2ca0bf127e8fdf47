"""Checks every request from Slack before its handler runs.

The sender must be a member of the workspace. A click, options request or form must also be declared in
`routes.py`, and the comparison that it refers to must be allowed in its channel.
"""

import logging
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

import msgspec
from slack_bolt import BoltResponse
from slack_bolt.async_app import AsyncApp, AsyncBoltContext

from bot.access import check_project, context_for_channel
from bot.comparisons.stored import check_comparison
from bot.context import Context
from bot.delivery.slack import Slack
from bot.faults import report_fault
from bot.views import replies
from handlers.slack.members import Members
from handlers.slack.notices import show_notice
from handlers.slack.payloads import Body, asker_of, channel_of, is_home_opening, is_message_to_bot
from handlers.slack.routes import Kind, Route, find_route, interaction_id
from storage.errors import StorageError, UserError

log = logging.getLogger(__name__)


def register(app: AsyncApp, context: Context, slack: Slack, members: Members) -> None:
    app.use(partial(_authorize, context, slack, members))


async def _authorize(
    bot: Context,
    slack: Slack,
    members: Members,
    body: Body,
    context: AsyncBoltContext,
    next_: Callable[[], Awaitable[BoltResponse]],
) -> BoltResponse:
    route, event = find_route(body), body.get("event")
    if event and not (is_message_to_bot(event) or is_home_opening(event)):
        return BoltResponse(status=200, body="")
    try:
        if route is None or route.members_only:
            await members.check(body, context)
        if "command" not in body and "event" not in body:
            await _check_interaction(bot, route, body)
    except UserError as refusal:
        return await _refuse(slack, body, refusal.message)
    except StorageError as outage:
        return await _refuse(slack, body, report_fault(outage, "checking a click"))
    return await next_()


async def _check_interaction(context: Context, route: Route[Any] | None, body: Body) -> None:
    if route is None:
        raise _unrecognised(body, "it is not declared")
    try:
        payload = route.payload.decode(body)
    except msgspec.DecodeError as error:
        raise _unrecognised(body, f"its payload does not decode ({error})") from None
    if route.payload.target:
        target = route.payload.target(payload)
        channel = channel_of(body) or target.channel
        if target.comparison is None:
            check_project(context, target.project, channel)
        else:
            # What is opened from Home, nobody else sees.
            there = await context_for_channel(context, channel, None if channel else asker_of(body).user)
            await check_comparison(there, target.comparison, channel)


def _unrecognised(body: Body, reason: str) -> UserError:
    """Log why an interaction is refused, and return the error to show to the person."""
    log.warning("Refused %s %r: %s", body.get("type"), interaction_id(body), reason)
    return UserError(
        "unrecognised_interaction",
        "runcompare does not recognise this button, menu or form. It may be from another version. "
        "Run the command again.",
    )


async def _refuse(slack: Slack, body: Body, text: str) -> BoltResponse:
    """Acknowledge the request and tell the person why, within the acknowledgement where Slack allows it."""
    if "command" in body:
        return BoltResponse(status=200, body={**replies.note(text).fields, "response_type": "ephemeral"})
    if body.get("type") == Kind.FORM:
        return BoltResponse(status=200, body={"response_action": "update", "view": replies.notice_view(text)})
    await show_notice(slack, body, text)
    return BoltResponse(status=200, body={"options": []} if body.get("type") == Kind.OPTIONS else "")
