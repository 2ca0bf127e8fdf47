"""The argument that every handler in `routes.py` receives."""

from dataclasses import dataclass

from slack_bolt.async_app import AsyncAck

from bot.context import Context
from bot.delivery.slack import Slack
from handlers.slack.payloads import Body


@dataclass(frozen=True)
class Interaction:
    """One click, options request or form submission, with what is needed to answer it."""

    context: Context
    slack: Slack
    body: Body
    ack: AsyncAck
    """A click is already acknowledged. Forms and options requests pass their answer to `ack`."""

    @property
    def view(self) -> Body:
        """The modal that was clicked or submitted."""
        view: Body = self.body["view"]
        return view

    @property
    def action_suffix(self) -> str:
        """The part of the clicked control's action id after the colon."""
        action_id: str = self.body["actions"][0]["action_id"]
        return action_id.partition(":")[2]
