"""Shows views in modals, in time for Slack's three seconds however slow their data is."""

import asyncio
from collections.abc import Awaitable

from slack_bolt.async_app import AsyncAck

from bot.delivery.slack import Slack
from bot.faults import report_fault
from bot.views import replies
from bot.views.blocks import Json
from handlers.slack.payloads import Body
from storage.errors import UserError

# A trigger lasts three seconds, some of which are gone when the click arrives.
_PATIENCE_S = 0.7
_LOADING = replies.notice_view("Loading…")


async def open_new(slack: Slack, body: Body, view: Awaitable[Json], *, on_top: bool = False) -> None:
    building, ready = await _started(view)
    opened = await slack.open_view(body["trigger_id"], ready or _LOADING, on_top=on_top)
    if not ready:
        await slack.replace_view(opened["id"], await building)


async def replace(slack: Slack, old: Body, view: Awaitable[Json]) -> None:
    async with slack.view_lock(old["id"]):
        building, ready = await _started(view)
        await slack.replace_view(old["id"], ready or _LOADING)
        if not ready:
            await slack.replace_view(old["id"], await building)


async def answer_submission(slack: Slack, ack: AsyncAck, old: Body, view: Awaitable[Json]) -> None:
    building, ready = await _started(view)
    await ack(response_action="update", view=ready or _LOADING)
    if not ready:
        # The acknowledgement and this travel apart, and this has to arrive second.
        await asyncio.wait([building, asyncio.create_task(asyncio.sleep(_PATIENCE_S))])
        await slack.replace_view(old["id"], await building)


async def explained(view: Awaitable[Json]) -> Json:
    try:
        return await view
    except UserError as error:
        return replies.notice_view(error.message)
    except Exception as error:
        return replies.notice_view(report_fault(error, "building a modal"))


async def _started(view: Awaitable[Json]) -> tuple[asyncio.Task[Json], Json | None]:
    building = asyncio.create_task(explained(view))
    done, _ = await asyncio.wait([building], timeout=_PATIENCE_S)
    return building, building.result() if done else None
