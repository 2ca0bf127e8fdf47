"""The difference between two sides' readings, with its standard error. docs/load.md gives the method."""

import math
from collections.abc import Sequence
from statistics import fmean, geometric_mean

from bot.analysis.intervals import Estimate, Spread, snapped, with_drift
from bot.analysis.load.window import BLOCKS, Reading
from bot.analysis.metrics import Metric

Readings = Sequence[Reading]
"""One for each of a side's pooled runs."""

_FREEDOM = 2 * (BLOCKS - 1)
_LEAST_BURSTINESS = 2.0
# A run that varies far more than the other has changed on the way, and that must not pass for noise.
_MOST_UNEVEN = 4.0


def fewest(base: Readings, cand: Readings) -> int:
    """The requests of the smallest run."""
    return min(one.requests or 0 for one in (*base, *cand))


def value_of(metric: Metric, side: Readings) -> float | None:
    if metric.unit == "rate":
        counted = _counted(side)
        return counted[1] / counted[0] if counted else None
    values = [one.levels[metric.key].value for one in side if metric.key in one.levels]
    if len(values) < len(side):
        return None
    return geometric_mean(values) if values[1:] and metric.relative and all(values) else fmean(values)


def level_estimate(metric: Metric, base: Readings, cand: Readings, spread: Spread | None) -> Estimate | None:
    """None where a figure is unknown, or a zero leaves no ratio."""
    before, after = value_of(metric, base), value_of(metric, cand)
    if before is None or after is None:
        return None
    ours, theirs = (fmean(one.levels[metric.key].variance for one in side) for side in (base, cand))
    a, b = (fmean(one.requests or 1 for one in side) for side in (base, cand))
    ours, theirs = (
        min(ours, _MOST_UNEVEN * theirs * max(b / a, 1)),
        min(theirs, _MOST_UNEVEN * ours * max(a / b, 1)),
    )
    sampling, items = ours / len(base) + theirs / len(cand), fewest(base, cand)
    if not metric.relative:
        drift = sum((metric.drift * v) ** 2 / len(side) for v, side in ((before, base), (after, cand)))
        value = snapped(after - before)
        return Estimate(before, after, value, value, math.sqrt(sampling + drift), _FREEDOM, items)
    if min(before, after) <= 0:
        return None
    reruns = len(base), len(cand)
    assumed, _, _ = with_drift(metric, sampling, _FREEDOM, reruns, None)
    freedom = _FREEDOM * min(assumed / sampling, 100) ** 2 if sampling else math.inf
    variance, freedom, learned = with_drift(metric, sampling, freedom, reruns, spread)
    value = snapped(math.log(after / before))
    return Estimate(before, after, value, value, math.sqrt(variance), freedom, items, drift_runs=learned)


def error_estimate(base: Readings, cand: Readings) -> Estimate | None:
    """The burstiness is that of the side with fewer errors: the other's may be the very outage to find."""
    ours, theirs = _counted(base), _counted(cand)
    if not ours or not theirs:
        return None
    (a, failed_a), (b, failed_b) = ours, theirs
    before, after = failed_a / a, failed_b / b
    _, own = min(
        (rate, fmean(one.burstiness for one in side)) for rate, side in ((before, base), (after, cand))
    )
    # One imaginary failure and one success keep the interval honest where nothing failed.
    pooled = (failed_a + failed_b + 1) / (a + b + 2)
    variance = max(own, _LEAST_BURSTINESS) * pooled * (1 - pooled) * (1 / a + 1 / b)
    freedom = BLOCKS - 1 if own > _LEAST_BURSTINESS else math.inf
    value = snapped(after - before)
    return Estimate(before, after, value, value, math.sqrt(variance), freedom, fewest(base, cand), b)


def _counted(side: Readings) -> tuple[int, int] | None:
    if any(not one.requests or one.errors is None for one in side):
        return None
    requests = sum(one.requests or 0 for one in side)
    return requests, min(sum(one.errors or 0 for one in side), requests)
