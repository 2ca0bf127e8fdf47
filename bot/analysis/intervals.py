"""A metric's change: its interval and its state. docs/verdict.md gives the method."""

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
TRUSTED_RERUNS = 10
_POWER = 0.8
_SIZES = np.unique(np.concatenate([np.arange(20, 100), np.geomspace(100, 1e6, 400).round()]))


class Spread(NamedTuple):
    """How much the log of a figure varied over earlier runs of one configuration."""

    variance: float
    runs: int


@dataclass(frozen=True)
class Estimate:
    """`value`, `centre` and `error` are a difference, or the log of a ratio for a relative metric."""

    before: float
    after: float
    value: float
    centre: float
    error: float
    freedom: float = math.inf
    items: int = 0
    out_of: int = 0
    drift_runs: int = 0
    mean_square: float | None = None
    """Of the items' differences, for a rate."""

    def interval(self, alpha: float) -> tuple[float, float]:
        p = 1 - alpha / 2
        half = float(ndtri(p) if math.isinf(self.freedom) else stdtrit(self.freedom, p)) * self.error
        return self.centre - half, self.centre + half

    @property
    def p_value(self) -> float:
        if not self.error:
            return 0.0 if self.centre else 1.0
        z = -abs(self.centre) / self.error
        return 2 * float(ndtr(z) if math.isinf(self.freedom) else stdtr(self.freedom, z))

    def inside(self, margin: float) -> bool:
        low, high = self.interval(0.10)
        return -margin < low and high < margin


def rate_estimate(base: Floats, cand: Floats, out_of: int) -> Estimate:
    """`base` and `cand` are each item's counts, which together are out of `out_of`."""
    n = len(base)
    before, after = exact_sum(base) / out_of, exact_sum(cand) / out_of
    value = snapped(after - before)
    squares = exact_sum(((cand - base) / (out_of / n)) ** 2)
    # Two imaginary items, one gained and one lost, keep the interval honest when few items differ.
    centre = value * n / (n + 2)
    error = math.sqrt(((squares + 2) / (n + 2) - centre**2) / (n + 2))
    return Estimate(before, after, value, centre, error, items=n, out_of=out_of, mean_square=squares / n)


def rate_change(metric: Metric, base: Floats, cand: Floats, out_of: int, alpha: float) -> Change:
    if not len(base):
        return Change()
    estimate = rate_estimate(base, cand, out_of)
    change = judged(metric, estimate, alpha)
    return change if change.settled else replace(change, items_needed=_needed(metric, estimate, alpha))


def mean_change(
    metric: Metric, base: Floats, cand: Floats, alpha: float, reruns: tuple[int, int], spread: Spread | None
) -> Change:
    """The ratio of the means, over the items that have the figure in both runs. `reruns` is by side."""
    known = ~np.isnan(base) & ~np.isnan(cand)
    base, cand = base[known], cand[known]
    n = len(base)
    if not n:
        return Change()
    before, after = exact_sum(base) / n, exact_sum(cand) / n
    if min(before, after) < 1e-30:
        return Change(before, after, items=n)
    value = snapped(math.log(after / before))
    if n == 1:
        return Change(before, after, math.expm1(value), direction=direction_of(metric, value), items=n)
    sampling = float(np.var(cand / after - base / before, ddof=1)) / n
    variance, freedom, learned = with_drift(metric, sampling, n - 1, reruns, spread)
    estimate = Estimate(before, after, value, value, math.sqrt(variance), freedom, n, drift_runs=learned)
    return judged(metric, estimate, alpha)


def with_drift(
    metric: Metric, sampling: float, freedom: float, reruns: tuple[int, int], spread: Spread | None
) -> tuple[float, float, int]:
    """The variance, its degrees of freedom, and how many reruns it was learned from."""
    share = sum(1 / runs for runs in reruns)
    assumed = sampling + share * metric.drift**2
    if spread is None:
        return assumed, freedom, 0
    learned = share * spread.variance
    if spread.runs >= TRUSTED_RERUNS:
        # Those of a variance taken from successive differences.
        own = 2 * (spread.runs - 1) ** 2 / (3 * spread.runs - 4)
        return max(learned, sampling), min(freedom, own), spread.runs
    # A few reruns can show that the drift is larger than assumed, but not that it is smaller.
    return max(learned, assumed), freedom, spread.runs if learned > assumed else 0


def difference(metric: Metric, base: Floats, cand: Floats) -> Change:
    """A paired t interval with no state, for scores on a scale that has no known margin."""
    n = len(base)
    before, after = exact_sum(base) / n, exact_sum(cand) / n
    value = snapped(after - before)
    if n == 1:
        return Change(before, after, value, direction=direction_of(metric, value), items=n)
    error = float(np.std(cand - base, ddof=1)) / math.sqrt(n)
    low, high = Estimate(before, after, value, value, error, n - 1).interval(0.05)
    return Change(before, after, value, low, high, direction=direction_of(metric, value), items=n)


def judged(metric: Metric, estimate: Estimate, alpha: float) -> Change:
    low, high = estimate.interval(alpha)
    return replace(
        unjudged(metric, estimate),
        state=_state(metric, estimate, estimate.p_value < alpha, estimate.p_value < 4 * alpha),
        past_margin=low > metric.margin or high < -metric.margin,
        within_two_margins=estimate.inside(2 * metric.margin),
    )


def judged_together(family: Sequence[tuple[Metric, Estimate]], candidates: int) -> list[Change]:
    """With Holm's correction. Among many checks or tags, a mere suspicion counts for nothing."""
    p_values = [estimate.p_value for _, estimate in family]
    significant = set()
    for rank, index in enumerate(sorted(range(len(family)), key=p_values.__getitem__)):
        if p_values[index] >= FAMILY_ALPHA / candidates / (len(family) - rank):
            break
        significant.add(index)
    states = [_state(*member, index in significant, False) for index, member in enumerate(family)]
    return [
        replace(unjudged(*member), state="unresolved" if state == "suspected" else state)
        for member, state in zip(family, states, strict=True)
    ]


def unjudged(metric: Metric, estimate: Estimate) -> Change:
    """The figures and the 95% interval, with no state."""
    value = estimate.value
    low, high = estimate.interval(0.05)
    if metric.relative:
        # Past this, a ratio overflows, and says nothing more.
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


def snapped(value: float) -> float:
    """What is only the dust of floating point is no change."""
    return 0.0 if abs(value) < 1e-12 else value


def _state(metric: Metric, estimate: Estimate, significant: bool, hinted: bool) -> State:
    size = abs(estimate.value) + ROUNDING
    if significant and size >= metric.margin:
        return "changed"
    if estimate.inside(metric.margin):
        return "equivalent"
    if significant:
        return "small_shift"
    if size >= metric.margin and (hinted or size >= metric.never_similar * metric.margin):
        return "suspected"
    return "unresolved"


def _needed(metric: Metric, estimate: Estimate, alpha: float) -> int | None:
    """The first size at which items that differ like these would settle the rate four times in five."""
    assert estimate.mean_square is not None
    n, size = _SIZES[estimate.items < _SIZES], abs(estimate.value)
    shrink = n / (n + 2)
    error = np.sqrt(((n * estimate.mean_square + 2) / (n + 2) - (size * shrink) ** 2) / (n + 2))
    spread = np.sqrt(max(estimate.mean_square - size**2, 1e-18) / n)
    # An estimate is equivalent below the first of these in size, and significant above the second.
    inner = np.maximum(metric.margin - ndtri(0.95) * error, 0) / shrink
    outer = np.maximum(ndtri(1 - alpha / 2) * error / shrink, inner)
    between = sum(ndtr((outer - at) / spread) - ndtr((inner - at) / spread) for at in (size, -size))
    enough = n[(between <= 1 - _POWER) & ((inner > 0) | (size > 0))]
    if not len(enough):
        return None
    step = 10 ** max(len(str(int(enough[0]))) - 2, 0)
    return int(math.ceil(enough[0] / step) * step)


_FEWEST_RERUNS = 3
# A step this many times the usual one is a real change, which must not be learned as noise.
_REAL_STEP = 6


def spread_of(steps: Sequence[float]) -> Spread | None:
    """From the steps between successive runs, in which a slow trend or one real change counts for little."""
    sizes = np.abs(steps)
    if len(sizes) < _FEWEST_RERUNS - 1:
        return None
    usual = np.quantile(sizes, 0.5, method="lower" if len(sizes) < 4 else "linear")
    return Spread(float(np.mean(sizes[sizes <= _REAL_STEP * usual] ** 2)) / 2, len(sizes) + 1)


def rate_point(rate: float, n: int) -> Point:
    """Wilson's interval. Each item counts once however many checks it has, which errs on the wide side."""
    z = float(ndtri(0.975))
    centre = (rate + z * z / (2 * n)) / (1 + z * z / n)
    half = z * math.sqrt(rate * (1 - rate) / n + z * z / (4 * n * n)) / (1 + z * z / n)
    return Point(rate, max(centre - half, 0), min(centre + half, 1))
