"""The quality of two runs' matched items: overall, by check and by tag."""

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
    difference,
    judged_together,
    rate_change,
    rate_estimate,
    unjudged,
)
from bot.analysis.metrics import ERROR_RATE, PASS_RATE, Metric, score_metric
from storage.model.columns import Floats, Ints

# With fewer, even a check that every item lost is not significant.
_FEWEST_FOR_A_CHECK = 5
_KEPT_A_FAMILY = 40


class _Sums(NamedTuple):
    """By matched item: what it scored in each run, and out of how many. Items out of 0 have no part in it."""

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
        """Of the pass rate, the error rate and each score that most items have."""
        pairing, passes = self._pairing, self._passes
        errors = ERROR_RATE.under(pairing.policy)
        shares = pairing.base.error_share[pairing.in_base], pairing.cand.error_share[pairing.in_cand]
        found = {
            PASS_RATE.key: rate_change(passes.metric, *passes.on(), PASS_RATE.alpha / self._candidates),
            ERROR_RATE.key: rate_change(errors, *shares, pairing.size, errors.alpha / self._candidates),
        }
        voting = sum(bool(pairing.unit_scale[code]) for code, _ in self._scores)
        for code, cells in self._scores:
            metric = score_metric(pairing.check_names[code], pairing.policy)
            if pairing.unit_scale[code]:
                # Scores share the pass rate's level where they stand in for it.
                alpha = (FAMILY_ALPHA if passes.out_of.any() else metric.alpha) / voting / self._candidates
                found[metric.key] = rate_change(metric, cells.base, cells.cand, len(cells.pair), alpha)
            else:
                found[metric.key] = difference(metric, cells.base, cells.cand)
        return found

    def slices(self) -> tuple[Slice, ...]:
        by_check = self._family("check", list(self._by_check()), _FEWEST_FOR_A_CHECK)
        return (*by_check, *self._family("tag", list(self._by_tag()), MIN_ITEMS))

    @cached_property
    def _passes(self) -> _Sums:
        """On the checks scored in both runs; where there are none, on the items' own verdicts."""
        pairing, metric = self._pairing, PASS_RATE.under(self._pairing.policy)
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
        # A run's only check is its pass rate.
        for code, cells in checks if len(checks) > 1 else ():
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
            if len(items) < MIN_ITEMS and rank >= _KEPT_A_FAMILY:
                break
            # A tag that every item has is the whole run.
            for sums in measured if len(items) < pairing.size else ():
                base, cand, out_of = sums.on(items)
                if out_of:
                    yield tag, sums.metric, rate_estimate(base, cand, out_of)

    def _family(
        self, family: str, members: Sequence[tuple[str, Metric, Estimate]], fewest: int
    ) -> list[Slice]:
        """A small one has figures and no state."""
        large = [(metric, estimate) for _, metric, estimate in members if estimate.items >= fewest]
        judged = iter(judged_together(large, self._candidates))
        slices = [
            Slice(family, name, m.key, next(judged) if estimate.items >= fewest else unjudged(m, estimate))
            for name, m, estimate in members
        ]
        return sorted(slices, key=lambda one: one.order)[:_KEPT_A_FAMILY]


def _by_name(cells: Cells) -> list[tuple[int, Cells]]:
    return [(code, cells.where(own)) for code, own in groups(cells.name, np.arange(len(cells.pair)))]
