"""Compares the quality of two runs' matched items: overall, by check and by tag."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bot.analysis.comparison import Change, Slice
from bot.analysis.evals.audit import MIN_ITEMS, MIN_OVERLAP
from bot.analysis.evals.matching import Cells, Pairing, groups
from bot.analysis.intervals import (
    FAMILY_ALPHA,
    Estimate,
    holm_tested_changes,
    paired_difference,
    rate_change,
    rate_estimate,
    untested_change,
)
from bot.analysis.metrics import ERROR_RATE, PASS_RATE, Metric, score_metric
from storage.model.columns import Floats, Ints

# With fewer items, even a check that newly fails on all of them is not significant.
_MIN_ITEMS_PER_CHECK = 5
_MAX_SLICES_PER_FAMILY = 40


class _Sums(NamedTuple):
    """Each matched item's score in each run, and its denominator.

    Items whose denominator is 0 are ignored.
    """

    metric: Metric
    base: Floats
    cand: Floats
    out_of: Floats

    def on(self, items: Ints | slice = slice(None)) -> tuple[Floats, Floats, int]:
        counted = self.out_of[items] > 0
        return self.base[items][counted], self.cand[items][counted], round(self.out_of[items].sum())


class Quality:
    def __init__(self, pairing: Pairing, candidates: int) -> None:
        self._pairing = pairing
        self._candidates = candidates

    def changes(self) -> dict[str, Change]:
        """Return the changes in pass rate, error rate and each score that enough items have, by key."""
        pairing, passes = self._pairing, self._passes
        errors = ERROR_RATE.with_policy(pairing.policy)
        shares = pairing.base.error_share[pairing.in_base], pairing.cand.error_share[pairing.in_cand]
        found = {
            PASS_RATE.key: rate_change(passes.metric, *passes.on(), PASS_RATE.alpha / self._candidates),
            ERROR_RATE.key: rate_change(errors, *shares, pairing.size, errors.alpha / self._candidates),
        }
        voting = sum(bool(pairing.unit_scale[code]) for code, _ in self._scores)
        for code, cells in self._scores:
            metric = score_metric(pairing.check_names[code], pairing.policy)
            if pairing.unit_scale[code]:
                # Scores share the pass rate's significance level if there is no pass rate.
                alpha = (FAMILY_ALPHA if passes.out_of.any() else metric.alpha) / voting / self._candidates
                found[metric.key] = rate_change(metric, cells.base, cells.cand, len(cells.pair), alpha)
            else:
                found[metric.key] = paired_difference(metric, cells.base, cells.cand)
        return found

    def slices(self) -> tuple[Slice, ...]:
        """Return the changes by check and by tag."""
        by_check = self._family("check", list(self._by_check()), _MIN_ITEMS_PER_CHECK)
        return (*by_check, *self._family("tag", list(self._by_tag()), MIN_ITEMS))

    @cached_property
    def _passes(self) -> _Sums:
        """Return the passes on the checks scored in both runs or, with none, the items' own verdicts."""
        pairing, metric = self._pairing, PASS_RATE.with_policy(self._pairing.policy)
        if len(pairing.checks.pair):
            return self._sums(metric, pairing.checks)
        base, cand = pairing.base.pass_share[pairing.in_base], pairing.cand.pass_share[pairing.in_cand]
        return _Sums(metric, base, cand, (~np.isnan(base) & ~np.isnan(cand)).astype(np.float64))

    @cached_property
    def _scores(self) -> list[tuple[int, Cells]]:
        enough = min(MIN_ITEMS, MIN_OVERLAP * np.sum(self._pairing.answered))
        return [(code, cells) for code, cells in _by_name(self._pairing.scores) if len(cells.pair) >= enough]

    def _sums(self, metric: Metric, cells: Cells) -> _Sums:
        sides = (cells.base, cells.cand, np.ones(len(cells.pair)))
        size = self._pairing.size
        return _Sums(metric, *(np.bincount(cells.pair, side, size).astype(np.float64) for side in sides))

    def _by_check(self) -> Iterator[tuple[str, Metric, Estimate]]:
        checks = _by_name(self._pairing.checks)
        if len(checks) < 2:
            # A run's only check would repeat its pass rate.
            return
        for code, cells in checks:
            estimate = rate_estimate(cells.base, cells.cand, len(cells.pair))
            yield self._pairing.check_names[code], self._passes.metric, estimate

    def _by_tag(self) -> Iterator[tuple[str, Metric, Estimate]]:
        pairing, measured = self._pairing, [self._passes]
        if pairing.tags and not self._passes.out_of.any():
            measured = [
                self._sums(score_metric(pairing.check_names[code], pairing.policy), cells)
                for code, cells in self._scores
                if pairing.unit_scale[code]
            ]
        largest = sorted(pairing.tags.items(), key=lambda tag: (-len(tag[1]), tag[0]))
        for rank, (tag, items) in enumerate(largest):
            if len(items) < MIN_ITEMS and rank >= _MAX_SLICES_PER_FAMILY:
                break
            if len(items) >= pairing.size:
                # A tag that every item has would repeat the overall result.
                continue
            for sums in measured:
                base, cand, out_of = sums.on(items)
                if out_of:
                    yield tag, sums.metric, rate_estimate(base, cand, out_of)

    def _family(
        self, family: str, members: Sequence[tuple[str, Metric, Estimate]], min_items: int
    ) -> list[Slice]:
        """Test the members as one family. One with under `min_items` items gets figures but no state."""
        large = [(metric, estimate) for _, metric, estimate in members if estimate.items >= min_items]
        tested = iter(holm_tested_changes(large, self._candidates))
        slices = [
            Slice(
                family,
                name,
                m.key,
                next(tested) if estimate.items >= min_items else untested_change(m, estimate),
            )
            for name, m, estimate in members
        ]
        return sorted(slices, key=lambda one: one.order)[:_MAX_SLICES_PER_FAMILY]


def _by_name(cells: Cells) -> list[tuple[int, Cells]]:
    return [(code, cells.where(rows)) for code, rows in groups(cells.name, np.arange(len(cells.pair)))]
