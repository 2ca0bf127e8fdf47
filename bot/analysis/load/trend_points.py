"""Computes what a trend needs of load runs: a run's own figures, and the steps between two runs."""

import math

from msgspec.structs import replace

from bot.analysis.intervals import rate_point
from bot.analysis.line import SAME_LENGTH
from bot.analysis.load.estimates import error_estimate
from bot.analysis.load.intervals import narrowed
from bot.analysis.load.totals import totals_of
from bot.analysis.load.window import Reading, WindowedRun, can_cut, with_own_ramps
from bot.analysis.load_metrics import BY_KEY, CPU, ERROR_RATE
from bot.analysis.points import Point, Points, Step, Steps
from bot.analysis.policy import Policy
from storage.model.load import Traffic

_T_QUANTILE = 2.262
"""The 97.5% quantile of Student's t for ten blocks, which have nine degrees of freedom."""


def points_of(traffic: Traffic, policy: Policy, until_s: float | None = None) -> Points:
    """Return the run's figures over its steady phase, as if it had lasted no longer than `until_s`."""
    reading, size = _read(traffic, with_own_ramps(policy, [traffic]), until_s)
    points = {}
    if reading.requests and reading.errors is not None:
        effective_requests = max(round(reading.requests / max(reading.burstiness, 1)), 1)
        points[ERROR_RATE.key] = rate_point(min(reading.errors / reading.requests, 1), effective_requests)
    for key, (value, variance) in reading.levels.items():
        half_width = _T_QUANTILE * math.sqrt(variance)
        if key == CPU.key:
            points[key] = Point(value, max(value - half_width, 0), value + half_width)
        else:
            points[key] = Point(value, value * math.exp(-half_width), value * math.exp(min(half_width, 10)))
    return {key: replace(point, size=size) for key, point in points.items()}


def steps_between(before: Traffic, after: Traffic, policy: Policy) -> Steps:
    """Return each metric's step over the time that the two runs share."""
    shared_s = min(before.duration_s or 0, after.duration_s or 0) or None
    policy = with_own_ramps(policy, [before, after])
    (base, _), (cand, _) = _read(before, policy, shared_s), _read(after, policy, shared_s)
    steps = {}
    if errors := error_estimate([base], [cand]):
        steps[ERROR_RATE.key] = Step(errors.value, errors.standard_error**2, 1 / errors.items)
    for key in base.levels.keys() & cand.levels.keys():
        (old, old_variance), (new, new_variance) = base.levels[key], cand.levels[key]
        # A run that varies far more than the other changed while it ran, which is not noise.
        variance = min(old_variance + new_variance, 5 * min(old_variance, new_variance))
        if key == CPU.key:
            steps[key] = Step(new - old, variance)
        elif min(old, new) > 0:
            whole_ms = BY_KEY[key].unit == "ms" and float(old).is_integer() and float(new).is_integer()
            steps[key] = Step(math.log(new / old), variance, 1 / max(old, new) if whole_ms else 0)
    return steps


def _read(traffic: Traffic, policy: Policy, until_s: float | None) -> tuple[Reading, float]:
    """Read the run without its ramps, if it can be cut. Also returns the length that it is taken to have."""
    whole = traffic.duration_s or 0
    length = until_s if until_s and until_s < SAME_LENGTH * whole else whole
    start, end = policy.ramp_up_s, length - policy.ramp_down_s
    if end <= start:
        start, end = 0, length
    if (start, end) == (0, whole) or not can_cut(traffic, start):
        return WindowedRun(traffic, totals_of(traffic)).reading(), whole
    return WindowedRun(traffic, totals_of(traffic), narrowed((start, end), [traffic])).reading(), length
