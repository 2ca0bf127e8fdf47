"""Computes figures for any part of a run whose tool reported it interval by interval."""

from collections.abc import Sequence

import numpy as np

from bot.analysis.load_metrics import PERCENTILES
from storage.model.columns import Floats
from storage.model.load import INTERVAL_PERCENTS, Intervals, Traffic

# Between two percentiles, the log of the time is close to linear in the log of the share that is slower.
_LOG_SLOWER = np.log(np.maximum(1 - np.array(INTERVAL_PERCENTS) / 100, 1e-9))
# Interpolation needs percentiles that rise strictly, and whole milliseconds are often equal.
_TIE_BREAK_MS = 1e-3 * np.arange(len(INTERVAL_PERCENTS))


def narrowed(window: tuple[float, float], traffics: Sequence[Traffic]) -> tuple[float, float]:
    """Narrow a window to times at which all the runs' intervals meet, if it holds two such times.

    An interval that is cut in two brings the response times of its other half along, such as a cold start's.
    """
    edges = [{0, *one.intervals.end_s.tolist()} for one in traffics if one.intervals is not None]
    inside = [at for at in set.intersection(*edges) if window[0] <= at <= window[1]] if edges else []
    return (float(min(inside)), float(max(inside))) if len(inside) > 1 else window


def of_intervals(intervals: Intervals, key: str, edges: Floats, name: int) -> Floats:
    """Return a measure's value in each step between `edges`. An interval counts by its share in the step."""
    rows = np.flatnonzero(intervals.name == name)
    starts, ends = intervals.at_s[rows], intervals.end_s[rows]
    overlap = np.minimum(edges[1:, None], ends) - np.maximum(edges[:-1, None], starts)
    shares = np.maximum(overlap, 0) / (ends - starts)
    weights = shares * intervals.requests[rows]
    requests: Floats = weights.sum(axis=1)
    if key == "requests":
        return requests
    if key == "throughput":
        seconds = np.diff(np.minimum(edges, intervals.end_s.max()))
        return requests / np.where(seconds > 0, seconds, np.nan)
    if key == "error_rate":
        return np.asarray(shares @ intervals.errors[rows] / np.where(requests > 0, requests, np.nan))
    times = intervals.percentiles_ms.reshape(-1, len(INTERVAL_PERCENTS))[rows].astype(np.float64)
    means = intervals.mean_ms[rows]

    def value(counts: Floats) -> float:
        used = (counts > 0) & ~np.isnan(means)
        if not used.any():
            return np.nan
        if key == "mean_ms":
            return float(np.average(means[used], weights=counts[used]))
        if key not in PERCENTILES:
            return float(times[used].max())
        return _joint_percentile(times[used], counts[used], PERCENTILES[key])

    return np.array(list(map(value, weights)))


def _joint_percentile(times: Floats, counts: Floats, percent: int) -> float:
    """Estimate a percentile of several intervals together, by adding up their distributions.

    An average of their percentiles would turn one slow interval into a slow run.
    """
    logs = np.log1p(times + _TIE_BREAK_MS)
    grid = np.unique(logs)
    below = np.average([-np.expm1(np.interp(grid, row, _LOG_SLOWER)) for row in logs], axis=0, weights=counts)
    return float(np.round(np.expm1(np.interp(percent / 100, below, grid))))
