"""Corrects stored runs by reading their kept files again, with other roles for the columns."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from itertools import product
from typing import NamedTuple

from msgspec.structs import replace
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.analysis.drift import finish_order
from bot.analysis.run_names import describe_run
from bot.context import Context
from bot.runs import kept_tables
from bot.runs.catalogue import require_run
from bot.runs.upload import SentInSlack, unpacked_size
from storage.database import comparisons, contents, kept_files, problems, runs, uploads
from storage.errors import StorageError, UnusableError, UserError
from storage.model.runs import Run


class Correction(NamedTuple):
    runs: Sequence[Run]
    roles: Mapping[str, str]
    """The role of each column, by heading."""


class Corrected(NamedTuple):
    connection: AsyncConnection
    """The transaction in which the runs have been corrected."""
    became: dict[int, list[Run]]
    """What each run is now: itself, or the file's new runs if the roles divide its rows in another way."""


class _Reread(NamedTuple):
    upload_key: str
    old: list[Run]
    new: list[tuple[Run, int]]
    """The runs as they are read now, each with the id of its staged content."""


@asynccontextmanager
async def correcting(context: Context, chosen: Correction, related: Correction) -> AsyncIterator[Corrected]:
    """Correct the runs whose files are kept, with their files' other runs, in a transaction to add to.

    A related run stays as it is if its values do not allow the roles.
    """
    rereads: list[_Reread] = []
    unused: list[int] = []
    try:
        for correction, passed_over in ((chosen, ()), (related, (UserError,))):
            for run in correction.runs:
                if not any(run.id == old.id for one in rereads for old in one.old):
                    with suppress(*passed_over):
                        rereads += filter(None, [await _reread(context, run, correction.roles, unused)])
        rereads.sort(key=lambda one: finish_order(one.old[0]))
        async with context.outbox_transaction() as connection:
            became: dict[int, list[Run]] = {}
            for one in rereads:
                became |= await _commit(context, connection, one, unused)
            yield Corrected(connection, became)
    finally:
        # Only contents that no run uses are deleted. If this fails, the periodic cleanup deletes them.
        with suppress(StorageError):
            await contents.discard(context.database, unused)


async def _reread(context: Context, run: Run, roles: Mapping[str, str], staged: list[int]) -> _Reread | None:
    async with context.database.read() as connection:
        kept, upload = await kept_files.of_run(connection, run.key), await uploads.of_run(connection, run.key)
        old, pinned = await runs.of_upload(connection, upload.key), await runs.pinned(connection)
    if kept is None:
        return None
    prepared = await context.for_import(unpacked_size([kept.data])).importer.run(
        kept_tables.read_again, kept, run, roles, context.limits, context.projects
    )
    variants = {one.run.variant for one in prepared}
    pins = {one.key for one in pinned}
    pin = next((one for one in old if one.key in pins), None)
    if pin and any(one.variant not in variants for one in old):
        raise UnusableError(
            "pinned_run", f"These roles would replace {describe_run(pin)}, which is pinned. Unpin it first."
        )
    new, seen_by = [], {name: getattr(run, name) for name in SentInSlack._fields}
    for found, numbers, batches in prepared:
        staged.append(await contents.stage(context.database, numbers, batches))
        new.append((replace(found, config=run.config | found.config, **seen_by), staged[-1]))
    return _Reread(upload.key, old, new)


async def _commit(
    context: Context, connection: AsyncConnection, reread: _Reread, replaced: list[int]
) -> dict[int, list[Run]]:
    by_variant = {run.variant: (run, content_id) for run, content_id in reread.new}
    for old in reread.old:
        await require_run(connection, old.key)
        if old.on_main_branch(context.main_branches):
            await problems.forget_from(connection, old)
    if all(old.variant in by_variant for old in reread.old):
        for old in reread.old:
            run, content_id = by_variant[old.variant]
            replaced.append(await runs.replace_content(connection, replace(run, id=old.id), content_id))
        return {old.key: [await require_run(connection, old.key)] for old in reread.old}
    channels = await runs.channels_of(connection, reread.old[0].key)
    added = [
        await runs.add(connection, run, reread.upload_key, staged, channels) for run, staged in reread.new
    ]
    for old, new in product(reread.old, added):
        await comparisons.hand_over(connection, old, new)
    replaced += filter(None, [await runs.remove(connection, old.key) for old in reread.old])
    return {old.key: added for old in reread.old}
