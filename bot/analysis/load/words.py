"""Phrases about load runs that the headline, the findings and the views share."""

from collections.abc import Sequence

from bot.analysis.comparison import Direction, LoadSide, Slice
from bot.analysis.figures import figure
from bot.analysis.load_metrics import BY_KEY, ERROR_RATE, PERCENTILES
from bot.analysis.metrics import Measure
from storage.model.load import ErrorGroup, LoadTotals, Threshold
from storage.text import count, listing, preview, shorten

MOVES: dict[tuple[Direction, bool], tuple[str, str]] = {
    ("worse", True): ("fails more", "failing more"),
    ("worse", False): ("is slower", "slower"),
    ("better", True): ("fails less", "failing less"),
    ("better", False): ("is faster", "faster"),
}
"""By direction, and whether it is of errors or of time: what a run does, and what a request is."""


def changed_names(
    slices: Sequence[Slice], family: str, direction: Direction, *, errors: bool
) -> dict[str, list[Slice]]:
    """Those that changed this way, in the order of the slices."""
    found: dict[str, list[Slice]] = {}
    for one in slices:
        if (one.family, one.metric == ERROR_RATE.key) == (family, errors) and one.change.is_(
            direction, "changed"
        ):
            found.setdefault(one.name, []).append(one)
    return found


def quoted(name: str) -> str:
    return f"“{shorten(name, 40)}”"


def threshold_text(threshold: Threshold) -> str:
    return f"{shorten(threshold.condition, 30)} on {shorten(threshold.metric, 60)}"


def error_text(group: ErrorGroup, *, where: bool = True) -> str:
    """`“HTTP 503” (13 times on “checkout”, from 12 s)`."""
    names = f" on {listing(list(map(quoted, group.by_request)), 2)}" if where and group.by_request else ""
    began = "" if group.began_s is None else f", from {figure(group.began_s, 'clock')}"
    return f"“{preview(group.message, 90)}” ({count(group.count, 'time')}{names}{began})"


def first_seen(group: ErrorGroup) -> str:
    """To follow the message. Its time is known for the run, and not for each request."""
    where = " on any request" * (len(group.by_request) > 1)
    return "" if group.began_s is None else f" (first seen{where} at {figure(group.began_s, 'clock')})"


def slice_text(one: Slice) -> str:
    """`p95 98 ms to 196 ms`."""
    measure = BY_KEY[one.metric]
    before, after = (figure(value, measure.unit) for value in (one.change.baseline, one.change.candidate))
    return f"{'' if measure.unit == 'rate' else f'{measure.label} '}{before} to {after}"


def request_figures(totals: LoadTotals | None) -> str:
    """One line: `p50 41 ms · p95 98 ms · 3 of 812 failed`."""
    if totals is None:
        return "not in this run"
    parts = [f"{key} {load_text(BY_KEY[key], totals)}" for key in ("p50", "p95")]
    if totals.requests is not None:
        failed = f"{totals.errors:,} of {totals.requests:,} failed" if totals.errors else ""
        parts.append(failed or count(totals.requests, "request"))
    return " · ".join(parts)


def errors_by_request(side: LoadSide) -> dict[str, list[tuple[int, ErrorGroup]]]:
    """How often each request had each, the most frequent first."""
    found: dict[str, list[tuple[int, ErrorGroup]]] = {}
    for group in side.errors:
        for name, number in group.by_request.items():
            found.setdefault(name, []).append((number, group))
    return {name: sorted(own, key=lambda pair: -pair[0]) for name, own in found.items()}


def load_text(measure: Measure, totals: LoadTotals) -> str:
    """A dagger marks a percentile that is the tool's own."""
    text = figure(value := measure.of(totals), measure.unit)
    if value is not None and measure.unit == "rate":
        return f"{text} ({totals.errors:,}/{totals.requests:,})"
    return text + "†" * (value is not None and measure.key in PERCENTILES and not totals.exact)
