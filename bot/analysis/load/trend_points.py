"""Computes a load run's figures, each with a 95% confidence interval, for a trend chart."""

import math

from bot.analysis.intervals import rate_point
from bot.analysis.load.compare import steady_window
from bot.analysis.load.totals import totals_of
from bot.analysis.load.window import WindowedRun, can_cut
from bot.analysis.load_metrics import CPU, ERROR_RATE
from bot.analysis.points import Point, Points
from bot.analysis.policy import Policy
from storage.model.load import Traffic

_T_QUANTILE = 2.262
"""The 97.5% quantile of Student's t for ten blocks, which have nine degrees of freedom."""


def points_of(traffic: Traffic, policy: Policy) -> Points:
    """Return the run's figures over its steady phase, which is also what comparisons use."""
    start, end = steady_window(traffic, policy)
    cut = (policy.ramp_up_s or policy.ramp_down_s) and end > start and can_cut(traffic, start)
    reading, points = WindowedRun(traffic, totals_of(traffic), (start, end) if cut else None).reading(), {}
    if reading.requests and reading.errors is not None:
        effective_requests = max(round(reading.requests / max(reading.burstiness, 1)), 1)
        points[ERROR_RATE.key] = rate_point(min(reading.errors / reading.requests, 1), effective_requests)
    for key, (value, variance) in reading.levels.items():
        half_width = _T_QUANTILE * math.sqrt(variance)
        if key == CPU.key:
            points[key] = Point(value, max(value - half_width, 0), value + half_width)
        else:
            points[key] = Point(value, value * math.exp(-half_width), value * math.exp(min(half_width, 10)))
    return points
