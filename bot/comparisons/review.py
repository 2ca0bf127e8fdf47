"""Saves reviews of items. The same transaction queues edits of the newest summaries' tallies."""

import time

from sqlalchemy.ext.asyncio import AsyncConnection

from bot.actions import Place
from bot.comparisons.browse import load_rows
from bot.comparisons.stored import load_comparison
from bot.context import Context
from bot.jobs import Asker, edit_again
from storage.database import comparisons, reviews
from storage.errors import NotFoundError
from storage.model.reviews import Judgement, Review
from storage.text import one_line

_MOST_SUMMARIES_UPDATED = 20


async def mark(context: Context, place: Place, person: Asker, judgement: Judgement) -> None:
    """Record a person's judgement of one item's change in one run."""
    key = _, entry, run, _ = _review_key(place, person)
    stored = await load_comparison(context, place.comparison)
    (row,) = await load_rows(context, stored, [entry])
    change_key = row.entry.change_key(run, stored.comparison.runs[run].project)
    review = Review(
        *key, person.name, judgement, "", time.time(), int(row.entry.sides[run].marks), change_key
    )
    async with context.outbox_transaction() as connection:
        await reviews.put(connection, review)
        await _update_tallies(connection, stored.id)


async def undo(context: Context, place: Place, person: Asker) -> None:
    """Remove a person's mark."""
    async with context.outbox_transaction() as connection:
        await reviews.remove(connection, _review_key(place, person))
        await _update_tallies(connection, place.comparison)


async def write_note(context: Context, place: Place, person: Asker, note: str) -> None:
    """Set the note on a person's mark. Raises NotFoundError if the mark has been removed."""
    async with context.database.write() as connection:
        if not await reviews.set_note(connection, _review_key(place, person), one_line(note)):
            raise NotFoundError("no_mark", "Your mark has been undone. Go back and mark the item again.")


async def reviews_of(context: Context, comparison_id: str) -> list[Review]:
    async with context.database.read() as connection:
        return await reviews.of_comparison(connection, comparison_id)


def _review_key(place: Place, person: Asker) -> tuple[str, int, int, str]:
    assert place.entry is not None
    assert place.run is not None
    return place.comparison, place.entry, place.run, person.user


async def _update_tallies(connection: AsyncConnection, comparison_id: str) -> None:
    for key in await comparisons.message_keys(connection, comparison_id, _MOST_SUMMARIES_UPDATED):
        await edit_again(connection, key)
