"""A metric's change on paired items: its interval and its state. docs/verdict.md gives the method."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from bot.analysis.comparison import Change, Direction, State
from bot.analysis.measures import ROUNDING, Metric
from storage.columns import Floats

NEVER_SIMILAR_MARGINS = 3


@dataclass(frozen=True)
class _Estimate:
    value: float
    centre: float
    error: float
    quantile: Callable[[float], float]

    def interval(self, alpha: float) -> tuple[float, float]:
        half = float(self.quantile(1 - alpha / 2)) * self.error
        return self.centre - half, self.centre + half

    def excludes_zero(self, alpha: float) -> bool:
        low, high = self.interval(alpha)
        return low > 0 or high < 0

    def inside(self, margin: float) -> bool:
        low, high = self.interval(0.10)
        return -margin < low and high < margin


def rate_change(metric: Metric, base: Floats, cand: Floats, out_of: int, candidates: int) -> Change:
    """`base` and `cand` are each item's counts, which together are out of `out_of`."""
    n = len(base)
    if not n:
        return Change()
    before, after = math.fsum(base) / out_of, math.fsum(cand) / out_of
    value = _snapped(after - before)
    # Two imaginary items, one gained and one lost, keep the interval honest when few items differ.
    differences = (cand - base) / (out_of / n)
    centre = value * n / (n + 2)
    variance = ((math.fsum(differences**2) + 2) / (n + 2) - centre**2) / (n + 2)
    estimate = _Estimate(value, centre, math.sqrt(variance), ndtri)
    low, high = estimate.interval(0.05)
    shown = (value, max(min(low, value), -1.0), min(max(high, value), 1.0))
    return _judged(metric, estimate, candidates, (before, after), shown, n, out_of)


def mean_change(metric: Metric, base: Floats, cand: Floats, candidates: int) -> Change:
    """The ratio of the means, over the items that have the figure in both runs."""
    known = ~np.isnan(base) & ~np.isnan(cand)
    base, cand = base[known], cand[known]
    n = len(base)
    if not n:
        return Change()
    before, after = math.fsum(base) / n, math.fsum(cand) / n
    if min(before, after) < 1e-30:
        return Change(before, after, items=n)
    value = _snapped(math.log(after / before))
    if n == 1:
        return Change(before, after, math.expm1(value), direction=_direction(metric, value), items=n)
    variance = float(np.var(cand / after - base / before, ddof=1)) / n + 2 * metric.drift**2
    estimate = _Estimate(value, value, math.sqrt(variance), lambda p: stdtrit(n - 1, p))
    low, high = estimate.interval(0.05)
    shown = (math.expm1(value), math.expm1(low), math.expm1(high))
    return _judged(metric, estimate, candidates, (before, after), shown, n, 0)


def _judged(
    metric: Metric,
    estimate: _Estimate,
    candidates: int,
    values: tuple[float, float],
    shown: tuple[float, float, float],
    items: int,
    out_of: int,
) -> Change:
    alpha = metric.alpha / candidates
    low, high = estimate.interval(alpha)
    return Change(
        *values,
        *shown,
        state=_state(estimate, metric.margin, alpha),
        direction=_direction(metric, estimate.value),
        items=items,
        out_of=out_of,
        past_margin=low > metric.margin or high < -metric.margin,
        within_two_margins=estimate.inside(2 * metric.margin),
    )


def _state(estimate: _Estimate, margin: float, alpha: float) -> State:
    size = abs(estimate.value) + ROUNDING
    significant = estimate.excludes_zero(alpha)
    if significant and size >= margin:
        return "changed"
    if estimate.inside(margin):
        return "equivalent"
    if significant:
        return "small_shift"
    if size >= margin and (estimate.excludes_zero(4 * alpha) or size >= NEVER_SIMILAR_MARGINS * margin):
        return "suspected"
    return "unresolved"


def _direction(metric: Metric, value: float) -> Direction:
    if value == 0:
        return "none"
    return "better" if (value > 0) == metric.higher_is_better else "worse"


def _snapped(value: float) -> float:
    """What is only the dust of floating point is no change."""
    return 0.0 if abs(value) < 1e-12 else value
