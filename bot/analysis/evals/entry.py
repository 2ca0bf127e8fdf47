"""One item across the runs of a comparison, and the words for how it fared."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from bot.analysis.evals.item_index import ItemFlag, ItemIndex
from storage.model.runs import Item
from storage.text import as_text, short_hash

SOME_ATTEMPTS = 20
_MOVES = (
    (ItemFlag.CRITICAL, "critical failure"),
    (ItemFlag.REGRESSED, "regressed"),
    (ItemFlag.GOT_WORSE, "got worse"),
    (ItemFlag.IMPROVED, "improved"),
)


class Side(NamedTuple):
    """The item in one run."""

    marks: ItemFlag
    attempts: list[Item]
    repeats: int
    """A list loads only the first few attempts, so this can be more than there are."""

    @property
    def deciding_attempt(self) -> Item:
        """The attempt that decides the outcome."""
        return next((item for item in self.attempts if item.outcome is False), self.attempts[0])

    @property
    def status(self) -> str:
        """A symbol and words, so that nothing rests on colour."""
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
        return next((word for mark, word in _MOVES if mark in self.marks), None)


class Entry(NamedTuple):
    sides: list[Side]

    @property
    def item(self) -> Item:
        """As the first run that has it recorded it."""
        return next(side.attempts[0] for side in self.sides if side.attempts)

    @property
    def size(self) -> int:
        """About how many characters its outputs have."""
        return sum(len(as_text(item.output)) for side in self.sides for item in side.attempts)

    def change_key(self, run: int, project: str) -> str:
        """The same wherever this item gave these two outputs. It is stored."""
        told = [side.deciding_attempt if side.attempts else None for side in (self.sides[0], self.sides[run])]
        return short_hash(
            [project, self.item.id, *(item and [item.input, item.output, item.error] for item in told)], 16
        )


def entries_from(
    index: ItemIndex,
    wanted: Sequence[int],
    items: Sequence[Mapping[int, Item] | Sequence[Item]],
    most_attempts: int | None = SOME_ATTEMPTS,
) -> list[Entry]:
    """`items` holds each run's items by row."""

    def side(entry: int, run: int) -> Side:
        rows = index.rows_of(entry, run)
        return Side(
            ItemFlag(int(index.marks[entry, run])),
            [items[run][row] for row in rows[:most_attempts]],
            len(rows),
        )

    return [Entry([side(entry, run) for run in range(len(items))]) for entry in wanted]
