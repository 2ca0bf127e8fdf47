"""Clicks and submissions in the lists of items and requests, their views and the chart form."""

from slack_bolt.async_app import AsyncAck, AsyncApp

from bot.actions import Action, FieldError, Form, Place
from bot.commands.request import queue_answer
from bot.comparisons import browse, review
from bot.context import Context
from bot.delivery.slack import Slack
from bot.jobs import Draw, Share
from bot.views import blocks
from bot.views.blocks import Json
from bot.views.list_modal import ANY, LONGEST_SEARCH
from handlers.slack import modals
from handlers.slack.payloads import (
    Body,
    asker_of,
    channel_of,
    entered,
    ids,
    replies_of,
    request_of,
    value_of,
    values_of,
)
from storage.errors import UserError
from storage.text import one_line


def register(app: AsyncApp, context: Context, slack: Slack) -> None:
    async def view_of(body: Body, place: Place) -> Json:
        return await browse.view_of(context, place, asker_of(body).user)

    async def refresh_list(body: Body, place: Place) -> None:
        """The list under an item shows its marks too."""
        view = body["view"]
        if view["root_view_id"] != view["id"] and place.from_list:
            await slack.replace_view(
                view["root_view_id"], await modals.explained(view_of(body, place.listing))
            )

    @app.action(ids(Action.OPEN))
    async def on_open(ack: AsyncAck, body: Body, action: Body) -> None:
        await ack()
        place = Place.read(value_of(action)).at(channel=channel_of(body), thread=replies_of(body))
        await modals.open_new(slack, body, view_of(body, place))

    @app.action(ids(Action.PUSH))
    async def on_push(ack: AsyncAck, body: Body, action: Body) -> None:
        await ack()
        await modals.open_new(slack, body, view_of(body, Place.read(value_of(action))), on_top=True)

    @app.action(ids(Action.UPDATE))
    async def on_turn(ack: AsyncAck, body: Body, action: Body) -> None:
        await ack()
        await modals.replace(slack, body["view"], view_of(body, Place.read(value_of(action))))

    @app.action(ids(Action.REFINE))
    async def on_refine(ack: AsyncAck, body: Body, action: Body) -> None:
        await ack()

        async def refined() -> Json:
            place = _as_entered(body["view"])
            field = action["action_id"].partition(":")[2]
            if field == "columns":
                await browse.choose_columns(context, asker_of(body).user, values_of(action))
            else:
                place = _refined(place, field, value_of(action)).at(page=0)
            return await view_of(body, place)

        await modals.replace(slack, body["view"], refined())

    @app.view(Form.SEARCH)
    async def on_search(ack: AsyncAck, body: Body, view: Body) -> None:
        await modals.answer_submission(slack, ack, view, view_of(body, _as_entered(view).at(page=0)))

    @app.action(ids(Action.MARK))
    async def on_mark(ack: AsyncAck, body: Body, action: Body) -> None:
        await ack()
        place, person, word = (
            Place.read(value_of(action)),
            asker_of(body),
            action["action_id"].partition(":")[2],
        )

        async def marked() -> Json:
            await (
                review.undo(context, place, person)
                if word == "undo"
                else review.mark(context, place, person, word)
            )
            return await view_of(body, place.at(run=None))

        await modals.replace(slack, body["view"], marked())
        await refresh_list(body, place)

    @app.view(Form.NOTE)
    async def on_note(ack: AsyncAck, body: Body, view: Body) -> None:
        place = Place.read(view["private_metadata"])
        try:
            await review.write_note(context, place, asker_of(body), "".join(entered(view)["note"]))
        except UserError as error:
            await ack(response_action="errors", errors={"note": error.message})
            return
        await ack()
        item = await modals.explained(view_of(body, place.at(run=None, show=None)))
        await slack.replace_view(view["previous_view_id"], item)

    @app.action(ids(Action.SHARE))
    async def on_share(ack: AsyncAck, body: Body, action: Body) -> None:
        await ack()
        place = Place.read(value_of(action))

        async def shared() -> Json:
            view = await view_of(body, place)
            await queue_answer(
                context, await request_of(slack, body, place.channel, place.thread), Share(place)
            )
            said = "Shared to the thread." if place.thread else "Sent to your direct message with runcompare."
            return {**view, "blocks": [*view["blocks"], blocks.context(f"✓ {said}")]}

        await modals.replace(slack, body["view"], shared())

    @app.view(Form.EXPLORE)
    async def on_explore(ack: AsyncAck, body: Body, view: Body) -> None:
        place = Place.read(view["private_metadata"])
        try:
            drawing = await browse.drawing_of(context, place, entered(view))
        except UserError as error:
            field = error.code if isinstance(error, FieldError) else "runs"
            await ack(response_action="errors", errors={field: error.message})
            return
        await queue_answer(context, await request_of(slack, body, place.channel, place.thread), Draw(drawing))
        await ack()


def _as_entered(view: Body) -> Place:
    """The list as its controls now stand. After two quick changes, the view's metadata has neither."""
    place = shown = Place.read(view["private_metadata"])
    values = entered(view)
    for field in ("filter", "candidate", "check", "tag", "search"):
        if (chosen := values.get(Action.REFINE.id(field))) is not None and (chosen or field == "search"):
            place = _refined(place, field, "".join(chosen))
    return shown if place == shown else place.at(page=0)


def _refined(place: Place, field: str, value: str) -> Place:
    if field in ("filter", "search"):
        return place.at(**{field: one_line(value)[:LONGEST_SEARCH]})
    return place.at(**{field: None if value == ANY else int(value)})
