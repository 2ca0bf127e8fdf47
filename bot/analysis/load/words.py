"""Phrases about load runs that the headline, the findings and the views share."""

from collections.abc import Sequence

from bot.analysis.comparison import Candidate, Comparison, Direction, LoadSide, Slice
from bot.analysis.figures import amount, figure
from bot.analysis.load_metrics import BY_KEY, ERROR_RATE, P95, PERCENTILES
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


def new_errors(candidate: Candidate, most: int = 2) -> str:
    kinds = [error_text(group) for group in candidate.error_kinds]
    return f"New {'errors' if kinds[1:] else 'error'}: {listing(kinds, most)}." if kinds else ""


def alone(comparison: Comparison) -> str:
    totals, side = comparison.runs[0].totals.load, comparison.load[0]
    assert totals is not None
    breached = [threshold_text(one) for one in side.thresholds if one.breached]
    said = [f"It breached {listing(breached, 3)}."] if breached else []
    requests = "Requests" if totals.requests is None else count(totals.requests, "request")
    errors = "an unknown number of errors" if totals.errors is None else count(totals.errors, "error")
    length = f" in {figure(totals.duration_s, 'clock')}" if totals.duration_s else ""
    said.append(f"{requests}{length}, with {errors} and a p95 of {figure(totals.p95_ms, 'ms')}.")
    said += [f"The most frequent error is {error_text(side.errors[0])}."] if side.errors else []
    return " ".join(said)


def still_possible(candidates: Sequence[Candidate]) -> str:
    """What a comparison that found nothing could still hide."""
    changes = [candidate.change(P95) for candidate in candidates]
    if any(c.signals or any(one.established for one in c.metrics.values()) for c in candidates):
        return ""
    if any(change.state not in ("unresolved", "suspected") for change in changes):
        return ""
    reach = amount(P95, max(max(change.high or 0, 0) for change in changes))
    return f"A p95 up to {reach} higher is still possible; pooled reruns would narrow that."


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
