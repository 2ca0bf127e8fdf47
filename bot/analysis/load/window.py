"""The compared time window of one load run: its figures, and their variance within the run."""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from bot.analysis.load.timeline import cuts, nearest_rank, over_time
from bot.analysis.load_metrics import FEWEST_REQUESTS, PERCENTILES
from bot.analysis.policy import Policy
from storage.model.columns import Floats, Ints
from storage.model.load import LoadTotals, Samples, Traffic

BLOCKS = 10
"""The number of equal time blocks that a window is cut into, to estimate variances by batch means."""
# The standard error of the log of a log-normal quantile, in units of sigma / sqrt(n).
_QUANTILE_ERRORS = {"p50": 1.25, "p95": 2.11, "p99": 3.73}
_DEFAULT_SIGMA = 0.7

Window = tuple[float, float]


class Level(NamedTuple):
    """A response time, throughput or CPU figure, with its sampling variance."""

    value: float
    variance: float
    """The variance of the value's log; for CPU, of the value itself."""


class Reading(NamedTuple):
    """The figures of a run, of one of its requests, or of one of its checks."""

    requests: int | None
    errors: int | None
    levels: dict[str, Level]
    burstiness: float = 1.0
    """The overdispersion of errors: their variance over time, relative to that of independent errors."""


def can_cut(traffic: Traffic, start_s: float) -> bool:
    """Tell whether the run's percentiles can be computed for a window that starts at `start_s`."""
    if traffic.samples is not None or traffic.intervals is not None:
        return True
    history = traffic.history
    has_percentiles = history is not None and not np.isnan(history.p95_ms).all()
    return has_percentiles and not (start_s and traffic.cumulative_percentiles)


def with_own_ramps(policy: Policy, traffics: Sequence[Traffic]) -> Policy:
    """Return the policy with the longest ramps that it or any of the runs declares, to cut them all alike."""
    return replace(
        policy,
        ramp_up_s=max(policy.ramp_up_s, *(one.ramp_up_s for one in traffics)),
        ramp_down_s=max(policy.ramp_down_s, *(one.ramp_down_s for one in traffics)),
    )


class WindowedRun:
    """One load run restricted to a time window, or the whole run if no window is given."""

    def __init__(self, traffic: Traffic, totals: LoadTotals, window: Window | None = None) -> None:
        self.traffic, self.totals, self.is_cut = traffic, totals, window is not None
        self.start_s, self.end_s = window or (0.0, traffic.duration_s or 0.0)
        self._edges = np.linspace(self.start_s, self.end_s, BLOCKS + 1, dtype=np.float64)
        self._readings: dict[tuple[str | None, bool], Reading] = {}

    def reading(self, request: str | None = None, *, successes: bool = False) -> Reading:
        """Return the figures of one request, or of all.

        `successes` leaves out failures, and needs samples.
        """
        if (key := (request, successes)) not in self._readings:
            samples = self.traffic.samples
            found = self._reported(request) if samples is None else self._sampled(samples, request, successes)
            if request is None and (cpu := self._cpu()):
                found.levels["cpu"] = cpu
            if request is None and (first_token := self.totals.first_token_ms):
                # Only the whole run's median is known.
                median = _independent_levels({"p50": first_token}, found.requests or 1)
                found.levels["first_token"] = median["p50"]
            self._readings[key] = found
        return self._readings[key]

    @cached_property
    def counts(self) -> dict[str, int]:
        """Return the number of requests by name, leaving out names with no count."""
        if self.traffic.samples is not None:
            return {name: len(rows) for name, rows in self._rows.items()}
        return {name: n for name in self.totals.by_request if (n := self.reading(name).requests)}

    @cached_property
    def failures(self) -> dict[str, int | None]:
        """Return the number of failures by name. With samples, this is faster than a reading of each."""
        if (samples := self.traffic.samples) is None:
            return {name: self.reading(name).errors for name in self.counts or self.traffic.names}
        rows = slice(self._bounds[0], self._bounds[-1])
        failed = np.bincount(samples.name[rows][~samples.ok[rows]], minlength=len(self.traffic.names))
        return {
            name: int(n) for name, n in zip(self.traffic.names, failed, strict=True) if name in self.counts
        }

    @property
    def users(self) -> float | None:
        """Return the peak number of users in the window."""
        curve = self.traffic.users
        if curve is None or not self.is_cut:
            return self.totals.users
        first, last = np.searchsorted(curve.at_s, [self.start_s, self.end_s], side="right")
        return float(curve.value[max(first - 1, 0) : max(last, 1)].max())

    @cached_property
    def _bounds(self) -> Ints:
        """Return the sample index at each block edge."""
        assert self.traffic.samples is not None
        bounds = cuts(self.traffic.samples.at_s, self._edges, self.traffic.duration_s)
        return bounds if self.is_cut else np.append(bounds[:-1], len(self.traffic.samples.at_s))

    @cached_property
    def _rows(self) -> dict[str, Ints]:
        """Return the indexes of the window's samples, by request name."""
        assert self.traffic.samples is not None
        first, names = self._bounds[0], self.traffic.names
        codes = self.traffic.samples.name[first : self._bounds[-1]]
        ends = np.cumsum(np.bincount(codes, minlength=len(names)))
        groups = np.split(first + np.argsort(codes, kind="stable"), ends[:-1])
        return {name: rows for name, rows in zip(names, groups, strict=True) if len(rows)}

    def _sampled(self, samples: Samples, request: str | None, successes: bool) -> Reading:
        rows: slice | Ints
        if request is None:
            rows, bounds = slice(self._bounds[0], self._bounds[-1]), self._bounds - self._bounds[0]
        else:
            rows = self._rows.get(request, np.zeros(0, np.int64))
            bounds = np.searchsorted(rows, self._bounds)
        durations, failed = samples.duration_ms[rows], np.flatnonzero(~samples.ok[rows])
        errors = np.diff(np.searchsorted(failed, bounds))
        if successes:
            durations, bounds = np.delete(durations, failed), bounds - np.searchsorted(failed, bounds)
            errors = np.zeros_like(errors)
        total, counts = len(durations), np.diff(bounds)
        if not total:
            return Reading(0, 0, {})
        keys = [key for key in _QUANTILE_ERRORS if request is None or key != "p99"]
        levels = _independent_levels({key: nearest_rank(durations, PERCENTILES[key]) for key in keys}, total)
        blocks = [durations[a:b] for a, b in pairwise(bounds) if b > a]
        if len(blocks) >= BLOCKS // 2 and total >= FEWEST_REQUESTS:
            for key, level in levels.items():
                by_block = np.array([nearest_rank(block, PERCENTILES[key]) for block in blocks])
                if level.value and by_block.all():
                    squares = float(np.sum(np.log(by_block / level.value) ** 2))
                    levels[key] = Level(level.value, squares / (len(by_block) * (len(by_block) - 1)))
        if seconds := self.end_s - self.start_s:
            variance = float(np.var(counts / counts.mean(), ddof=1)) / BLOCKS
            levels["throughput"] = Level(total / seconds, variance)
        return Reading(total, int(errors.sum()), levels, _burstiness(counts, errors))

    def _reported(self, request: str | None) -> Reading:
        def blocks(key: str, edges: Floats) -> Floats:
            return over_time(self.traffic, key, edges, request)

        counts = np.nan_to_num(blocks("requests", self._edges))
        errors = counts * np.nan_to_num(blocks("error_rate", self._edges))
        if self.is_cut:
            requests: int | None = round(counts.sum())
            failures: int | None = round(errors.sum())
            values = {
                key: float(blocks(key, self._edges[[0, -1]])[0]) for key in (*_QUANTILE_ERRORS, "throughput")
            }
        else:
            totals = self.totals if request is None else self.totals.by_request.get(request, LoadTotals(0, 0))
            requests, failures = totals.requests, totals.errors
            given = {
                "p50": totals.p50_ms,
                "p95": totals.p95_ms,
                "p99": totals.p99_ms,
                "throughput": totals.throughput_rps,
            }
            values = {key: value for key, value in given.items() if value is not None}
        values = {key: value for key, value in values.items() if not math.isnan(value)}
        return Reading(
            requests, failures, _independent_levels(values, requests or 1), _burstiness(counts, errors)
        )

    def _cpu(self) -> Level | None:
        curve = self.traffic.cpu
        if curve is None:
            return None
        inside = (curve.at_s >= self.start_s) & (curve.at_s <= self.end_s)
        values = (curve.value[inside] if self.is_cut else curve.value).astype(np.float64)
        if not len(values):
            return None
        means = [part.mean() for part in np.array_split(values, min(BLOCKS, len(values)))]
        mean = round(float(values.mean()), 4)
        # A single reading gives no variance, so its standard error is taken to be as large as the value.
        return Level(mean, float(np.var(means, ddof=1)) / len(means) if len(means) > 1 else mean**2)


def _independent_levels(values: dict[str, float], requests: int) -> dict[str, Level]:
    """Return the values with the variances that independent, log-normal response times would give."""
    p50, p95 = values.get("p50"), values.get("p95")
    sigma = math.log(p95 / p50) / 1.645 if p50 and p95 else _DEFAULT_SIGMA
    return {
        key: Level(value, ((_QUANTILE_ERRORS[key] * sigma) ** 2 if key in _QUANTILE_ERRORS else 1) / requests)
        for key, value in values.items()
    }


def _burstiness(counts: Floats | Ints, errors: Floats | Ints) -> float:
    """Return the Pearson dispersion of the errors over the blocks, which is about 1 if independent."""
    used = counts > 0
    if used.sum() < 2 or not 0 < (rate := errors.sum() / counts.sum()) < 1:
        return 1.0
    expected = rate * counts[used]
    return float(np.sum((errors[used] - expected) ** 2 / (expected * (1 - rate))) / (used.sum() - 1))
