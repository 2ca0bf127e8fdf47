"""One item across the runs of a comparison, with its status in each."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

from bot.analysis.evals.item_index import ItemFlag, ItemIndex
from storage.model.runs import Item
from storage.text import as_text, short_hash

MAX_LISTED_ATTEMPTS = 20
_MOVES = (
    (ItemFlag.MUTED, "muted"),
    (ItemFlag.ACCEPTED, "accepted"),
    (ItemFlag.CRITICAL, "critical failure"),
    (ItemFlag.REGRESSED, "regressed"),
    (ItemFlag.GOT_WORSE, "got worse"),
    (ItemFlag.IMPROVED, "improved"),
)


@cache
def _move_of(marks: ItemFlag) -> str | None:
    return next((word for mark, word in _MOVES if mark in marks), None)


class Side(NamedTuple):
    """The item in one run."""

    marks: ItemFlag
    attempts: list[Item]
    repeats: int
    """The total number of attempts. It can exceed `len(attempts)`, since a list loads only the first few."""

    @property
    def deciding_attempt(self) -> Item:
        """Return the attempt that decides the outcome: the first that failed, or else the first."""
        return next((item for item in self.attempts if item.outcome is False), self.attempts[0])

    @property
    def status(self) -> str:
        """Return the outcome as a symbol and words, so that it does not depend on colour."""
        if not self.attempts:
            return "– not in this run"
        if ItemFlag.ERRORED in self.marks:
            text = "⚠ error"
        elif ItemFlag.FAILED in self.marks:
            text = "✗ failed"
        elif any(item.outcome and not item.untested for item in self.attempts):
            text = "✓ passed"
        elif any(item.outcome for item in self.attempts):
            text = "✓ passed, with nothing to check"
        else:
            text = "○ no verdict"
        if self.repeats == len(self.attempts) > 1:
            passes = sum(item.outcome is True for item in self.attempts)
            text += f" ({passes:,} of {self.repeats:,} repeats passed)"
        return text + (", flaky" if ItemFlag.FLAKY in self.marks else "")

    @property
    def move(self) -> str | None:
        """Return how the item changed against the baseline, such as "regressed", or None."""
        return _move_of(self.marks)


class Entry(NamedTuple):
    """One row of the item list: an item, with a `Side` for each run."""

    sides: list[Side]

    @property
    def item(self) -> Item:
        """Return the item as recorded by the first run that has it."""
        return next(side.attempts[0] for side in self.sides if side.attempts)

    @property
    def newest(self) -> Item:
        """Return the item as recorded by the last run that has it."""
        return next(side.attempts[0] for side in reversed(self.sides) if side.attempts)

    @property
    def size(self) -> int:
        """Return the approximate number of characters in its outputs."""
        return sum(len(as_text(item.output)) for side in self.sides for item in side.attempts)

    def change_key(self, run: int, project: str) -> str:
        """Return a hash that is equal in every comparison where this item gave these two outputs.

        It is stored, so it must not change.
        """
        attempts = [
            side.deciding_attempt if side.attempts else None for side in (self.sides[0], self.sides[run])
        ]
        return short_hash(
            [project, self.item.id, *(item and [item.input, item.output, item.error] for item in attempts)],
            16,
        )


def entries_from(
    index: ItemIndex,
    wanted: Sequence[int],
    items: Sequence[Mapping[int, Item] | Sequence[Item]],
    most_attempts: int | None = MAX_LISTED_ATTEMPTS,
) -> list[Entry]:
    """Build the entries at the `wanted` positions of the index. `items` holds each run's items by row."""

    def side(entry: int, run: int) -> Side:
        rows = index.rows_of(entry, run)
        return Side(
            ItemFlag(int(index.marks[entry, run])),
            [items[run][row] for row in rows[:most_attempts]],
            len(rows),
        )

    return [Entry([side(entry, run) for run in range(len(items))]) for entry in wanted]
