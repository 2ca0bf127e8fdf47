"""One load run's own figures, each with a 95% interval, for a chart over time."""

import math

from bot.analysis.intervals import rate_point
from bot.analysis.load.compare import steady
from bot.analysis.load.totals import totals_of
from bot.analysis.load.window import WindowedRun, can_cut
from bot.analysis.load_metrics import CPU, ERROR_RATE
from bot.analysis.points import Point, Points
from bot.analysis.policy import Policy
from storage.model.load import Traffic

_T = 2.262
"""Student's, for the nine degrees of freedom of ten blocks."""


def points_of(traffic: Traffic, policy: Policy) -> Points:
    """Over the steady phase, as runs are compared."""
    start, end = steady(traffic, policy)
    cut = (policy.ramp_up_s or policy.ramp_down_s) and end > start and can_cut(traffic, start)
    reading, points = WindowedRun(traffic, totals_of(traffic), (start, end) if cut else None).reading(), {}
    if reading.requests and reading.errors is not None:
        independent = max(round(reading.requests / max(reading.burstiness, 1)), 1)
        points[ERROR_RATE.key] = rate_point(min(reading.errors / reading.requests, 1), independent)
    for key, (value, variance) in reading.levels.items():
        half = _T * math.sqrt(variance)
        if key == CPU.key:
            points[key] = Point(value, max(value - half, 0), value + half)
        else:
            points[key] = Point(value, value * math.exp(-half), value * math.exp(min(half, 10)))
    return points
