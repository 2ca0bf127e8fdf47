"""Finds the items of a comparison that hold some words."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from bot.analysis.evals.item_index import ItemIndex
from bot.comparisons.store import Stored
from bot.context import Context
from storage.database import contents
from storage.model.columns import Ints
from storage.model.item_batches import decode_item
from storage.text import composed, fold


async def entries_with(context: Context, stored: Stored, index: ItemIndex, search: str) -> Ints:
    """In the id, input, expected answer, output, error, tags or checks of any run, in any letter case."""
    key = (stored.id, search)
    if (known := context.searches.get(key)) is not None:
        return known
    wanted = _plain(search)
    # The database narrows it down by what JSON stores as it is, and SQL can match in any letter case.
    hint = max(re.findall("[a-z0-9]+", search.lower()), key=len, default="")
    found = []
    for position, side in enumerate(stored.comparison.sides):
        rows, first = [], 0
        for run in side:
            async for texts in contents.texts_like(context.database, run, hint):
                runner = context.runner_for(sum(len(text) for _, text in texts))
                rows += [first + row for row in await runner.run(_rows_with, texts, wanted)]
            first += run.totals.items
        found.append(index.entries_of(position, rows))
    context.searches[key] = entries = np.unique(np.concatenate(found))
    return entries


def _rows_with(texts: Sequence[tuple[int, str]], wanted: str) -> list[int]:
    def holds(text: str) -> bool:
        item = decode_item(text)
        checks = [[check.name, check.reason] for check in item.checks]
        parts = [item.id, item.input, item.expected, item.output, item.error, item.tags, checks]
        return any(wanted in _plain(part) for part in _strings(parts))

    return [row for row, text in texts if holds(text)]


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        value = list(value.items())
    if isinstance(value, list | tuple):
        for part in value:
            yield from _strings(part)
    elif value is not None:
        yield str(value)


def _plain(text: str) -> str:
    return " ".join(fold(composed(text)).split())
