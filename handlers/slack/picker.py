"""The run picker."""

from dataclasses import replace

from slack_bolt.async_app import AsyncAck, AsyncApp

from bot import catalogue, commands
from bot.context import Context
from bot.delivery.jobs import Asker
from bot.delivery.slack import Slack
from bot.views import picker
from bot.views.places import Action, Form, Origin
from handlers.slack.payloads import Body, channel_of, entered, ids, request_of
from storage.errors import UserError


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
        await ack({"options": picker.options(await catalogue.search_runs(context, body.get("value") or ""))})

    @app.view(Form.PICKER)
    async def on_submit(ack: AsyncAck, body: Body, view: Body) -> None:
        origin, chosen = Origin.read(view["private_metadata"]), entered(view)
        request = await request_of(slack, body, next(iter(chosen.get(picker.CHANNEL, ())), origin.channel))
        request = replace(request, asker=Asker(request.asker.user, request.asker.name, origin.response_url))
        try:
            await commands.compare(context, request, [*chosen[picker.BASELINE], *chosen[picker.CANDIDATES]])
        except UserError as error:
            await ack(response_action="errors", errors={picker.CANDIDATES: error.message})
            return
        await ack()
