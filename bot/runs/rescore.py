"""Replaces the results of a stored run that has changed in its source.

The run keeps its id, and with that its place on the main line, its pin and whatever names it.
"""

from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace
from sqlalchemy.ext.asyncio import AsyncConnection

from bot import jobs
from bot.context import Context
from bot.runs.catalogue import require_run
from bot.runs.read_uploads import read_uploads
from bot.runs.upload import UploadOptions, size_of
from storage.database import comparisons, contents, outbox, problems, runs, uploads
from storage.errors import StorageError
from storage.formats.common.result_file import ResultFile
from storage.model.labels import Labels
from storage.model.runs import Run

_MOST_LATER_RUNS = 20
_MOST_SUMMARIES_UPDATED = 50


async def replace_results(context: Context, old: Run, files: Sequence[ResultFile], labels: Labels) -> None:
    """Store the results of the one run in `files` as those of `old`, and have its posts updated."""
    (read,) = await read_uploads(context.for_import(size_of(files)), files, UploadOptions(labels, False))
    ((new, numbers, batches),) = read.prepared
    unused = [await contents.stage(context.database, numbers, batches)]
    try:
        async with context.outbox_transaction() as connection:
            old = await require_run(connection, old.key)
            # If only a text has changed, such as a scorer's reason, no figure has.
            before = old.status, await contents.packed_columns(connection, old.key)
            unused.append(await runs.replace_content(connection, replace(new, id=old.id), unused[0]))
            if before != (new.status, numbers):
                await runs.add_revision(connection, old, new.status)
                await _update_posts(context, connection, old)
    finally:
        # Only contents that no run uses are deleted. If this fails, the periodic cleanup deletes them.
        with suppress(StorageError):
            await contents.discard(context.database, unused)


async def _update_posts(context: Context, connection: AsyncConnection, run: Run) -> None:
    """Have every summary judged again that shows the run, or a later one that was judged by the main line."""
    affected = [run]
    if run.on_main_branch(context.main_branches):
        await problems.forget_from(connection, run)
        line = await runs.main_line_of(connection, run.series, context.main_branches, _MOST_LATER_RUNS)
        affected += [one for one in line if (one.finished_at or 0) > (run.finished_at or 0)]
    own = await comparisons.messages_showing(connection, {run.key})
    others = await comparisons.messages_showing(connection, {one.key for one in affected[1:]})
    for message in list({one.key: one for one in own + others}.values())[:_MOST_SUMMARIES_UPDATED]:
        await jobs.judge_again(connection, message.key, message.channel)
    for one in affected:
        for job in await outbox.of_upload(connection, (await uploads.of_run(connection, one.key)).key):
            # A channel that gets only changes has had no post, and this may be news now.
            if job.state == "skipped" and job.payload.get("changes_only") and not job.error:
                await outbox.run_again(connection, job.key)
