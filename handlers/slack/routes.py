"""Declares every click, options request and form submission that the bot accepts.

`listeners.py` registers its Bolt listeners from this table. `authorize.py` reads it to check access, and
refuses whatever is not declared here.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Generic, NamedTuple, TypeVar

from bot.actions import Action, Drawing, Form, Origin, Place, ProjectPlace
from handlers.slack import (
    browse,
    columns,
    exemptions,
    explore,
    picker,
    question,
    review,
    settings,
    slash_command,
    summary_menu,
)
from handlers.slack.interaction import Interaction
from handlers.slack.payloads import Body, clicked_value, view_metadata

PayloadT = TypeVar("PayloadT")


class Kind(StrEnum):
    """The kinds of interaction. The values are Slack's payload types."""

    CLICK = "block_actions"
    OPTIONS = "block_suggestion"
    FORM = "view_submission"


class Target(NamedTuple):
    """The comparison, or else the project, that a payload refers to."""

    comparison: str | None
    channel: str | None
    """The channel that a modal was opened from. A click on a message uses the message's channel instead."""
    project: str = ""


@dataclass(frozen=True)
class Payload(Generic[PayloadT]):
    decode: Callable[[Body], PayloadT]
    """Reads the payload from a request. It raises `msgspec.DecodeError` for a malformed one."""
    target: Callable[[PayloadT], Target] | None
    """Returns what the access check must allow. None declares that the payload refers to no comparison."""


@dataclass(frozen=True)
class Route(Generic[PayloadT]):
    kind: Kind
    id: Action | Form
    payload: Payload[PayloadT]
    handler: Callable[[Interaction, PayloadT], Awaitable[None]]
    members_only: bool = True


def _target_of(place: Place) -> Target:
    return Target(place.comparison, place.channel)


def _project_of(place: ProjectPlace) -> Target:
    return Target(None, place.channel, place.project)


PLACE_IN_VALUE = Payload(lambda body: Place.read(clicked_value(body)), _target_of)
PLACE_IN_VIEW = Payload(lambda body: Place.read(view_metadata(body)), _target_of)
DRAWING_IN_VALUE: Payload[Drawing] = Payload(
    lambda body: Drawing.read(clicked_value(body)), lambda drawing: Target(drawing.comparison, None)
)
# These two lead to runs, not to a stored comparison. Runs are looked up through `context_for_person`.
ORIGIN_IN_VIEW = Payload(lambda body: Origin.read(view_metadata(body)), target=None)
COMMAND_IN_VALUE = Payload(clicked_value, target=None)
PROJECT_IN_VALUE = Payload(lambda body: ProjectPlace.read(clicked_value(body)), _project_of)
PROJECT_IN_VIEW = Payload(lambda body: ProjectPlace.read(view_metadata(body)), _project_of)
NO_PAYLOAD = Payload(lambda _body: None, target=None)

ROUTES: tuple[Route[Any], ...] = (
    Route(Kind.CLICK, Action.COMMAND, COMMAND_IN_VALUE, slash_command.on_command_button),
    Route(Kind.CLICK, Action.SUMMARY_MENU, PLACE_IN_VALUE, summary_menu.on_summary_menu),
    Route(Kind.CLICK, Action.RETRY, PLACE_IN_VALUE, summary_menu.on_retry_report),
    Route(Kind.CLICK, Action.LINK, NO_PAYLOAD, summary_menu.on_link, members_only=False),
    Route(Kind.CLICK, Action.OPEN, PLACE_IN_VALUE, browse.on_open),
    Route(Kind.CLICK, Action.PUSH, PLACE_IN_VALUE, browse.on_push),
    Route(Kind.CLICK, Action.UPDATE, PLACE_IN_VALUE, browse.on_update),
    Route(Kind.CLICK, Action.REFINE, PLACE_IN_VIEW, browse.on_refine),
    Route(Kind.FORM, Form.SEARCH, PLACE_IN_VIEW, browse.on_search),
    Route(Kind.CLICK, Action.MARK, PLACE_IN_VALUE, review.on_mark),
    Route(Kind.FORM, Form.NOTE, PLACE_IN_VIEW, review.on_note),
    Route(Kind.CLICK, Action.SHARE, PLACE_IN_VALUE, review.on_share),
    Route(Kind.CLICK, Action.DRAW, DRAWING_IN_VALUE, explore.on_draw),
    Route(Kind.FORM, Form.EXPLORE, PLACE_IN_VIEW, explore.on_submit),
    Route(Kind.FORM, Form.COLUMNS, PLACE_IN_VIEW, columns.on_submit),
    Route(Kind.FORM, Form.QUESTION, PLACE_IN_VIEW, question.on_submit),
    Route(Kind.FORM, Form.ACCEPT, PLACE_IN_VIEW, exemptions.on_accept),
    Route(Kind.CLICK, Action.UNDO, PLACE_IN_VALUE, exemptions.on_undo),
    Route(Kind.FORM, Form.MUTE, PLACE_IN_VIEW, exemptions.on_mute),
    Route(Kind.CLICK, Action.UNMUTE, PLACE_IN_VALUE, exemptions.on_unmute),
    Route(Kind.CLICK, Action.SETTINGS, PROJECT_IN_VALUE, settings.on_open),
    Route(Kind.FORM, Form.SETTINGS, PROJECT_IN_VIEW, settings.on_submit),
    Route(Kind.CLICK, Action.PICK, NO_PAYLOAD, picker.on_open),
    Route(Kind.OPTIONS, Action.FIND, ORIGIN_IN_VIEW, picker.on_search),
    Route(Kind.FORM, Form.PICKER, ORIGIN_IN_VIEW, picker.on_submit),
)


def find_route(body: Body) -> Route[Any] | None:
    """Return the route for a request. An action id matches by its prefix, and a form's id exactly."""
    sent_id = interaction_id(body)
    for route in ROUTES:
        same_id = sent_id.startswith(route.id.id()) if isinstance(route.id, Action) else sent_id == route.id
        if same_id and route.kind == body.get("type"):
            return route
    return None


def interaction_id(body: Body) -> str:
    """Return the callback id of a submitted form, or else the action id of the control that was used."""
    if body.get("type") == Kind.FORM:
        return str(body["view"].get("callback_id", ""))
    control = body["actions"][0] if body.get("actions") else body
    return str(control.get("action_id", ""))
