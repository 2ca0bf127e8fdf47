"""Reads a stored comparison's item index, and the text of the items at chosen positions in it."""

from collections.abc import Sequence

from sqlalchemy.ext.asyncio import AsyncConnection

from bot.analysis.comparison import Comparison
from bot.analysis.evals.entry import MAX_LISTED_ATTEMPTS, Entry, entries_from
from bot.analysis.evals.item_index import ItemIndex
from bot.analysis.kinds import analysis_kind
from bot.analysis.run_names import describe_run
from bot.comparisons import process_calls
from bot.comparisons.compare import Basis, inputs_of
from bot.comparisons.stored import Stored
from bot.context import Context
from bot.runs.catalogue import deleted_error
from bot.views.item_json import Worst, worst_items, worst_positions
from storage.database import comparisons, contents, runs
from storage.errors import NotFoundError
from storage.model.runs import Item, Run


async def load_item_index(context: Context, stored: Stored) -> ItemIndex:
    """Return the comparison's item index, building and storing it on first use.

    That normally happens just after the summary is posted, unless a click comes first.
    """
    if known := context.indexes.get(stored.id):
        return known
    comparison = stored.comparison
    async with context.database.read() as connection:
        packed = await comparisons.item_index(connection, stored.id)
        earlier = [] if packed else [await runs.get(connection, run_id) for run_id in comparison.history]
    if packed is None:
        basis = Basis(
            comparison.sides, comparison.policy, list(filter(None, earlier)), (), comparison.exemptions
        )
        packed = await context.analyst.run(process_calls.index_items, await inputs_of(context, basis))
        async with context.database.write() as connection:
            packed = await comparisons.keep_item_index(connection, stored.id, packed)
    context.indexes[stored.id] = index = ItemIndex.from_bytes(packed)
    return index


async def entries_at(
    context: Context,
    stored: Stored,
    index: ItemIndex,
    wanted: Sequence[int],
    most_attempts: int | None = MAX_LISTED_ATTEMPTS,
    *,
    traces: bool = False,
) -> list[Entry]:
    """Load the entries at the `wanted` positions of the index, with up to `most_attempts` per side."""
    items = []
    async with context.database.read() as connection:
        for position, side in enumerate(stored.comparison.sides):
            rows = [row for entry in wanted for row in index.rows_of(entry, position)[:most_attempts]]
            items.append(await load_items(connection, side, rows, traces))
    return entries_from(index, wanted, items, most_attempts)


def has_worse_items(comparison: Comparison) -> bool:
    counts = comparison.item_counts
    return analysis_kind(comparison).HAS_ITEMS and bool(counts["worse"] or counts.get("critical"))


async def worst_of(context: Context, stored: Stored) -> Worst | None:
    """Return the items that got worse most, or None if there are none or the runs have no items."""
    if not has_worse_items(stored.comparison):
        return None
    index = await load_item_index(context, stored)
    return worst_items(index, await entries_at(context, stored, index, worst_positions(index)))


async def load_items(
    connection: AsyncConnection, side: Sequence[Run], rows: Sequence[int], traces: bool
) -> dict[int, Item]:
    """Return a side's items by row number. In a pooled side, the numbers continue from run to run."""
    found: dict[int, Item] = {}
    offset = 0
    for run in side:
        if (now := await runs.get(connection, run.key)) is None:
            raise deleted_error(run)
        if now.reading != run.reading:
            raise NotFoundError(
                "run_corrected", f"The columns of {describe_run(run)} have been corrected. Compare it again."
            )
        if now.revision != run.revision:
            raise NotFoundError(
                "run_corrected", f"{describe_run(run)} has changed in its source. Compare it again."
            )
        own = [row - offset for row in rows if offset <= row < offset + run.totals.items]
        loaded = await contents.items(connection, run.key, own, traces=traces)
        found |= {offset + row: item for row, item in loaded.items()}
        offset += run.totals.items
    return found
