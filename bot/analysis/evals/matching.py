"""Averages a run's repeats into items, and pairs the items of two runs."""

from collections import Counter
from collections.abc import Set
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat

import numpy as np
from numpy.typing import NDArray

from bot.analysis.metrics import MEAN_METRICS, ROUNDING, score_metric
from bot.analysis.policy import Policy, matching
from storage.model.columns import UNKNOWN, Bools, Columns, Floats, Ints

_SCALE_TOLERANCE = 1e-6


def _means(group: Ints, values: Floats, size: int) -> Floats:
    """Return the mean of each group's known values, or NaN if it has none."""
    if len(group) == size and np.all(group[1:] > group[:-1]):
        # Each group has one value. Adding 0.0 turns -0.0 into 0.0, as summing would.
        return values + 0.0
    known = ~np.isnan(values)
    counts = np.bincount(group[known], minlength=size)
    sums = np.bincount(group[known], values[known], minlength=size)
    means = np.full(size, np.nan)
    np.divide(sums, counts, out=means, where=counts > 0)
    return means


def _distinct(values: Ints) -> Ints:
    """Return the same as np.unique, whose hash table is many times slower when most values differ."""
    values = np.sort(values)
    return values.compress(np.diff(values, prepend=values[:1] - 1) != 0)


class Items:
    """One entry for each distinct item of a run, with its repeats averaged."""

    def __init__(self, columns: Columns, known_flaky: Set[str] = frozenset()) -> None:
        self.columns = columns
        self.ids = columns.ids
        size = len(columns.ids)
        some_passed, self.failed = self._any(columns.outcome == 1), self._any(columns.outcome == 0)
        self.passed = some_passed & ~self.failed
        self.flaky = some_passed & self.failed
        if known_flaky:
            self.flaky |= np.fromiter(map(known_flaky.__contains__, self.ids), np.bool_, size)
        self.error_share = _means(columns.item, columns.error.astype(np.float64), size)

        tested = (columns.outcome != UNKNOWN) & ~columns.error & ~columns.untested
        self.pass_share = _means(columns.item, np.where(tested, columns.outcome, np.nan), size)
        # A failed call and a cache hit say nothing about what an answer costs or how long it takes.
        measured = ~columns.error & ~columns.cached
        self.means = {
            metric.key: _means(columns.item, np.where(measured, getattr(columns, column), np.nan), size)
            for metric, column in MEAN_METRICS.items()
        }

        self.input_hash = np.zeros(size, np.uint64)
        np.maximum.at(self.input_hash, columns.item, columns.input_hash)

    # A cell is one check of one item. Cells are computed lazily, since learning from history needs none.
    @cached_property
    def cell_item(self) -> Ints:
        return self._cells[0]

    @cached_property
    def cell_name(self) -> Ints:
        return self._cells[1]

    @cached_property
    def cell_pass(self) -> Floats:
        passed = self.columns.check_passed
        return self._cell_means(np.where(passed == UNKNOWN, np.nan, passed))

    @cached_property
    def cell_score(self) -> Floats:
        return self._cell_means(self.columns.check_score)

    @cached_property
    def cell_threshold(self) -> Floats:
        return self._cell_means(self.columns.check_threshold)

    @cached_property
    def tags(self) -> tuple[Ints, Ints]:
        """Return the distinct (item, tag code) pairs, as two parallel arrays."""
        columns, width = self.columns, max(len(self.columns.tag_names), 1)
        return np.divmod(_distinct(columns.item[columns.tag_row] * width + columns.tag_name), width)

    @cached_property
    def outputs(self) -> tuple[NDArray[np.uint64], NDArray[np.uint64]]:
        """Return each item's lowest and highest output hash, which do not depend on the order of repeats."""
        least, most = np.full(len(self.ids), 2**64 - 1, np.uint64), np.zeros(len(self.ids), np.uint64)
        np.minimum.at(least, self.columns.item, self.columns.output_hash)
        np.maximum.at(most, self.columns.item, self.columns.output_hash)
        return least, most

    @cached_property
    def other_scales(self) -> set[str]:
        """Return the names of the checks with scores outside 0 to 1. Only that scale has a known margin."""
        scores, columns = self.columns.check_score, self.columns
        return {
            columns.check_names[code]
            for code in np.unique(
                columns.check_name[(scores < -_SCALE_TOLERANCE) | (scores > 1 + _SCALE_TOLERANCE)]
            )
        }

    @cached_property
    def _cells(self) -> tuple[Ints, Ints, Ints]:
        """Return each cell's item, each cell's name code, and each check's cell."""
        columns, width = self.columns, max(len(self.columns.check_names), 1)
        keys = columns.item[columns.check_row] * width + columns.check_name
        if np.all(keys[1:] > keys[:-1]):
            return columns.item[columns.check_row], columns.check_name, np.arange(len(keys))
        cells, cell = np.unique(keys, return_inverse=True)
        return cells // width, cells % width, cell

    def _cell_means(self, values: Floats) -> Floats:
        return _means(self._cells[2], values, len(self.cell_item))

    def _any(self, rows: Bools) -> Bools:
        return np.bincount(self.columns.item[rows], minlength=len(self.ids)) > 0


@dataclass(frozen=True)
class Cells:
    """The checks that an item has in both runs. `pair` indexes the matched items."""

    pair: Ints
    name: Ints
    base: Floats
    cand: Floats

    def where(self, wanted: Bools | Ints) -> "Cells":
        return Cells(self.pair[wanted], self.name[wanted], self.base[wanted], self.cand[wanted])


class Pairing:
    """The matched items: entry i is item `in_base[i]` of the baseline and `in_cand[i]` of the candidate."""

    def __init__(self, base: Items, cand: Items, policy: Policy | None = None) -> None:
        self.base, self.cand = base, cand
        self.policy = policy or Policy()
        self.check_names = base.columns.check_names
        partner = _match_by_id(base.ids, cand.ids)
        by_id = int(np.sum(partner >= 0))
        _match_by_input(partner, base, cand)
        self.in_base = np.flatnonzero(partner >= 0)
        self.in_cand = partner[self.in_base]
        self.size = len(self.in_base)
        self.by_input = self.size - by_id

        a, b = self.in_base, self.in_cand
        self.regressed = base.passed[a] & cand.failed[b]
        self.improved = base.failed[a] & cand.passed[b]
        self.has_verdicts = (base.passed | base.failed)[a] & (cand.passed | cand.failed)[b]
        self.flaky = base.flaky[a] | cand.flaky[b]
        self.answered = (base.error_share[a] < 1) & (cand.error_share[b] < 1)
        self.new_error = (base.error_share[a] == 0) & (cand.error_share[b] > 0)
        self.error_gone = (base.error_share[a] > 0) & (cand.error_share[b] == 0)
        self._has_inputs = (base.input_hash[a] != 0) & (cand.input_hash[b] != 0)
        self.input_changed = self._has_inputs & (base.input_hash[a] != cand.input_hash[b])

    @property
    def same_dataset(self) -> bool:
        """Tell whether at least half of the smaller run's items are the same questions."""
        base_checks, cand_checks = (set(side.columns.check_names) for side in (self.base, self.cand))
        # Without inputs, equal ids such as 1, 2, 3 prove nothing if the runs share no check.
        other_checks = bool(base_checks and cand_checks and not base_checks & cand_checks)
        same = int(np.sum(~self.input_changed & (self._has_inputs | (not other_checks))))
        return same > 0 and 2 * same >= min(len(self.base.ids), len(self.cand.ids))

    @cached_property
    def checks(self) -> Cells:
        """Return the share of repeats that passed, for the checks that have a verdict in both runs."""
        return self._known(self._verdicts)

    @cached_property
    def scores(self) -> Cells:
        """Return the scores of the checks that have a score in both runs, but not a verdict in both."""
        no_verdict = np.isnan(self._verdicts.base) | np.isnan(self._verdicts.cand)
        return self._known(self._scores.where(no_verdict))

    @cached_property
    def unit_scale(self) -> Bools:
        """Returns, per check, whether its scores stay within 0 to 1 in both runs."""
        others = self.base.other_scales | self.cand.other_scales
        return np.array([name not in others for name in self.check_names], np.bool_)

    @cached_property
    def newly_unscored(self) -> int:
        """Count the baseline's scored checks that have no result in the candidate, on answered items."""
        base, verdicts, scores = self.base, self._verdicts, self._scores
        scored = ~np.isnan(base.cell_pass) | ~np.isnan(base.cell_score)
        blank = (np.isnan(verdicts.base) & np.isnan(scores.base)) | (
            np.isnan(verdicts.cand) & np.isnan(scores.cand)
        )
        scored_in_base = int(np.sum(scored & np.isin(base.cell_item, self.in_base[self.answered])))
        return scored_in_base - int(np.sum(~blank))

    @cached_property
    def thresholds_changed(self) -> list[str]:
        cells = self._known(self._cells(self.base.cell_threshold, self.cand.cell_threshold))
        return sorted(
            self.check_names[code] for code in np.unique(cells.name[~np.isclose(cells.base, cells.cand)])
        )

    @cached_property
    def checks_in_one_run(self) -> int:
        """Count the checks with a verdict in one run only, on items that both runs answered."""
        scored = sum(
            int(np.sum(np.isin(side.cell_item, members[self.answered]) & ~np.isnan(side.cell_pass)))
            for side, members in ((self.base, self.in_base), (self.cand, self.in_cand))
        )
        return scored - 2 * len(self.checks.pair)

    @cached_property
    def moves(self) -> Cells:
        """Return the cells that changed, with the loss in `base` and the gain in `cand`.

        The amount is the change in the share passed, or 1 for a score that moved by at least its margin.
        """
        checks, scores = self.checks, self.scores
        scores = scores.where(self.unit_scale[scores.name])
        rise = self.rise(scores)
        past = np.sign(rise) * (np.abs(rise) >= score_metric("", self.policy).margin - ROUNDING)
        change = np.concatenate([checks.cand - checks.base, past])
        return Cells(
            np.concatenate([checks.pair, scores.pair]),
            np.concatenate([checks.name, scores.name]),
            np.maximum(-change, 0),
            np.maximum(change, 0),
        ).where(np.abs(change) > ROUNDING)

    @cached_property
    def loss(self) -> Floats:
        return np.bincount(self.moves.pair, self.moves.base, minlength=self.size).astype(np.float64)

    @cached_property
    def got_worse(self) -> Bools:
        return np.asarray(self.regressed | self.new_error | (self.loss > 0), np.bool_)

    @cached_property
    def got_better(self) -> Bools:
        gain = np.bincount(self.moves.pair, self.moves.cand, minlength=self.size)
        return np.asarray(self.improved | self.error_gone | (gain > 0), np.bool_)

    @cached_property
    def output_changed(self) -> Bools:
        hashes = zip(self.base.outputs, self.cand.outputs, strict=True)
        lowest, highest = (base[self.in_base] != cand[self.in_cand] for base, cand in hashes)
        return np.asarray(lowest | highest, np.bool_)

    @cached_property
    def severity(self) -> Floats:
        """Return the sort keys for "worst first": a row per criterion, by priority. Higher is worse."""
        scores = self._known(self._scores.where(self.unit_scale[self._scores.name]))
        drops = np.bincount(scores.pair, np.maximum(-self.rise(scores), 0), minlength=self.size)
        worse = self.got_worse
        # Rounded, so that the order of repeats cannot break a tie.
        criteria = [self.regressed, worse, self.new_error, self.loss, drops * worse]
        return np.array(criteria, np.float64).round(9)

    @cached_property
    def tags(self) -> dict[str, Ints]:
        """Return the matched items that have each tag, in either run."""
        found: dict[str, list[Ints]] = {}
        for side, members in ((self.base, self.in_base), (self.cand, self.in_cand)):
            items, codes = side.tags
            pairs = self._pair_of(side, members)[items]
            for code, tagged in groups(codes[pairs >= 0], pairs[pairs >= 0]):
                found.setdefault(side.columns.tag_names[code], []).append(tagged)
        return {name: _distinct(np.concatenate(parts)) for name, parts in found.items()}

    def rise(self, scores: Cells) -> Floats:
        """Return each score's change, signed so that positive is better."""
        sign = np.ones(len(self.check_names))
        sign[matching(self.policy.lower_is_better, self.check_names)] = -1
        return (scores.cand - scores.base) * sign[scores.name]

    @cached_property
    def _verdicts(self) -> Cells:
        return self._cells(self.base.cell_pass, self.cand.cell_pass)

    @cached_property
    def _scores(self) -> Cells:
        return self._cells(self.base.cell_score, self.cand.cell_score)

    @staticmethod
    def _known(cells: Cells) -> Cells:
        return cells.where(~np.isnan(cells.base) & ~np.isnan(cells.cand))

    def _cells(self, base_values: Floats, cand_values: Floats) -> Cells:
        pair, name, in_base, in_cand = self._shared_cells
        return Cells(pair, name, base_values[in_base], cand_values[in_cand])

    @cached_property
    def _shared_cells(self) -> tuple[Ints, Ints, Ints, Ints]:
        """Returns, for each cell in both runs, its matched item, name code, and index in each run."""
        names = {name: code for code, name in enumerate(self.check_names)}
        width = max(len(names), 1)
        keys, positions = [], []
        for side, members in ((self.base, self.in_base), (self.cand, self.in_cand)):
            codes = np.array([names.get(name, -1) for name in side.columns.check_names], np.int64)
            pair, name = self._pair_of(side, members)[side.cell_item], codes[side.cell_name]
            positions.append(np.flatnonzero((pair >= 0) & (name >= 0)))
            keys.append((pair * width + name)[positions[-1]])
        if np.array_equal(keys[0], keys[1]) and np.all(keys[0][1:] > keys[0][:-1]):
            return keys[0] // width, keys[0] % width, positions[0], positions[1]
        shared, a, b = np.intersect1d(keys[0], keys[1], assume_unique=True, return_indices=True)
        return shared // width, shared % width, positions[0][a], positions[1][b]

    def _pair_of(self, side: Items, members: Ints) -> Ints:
        pair = np.full(len(side.ids), -1)
        pair[members] = np.arange(self.size)
        return pair


def groups(codes: Ints, values: Ints) -> list[tuple[int, Ints]]:
    """Group the values by their codes, and return (code, values) pairs."""
    order = np.argsort(codes, kind="stable")
    distinct, starts = np.unique(codes[order], return_index=True)
    return list(zip(distinct.tolist(), np.split(values[order], starts[1:]), strict=False))


def _match_by_id(base_ids: list[str], cand_ids: list[str]) -> Ints:
    """Return the index of each baseline id among the candidate's ids, or -1 if it is absent."""
    if base_ids == cand_ids:
        return np.arange(len(base_ids))
    position = dict(zip(cand_ids, range(len(cand_ids)), strict=True))
    return np.fromiter(map(position.get, base_ids, repeat(-1)), np.int64, len(base_ids))


def _match_by_input(partner: Ints, base: Items, cand: Items) -> None:
    """Pairs, in `partner`, the unmatched items whose input belongs to exactly one of them in each run."""
    left_in_base = np.flatnonzero(partner < 0)
    left_in_cand = np.flatnonzero(np.bincount(partner[partner >= 0], minlength=len(cand.ids)) == 0)
    in_candidate = _by_unique_input(cand, left_in_cand)
    for input_hash, index in _by_unique_input(base, left_in_base).items():
        partner[index] = in_candidate.get(input_hash, -1)


def _by_unique_input(items: Items, indexes: Ints) -> dict[int, int]:
    hashes = items.input_hash[indexes].tolist()
    counts = Counter(hashes)
    return {h: index for h, index in zip(hashes, indexes.tolist(), strict=True) if h and counts[h] == 1}
