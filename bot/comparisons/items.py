"""A stored comparison's items, read by their place in its list. Only the wanted items' text is read."""

from collections.abc import Sequence

from sqlalchemy.ext.asyncio import AsyncConnection

from bot.analysis.evals.entry import SOME_ATTEMPTS, Entry, entries_from
from bot.analysis.evals.item_index import ItemIndex
from bot.comparisons import worker_calls
from bot.comparisons.compare import inputs_of
from bot.comparisons.store import Stored
from bot.context import Context
from bot.runs.catalogue import deleted
from storage.database import comparisons, contents, runs
from storage.model.runs import Item, Run


async def index_of(context: Context, stored: Stored) -> ItemIndex:
    """It is written after the summary is posted, or here if a click comes first."""
    if known := context.indexes.get(stored.id):
        return known
    comparison = stored.comparison
    async with context.database.read() as connection:
        packed = await comparisons.item_index(connection, stored.id)
        earlier = [] if packed else [await runs.get(connection, run_id) for run_id in comparison.history]
    if packed is None:
        inputs = await inputs_of(context, comparison.sides, comparison.policy, list(filter(None, earlier)))
        packed = await context.analyst.run(worker_calls.index_items, inputs)
        async with context.database.write() as connection:
            packed = await comparisons.keep_item_index(connection, stored.id, packed)
    context.indexes[stored.id] = index = ItemIndex.from_bytes(packed)
    return index


async def entries_at(
    context: Context,
    stored: Stored,
    index: ItemIndex,
    wanted: Sequence[int],
    most_attempts: int | None = SOME_ATTEMPTS,
) -> list[Entry]:
    items = []
    async with context.database.read() as connection:
        for position, side in enumerate(stored.comparison.sides):
            rows = [row for entry in wanted for row in index.rows_of(entry, position)[:most_attempts]]
            items.append(await _items(connection, side, rows))
    return entries_from(index, wanted, items, most_attempts)


async def _items(connection: AsyncConnection, side: Sequence[Run], rows: Sequence[int]) -> dict[int, Item]:
    """The rows of pooled reruns are numbered on from one run to the next."""
    found: dict[int, Item] = {}
    first = 0
    for run in side:
        if await runs.get(connection, run.key) is None:
            raise deleted(run)
        own = [row - first for row in rows if first <= row < first + run.totals.items]
        found |= {first + row: item for row, item in (await contents.items(connection, run.key, own)).items()}
        first += run.totals.items
    return found
