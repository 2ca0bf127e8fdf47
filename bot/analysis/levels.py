"""One evaluation run's own figures, each with a 95% interval, for a chart over time."""

import math

import numpy as np
from scipy.special import ndtri, stdtrit

from bot.analysis.matching import Items
from bot.analysis.measures import COST, DURATION, ERROR_RATE, PASS_RATE, SCORE
from bot.analysis.totals import totals_of
from bot.analysis.trend import Point, Points
from storage.columns import Columns, Floats


def points_of(columns: Columns) -> Points:
    items, totals, points = Items(columns), totals_of(columns), {}
    if totals.pass_rate is not None:
        points[PASS_RATE.key] = rate_point(totals.pass_rate, totals.distinct_items)
    if totals.items:
        points[ERROR_RATE.key] = rate_point(totals.errors / totals.items, totals.distinct_items)
    means = {COST.key: items.cost, DURATION.key: items.duration}
    if totals.pass_rate is None:
        names = enumerate(columns.check_names[:20])
        means |= {SCORE + name: items.cell_score[items.cell_name == code] for code, name in names}
    return points | {
        key: _mean(known) for key, values in means.items() if len(known := values[~np.isnan(values)])
    }


def rate_point(rate: float, n: int) -> Point:
    """Wilson's interval. Each item counts once however many checks it has, which errs on the wide side."""
    z = float(ndtri(0.975))
    centre = (rate + z * z / (2 * n)) / (1 + z * z / n)
    half = z * math.sqrt(rate * (1 - rate) / n + z * z / (4 * n * n)) / (1 + z * z / n)
    return Point(rate, max(centre - half, 0), min(centre + half, 1))


def _mean(values: Floats) -> Point:
    mean, n = float(np.mean(values)), len(values)
    if n == 1:
        return Point(mean)
    half = float(stdtrit(n - 1, 0.975) * np.std(values, ddof=1)) / math.sqrt(n)
    return Point(mean, max(mean - half, min(0, float(values.min()))), mean + half)
