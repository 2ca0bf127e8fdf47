"""Downloads a run from a source, and stores it or corrects the stored one."""

import time

from bot.context import Context, Source
from bot.jobs import Fetch
from bot.runs import source_watch
from bot.runs.ingest import store_files
from bot.runs.rescore import replace_results
from bot.runs.upload import Receipt, UploadOptions
from storage.database import runs, source_runs
from storage.database.source_runs import ListedRun
from storage.errors import NotFoundError
from storage.formats.common.secret_filter import without_secrets
from storage.model.labels import Labels, read_labels
from storage.model.runs import Run
from storage.scratch import scratch_folder
from storage.sources.common.watched import WatchedSource
from storage.sources.source import Fetched, NotFinishedError, SourceRun
from storage.text import shorten


class StillRunningError(NotFinishedError):
    """The run is not ready. It is watched, and polling fetches it when it is."""


async def fetch(context: Context, job: Fetch, *, named: bool = False) -> list[Run]:
    """Download and store a run. It is stored and announced once, however often it is requested.

    `named` says that a person has asked for it.
    """
    if (source := context.sources.get(job.source)) is None:
        raise NotFoundError("unknown_source", f"The source {job.source} is no longer in runcompare.toml.")
    if isinstance(source.reader, WatchedSource):
        return await _fetch_watched(context, source.reader, job, named)
    with scratch_folder() as folder:
        return (await _store(context, job, await source.reader.fetch(job.run, folder))).runs


async def _fetch_watched(context: Context, reader: WatchedSource, job: Fetch, named: bool) -> list[Run]:
    source, asked_for = context.sources[job.source], named or job.notified
    progress = await reader.progress(job.run)
    async with context.database.write() as connection:
        before = await source_runs.get(connection, job.source, progress.run.id)
        seen = await source_watch.record(
            context, connection, job.source, reader, progress, asked_for=asked_for
        )
        stored = await runs.of_upload(connection, seen.upload_key) if seen.upload_key else []
    if stored and (named or seen.mark == seen.stored_mark):
        return stored
    if seen.upload_key and not stored and not asked_for:
        # Late scores do not bring back a run that was deleted.
        return []
    if stored or not reader.reports_end:
        _check_quiet(reader, seen, has_moved=not before or before.mark != seen.mark)
    with scratch_folder() as folder:
        fetched = await source.reader.fetch(job.run, folder)
        has_ended = reader.reports_end or job.notified or source_watch.quiet_for(seen) >= context.stop_after_s
        if fetched.labels["status"] == "stopped" and not (has_ended or _is_stopped(stored)):
            raise StillRunningError(
                "run_not_finished",
                f"{shorten(seen.name, 60)} does not have all its items yet. Try again later.",
            )
        receipt = Receipt(stored) if stored else await _store(context, job, fetched)
        # It can have been stored by an attempt that ended before it could note that.
        if not receipt.created:
            await replace_results(context, receipt.runs[0], fetched.files, _labels(source, fetched))
    async with context.database.write() as connection:
        await source_watch.record_stored(context, connection, reader, seen)
    return receipt.runs


def _check_quiet(reader: WatchedSource, seen: ListedRun, *, has_moved: bool) -> None:
    name = shorten(seen.name, 60)
    if not seen.mark:
        raise StillRunningError("run_not_finished", f"{name} has no results yet.")
    if source_watch.quiet_for(seen) < reader.quiet_s:
        # Polling queues no second job for the same state, so if that is unchanged, this one has to wait.
        raise (StillRunningError if has_moved else NotFinishedError)(
            "run_not_finished",
            f"{name} may still be running. It counts as finished once it has not changed for "
            f"{reader.quiet_s:g} s.",
        )


def _is_stopped(stored: list[Run]) -> bool:
    return any(run.status == "stopped" for run in stored)


async def _store(context: Context, job: Fetch, fetched: Fetched) -> Receipt:
    source = context.sources[job.source]
    async with context.database.read() as connection:
        listed = await source_runs.get(connection, job.source, fetched.id)
    # A run that was stored before and deleted since is not announced again.
    is_history = bool(listed and (listed.upload_key or (listed.is_history and not job.notified)))
    still_writing = bool(
        listed and not job.notified and time.time() - listed.finished_at < context.stop_after_s
    )
    upload_options = UploadOptions(
        _labels(source, fetched),
        announce=not is_history,
        idempotency_key=f"\0{job.source}\0{fetched.id}",
        finished_at=listed.finished_at if listed and is_history else None,
        require_finished=still_writing,
    )
    receipt = await store_files(context, fetched.files, upload_options)
    async with context.database.write() as connection:
        if not await source_runs.get(connection, job.source, fetched.id):
            run = SourceRun(fetched.id, receipt.runs[0].name, time.time())
            await source_runs.add(connection, source_watch.to_listed(job.source, source, run, False))
        await source_runs.set_stored(connection, job.source, fetched.id, receipt.upload_keys[0])
    return receipt


def _labels(source: Source, fetched: Fetched) -> Labels:
    # Another package's source may not have filtered the configuration.
    labels = {**fetched.labels, "config": without_secrets(fetched.labels.get("config"))}
    return read_labels(labels | {"project": source.project} if source.project else labels)
