"""Folds a run's repeats into items, and pairs the items of two runs."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bot.analysis.measures import ROUNDING, SCORE_MARGIN
from storage.columns import UNKNOWN, Bools, Columns, Floats, Ints


def _means(group: Ints, values: Floats, size: int) -> Floats:
    """The mean of each group's known values; NaN where it has none."""
    known = ~np.isnan(values)
    counts = np.bincount(group[known], minlength=size)
    sums = np.bincount(group[known], values[known], minlength=size)
    means = np.full(size, np.nan)
    np.divide(sums, counts, out=means, where=counts > 0)
    return means


class Items:
    """One entry for each distinct item of a run, with its repeats averaged."""

    def __init__(self, columns: Columns) -> None:
        self.columns = columns
        self.ids = columns.ids
        size = len(columns.ids)
        some_passed, self.failed = self._any(columns.outcome == 1), self._any(columns.outcome == 0)
        self.passed = some_passed & ~self.failed
        self.flaky = some_passed & self.failed
        self.error_share = _means(columns.item, columns.error.astype(np.float64), size)

        tested = (columns.outcome != UNKNOWN) & ~columns.error & ~columns.untested
        self.pass_share = _means(columns.item, np.where(tested, columns.outcome, np.nan), size)
        # A failed call and a cache hit say nothing about what an answer costs or how long it takes.
        real = ~columns.error & ~columns.cached
        self.cost = _means(columns.item, np.where(real, columns.cost, np.nan), size)
        self.duration = _means(columns.item, np.where(real, columns.duration, np.nan), size)

        self.input_hash = np.zeros(size, np.uint64)
        np.maximum.at(self.input_hash, columns.item, columns.input_hash)

        # A cell is one check of one item.
        width = max(len(columns.check_names), 1)
        cells, cell = np.unique(
            columns.item[columns.check_row] * width + columns.check_name, return_inverse=True
        )
        self.cell_item, self.cell_name = np.divmod(cells, width)
        verdicts = np.where(columns.check_passed == UNKNOWN, np.nan, columns.check_passed)
        self.cell_pass = _means(cell, verdicts, len(cells))
        self.cell_score = _means(cell, columns.check_score, len(cells))

    def _any(self, rows: Bools) -> Bools:
        return np.bincount(self.columns.item[rows], minlength=len(self.ids)) > 0


@dataclass(frozen=True)
class Cells:
    """The checks that an item has in both runs. `pair` indexes the matched items."""

    pair: Ints
    name: Ints
    base: Floats
    cand: Floats


class Pairing:
    """The matched items: entry i is item `in_base[i]` of the baseline and `in_cand[i]` of the candidate."""

    def __init__(self, base: Items, cand: Items) -> None:
        self.base, self.cand = base, cand
        position = {item_id: index for index, item_id in enumerate(cand.ids)}
        partner = np.array([position.get(item_id, -1) for item_id in base.ids], np.int64)
        by_id = int(np.sum(partner >= 0))
        _match_by_input(partner, base, cand)
        self.in_base = np.flatnonzero(partner >= 0)
        self.in_cand = partner[self.in_base]
        self.size = len(self.in_base)
        self.by_input = self.size - by_id

        a, b = self.in_base, self.in_cand
        self.regressed = base.passed[a] & cand.failed[b]
        self.improved = base.failed[a] & cand.passed[b]
        self.judged = (base.passed | base.failed)[a] & (cand.passed | cand.failed)[b]
        self.flaky = base.flaky[a] | cand.flaky[b]
        self.answered = (base.error_share[a] < 1) & (cand.error_share[b] < 1)
        self.new_error = (base.error_share[a] == 0) & (cand.error_share[b] > 0)
        self._has_inputs = (base.input_hash[a] != 0) & (cand.input_hash[b] != 0)
        self.input_changed = self._has_inputs & (base.input_hash[a] != cand.input_hash[b])

    @property
    def same_dataset(self) -> bool:
        """Whether at least half of the smaller run's items are the same questions."""
        ours, theirs = (set(side.columns.check_names) for side in (self.base, self.cand))
        # With no inputs to go by, ids such as 1, 2, 3 prove nothing if every check differs.
        other_checks = bool(ours and theirs and not ours & theirs)
        same = int(np.sum(~self.input_changed & (self._has_inputs | (not other_checks))))
        return same > 0 and 2 * same >= min(len(self.base.ids), len(self.cand.ids))

    @cached_property
    def checks(self) -> Cells:
        """Shares passed, of the checks scored in both runs."""
        return self._cells(self.base.cell_pass, self.cand.cell_pass)

    @cached_property
    def checks_in_one_run(self) -> int:
        """Among items that neither run lost to an error."""
        scored = sum(
            int(np.sum(np.isin(side.cell_item, members[self.answered]) & ~np.isnan(side.cell_pass)))
            for side, members in ((self.base, self.in_base), (self.cand, self.in_cand))
        )
        return scored - 2 * len(self.checks.pair)

    @cached_property
    def loss(self) -> Floats:
        """For each item, the checks it lost plus the scores that fell by their margin."""
        checks = self.checks
        lost = np.bincount(checks.pair, np.maximum(checks.base - checks.cand, 0), minlength=self.size)
        scores = self._cells(_bare_scores(self.base), _bare_scores(self.cand))
        fell = scores.base - scores.cand >= SCORE_MARGIN - ROUNDING
        return np.asarray(lost + np.bincount(scores.pair[fell], minlength=self.size), np.float64)

    @cached_property
    def severity(self) -> Floats:
        """What "worst first" sorts by: a row for each criterion, the weightiest first, higher being worse."""
        scores = self._cells(_unit_scores(self.base), _unit_scores(self.cand))
        drops = np.bincount(scores.pair, np.maximum(scores.base - scores.cand, 0), minlength=self.size)
        worse = self.got_worse
        return np.array([self.regressed, worse, self.new_error, self.loss, drops * worse], np.float64)

    @property
    def got_worse(self) -> Bools:
        return np.asarray(self.regressed | self.new_error | (self.loss > ROUNDING), np.bool_)

    def _cells(self, base_values: Floats, cand_values: Floats) -> Cells:
        names = {name: code for code, name in enumerate(self.base.columns.check_names)}
        width = max(len(names), 1)
        keys, values = [], []
        for side, members, side_values in (
            (self.base, self.in_base, base_values),
            (self.cand, self.in_cand, cand_values),
        ):
            pair = np.full(len(side.ids), -1)
            pair[members] = np.arange(self.size)
            codes = np.array([names.get(name, -1) for name in side.columns.check_names], np.int64)
            pair, name = pair[side.cell_item], codes[side.cell_name]
            usable = (pair >= 0) & (name >= 0) & ~np.isnan(side_values)
            keys.append((pair * width + name)[usable])
            values.append(side_values[usable])
        shared, a, b = np.intersect1d(keys[0], keys[1], assume_unique=True, return_indices=True)
        return Cells(shared // width, shared % width, values[0][a], values[1][b])


def _unit_scores(items: Items) -> Floats:
    """The scores of the checks that keep within 0 to 1: no other scale has a known margin."""
    other_scale = items.cell_name[(items.cell_score < 0) | (items.cell_score > 1)]
    return np.where(np.isin(items.cell_name, other_scale), np.nan, items.cell_score)


def _bare_scores(items: Items) -> Floats:
    """Those of them that have no verdict."""
    return np.where(np.isnan(items.cell_pass), _unit_scores(items), np.nan)


def _match_by_input(partner: Ints, base: Items, cand: Items) -> None:
    """Pairs what the ids left over, where an input belongs to exactly one leftover item of each run."""
    left_in_base = np.flatnonzero(partner < 0)
    left_in_cand = np.setdiff1d(np.arange(len(cand.ids)), partner)
    theirs = _by_sole_input(cand, left_in_cand)
    for input_hash, index in _by_sole_input(base, left_in_base).items():
        partner[index] = theirs.get(input_hash, -1)


def _by_sole_input(items: Items, indexes: Ints) -> dict[int, int]:
    hashes = items.input_hash[indexes].tolist()
    counts = Counter(hashes)
    return {h: index for h, index in zip(hashes, indexes.tolist(), strict=True) if h and counts[h] == 1}
