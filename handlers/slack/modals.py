"""Clicks that lead to a modal."""

import asyncio
from typing import Any

from bot.browse import view_of
from bot.context import Context
from bot.delivery.slack import Slack
from bot.faults import report_fault
from bot.views import replies
from bot.views.blocks import Json
from bot.views.places import Action, Place
from storage.errors import UserError

# A trigger lasts three seconds, some of which are gone when the click arrives.
_PATIENCE_S = 0.7


async def show(context: Context, slack: Slack, body: dict[str, Any], how: Action, value: str) -> None:
    building = asyncio.create_task(_view(context, value))
    if how is Action.UPDATE:
        await slack.replace_view(body["view"], await building)
        return
    ready, _ = await asyncio.wait([building], timeout=_PATIENCE_S)
    first = building.result() if ready else replies.notice_view("Loading…")
    opened = await slack.open_view(body["trigger_id"], first, on_top=how is Action.PUSH)
    if not ready:
        await slack.replace_view(opened, await building)


async def _view(context: Context, value: str) -> Json:
    try:
        return await view_of(context, Place.read(value))
    except UserError as error:
        return replies.notice_view(error.message)
    except Exception as error:
        return replies.notice_view(report_fault(error, "building a modal"))
