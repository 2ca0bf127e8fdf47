"""Registers the handlers with Bolt."""

import logging
import re
from functools import partial
from typing import Any

from slack_bolt.async_app import AsyncAck, AsyncApp

from bot.context import Context
from bot.delivery.slack import RefusedError, Slack, SlackError
from bot.faults import report_fault
from handlers.slack import events, slash_command
from handlers.slack.interaction import Interaction
from handlers.slack.notices import show_notice
from handlers.slack.payloads import Body
from handlers.slack.routes import ROUTES, Kind, Route

log = logging.getLogger(__name__)


def register(app: AsyncApp, context: Context, slack: Slack) -> None:
    """Register every listener. Bolt supplies, by name, the parameters that `partial` leaves open."""
    app.command(context.command)(partial(slash_command.on_command, context, slack))
    for event in ("app_mention", "message"):
        app.event(event, middleware=[partial(events.start_answer, context, slack)])(events.finish_answer)
    app.event("app_home_opened")(partial(events.on_home_opened, context, slack))
    for route in ROUTES:
        listener = partial(_handle, route, context, slack)
        if route.kind is Kind.FORM:
            app.view(route.id)(listener)
        elif route.kind is Kind.OPTIONS:
            app.options(re.compile(f"^{route.id}:"))(listener)
        else:
            app.action(re.compile(f"^{route.id}:"))(listener)
    app.error(partial(_on_error, slack))


async def _handle(route: Route[Any], context: Context, slack: Slack, ack: AsyncAck, body: Body) -> None:
    if route.kind is Kind.CLICK:
        await ack()
    await route.handler(Interaction(context, slack, body, ack), route.payload.decode(body))


async def _on_error(slack: Slack, error: Exception, body: Body) -> None:
    """Tell the person that a handler failed. An outage at Slack or an expired trigger is not our fault."""
    refused_our_call = isinstance(error, RefusedError) and "trigger" not in error.code
    if isinstance(error, SlackError) and not refused_our_call:
        log.warning("Slack did not accept an answer: %s", error)
        text = "Slack did not accept the answer in time. Try again."
    else:
        text = report_fault(error, "answering Slack")
    if "event" not in body or not isinstance(error, SlackError):
        await show_notice(slack, body, text)
