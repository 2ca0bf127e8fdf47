"""Collects the shards of a run, and joins them once all have come or the run is ended."""

import secrets
from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.access import check_upload
from bot.context import Context
from bot.projects import GateOptions
from bot.runs import joining
from bot.runs.announce import queue_announcements, update_announcements
from bot.runs.catalogue import require_run
from bot.runs.read_files import Prepared
from bot.runs.read_uploads import read_uploads
from bot.runs.resolve import resolve_one
from bot.runs.supersede import replace_run, supersede
from bot.runs.upload import Receipt, Shard, UploadOptions, key_of, size_of, unpacked_size
from storage.database import contents, runs, shards, subscriptions, uploads
from storage.database.shards import StoredShard
from storage.database.uploads import Upload
from storage.errors import ConflictError, StorageError
from storage.formats.common.limits import check_items, too_many_requests
from storage.formats.common.result_file import ResultFile
from storage.model.load import LoadTotals
from storage.model.runs import Run, Status, Totals
from storage.text import as_text, shorten


async def add_shard(
    context: Context, files: Sequence[ResultFile], options: UploadOptions, shard: Shard
) -> Receipt:
    """Store a shard. The same one again changes nothing, and other results under its number replace it."""
    shared = {key: value for key, value in options.labels.items() if key not in ("link", "status")}
    batch_key = key_of([shard.batch, shared, options.subset, *filter(None, [options.token])])
    async with context.database.read() as connection:
        earlier = await _runs_of(connection, await shards.of_batch(connection, batch_key))
    reading = context.for_import(size_of(files))
    read = await read_uploads(reading, files, options, next(iter(earlier), None))
    prepared = [one for file in read for one in file.prepared]
    run = next((one.run for one in prepared if one.run.totals.items), prepared[0].run)
    for one in prepared:
        check_upload(context, one.run.project, options.channel)
    baseline = await resolve_one(context, options.baseline, like=run) if options.baseline else None
    own = [one.run.totals for one in prepared if one.run.variant == run.variant]
    digest = key_of([[file.digest for file in read], [file.pick for file in files], run.status])
    counts = sum(one.items for one in own), sum(one.errors for one in own)
    upload = Upload(
        secrets.token_hex(32), digest, options.channel, baseline.id if baseline else None, options.token
    )
    new = StoredShard(batch_key, shard.number, upload.key, shard.total, digest, *counts)
    data = await reading.importer.run(joining.pack_shard, prepared)

    async with context.outbox_transaction() as connection:
        stored = await shards.of_batch(connection, batch_key)
        _check_fit(new, stored, [*(one.run for one in prepared), *await _runs_of(connection, stored)])
        created = not any((one.number, one.digest) == (new.number, digest) for one in stored)
        if created:
            await _store(context, connection, new, data, upload, run)
        elif options.gate:
            await update_announcements(connection, stored[0].upload_key, gate=options.gate)
    channels = await join(context, batch_key, gate=options.gate)
    async with context.database.read() as connection:
        stored = await shards.of_batch(connection, batch_key)
        found = await _runs_of(connection, stored)
        baseline_id = (await uploads.of_run(connection, found[0].key)).baseline_id
    return Receipt(found, created, channels, baseline_id=baseline_id, shards=[one.number for one in stored])


async def join(
    context: Context, batch_key: str, ending: Status | None = None, gate: GateOptions | None = None
) -> list[str]:
    """Finish the batch's run if all shards have come, and return the channels in which it is announced.

    With `ending` it is finished anyway, with that status if a shard is missing.
    """
    while True:
        async with context.database.read() as connection:
            stored = await shards.of_batch(connection, batch_key)
            waiting = [run for run in await _runs_of(connection, stored) if run.status == "running"]
            if not waiting or (len(stored) < stored[0].total and not ending):
                return []
            data = await shards.data_of(connection, batch_key)
        joined = await context.for_import(unpacked_size(data.values())).importer.run(
            joining.join_shards, data, stored[0].total, ending or "stopped", context.projects
        )
        staged: list[int] = []
        try:
            for one in joined:
                staged.append(await contents.stage(context.database, one.numbers, one.batches))
            async with context.outbox_transaction() as connection:
                unchanged = await shards.of_batch(connection, batch_key) == stored
                if unchanged and await _runs_of(connection, stored) == waiting:
                    return await _finish(context, connection, stored, waiting[0], joined, staged, gate)
        finally:
            with suppress(StorageError):
                await contents.discard(context.database, staged)


async def _store(
    context: Context, connection: AsyncConnection, new: StoredShard, data: bytes, upload: Upload, run: Run
) -> None:
    """Add a shard to the running run of its batch. If that has ended, begin one that will supersede it."""
    stored = await shards.of_batch(connection, new.batch_key)
    before = await _runs_of(connection, stored)
    kept = [new, *(one for one in stored if one.number != new.number)]
    if before and not run.totals.items:
        run = replace(before[0], finished_at=None, superseded_by=None, excluded=False)
    items, errors = sum(one.items for one in kept), sum(one.errors for one in kept)
    if not run.totals.load:
        check_items(items, context.limits, "With this shard the run would be")
    elif run.totals.load.exact and items > context.limits.requests:
        raise too_many_requests(context.limits)
    totals = Totals(items, errors, load=run.totals.load and LoadTotals(items, errors))
    run = replace(run, status="running", totals=totals)

    if before and before[0].status == "running":
        await runs.rewrite(connection, before[0].key, run, None)
        new = new._replace(upload_key=stored[0].upload_key)
    else:
        await uploads.add(connection, upload)
        running = await runs.add(connection, run, upload.key, None)
        await subscriptions.adopt_spelling(connection, run.project)
        for old in before:
            # A retry may have amended the run since. The new results replace that too.
            while old.superseded_by and old.on_main_branch(context.main_branches):
                old = await require_run(connection, old.superseded_by)
            await supersede(context, connection, old, running, edit=False)
        same_attempt = any(one.carried for one in stored if one.number == new.number)
        await shards.move(connection, new.batch_key, upload.key, carried=not same_attempt)
    await shards.put(connection, new, data)


async def _finish(
    context: Context,
    connection: AsyncConnection,
    stored: Sequence[StoredShard],
    running: Run,
    joined: Sequence[Prepared],
    staged: Sequence[int],
    gate: GateOptions | None,
) -> list[str]:
    upload, earlier = (
        await uploads.of_run(connection, running.key),
        await runs.superseded_by(connection, running),
    )
    finished = [await runs.rewrite(connection, running.key, joined[0].run, staged[0])]
    for one, content_id in zip(joined[1:], staged[1:], strict=True):
        finished.append(await runs.add(connection, one.run, upload.key, content_id))
    for old in earlier:
        n = next((n for n, run in enumerate(finished) if run.variant == old.variant), 0)
        finished[n] = await replace_run(context, connection, old, finished[n])
    # When all jobs of a pipeline are run again, the first shard to come gets a post and the others update it.
    updated: list[str] = []
    if earlier and earlier[0].status == finished[0].status and sum(not one.carried for one in stored) > 1:
        before = await uploads.of_run(connection, earlier[0].key)
        updated = await update_announcements(connection, before.key, gate=gate, to=(upload.key, finished))
    return sorted(
        [*updated, *await queue_announcements(context, connection, finished, upload, gate, updated)]
    )


def _check_fit(new: StoredShard, stored: Sequence[StoredShard], found: Sequence[Run]) -> None:
    """Refuse a shard that belongs to another run. `found` are its own runs and those of its batch."""
    advice = "If they are different runs, give each its own --name or --dataset."
    if stored and stored[0].total != new.total:
        raise ConflictError(
            "other_shards", f"This batch has {stored[0].total:,} shards, and not {new.total:,}. {advice}"
        )
    if {0, new.total} <= {one.number for one in (new, *stored)}:
        raise ConflictError(
            "other_shards",
            f"This batch has a shard 0 and a shard {new.total}. Count them all from 1, or from 0.",
        )
    seen: dict[tuple[str, str | None], str] = {}
    for run in (run for run in found if run.totals.items):
        facts: dict[tuple[str, str | None], str | None] = {
            (key, None): getattr(run, key) for key in ("kind", "project", "dataset")
        }
        facts |= {
            (key, run.variant): as_text(run.config[key]) for key in run.config if "model" in key.lower()
        }
        for fact, value in facts.items():
            if value and seen.setdefault(fact, value) != value:
                raise ConflictError(
                    "other_shards",
                    f"The shards of this batch differ in their {shorten(fact[0], 40)}: "
                    f"{shorten(value, 60)} and {shorten(seen[fact], 60)}. {advice}",
                )


async def _runs_of(connection: AsyncConnection, stored: Sequence[StoredShard]) -> list[Run]:
    return await runs.of_upload(connection, stored[0].upload_key) if stored else []
