"""Phrases about load runs that the headline, the findings and the views share."""

from collections.abc import Sequence

from bot.analysis.comparison import Direction, LoadSide, Slice
from bot.analysis.figures import format_value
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
"""Phrases for a run and for a request, keyed by direction and by whether errors (or times) changed."""


def changed_names(
    slices: Sequence[Slice], family: str, direction: Direction, *, errors: bool
) -> dict[str, list[Slice]]:
    """Return the slices that changed in this direction, grouped by name, in their original order.

    `errors` selects the error rate, and otherwise the response times.
    """
    found: dict[str, list[Slice]] = {}
    for one in slices:
        is_error_rate = one.metric == ERROR_RATE.key
        if one.family == family and is_error_rate == errors and one.change.is_(direction, "changed"):
            found.setdefault(one.name, []).append(one)
    return found


def quoted(name: str) -> str:
    return f"“{shorten(name, 40)}”"


def threshold_text(threshold: Threshold) -> str:
    if not threshold.condition:
        return f"“{shorten(threshold.metric, 160)}”"
    return f"{shorten(threshold.condition, 30)} on {shorten(threshold.metric, 60)}"


def error_text(group: ErrorGroup, *, where: bool = True) -> str:
    """Describe an error group: `“HTTP 503” (13 times on “checkout”, from 12 s)`."""
    names = f" on {listing(list(map(quoted, group.by_request)), 2)}" if where and group.by_request else ""
    began = "" if group.began_s is None else f", from {format_value(group.began_s, 'clock')}"
    return f"“{preview(group.message, 90)}” ({count(group.count, 'time')}{names}{began})"


def first_seen(group: ErrorGroup) -> str:
    """Return a suffix that says when an error began. That is known per run, and not per request."""
    where = " on any request" if len(group.by_request) > 1 else ""
    return "" if group.began_s is None else f" (first seen{where} at {format_value(group.began_s, 'clock')})"


def slice_text(one: Slice) -> str:
    """Describe a slice's change: `p95 98 ms to 196 ms`."""
    measure = BY_KEY[one.metric]
    before, after = (
        format_value(value, measure.unit) for value in (one.change.baseline, one.change.candidate)
    )
    return f"{'' if measure.unit == 'rate' else f'{measure.label} '}{before} to {after}"


def request_figures(totals: LoadTotals | None) -> str:
    """Summarise a request in one line: `p50 41 ms · p95 98 ms · 3 of 812 failed`."""
    if totals is None:
        return "not in this run"
    parts = [f"{key} {load_text(BY_KEY[key], totals)}" for key in ("p50", "p95")]
    if totals.requests is not None:
        failed = f"{totals.errors:,} of {totals.requests:,} failed" if totals.errors else ""
        parts.append(failed or count(totals.requests, "request"))
    return " · ".join(parts)


def errors_by_request(side: LoadSide) -> dict[str, list[tuple[int, ErrorGroup]]]:
    """Return each request's errors as (count, group) pairs, most frequent first."""
    found: dict[str, list[tuple[int, ErrorGroup]]] = {}
    for group in side.errors:
        for name, number in group.by_request.items():
            found.setdefault(name, []).append((number, group))
    return {name: sorted(errors, key=lambda pair: -pair[0]) for name, errors in found.items()}


def load_text(measure: Measure, totals: LoadTotals) -> str:
    """Format a measure's value. A dagger marks a percentile that is the tool's own."""
    text = format_value(value := measure.of(totals), measure.unit)
    if value is not None and measure.unit == "rate":
        return f"{text} ({totals.errors:,}/{totals.requests:,})"
    from_tool = value is not None and measure.key in PERCENTILES and not totals.exact
    return f"{text}†" if from_tool else text
