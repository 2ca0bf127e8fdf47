"""The run picker."""

import asyncio
from dataclasses import replace
from html import unescape

from slack_bolt.async_app import AsyncAck, AsyncApp

from bot.access import context_for_channel
from bot.actions import Action, Form, Origin
from bot.commands import compare
from bot.commands.arguments import Arguments
from bot.commands.dispatch import errors_as_reply
from bot.context import Context
from bot.delivery.slack import Slack
from bot.jobs import Asker
from bot.runs import catalogue, source_sync
from bot.views import picker
from handlers.slack.payloads import MAX_ACK_DELAY_S, Body, channel_of, entered, ids, request_of


async def open_picker(context: Context, slack: Slack, body: Body) -> None:
    origin = Origin(channel_of(body), body.get("response_url"))
    await slack.open_view(body["trigger_id"], picker.form(origin, context.command), on_top=False)


def register(app: AsyncApp, context: Context, slack: Slack) -> None:
    @app.action(ids(Action.PICK))
    async def on_pick(ack: AsyncAck, body: Body) -> None:
        await ack()
        await open_picker(context, slack, body)

    @app.options(ids(Action.FIND))
    async def on_typing(ack: AsyncAck, body: Body) -> None:
        seen, text = (
            await context_for_channel(context, Origin.read(body["view"]["private_metadata"]).channel),
            body.get("value") or "",
        )
        await ack(
            {
                "options": picker.options(
                    await catalogue.search_runs(seen, text), await source_sync.search(seen, text)
                )
            }
        )

    @app.view(Form.PICKER)
    async def on_submit(ack: AsyncAck, body: Body, view: Body) -> None:
        origin, chosen = Origin.read(view["private_metadata"]), entered(view)
        request = await request_of(slack, body, next(iter(chosen.get(picker.CHANNEL, ())), origin.channel))
        request = replace(request, asker=Asker(request.asker.user, request.asker.name, origin.response_url))
        names = [*chosen[picker.BASELINE], *chosen[picker.CANDIDATES]]
        work = asyncio.create_task(
            errors_as_reply(
                compare.compare(
                    await context_for_channel(context, request.channel), request, Arguments(names)
                )
            )
        )
        # A run may first have to be fetched from its source.
        done, _ = await asyncio.wait([work], timeout=MAX_ACK_DELAY_S)
        if done and (mistake := work.result()):
            await ack(response_action="errors", errors={picker.CANDIDATES: unescape(mistake.text)})
            return
        await ack()
        if mistake := await work:
            await slack.post_ephemeral(request.channel, request.asker, mistake)
