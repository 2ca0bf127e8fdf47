"""Stores result files atomically and idempotently."""

import secrets
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from itertools import zip_longest

from msgspec.structs import replace
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.access import check_upload
from bot.analysis.evals.totals import progress
from bot.context import Context
from bot.processes import SMALL_IMPORT
from bot.runs import amend, kept_tables, read_files
from bot.runs.announce import queue_announcements, update_announcements
from bot.runs.read_uploads import ReadFile, read_uploads
from bot.runs.resolve import resolve_one
from bot.runs.supersede import replace_run
from bot.runs.upload import Receipt, UploadOptions, key_of, size_of
from storage.database import contents, kept_files, runs, subscriptions, uploads
from storage.database.kept_files import KeptFile
from storage.database.uploads import Upload
from storage.errors import StorageError
from storage.formats.common.result_file import ResultFile
from storage.model.runs import Notice, Run, Totals
from storage.sources.source import NotFinishedError
from storage.text import shorten

_KEY_REUSED = Notice(
    "key_reused",
    "This Idempotency-Key was first sent with other content. That upload stands; this was not stored.",
)


@dataclass
class _PendingUpload:
    """A file that has been parsed and is not yet committed."""

    upload: Upload
    prepared: list[read_files.Prepared]
    kept: KeptFile | None
    amended: Sequence[Run]
    content_ids: list[int | None] = field(default_factory=list)


async def store_files(context: Context, files: Sequence[ResultFile], options: UploadOptions) -> Receipt:
    """Store the runs of all the files in one transaction, and queue their announcements."""
    # A retry is small, but the run that it amends need not be.
    if options.amend:
        return await _store_files(context, files, options)
    with context.database.quick_work() if (size := size_of(files)) < SMALL_IMPORT else nullcontext():
        return await _store_files(context.for_import(size), files, options)


async def _store_files(context: Context, files: Sequence[ResultFile], options: UploadOptions) -> Receipt:
    read = await read_uploads(context, files, options)
    pending_uploads = [
        await _pending_upload(context, file, read[position], position, options)
        for position, file in enumerate(files)
    ]
    try:
        while True:
            for pending in pending_uploads:
                await _stage_contents(context, pending, options)
            async with context.outbox_transaction() as connection:
                # An upload that was known a moment ago may have been deleted since, and then needs staging.
                ready = [
                    one.content_ids or await uploads.get(connection, one.upload.key)
                    for one in pending_uploads
                ]
                if all(ready):
                    receipt = Receipt()
                    for pending in pending_uploads:
                        await _commit_upload(context, connection, pending, options, receipt)
                    return receipt
    finally:
        # This deletes staged contents that no run uses. If it fails, the periodic cleanup deletes them.
        with suppress(StorageError):
            staged = [content_id for one in pending_uploads for content_id in one.content_ids if content_id]
            await contents.discard(context.database, staged)


async def _pending_upload(
    context: Context,
    file: ResultFile,
    read: ReadFile,
    position: int,
    options: UploadOptions,
) -> _PendingUpload:
    """Check a file's runs, and derive the key by which a repeat of the upload is recognised."""
    prepared, digest, amended = read
    for one in prepared:
        check_upload(context, one.run.project, options.channel)
        if options.require_finished and any(
            notice.code in ("unfinished", "cut_off") for notice in one.run.warnings
        ):
            raise NotFinishedError("run_not_finished", f"{shorten(one.run.name, 60)} is still being written.")
    identity: list[object]
    if options.idempotency_key:
        identity = [options.idempotency_key, position]
    elif prepared[0].run.status == "running":
        identity = [secrets.token_hex(16)]
    else:
        identity = [
            digest,
            file.run_name,
            file.pick,
            options.labels,
            options.announce,
            options.channel,
            options.baseline,
            # These are left out unless they are set, so that an upload of an earlier release keeps its key.
            *([options.amend, options.subset] if options.amend or options.subset else []),
        ]
    key = key_of([*identity, options.token] if options.token else identity)
    found = [one.run for one in prepared]
    guessed = any(not kept_tables.is_mapped(file, column) for run in found for column in run.reading)
    kept = await context.importer.run(kept_tables.pack, file, found) if guessed and not amended else None
    return _PendingUpload(Upload(key, digest, options.channel, None, options.token), prepared, kept, amended)


async def _stage_contents(context: Context, pending: _PendingUpload, options: UploadOptions) -> None:
    """Write the runs' contents ahead of the transaction, unless they are already staged or stored."""
    async with context.database.read() as connection:
        if pending.content_ids or await uploads.get(connection, pending.upload.key):
            return
    if options.baseline:
        baseline = await resolve_one(context, options.baseline, like=pending.prepared[0].run)
        pending.upload = pending.upload._replace(baseline_id=baseline.id)
    for run, columns, batches in pending.prepared:
        running = run.status == "running"
        pending.content_ids.append(
            None if running else await contents.stage(context.database, columns, batches)
        )


async def _commit_upload(
    context: Context,
    connection: AsyncConnection,
    pending: _PendingUpload,
    options: UploadOptions,
    receipt: Receipt,
) -> None:
    """Add the upload and its runs in the caller's transaction, and record them in `receipt`."""
    upload = pending.upload
    receipt.upload_keys.append(upload.key)
    known = await uploads.get(connection, upload.key)
    if pending.kept and (known or upload).digest == upload.digest:
        await kept_files.add(connection, upload.digest, pending.kept)
    if known:
        receipt.runs += await runs.of_upload(connection, upload.key)
        receipt.baseline_id = known.baseline_id
        if known.digest != upload.digest:
            receipt.warnings.append(_KEY_REUSED)
        if options.gate:
            await update_announcements(connection, upload.key, gate=options.gate)
        return
    await uploads.add(connection, upload)
    finished = []
    for (run, _, batches), content_id, old in zip_longest(
        pending.prepared, pending.content_ids, pending.amended
    ):
        run = replace(run, **options.sent_in_slack._asdict()) if options.sent_in_slack else run
        channels = [upload.channel] if upload.channel else []
        if content_id is None:
            stored = await runs.add(
                connection, replace(run, totals=progress(Totals(), run.totals)), upload.key, None, channels
            )
            await uploads.add_parts(connection, stored.key, batches)
        else:
            stored = await runs.add(
                connection, replace(run, finished_at=options.finished_at), upload.key, content_id, channels
            )
            if old:
                await amend.check_current(connection, old)
                stored = await replace_run(context, connection, old, stored)
            finished.append(stored)
        receipt.runs.append(stored)
    receipt.created, receipt.baseline_id = True, upload.baseline_id
    if not options.sent_in_slack:
        await subscriptions.adopt_spelling(connection, receipt.runs[-1].project)
    if finished and options.announce:
        channels = await queue_announcements(context, connection, finished, upload, options.gate)
        receipt.channels = sorted({*receipt.channels, *channels})
