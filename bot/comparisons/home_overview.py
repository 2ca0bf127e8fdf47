"""Gathers what the Home tab shows."""

from contextlib import suppress

from bot.comparisons.stored import load_comparison
from bot.context import Context
from bot.views import home
from storage.database import comparisons, runs
from storage.errors import NotFoundError


async def overview(context: Context) -> home.Overview:
    async with context.database.read() as connection:
        heads = await runs.series_heads(connection, context.main_branches)
        lasts = await runs.last_of_each_series(connection)
        pinned, newest = await runs.pinned(connection), await runs.newest(connection, (), home.RUNS)
        posted = await comparisons.recently_posted(connection, home.COMPARISONS)
    shown = []
    for comparison_id in posted:
        # One of its runs may have just been deleted.
        with suppress(NotFoundError):
            shown.append(await load_comparison(context, comparison_id))
    return home.Overview(lasts, heads, pinned, newest, shown)
