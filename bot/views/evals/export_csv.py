"""Exports every item as CSV, with a row for each attempt and the runs side by side."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from operator import attrgetter

from bot.analysis.comparison import Comparison
from bot.analysis.evals.entry import Side
from bot.analysis.metrics import PER_ITEM
from bot.conclusions import tallies
from bot.views.evals.item_list import Row
from bot.views.evals.item_text import result
from bot.views.spreadsheet import Cell, lines
from storage.model.reviews import Review
from storage.model.runs import Check, Item
from storage.text import as_text

MOST_CHECK_COLUMNS = 30
_FIGURES = [per_item.field for per_item in PER_ITEM.values()]
_figures_of = attrgetter(*_FIGURES)
_FIELDS = ("status", "change", "output", "error", *_FIGURES, "cached", "checks", "review")
_QUESTION = ("id", "input", "expected", "tags")
"""Each run's own, in the last columns. The first columns have those of the first run with the item."""


def header(comparison: Comparison, checks: Sequence[str]) -> bytes:
    """Return the header row, after a byte order mark that tells Excel that the file is UTF-8."""
    by_run = [
        f"{label}: {name}"
        for label in comparison.labels
        for name in (*_FIELDS, *(f"check {c}" for c in checks))
    ]
    questions = [f"{label}: {name}" for label in comparison.labels for name in _QUESTION]
    return "\ufeff".encode() + lines([["id", "attempt", "input", "expected", "tags", *by_run, *questions]])


def body(rows: Sequence[Row], checks: Sequence[str]) -> bytes:
    return lines(line for row in rows for line in _lines(row, checks))


def _lines(row: Row, checks: Sequence[str]) -> Iterator[list[Cell]]:
    item, sides = row.entry.item, row.entry.sides
    for attempt in range(max(len(side.attempts) for side in sides)):
        line = _question(item)
        line.insert(1, attempt + 1)
        for run, side in enumerate(sides):
            if attempt < len(side.attempts):
                line += _cells(side, side.attempts[attempt], row.reviews.get(run, ()), checks)
            else:
                line += [
                    "" if side.attempts else "not in this run",
                    *[None] * (len(_FIELDS) + len(checks) - 1),
                ]
        for side in sides:
            present = attempt < len(side.attempts)
            line += _question(side.attempts[attempt]) if present else [None] * len(_QUESTION)
        yield line


def _question(item: Item) -> list[Cell]:
    return [item.id, _text(item.input), _text(item.expected), ", ".join(item.tags)]


def _cells(side: Side, item: Item, reviews: Sequence[Review], checks: Sequence[str]) -> list[Cell]:
    status = (
        "error"
        if item.error is not None
        else {True: "passed", False: "failed", None: "no verdict"}[item.outcome]
    )
    described, by_name = _check_cells(item.checks, tuple(checks))
    return [
        status,
        side.move,
        _text(item.output),
        item.error,
        *_figures_of(item),
        "yes" if item.cached else "no",
        described,
        "\n".join(f"{tallies.WORDS[one.judgement]}: {tallies.describe(one)}" for one in reviews)
        if reviews
        else "",
        *by_name,
    ]


@lru_cache(maxsize=256)
def _check_cells(own: tuple[Check, ...], names: tuple[str, ...]) -> tuple[str, list[Cell]]:
    """Return the description of an item's checks, and their cells. Many items have the same results."""
    named = {check.name: check for check in own}
    described = "\n".join(f"{c.name}: {result(c)}" + (f". {c.reason}" if c.reason else "") for c in own)
    return described, [_check_cell(named.get(name)) for name in names]


def _check_cell(check: Check | None) -> Cell:
    if check is None:
        return None
    if check.passed is None:
        return "unscored" if check.score is None else check.score
    return "passed" if check.passed else "failed"


def _text(value: object) -> str | None:
    return None if value is None else as_text(value)
