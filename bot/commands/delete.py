"""Deletes a run at the API's request. That can move a gate, so it is logged."""

import asyncio
import logging
from functools import partial

from sqlalchemy.ext.asyncio import AsyncConnection

from bot import jobs
from bot.analysis.run_names import describe_run, describe_series
from bot.commands.deeds import Deed, following_channels
from bot.context import Context
from bot.runs.catalogue import require_run
from bot.runs.removal import erase, remove_run
from storage.database import exemptions, gate_log, problems, runs
from storage.database.outbox import Priority
from storage.database.spare_space import even_if_full, keep_reserve
from storage.model.runs import Run

log = logging.getLogger(__name__)


async def delete_run(context: Context, run_id: int, token: str | None) -> None:
    """Delete a run with all of its text. `token` is the name of the limited token that asks, if it is one."""
    by = f"The API token {token}" if token else "An API token"
    content_id = await even_if_full(context.database, partial(_remove, context, run_id, by))
    log.info("%s deleted run r%s", by, run_id)
    await erase(context, [content_id])
    await asyncio.to_thread(keep_reserve, context.database)


async def _remove(context: Context, run_id: int, by: str) -> int | None:
    async with context.outbox_transaction() as connection:
        run = await require_run(connection, run_id)
        if not run.private:
            await _record(context, connection, run, by)
        if await problems.began_at(connection, run):
            await problems.forget_from(connection, run)
        await exemptions.remove_acceptances_of(connection, run_id)
        content_id = await remove_run(connection, run_id)
        await _blank_log(connection, run)
    return content_id


async def _record(context: Context, connection: AsyncConnection, run: Run, by: str) -> None:
    pin = await runs.pin_of(connection, run.series)
    was_pinned = bool(pin and pin.id == run.id)
    text = f"{by} deleted {run.short_id}{', the pinned baseline' * was_pinned} of {describe_series(run)}."
    entry_id = await gate_log.add(connection, run.project, "delete", "", by, text)
    deed = Deed("delete", run.project, text, run)
    for channel in await following_channels(context, connection, deed) if was_pinned else ():
        await jobs.enqueue(
            connection, f"deleted:{entry_id}:{channel}", channel, jobs.Note(text), Priority.COMMAND
        )


async def _blank_log(connection: AsyncConnection, run: Run) -> None:
    """Take the run's words out of the log, which goes on saying who did what, and when."""
    was_last = not run.from_slack and not await runs.has_dataset(connection, run)
    unmuted = await exemptions.remove_mutes_of(connection, run, whole_dataset=was_last)
    for entry in await gate_log.about(connection, run.key, also=unmuted):
        action = entry.action.replace("_", " ")
        text = f"{entry.by or 'Someone'}: {action}. The details were deleted with {run.short_id}."
        await gate_log.set_text(connection, entry.id, text)
    await gate_log.replace_words(connection, describe_run(run), str(run.short_id))
