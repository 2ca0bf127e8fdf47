"""Handles the slash command, and the buttons that run a command."""

import asyncio

from slack_bolt.async_app import AsyncAck

from bot.access import context_for_person
from bot.commands.dispatch import run_command
from bot.context import Context
from bot.delivery.slack import Slack
from bot.runs.catalogue import search_runs
from handlers.slack.interaction import Interaction
from handlers.slack.notices import reply_privately
from handlers.slack.payloads import Body, asker_of, channel_of, request_of
from handlers.slack.picker import open_picker

_WAIT_BEFORE_ACK_S = 0.025


async def on_command(context: Context, slack: Slack, ack: AsyncAck, body: Body) -> None:
    text = (body.get("text") or "").strip()
    if not text and (context.sources or await _has_runs(context, body)):
        await ack()
        await open_picker(context, slack, body)
        return
    # A quick command is stored before it is acknowledged, so that a crash cannot lose it silently.
    work = asyncio.create_task(run_command(context, await request_of(slack, body), text))
    context.pending_commands.add(work)
    work.add_done_callback(context.pending_commands.discard)
    # Under load, a command is acknowledged at once, because a crash is rarer than a burst of commands.
    busy = len(context.pending_commands) > 1
    done, _ = await asyncio.wait([work], timeout=0 if busy else _WAIT_BEFORE_ACK_S)
    if done and (reply := work.result()):
        await ack({**reply.fields, "response_type": "ephemeral"})
        return
    await ack()
    await reply_privately(slack, body, await work)


async def _has_runs(context: Context, body: Body) -> bool:
    context = await context_for_person(context, channel_of(body), asker_of(body).user)
    return bool(await search_runs(context, ""))


async def on_command_button(click: Interaction, text: str) -> None:
    reply = await run_command(click.context, await request_of(click.slack, click.body), text)
    await reply_privately(click.slack, click.body, reply)
