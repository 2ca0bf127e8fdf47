"""One run's own figures, as points of a trend."""

from msgspec import Struct


class Point(Struct, frozen=True):
    """One run's own figure, with its 95% interval where it has one."""

    value: float
    low: float | None = None
    high: float | None = None


Points = dict[str, Point]
"""By a metric's key."""
