"""Computes a load run's figures over time, from its samples or else from its tool's history."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bot.analysis.load.intervals import of_intervals
from bot.analysis.load_metrics import PERCENTILES
from storage.model.columns import Floats, Ints
from storage.model.load import ALL_REQUESTS, Curve, History, Samples, Traffic

_MOST_POINTS = 40
_REQUESTS_PER_POINT = 30


def nearest_rank(values: NDArray[Any], percent: int) -> float:
    """Return a percentile by the nearest-rank method."""
    rank = -(-percent * len(values) // 100) - 1  # Ceiling division, in integers to keep it exact.
    # Converting through text keeps the float32 141.459 from becoming 141.45899963.
    return float(str(np.partition(values, rank)[rank]))


def cuts(at_s: NDArray[np.float32], edges: Floats, duration_s: float | None) -> Ints:
    """Return the sample index at each time edge. A sample at the run's very end counts as inside it."""
    found = np.searchsorted(at_s, edges.astype(np.float32))
    return np.where((edges >= (duration_s or 0)) & (edges > 0), len(at_s), found)


def samples_of(traffic: Traffic, request: str | None) -> Samples | None:
    if traffic.samples is None or request is None:
        return traffic.samples
    rows = np.flatnonzero(traffic.samples.name == _code(traffic, request))
    return Samples._make(column[rows] for column in traffic.samples)


def edges_for(start_s: float, end_s: float, rate: float, *, whole_seconds: bool) -> Floats:
    """Return the edges of a chart's time steps.

    Each step should hold a few dozen requests, so that the line shows the run and not its noise.
    """
    length = end_s - start_s
    points = min(_MOST_POINTS, max(8, int(length * rate / _REQUESTS_PER_POINT)))
    step = length / points
    step = math.ceil(step) if whole_seconds or step > 1 else step
    return start_s + step * np.arange(max(math.ceil(length / step - 1e-9), 1) + 1, dtype=np.float64)


def over_time(traffic: Traffic, key: str, edges: Floats, request: str | None = None) -> Floats:
    """Return a measure's value in each step between `edges`. It is NaN if unknown or after the run."""
    if key in ("cpu", "users"):
        values = _of_curve(getattr(traffic, key), edges)
    elif (samples := samples_of(traffic, request)) is not None:
        values = _of_samples(samples, key, edges, traffic.duration_s or 0)
    elif traffic.intervals is not None:
        code = ALL_REQUESTS if request is None else _code(traffic, request)
        values = of_intervals(traffic.intervals, key, edges, code)
    elif traffic.history is not None:
        values = _of_history(traffic, traffic.history, key, edges, request)
    else:
        values = np.full(len(edges) - 1, np.nan)
    # A last step that the run covers less than half of would look like a collapse, so it is dropped. A single
    # step is kept, since it is all that was asked for.
    needed = edges[:-1] + (np.diff(edges) / 2 if len(edges) > 2 else 0)
    return np.where(needed <= (traffic.duration_s or 0), values, np.nan)


def averaged(side: Sequence[Traffic], key: str, edges: Floats, request: str | None = None) -> Floats:
    """Return `over_time` averaged over a side's pooled reruns."""
    values = np.array([over_time(traffic, key, edges, request) for traffic in side])
    return _ratio(np.nansum(values, axis=0), np.sum(~np.isnan(values), axis=0))


def _code(traffic: Traffic, request: str) -> int:
    return traffic.names.index(request) if request in traffic.names else len(traffic.names)


def _ratio(numerator: NDArray[Any], denominator: NDArray[Any]) -> Floats:
    ratio: Floats = numerator / np.where(denominator > 0, denominator, np.nan)
    return ratio


def _of_samples(samples: Samples, key: str, edges: Floats, duration_s: float) -> Floats:
    bounds = cuts(samples.at_s, edges, duration_s)
    if key == "requests":
        return np.diff(bounds).astype(np.float64)
    if key == "throughput":
        return _ratio(np.diff(bounds), np.diff(np.minimum(edges, duration_s)))

    def value(rows: slice) -> float:
        if key == "error_rate":
            return 1 - float(samples.ok[rows].mean())
        durations = samples.duration_ms[rows]
        if key == "mean_ms":
            return float(durations.mean(dtype=np.float64))
        return nearest_rank(durations, PERCENTILES.get(key, 100))

    return np.array([value(slice(a, b)) if b > a else np.nan for a, b in pairwise(bounds)])


def _of_history(traffic: Traffic, history: History, key: str, edges: Floats, request: str | None) -> Floats:
    """Compute a measure per step from the tool's history.

    A row covers the time since the previous row. Percentiles are averages of the tool's rolling ones or, if
    they are cumulative, the last of each step.
    """
    rows = np.flatnonzero(history.name == (ALL_REQUESTS if request is None else _code(traffic, request)))
    seconds = np.diff(history.at_s[rows], prepend=0)
    step = np.searchsorted(edges, history.at_s[rows]) - 1
    inside = (step >= 0) & (step < len(edges) - 1)
    rows, step, requests = rows[inside], step[inside], history.requests[rows[inside]]

    def summed(values: NDArray[Any]) -> Floats:
        return np.bincount(step, values, len(edges) - 1).astype(np.float64)

    if key == "requests":
        return np.where(summed(seconds[inside]) > 0, summed(requests), np.nan)
    if key == "throughput":
        return _ratio(summed(requests), summed(seconds[inside]))
    if key == "error_rate":
        return np.minimum(_ratio(summed(history.errors[rows]), summed(requests)), 1)
    column = getattr(history, key if key.endswith("_ms") else f"{key}_ms", None)
    if column is None:
        return np.full(len(edges) - 1, np.nan)
    cumulative = traffic.cumulative_percentiles and key in PERCENTILES
    weights = np.diff(step, append=len(edges)) > 0 if cumulative else requests
    weights = np.where(np.isnan(column[rows]), 0, weights)
    return _ratio(summed(np.nan_to_num(column[rows]) * weights), summed(weights))


def _of_curve(curve: Curve | None, edges: Floats) -> Floats:
    """Return the mean of each step's readings, or the previous reading if a step has none."""
    if curve is None:
        return np.full(len(edges) - 1, np.nan)
    bounds = np.searchsorted(curve.at_s, edges)
    sums = np.concatenate([[0], np.cumsum(curve.value, dtype=np.float64)])
    before = np.concatenate([[np.nan], curve.value])[bounds[:-1]]
    return np.where(np.diff(bounds) > 0, _ratio(np.diff(sums[bounds]), np.diff(bounds)), before)
