"""Connects Bolt to the handlers."""

import asyncio
import logging
import re
from typing import Any

from slack_bolt.async_app import AsyncAck, AsyncApp

from bot import commands
from bot.context import Context
from bot.delivery.slack import RefusedError, Slack, SlackError
from bot.faults import report_fault
from bot.views import replies
from bot.views.blocks import Message
from bot.views.places import Action, Place
from handlers.slack import modals
from handlers.slack.command import answer, explained, request_of

log = logging.getLogger(__name__)

# Slack waits three seconds for an acknowledgement.
_PATIENCE_S = 2


def register(app: AsyncApp, context: Context, slack: Slack) -> None:
    async def whisper(body: dict[str, Any], reply: Message | None) -> None:
        if reply:
            request = request_of(body)
            await slack.whisper(request.channel, request.asker, reply)

    @app.command(context.command)
    async def on_command(ack: AsyncAck, body: dict[str, Any]) -> None:
        # Recorded before it is acknowledged, where that is quick, so that a crash cannot lose it silently.
        work = asyncio.create_task(answer(context, request_of(body), body.get("text") or ""))
        done, _ = await asyncio.wait([work], timeout=_PATIENCE_S)
        if done and (reply := work.result()):
            await ack({**reply.fields, "response_type": "ephemeral"})
            return
        await ack()
        await whisper(body, await work)

    @app.action(_ids(Action.COMMAND))
    async def on_choice(ack: AsyncAck, body: dict[str, Any], action: dict[str, Any]) -> None:
        await ack()
        await whisper(body, await answer(context, request_of(body), _value(action)))

    @app.action(_ids(Action.PIN))
    async def on_pin(ack: AsyncAck, body: dict[str, Any], action: dict[str, Any]) -> None:
        await ack()
        place = Place.read(_value(action))
        pinning = commands.pin_from_summary(context, request_of(body), place.comparison, place.run or 0)
        await whisper(body, await explained(pinning))

    @app.action(_ids(Action.RETRY))
    async def on_retry(ack: AsyncAck, body: dict[str, Any], action: dict[str, Any]) -> None:
        await ack()
        place = Place.read(_value(action))
        await commands.retry_report(context, request_of(body), place.comparison, body["message"]["ts"])

    @app.action(_ids(Action.OPEN, Action.PUSH, Action.UPDATE))
    async def on_browse(ack: AsyncAck, body: dict[str, Any], action: dict[str, Any]) -> None:
        await ack()
        await modals.show(context, slack, body, Action(action["action_id"].split(":")[0]), _value(action))

    @app.action(_ids(Action.LINK))
    async def on_link(ack: AsyncAck) -> None:
        await ack()

    @app.error
    async def on_error(error: Exception, body: dict[str, Any]) -> None:
        ours = not isinstance(error, SlackError) or (
            isinstance(error, RefusedError) and "trigger" not in error.code
        )
        if not ours:
            log.warning("Slack did not take an answer: %s", error)
        text = (
            report_fault(error, "answering Slack")
            if ours
            else "Slack did not take the answer in time. Try again."
        )
        try:
            if "view" in body:
                await slack.replace_view(body["view"], replies.notice_view(text))
            else:
                await whisper(body, replies.note(text))
        except SlackError as undelivered:
            log.warning("Cannot tell the user: %s", undelivered)


def _ids(*actions: Action) -> re.Pattern[str]:
    return re.compile(f"^({'|'.join(actions)}):")


def _value(action: dict[str, Any]) -> str:
    return str(action.get("selected_option", action)["value"])
