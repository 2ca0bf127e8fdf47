"""Connects Bolt to the handlers: the command and the buttons of messages here, and the rest by module."""

import asyncio
import logging

from slack_bolt.async_app import AsyncAck, AsyncApp

from bot.actions import Action, Drawing, Place
from bot.commands.dispatch import errors_as_reply, run_command
from bot.commands.pin import pin_from_summary
from bot.commands.request import queue_answer
from bot.context import Context
from bot.delivery.slack import RefusedError, Slack, SlackError
from bot.faults import report_fault
from bot.jobs import Draw, Export, Retry
from bot.runs.catalogue import search_runs
from bot.views import replies
from bot.views.blocks import Message
from handlers.slack import events, items, picker
from handlers.slack.payloads import Body, ids, replies_of, request_of, value_of

log = logging.getLogger(__name__)

_QUICK_S = 0.025


def register(app: AsyncApp, context: Context, slack: Slack) -> None:
    for module in (events, items, picker):
        module.register(app, context, slack)

    async def reply_privately(body: Body, reply: Message | None) -> None:
        if reply:
            request = await request_of(slack, body)
            await slack.post_ephemeral(request.channel, request.asker, reply, request.thread_ts)

    @app.command(context.command)
    async def on_command(ack: AsyncAck, body: Body) -> None:
        if not (text := (body.get("text") or "").strip()) and (
            context.sources or await search_runs(context, "")
        ):
            await ack()
            await picker.open_picker(context, slack, body)
            return
        # Recorded before it is acknowledged, where that is quick, so that a crash cannot lose it silently.
        work = asyncio.create_task(run_command(context, await request_of(slack, body), text))
        context.pending_commands.add(work)
        work.add_done_callback(context.pending_commands.discard)
        # Under load it is acknowledged at once: a crash is rarer than a burst.
        done, _ = await asyncio.wait([work], timeout=0 if len(context.pending_commands) > 1 else _QUICK_S)
        if done and (reply := work.result()):
            await ack({**reply.fields, "response_type": "ephemeral"})
            return
        await ack()
        await reply_privately(body, await work)

    @app.action(ids(Action.COMMAND))
    async def on_choice(ack: AsyncAck, body: Body, action: Body) -> None:
        await ack()
        await reply_privately(
            body, await run_command(context, await request_of(slack, body), value_of(action))
        )

    @app.action(ids(Action.PIN))
    async def on_menu(ack: AsyncAck, body: Body, action: Body) -> None:
        await ack()
        place = Place.read(value_of(action))
        if place.show == "export":
            request = await request_of(slack, body, thread_ts=replies_of(body))
            await queue_answer(context, request, Export(place.comparison))
        else:
            pinning = pin_from_summary(
                context, await request_of(slack, body), place.comparison, place.run or 0
            )
            await reply_privately(body, await errors_as_reply(pinning))

    @app.action(ids(Action.RETRY))
    async def on_retry(ack: AsyncAck, body: Body, action: Body) -> None:
        await ack()
        job = Retry(Place.read(value_of(action)).comparison, body["message"]["ts"])
        await queue_answer(context, await request_of(slack, body), job)

    @app.action(ids(Action.DRAW))
    async def on_draw(ack: AsyncAck, body: Body, action: Body) -> None:
        await ack()
        await queue_answer(context, await request_of(slack, body), Draw(Drawing.read(value_of(action))))

    @app.action(ids(Action.LINK))
    async def on_link(ack: AsyncAck) -> None:
        await ack()

    @app.error
    async def on_error(error: Exception, body: Body) -> None:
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
            if body.get("view", {}).get("type") == "modal":
                await slack.replace_view(body["view"]["id"], replies.notice_view(text))
            elif "trigger_id" in body:
                await reply_privately(body, replies.note(text))
        except SlackError as undelivered:
            log.warning("Cannot tell the user: %s", undelivered)
