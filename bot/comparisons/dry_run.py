"""Judges the runs of an upload as they would be judged once stored, and stores nothing of them."""

import dataclasses
import time
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from bot.access import check_upload
from bot.analysis.comparison import Comparison
from bot.analysis.evals.entry import entries_from
from bot.analysis.evals.item_index import ItemIndex
from bot.comparisons import process_calls
from bot.comparisons.compare import basis_of, inputs_of
from bot.comparisons.items import has_worse_items, load_items
from bot.comparisons.main_line import Against, against_baseline
from bot.context import Context
from bot.runs.read_files import Prepared
from bot.runs.read_uploads import read_uploads
from bot.runs.resolve import resolve_one
from bot.runs.upload import UploadOptions, size_of
from bot.views.item_json import Worst, worst_items, worst_positions
from storage.errors import UserError
from storage.formats.common.result_file import ResultFile
from storage.model.item_batches import items_at


class Tried(NamedTuple):
    comparison: Comparison
    worst: Worst | None


async def try_files(context: Context, files: Sequence[ResultFile], options: UploadOptions) -> list[Tried]:
    if options.shard or options.amend or options.labels.get("status") == "running":
        raise UserError(
            "usage", "A dry run judges a whole run. It cannot be a shard, a retry or still running."
        )
    context = context.for_import(size_of(files))
    read = await read_uploads(context, files, options)
    return [await _try(context, prepared, options) for file in read for prepared in file.prepared]


async def _try(context: Context, prepared: Prepared, options: UploadOptions) -> Tried:
    check_upload(context, prepared.run.project)
    run = replace(prepared.run, finished_at=time.time())
    context = dataclasses.replace(context, unstored=prepared.numbers)
    if options.baseline:
        against = Against([[await resolve_one(context, options.baseline, like=run)], [run]])
    else:
        against = await against_baseline(context, [run])
    inputs = await inputs_of(context, await basis_of(context, against.sides, options.gate, against.history))
    comparison = await context.analyst.run(process_calls.compare, inputs)
    if not has_worse_items(comparison):
        return Tried(comparison, None)
    index = ItemIndex.from_bytes(await context.analyst.run(process_calls.index_items, inputs))
    wanted = worst_positions(index)
    before, after = ([row for entry in wanted for row in index.rows_of(entry, side)] for side in (0, 1))
    own = await context.importer.run(items_at, prepared.batches, after)
    async with context.database.read() as connection:
        stored = await load_items(connection, against.sides[0], before, False)
    return Tried(comparison, worst_items(index, entries_from(index, wanted, [stored, own])))
