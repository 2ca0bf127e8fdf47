"""The item list and the items in it. A page reads only its own items' text."""

from bot import heavy
from bot.analysis.item_index import FILTERS, ItemIndex, Mark
from bot.compare import Stored, columns_of, deleted, load
from bot.context import Context
from bot.views import item_list, item_view
from bot.views.blocks import Json
from bot.views.entry import Entry, Side
from bot.views.places import Place
from storage.database import comparisons, contents, runs
from storage.errors import NotFoundError

_ATTEMPTS_IN_A_LIST = 20


async def view_of(context: Context, place: Place) -> Json:
    stored = await load(context, place.comparison)
    index = await index_of(context, stored)
    if place.filter not in FILTERS:
        raise NotFoundError(
            "unknown_filter", "This button is from a newer runcompare. Compare the runs again."
        )
    listed = index.entries(place.filter)
    if place.item is None:
        last_page = max(len(listed) - 1, 0) // item_list.PAGE
        place = place.at(page=min(place.page, last_page))
        shown = listed[place.page * item_list.PAGE :][: item_list.PAGE].tolist()
        entries = await _entries(context, stored, index, shown, _ATTEMPTS_IN_A_LIST)
        return item_list.view(stored.comparison, place, entries, len(listed))
    if place.item >= len(listed):
        raise NotFoundError("unknown_item", "This item is no longer in the list. Open the list again.")
    (entry,) = await _entries(context, stored, index, [int(listed[place.item])], None)
    if place.run is None:
        return item_view.view(stored.comparison, place, entry, len(listed))
    return item_view.full_text(stored.comparison, place, entry)


async def index_of(context: Context, stored: Stored) -> ItemIndex:
    """It is written after the summary is posted, or here if a click comes first."""
    async with context.database.read() as connection:
        packed = await comparisons.item_index(connection, stored.id)
    if packed is None:
        packed = await context.analyst.run(
            heavy.index_items, await columns_of(context, stored.comparison.runs)
        )
        async with context.database.write() as connection:
            await comparisons.set_item_index(connection, stored.id, packed)
    return ItemIndex.from_bytes(packed)


async def _entries(
    context: Context, stored: Stored, index: ItemIndex, wanted: list[int], most_attempts: int | None
) -> list[Entry]:
    sides: list[list[Side]] = [[] for _ in wanted]
    async with context.database.read() as connection:
        for position, run in enumerate(stored.comparison.runs):
            if await runs.get(connection, run.key) is None:
                raise deleted(run)
            rows = [index.rows_of(entry, position) for entry in wanted]
            items = await contents.items(
                connection, run.key, [r for own in rows for r in own[:most_attempts]]
            )
            for side, entry, own in zip(sides, wanted, rows, strict=True):
                marks = Mark(int(index.marks[entry, position]))
                side.append(Side(marks, [items[row] for row in own[:most_attempts]], len(own)))
    return [Entry(side) for side in sides]
