"""Reads the files of an upload into runs that are ready to store."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from bot.context import Context
from bot.runs import amend, read_files, together
from bot.runs.read_files import Prepared
from bot.runs.upload import UploadOptions
from storage.database import kept_files, runs
from storage.formats.common.result_file import ResultFile
from storage.model.labels import Labels
from storage.model.runs import Run


class ReadFile(NamedTuple):
    prepared: list[Prepared]
    digest: str
    amended: Sequence[Run] = ()
    """The stored run that each of `prepared` amends."""


async def read_uploads(
    context: Context, files: Sequence[ResultFile], options: UploadOptions, like: Run | None = None
) -> list[ReadFile]:
    """Read the files. Tables are read as `like` was, if it is given."""
    if options.amend:
        target = await amend.find_target(context, options.amend, options.labels, len(files))
        labels = amend.labels_for(target, options.labels)
        ((retried, digest, _),) = await _read_together(context, files, labels, target)
        prepared, amended = await amend.apply(context, target, retried, options.labels)
        read = [ReadFile(prepared, digest, amended)]
    else:
        read = await _read_together(context, files, options.labels, like)
    if options.subset:
        for file in read:
            file.prepared[:] = [one._replace(run=replace(one.run, subset=True)) for one in file.prepared]
    return read


async def _read_together(
    context: Context, files: Sequence[ResultFile], labels: Labels, like: Run | None
) -> list[ReadFile]:
    """Read tables like each other, and like their series."""
    files = [context.projects.mapped(file, labels) for file in files]
    prepare = partial(read_files.prepare_file, projects=context.projects)
    read = [
        await context.importer.run(prepare, together.tentative(file), labels, context.limits)
        for file in files
    ]
    found = [[one.run for one in prepared] for prepared, _ in read]
    others = [run for own in found for run in own]
    for position, (file, own) in enumerate(zip(files, found, strict=True)):
        if not own[0].reading:
            continue
        async with context.database.read() as connection:
            saved = await kept_files.saved_roles(connection, own[0].project)
        before = like if like and like.reading else await _read_before(context, own[0])
        if again := together.to_read_again(file, own, others, before, saved):
            read[position] = await context.importer.run(prepare, again, labels, context.limits)
    return [ReadFile(*one) for one in read]


async def _read_before(context: Context, run: Run) -> Run | None:
    """Return the series' latest run on the run's own branch, or else on the main line.

    A mapping in a pull request or in Slack must not change how the main line is read.
    """
    async with context.database.read() as connection:
        latest = await runs.last_finished(connection, (), run.series, from_slack=run.sent_in_slack)
        if latest and (latest.branch, latest.pull_request) == (run.branch, run.pull_request):
            return latest
        return next(iter(await runs.main_line_before(connection, run, context.main_branches, 1)), None)
