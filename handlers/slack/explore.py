"""Handles the Explore chart form, and the buttons that draw a ready-made chart."""

from bot.actions import Drawing, FieldError, Place
from bot.commands.request import queue_answer
from bot.comparisons.browse import drawing_of
from bot.jobs import Draw
from handlers.slack.interaction import Interaction
from handlers.slack.payloads import form_values, request_of
from storage.errors import UserError


async def on_draw(click: Interaction, drawing: Drawing) -> None:
    await queue_answer(click.context, await request_of(click.slack, click.body), Draw(drawing))


async def on_submit(form: Interaction, place: Place) -> None:
    try:
        drawing = await drawing_of(form.context, place, form_values(form.view))
    except UserError as error:
        field = error.code if isinstance(error, FieldError) else "runs"
        await form.ack(response_action="errors", errors={field: error.message})
        return
    request = await request_of(form.slack, form.body, place.channel, place.thread)
    await queue_answer(form.context, request, Draw(drawing))
    await form.ack()
