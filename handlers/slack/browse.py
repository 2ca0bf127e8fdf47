"""Handles opening, paging, filtering and searching the modals that list items and requests."""

from bot.actions import Action, Place
from bot.comparisons import browse
from bot.views.blocks import Json
from bot.views.list_modal import ANY, LONGEST_SEARCH
from handlers.slack import modals
from handlers.slack.interaction import Interaction
from handlers.slack.payloads import (
    Body,
    asker_of,
    channel_of,
    clicked_value,
    clicked_values,
    form_values,
    reply_thread_of,
)
from storage.text import one_line


async def on_open(click: Interaction, place: Place) -> None:
    place = place.at(channel=channel_of(click.body), thread=reply_thread_of(click.body))
    await modals.open_new(click, build_view(click, place))


async def on_push(click: Interaction, place: Place) -> None:
    await modals.open_new(click, build_view(click, place), on_top=True)


async def on_update(click: Interaction, place: Place) -> None:
    await modals.replace(click, build_view(click, place))


async def on_refine(click: Interaction, place: Place) -> None:
    await modals.replace(click, _refine(click, place))


async def on_search(form: Interaction, place: Place) -> None:
    await modals.answer_submission(form, build_view(form, _with_form_values(place, form.view).at(page=0)))


async def build_view(interaction: Interaction, place: Place) -> Json:
    return await browse.build_modal(interaction.context, place, asker_of(interaction.body).user)


async def _refine(click: Interaction, place: Place) -> Json:
    """Apply the change to one of a list's menus or to its search box, and return the new view."""
    place = _with_form_values(place, click.view)
    if click.action_suffix == "columns":
        await browse.choose_columns(click.context, asker_of(click.body).user, clicked_values(click.body))
    else:
        place = _with_field(place, click.action_suffix, clicked_value(click.body)).at(page=0)
    return await build_view(click, place)


def _with_form_values(shown: Place, view: Body) -> Place:
    """Apply the current values of a list's controls. After two quick changes, `shown` has neither yet."""
    place, values = shown, form_values(view)
    for field in ("filter", "candidate", "check", "tag", "search"):
        chosen = values.get(Action.REFINE.id(field))
        search_cleared = field == "search" and chosen == []
        if chosen or search_cleared:
            place = _with_field(place, field, "".join(chosen or ()))
    return shown if place == shown else place.at(page=0)


def _with_field(place: Place, field: str, value: str) -> Place:
    if field in ("filter", "search"):
        return place.at(**{field: one_line(value)[:LONGEST_SEARCH]})
    return place.at(**{field: None if value == ANY else int(value)})
