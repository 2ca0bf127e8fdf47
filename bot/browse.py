"""The item list and the items in it. A page reads only its own items' text."""

from bot.analysis.item_index import FILTERS
from bot.compare import load
from bot.context import Context
from bot.items import entries_at, index_of
from bot.reports import written_by_ai
from bot.views import item_list, item_view
from bot.views.blocks import Json
from bot.views.places import Place
from storage.errors import NotFoundError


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
        entries = await entries_at(context, stored, index, shown)
        return item_list.view(stored.comparison, place, entries, len(listed))
    if place.item >= len(listed):
        raise NotFoundError("unknown_item", "This item is no longer in the list. Open the list again.")
    (entry,) = await entries_at(context, stored, index, [int(listed[place.item])], None)
    if place.run is None:
        report = await written_by_ai(context, stored.id)
        readings = [one for one in report.readings if one.entry == listed[place.item]] if report else []
        return item_view.view(stored.comparison, place, entry, len(listed), readings)
    return item_view.full_text(stored.comparison, place, entry)
