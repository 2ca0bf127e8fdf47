"""Lines up the items of all runs of a comparison, marks them, and orders them worst first."""

from collections.abc import Sequence

import numpy as np

from bot.analysis.item_index import FILTERS, ItemIndex, Mark, selected
from bot.analysis.matching import Items, Pairing
from storage.columns import Bools, Ints


class Entries:
    """The baseline's items, followed by those that only candidates have."""

    def __init__(self, base: Items, pairings: Sequence[Pairing], critical: Sequence[Bools]) -> None:
        """`critical` says, for each candidate's items, which newly fail something critical."""
        self._sides = [base, *(pairing.cand for pairing in pairings)]
        self._entry_of = [np.arange(len(base.ids))]
        extra: dict[str, int] = {}
        for pairing in pairings:
            entry = np.full(len(pairing.cand.ids), -1)
            entry[pairing.in_cand] = pairing.in_base
            for index in np.flatnonzero(entry < 0):
                entry[index] = extra.setdefault(pairing.cand.ids[index], len(base.ids) + len(extra))
            self._entry_of.append(entry)
        self._ids = [*base.ids, *extra]

        self._marks = np.zeros((len(self._ids), len(self._sides)), np.uint16)
        self._pairings = pairings
        for run, (side, entry) in enumerate(zip(self._sides, self._entry_of, strict=True)):
            self._mark(run, entry, Mark.PRESENT)
            self._mark(run, entry[side.failed], Mark.FAILED)
            self._mark(run, entry[side.error_share > 0], Mark.ERRORED)
            self._mark(run, entry[side.flaky], Mark.FLAKY)
            self._mark(run, np.flatnonzero(self._marks[:, run] == 0), Mark.UNMATCHED)
        for run, pairing in enumerate(pairings, 1):
            self._mark(run, pairing.in_base[pairing.regressed], Mark.REGRESSED)
            self._mark(run, pairing.in_base[pairing.improved], Mark.IMPROVED)
            self._mark(run, pairing.in_base[pairing.got_worse], Mark.GOT_WORSE)
            self._mark(run, pairing.in_base[pairing.new_error], Mark.NEW_ERROR)
            self._mark(run, pairing.in_base[pairing.output_changed], Mark.OUTPUT_CHANGED)
            self._mark(run, pairing.in_base[pairing.moves.pair], Mark.CHECK_CHANGED)
            self._mark(run, self._entry_of[run][critical[run - 1]], Mark.CRITICAL)

    def counts(self) -> dict[str, int]:
        return {key: len(selected(self._marks, one.mark)) for key, one in FILTERS.items()}

    def index(self) -> ItemIndex:
        severity = np.zeros((len(self._pairings[0].severity) if self._pairings else 0, len(self._ids)))
        for pairing in self._pairings:
            severity[:, pairing.in_base] += pairing.severity
        critical, failed = (
            np.count_nonzero(self._marks & m.value, axis=1) for m in (Mark.CRITICAL, Mark.FAILED)
        )
        worst = (critical, *severity, failed)
        by_id = np.argsort(sorted(range(len(self._ids)), key=self._ids.__getitem__))
        order = np.lexsort((by_id, *(-key for key in reversed(worst))))
        rank = np.argsort(order)

        runs = len(self._sides)
        cells = [
            rank[entry[side.columns.item]] * runs + run
            for run, (side, entry) in enumerate(zip(self._sides, self._entry_of, strict=True))
        ]
        cell = np.concatenate(cells)
        rows = np.concatenate([np.arange(len(one)) for one in cells])[np.argsort(cell, kind="stable")]
        starts = np.concatenate([[0], np.cumsum(np.bincount(cell, minlength=self._marks.size))])
        return ItemIndex(self._marks[order], starts.astype(np.int32), rows.astype(np.int32))

    def _mark(self, run: int, entries: Ints, mark: Mark) -> None:
        self._marks[entries, run] |= mark.value
