"""Estimates a metric's change and confidence interval, and assigns its state. See docs/verdict.md."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from bot.analysis.comparison import Change, Direction, State
from bot.analysis.metrics import ROUNDING, Metric
from bot.analysis.points import Point
from bot.analysis.sums import exact_sum
from storage.model.columns import Floats

FAMILY_ALPHA = 0.01
"""The significance level shared by a family of tests, such as all checks or all tags."""
TRUSTED_RERUNS = 10
"""From this many earlier runs, the learned drift replaces the assumed one."""
_FEWEST_RERUNS = 3
# A step over this many times the median step is a real change, which must not be learned as noise.
_REAL_STEP = 6
_POWER = 0.8
_SAMPLE_SIZES = np.unique(np.concatenate([np.arange(20, 100), np.geomspace(100, 1e6, 400).round()]))


class LearnedDrift(NamedTuple):
    """The run-to-run variance of a figure's log, over earlier runs of one configuration."""

    variance: float
    runs: int


@dataclass(frozen=True)
class Estimate:
    """A change from `before` to `after`, with what is needed to test it.

    `value` is the point estimate and `centre` the midpoint of the interval. They and `standard_error` are on
    the scale of a difference, or of a log ratio for a relative metric.
    """

    before: float
    after: float
    value: float
    centre: float
    standard_error: float
    degrees_of_freedom: float = math.inf
    items: int = 0
    out_of: int = 0
    drift_runs: int = 0
    mean_square: float | None = None
    """For a rate, the mean of the squared per-item differences."""

    def interval(self, alpha: float) -> tuple[float, float]:
        """Return the two-sided confidence interval at significance level `alpha`."""
        p = 1 - alpha / 2
        quantile = ndtri(p) if math.isinf(self.degrees_of_freedom) else stdtrit(self.degrees_of_freedom, p)
        half_width = float(quantile) * self.standard_error
        return self.centre - half_width, self.centre + half_width

    @property
    def p_value(self) -> float:
        if not self.standard_error:
            return 0.0 if self.centre else 1.0
        z = -abs(self.centre) / self.standard_error
        tail = ndtr(z) if math.isinf(self.degrees_of_freedom) else stdtr(self.degrees_of_freedom, z)
        return 2 * float(tail)

    def inside(self, margin: float) -> bool:
        """Test for equivalence: tells whether the 90% interval lies within ±`margin`."""
        low, high = self.interval(0.10)
        return -margin < low and high < margin


def rate_estimate(base: Floats, cand: Floats, out_of: int) -> Estimate:
    """Estimate the paired difference between two rates.

    `base` and `cand` hold each item's count, and `out_of` is the denominator of their sums.
    """
    n = len(base)
    before, after = exact_sum(base) / out_of, exact_sum(cand) / out_of
    value = snap_to_zero(after - before)
    squares = exact_sum(((cand - base) / (out_of / n)) ** 2)
    # Two pseudo-items, one gained and one lost, keep the interval from collapsing when few items differ.
    centre = value * n / (n + 2)
    standard_error = math.sqrt(((squares + 2) / (n + 2) - centre**2) / (n + 2))
    return Estimate(
        before, after, value, centre, standard_error, items=n, out_of=out_of, mean_square=squares / n
    )


def rate_change(metric: Metric, base: Floats, cand: Floats, out_of: int, alpha: float) -> Change:
    """Test the change in a rate. An unsettled result says how many items would settle it."""
    if not len(base):
        return Change()
    estimate = rate_estimate(base, cand, out_of)
    change = tested_change(metric, estimate, alpha)
    return change if change.settled else replace(change, items_needed=_items_needed(metric, estimate, alpha))


def mean_change(
    metric: Metric,
    base: Floats,
    cand: Floats,
    alpha: float,
    reruns: tuple[int, int],
    drift: LearnedDrift | None,
) -> Change:
    """Test the ratio of the means, over the items that have the figure in both runs.

    `reruns` is the number of pooled runs on each side.
    """
    known = ~np.isnan(base) & ~np.isnan(cand)
    base, cand = base[known], cand[known]
    n = len(base)
    if not n:
        return Change()
    before, after = exact_sum(base) / n, exact_sum(cand) / n
    if min(before, after) < 1e-30:
        return Change(before, after, items=n)
    value = snap_to_zero(math.log(after / before))
    if n == 1:
        return Change(before, after, math.expm1(value), direction=direction_of(metric, value), items=n)
    sampling = float(np.var(cand / after - base / before, ddof=1)) / n
    variance, degrees_of_freedom, learned = variance_with_drift(metric, sampling, n - 1, reruns, drift)
    estimate = Estimate(
        before, after, value, value, math.sqrt(variance), degrees_of_freedom, n, drift_runs=learned
    )
    return tested_change(metric, estimate, alpha)


def variance_with_drift(
    metric: Metric,
    sampling: float,
    degrees_of_freedom: float,
    reruns: tuple[int, int],
    drift: LearnedDrift | None,
) -> tuple[float, float, int]:
    """Combine the sampling variance with run-to-run drift.

    Returns the variance, its degrees of freedom, and the number of reruns that the drift was learned from (0
    if it is assumed).
    """
    drift_weight = sum(1 / runs for runs in reruns)
    assumed = sampling + drift_weight * metric.drift**2
    if drift is None:
        return assumed, degrees_of_freedom, 0
    learned = drift_weight * drift.variance
    if drift.runs >= TRUSTED_RERUNS:
        # The effective degrees of freedom of a variance estimated from successive differences.
        effective = 2 * (drift.runs - 1) ** 2 / (3 * drift.runs - 4)
        return max(learned, sampling), min(degrees_of_freedom, effective), drift.runs
    # A few reruns can show that the drift is larger than assumed, but not that it is smaller.
    return max(learned, assumed), degrees_of_freedom, drift.runs if learned > assumed else 0


def paired_difference(metric: Metric, base: Floats, cand: Floats) -> Change:
    """Return a paired t interval with no state, for scores on a scale that has no known margin."""
    n = len(base)
    before, after = exact_sum(base) / n, exact_sum(cand) / n
    value = snap_to_zero(after - before)
    if n == 1:
        return Change(before, after, value, direction=direction_of(metric, value), items=n)
    standard_error = float(np.std(cand - base, ddof=1)) / math.sqrt(n)
    low, high = Estimate(before, after, value, value, standard_error, n - 1).interval(0.05)
    return Change(before, after, value, low, high, direction=direction_of(metric, value), items=n)


def tested_change(metric: Metric, estimate: Estimate, alpha: float) -> Change:
    """Test an estimate at significance level `alpha`, and return the change with its state."""
    low, high = estimate.interval(alpha)
    return replace(
        untested_change(metric, estimate),
        state=_state(metric, estimate, estimate.p_value < alpha, estimate.p_value < 4 * alpha),
        past_margin=low > metric.margin or high < -metric.margin,
        within_two_margins=estimate.inside(2 * metric.margin),
    )


def holm_tested_changes(family: Sequence[tuple[Metric, Estimate]], candidates: int) -> list[Change]:
    """Test a family of estimates with Holm's correction.

    Among so many tests a suspicion means nothing, so `suspected` becomes `unresolved`.
    """
    p_values = [estimate.p_value for _, estimate in family]
    significant = set()
    for rank, index in enumerate(sorted(range(len(family)), key=p_values.__getitem__)):
        if p_values[index] >= FAMILY_ALPHA / candidates / (len(family) - rank):
            break
        significant.add(index)
    states = [_state(*member, index in significant, False) for index, member in enumerate(family)]
    return [
        replace(untested_change(*member), state="unresolved" if state == "suspected" else state)
        for member, state in zip(family, states, strict=True)
    ]


def untested_change(metric: Metric, estimate: Estimate) -> Change:
    """Return the change with its figures and 95% interval, but no state."""
    value = estimate.value
    low, high = estimate.interval(0.05)
    if metric.relative:
        # The upper bound is capped, because a larger ratio could overflow and tells nothing more.
        shown = (math.expm1(value), math.expm1(low), math.expm1(min(high, max(value, 50))))
    else:
        shown = (value, max(min(low, value), -1.0), min(max(high, value), 1.0))
    return Change(
        estimate.before,
        estimate.after,
        *shown,
        direction=direction_of(metric, value),
        items=estimate.items,
        out_of=estimate.out_of,
        drift_runs=estimate.drift_runs,
    )


def direction_of(metric: Metric, value: float) -> Direction:
    if value == 0:
        return "none"
    return "better" if (value > 0) == metric.higher_is_better else "worse"


def snap_to_zero(value: float) -> float:
    """Return 0 for a value so small that it is only floating-point error."""
    return 0.0 if abs(value) < 1e-12 else value


def _state(metric: Metric, estimate: Estimate, significant: bool, nearly_significant: bool) -> State:
    size = abs(estimate.value) + ROUNDING
    if significant and size >= metric.margin:
        return "changed"
    if estimate.inside(metric.margin):
        return "equivalent"
    if significant:
        return "small_shift"
    if size >= metric.margin and (nearly_significant or size >= metric.never_similar * metric.margin):
        return "suspected"
    return "unresolved"


def _items_needed(metric: Metric, estimate: Estimate, alpha: float) -> int | None:
    """Estimate the sample size that would settle the rate with 80% power.

    It assumes that further items differ as these do. The result is rounded up to two significant digits, and
    is None if no size up to a million is enough.
    """
    assert estimate.mean_square is not None
    n, size = _SAMPLE_SIZES[estimate.items < _SAMPLE_SIZES], abs(estimate.value)
    shrink = n / (n + 2)
    standard_error = np.sqrt(((n * estimate.mean_square + 2) / (n + 2) - (size * shrink) ** 2) / (n + 2))
    deviation = np.sqrt(max(estimate.mean_square - size**2, 1e-18) / n)
    # An estimate is equivalent if its size is below `inner`, and significant if it is above `outer`.
    inner = np.maximum(metric.margin - ndtri(0.95) * standard_error, 0) / shrink
    outer = np.maximum(ndtri(1 - alpha / 2) * standard_error / shrink, inner)
    unsettled = sum(ndtr((outer - at) / deviation) - ndtr((inner - at) / deviation) for at in (size, -size))
    enough = n[(unsettled <= 1 - _POWER) & ((inner > 0) | (size > 0))]
    if not len(enough):
        return None
    step = 10 ** max(len(str(int(enough[0]))) - 2, 0)
    return int(math.ceil(enough[0] / step) * step)


def learn_drift(steps: Sequence[float]) -> LearnedDrift | None:
    """Estimate drift from the log ratios of successive runs. Returns None if there are too few.

    Successive differences are hardly affected by a slow trend or by one real change.
    """
    sizes = np.abs(steps)
    if len(sizes) < _FEWEST_RERUNS - 1:
        return None
    median = np.quantile(sizes, 0.5, method="lower" if len(sizes) < 4 else "linear")
    return LearnedDrift(float(np.mean(sizes[sizes <= _REAL_STEP * median] ** 2)) / 2, len(sizes) + 1)


def rate_point(rate: float, n: int) -> Point:
    """Return a rate with its 95% Wilson interval.

    Each item counts once however many checks it has, which errs on the wide side.
    """
    z = float(ndtri(0.975))
    centre = (rate + z * z / (2 * n)) / (1 + z * z / n)
    half = z * math.sqrt(rate * (1 - rate) / n + z * z / (4 * n * n)) / (1 + z * z / n)
    return Point(rate, max(centre - half, 0), min(centre + half, 1))
