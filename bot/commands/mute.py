"""Mutes an item of a dataset for a time, and unmutes it."""

import time

from msgspec.structs import replace
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.actions import Place
from bot.commands.deeds import Deed, check_approver, is_repeat, judge_again_from, record
from bot.commands.request import Request
from bot.comparisons.items import entries_at, load_item_index
from bot.comparisons.stored import load_comparison
from bot.conclusions.accepted import describe_mute
from bot.context import Context
from storage.database import exemptions
from storage.errors import ConflictError
from storage.model.columns import hashes_of
from storage.model.exemptions import Mute
from storage.model.runs import Item, Run
from storage.text import shorten


async def mute(context: Context, request: Request, place: Place, days: int, reason: str) -> None:
    """Mute the place's item, in place of any mute that it has."""
    run, item = await _item_at(context, request, place)
    until, input_hash = time.time() + days * 24 * 3600, int(hashes_of([item.input])[0])
    by = shorten(request.asker.name, 40) or "Someone"
    new = Mute(item=item.id, by=by, reason=reason, until=until, input_hash=input_hash)
    text = f"{describe_mute(new)} Until then it is not counted in {_where(run)}."
    async with context.outbox_transaction() as connection:
        if await is_repeat(connection, request):
            return
        await _remove(connection, run, item)
        log_id = await record(context, connection, request, Deed("mute", run.project, text, run))
        await exemptions.add_mute(connection, replace(new, id=log_id), run)
        await judge_again_from(context, connection, run)


async def unmute(context: Context, request: Request, place: Place) -> None:
    run, item = await _item_at(context, request, place)
    async with context.outbox_transaction() as connection:
        if not await _remove(connection, run, item):
            raise ConflictError("not_muted", f"{shorten(item.id, 60)} is no longer muted.")
        text = request.did(f"unmuted {shorten(item.id, 60)} in {_where(run)}.")
        await record(context, connection, request, Deed("unmute", run.project, text, run))
        await judge_again_from(context, connection, run)


async def _item_at(context: Context, request: Request, place: Place) -> tuple[Run, Item]:
    """Return the comparison's last run and the place's item, if the asker may mute it."""
    assert place.entry is not None
    stored = await load_comparison(context, place.comparison)
    run = stored.comparison.sides[-1][0]
    if run.private:
        raise ConflictError("private_run", "This run was sent in private, so its items cannot be muted.")
    await check_approver(context, request, run.project, "mute or unmute an item")
    (entry,) = await entries_at(context, stored, await load_item_index(context, stored), [place.entry], 1)
    return run, entry.newest


async def _remove(connection: AsyncConnection, run: Run, item: Item) -> bool:
    own = [one for one in await exemptions.mutes_of(connection, run) if one.item == item.id]
    for one in own:
        await exemptions.remove_mute(connection, one.id)
    return bool(own)


def _where(run: Run) -> str:
    return " / ".join(shorten(name, 40) for name in (run.project, run.dataset) if name)
