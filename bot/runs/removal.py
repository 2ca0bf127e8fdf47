"""Removes runs, and everything that quotes them."""

from collections.abc import Iterable

from sqlalchemy.ext.asyncio import AsyncConnection

from bot import jobs
from bot.context import Context
from storage.database import comparisons, contents, outbox, runs
from storage.database.spare_space import even_if_full


async def remove_run(connection: AsyncConnection, run_id: int) -> int | None:
    """Remove a run and its comparisons. Return the id of its content, to be passed to `erase`."""
    await forget_comparisons(connection, await comparisons.empty_those_of(connection, run_id))
    return await runs.remove(connection, run_id)


async def forget_comparisons(connection: AsyncConnection, removed: list[str]) -> None:
    """Remove what jobs hold of removed comparisons. A summary that is not posted yet is planned again."""
    for comparison_id in removed:
        for prefix in ("share", "edit-share"):
            await outbox.remove_starting(connection, f"{prefix}:{comparison_id}:")
    for job in await outbox.unfinished(connection, jobs.kind_of(jobs.Summary)) if removed else ():
        if job.progress.get("comparison") in removed:
            await outbox.set_progress(connection, job.id, jobs.without_plan(job.progress))


async def erase(context: Context, content_ids: Iterable[int | None]) -> None:
    """Delete removed runs' items and the text of old jobs, and leave none of it in SQLite's files."""
    database = context.database

    async def blank_jobs() -> None:
        async with database.write() as connection:
            await outbox.blank_ended(
                connection, list(map(jobs.kind_of, jobs.ONE_OFF)), jobs.kind_of(jobs.Summary)
            )

    await contents.discard(database, filter(None, content_ids))
    await even_if_full(database, blank_jobs)
    await even_if_full(database, database.give_back_space)
