"""The points of a trend chart."""

from msgspec import Struct


class Point(Struct, frozen=True):
    """One run's value of a metric, with its 95% confidence interval if it has one."""

    value: float
    low: float | None = None
    high: float | None = None


Points = dict[str, Point]
"""One run's points, by metric key."""
