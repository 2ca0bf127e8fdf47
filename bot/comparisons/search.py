"""Searches the text of a comparison's items."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from bot.analysis.evals.item_index import ItemIndex
from bot.comparisons.stored import Stored
from bot.context import Context
from storage.database import contents
from storage.model.columns import Ints
from storage.model.item_batches import decode_item
from storage.text import composed, fold


async def search_entries(context: Context, stored: Stored, index: ItemIndex, search: str) -> Ints:
    """Return the index positions of the items that contain `search` in any run, ignoring case.

    It searches the id, input, expected answer, output, error, tags and checks.
    """
    key = (stored.id, search)
    if (known := context.searches.get(key)) is not None:
        return known
    wanted = _normalise(search)
    # The database prefilters on the longest ASCII word, which JSON does not escape and SQL can case-fold.
    hint = max(re.findall("[a-z0-9]+", search.lower()), key=len, default="")
    found = []
    for position, side in enumerate(stored.comparison.sides):
        rows, offset = [], 0
        for run in side:
            async for texts in contents.texts_like(context.database, run, hint):
                runner = context.runner_for(sum(len(text) for _, text in texts))
                rows += [offset + row for row in await runner.run(_matching_rows, texts, wanted)]
            offset += run.totals.items
        found.append(index.entries_of(position, rows))
    context.searches[key] = entries = np.unique(np.concatenate(found))
    return entries


def _matching_rows(texts: Sequence[tuple[int, str]], wanted: str) -> list[int]:
    def matches(text: str) -> bool:
        item = decode_item(text)
        checks = [[check.name, check.reason] for check in item.checks]
        parts = [item.id, item.input, item.expected, item.output, item.error, item.tags, checks]
        return any(wanted in _normalise(part) for part in _strings(parts))

    return [row for row, text in texts if matches(text)]


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        value = list(value.items())
    if isinstance(value, list | tuple):
        for part in value:
            yield from _strings(part)
    elif value is not None:
        yield str(value)


def _normalise(text: str) -> str:
    return " ".join(fold(composed(text)).split())
