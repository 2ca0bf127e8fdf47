"""Handles the picker, the form in which a person chooses runs to compare."""

import asyncio
from dataclasses import replace
from html import unescape

from bot.access import context_for_person
from bot.actions import Origin
from bot.commands.arguments import Arguments
from bot.commands.compare import compare
from bot.commands.dispatch import errors_as_reply
from bot.context import Context
from bot.delivery.slack import Slack
from bot.jobs import Asker
from bot.runs import catalogue, source_sync
from bot.views import picker
from handlers.slack.interaction import Interaction
from handlers.slack.payloads import MAX_ACK_DELAY_S, Body, asker_of, channel_of, form_values, request_of


async def open_picker(context: Context, slack: Slack, body: Body) -> None:
    origin = Origin(channel_of(body), body.get("response_url"))
    await slack.open_view(body["trigger_id"], picker.form(origin, context.command), on_top=False)


async def on_open(click: Interaction, _payload: None) -> None:
    await open_picker(click.context, click.slack, click.body)


async def on_search(search: Interaction, origin: Origin) -> None:
    """Offer the runs that match what the person has typed into one of the menus."""
    context = await context_for_person(search.context, origin.channel, asker_of(search.body).user)
    text = search.body.get("value") or ""
    stored, in_sources = await catalogue.search_runs(context, text), await source_sync.search(context, text)
    await search.ack({"options": picker.options(stored, in_sources)})


async def on_submit(form: Interaction, origin: Origin) -> None:
    values = form_values(form.view)
    channel = values[picker.CHANNEL][0] if values.get(picker.CHANNEL) else origin.channel
    request = await request_of(form.slack, form.body, channel)
    request = replace(request, asker=Asker(request.asker.user, request.asker.name, origin.response_url))
    context = await context_for_person(form.context, request.channel, request.asker.user)
    arguments = Arguments([*values[picker.BASELINE], *values[picker.CANDIDATES]])
    work = asyncio.create_task(errors_as_reply(compare(context, request, arguments)))
    # A run may have to be fetched from its source first, which can take longer than Slack waits.
    done, _ = await asyncio.wait([work], timeout=MAX_ACK_DELAY_S)
    if done and (error := work.result()):
        await form.ack(response_action="errors", errors={picker.CANDIDATES: unescape(error.text)})
        return
    await form.ack()
    if error := await work:
        await form.slack.post_ephemeral(request.channel, request.asker, error)
