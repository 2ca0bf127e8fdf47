"""The report as rules write it: only what the comparison shows."""

from collections.abc import Iterator

from bot.analysis import headline
from bot.analysis.comparison import Candidate, Change, Comparison
from bot.analysis.figures import figure, signed, size, span
from bot.analysis.measures import MEASURES, METRICS, PASS_RATE, Metric
from bot.analysis.table import whole_change
from bot.charts.legend import panels
from bot.findings.report import Part, Report
from storage.text import count, listing, preview

_MOST_ACTIONS = 4
_READINGS = {
    "changed": "A real change",
    "small_shift": "Real, but smaller than the margin",
    "suspected": "Suspected, not established",
    "equivalent": "Equivalent, within the margin",
    "unresolved": "Too uncertain to call",
}


def write_report(comparison: Comparison) -> Report:
    focus = max(comparison.candidates, key=_weight)
    return Report(
        "rules",
        _findings(comparison, focus),
        _recommendations(comparison, focus),
        _explore(comparison, focus),
    )


def _weight(candidate: Candidate) -> tuple[bool, bool, int, int]:
    """The report is about the candidate that most needs attention."""
    moved = headline.moves(candidate, "changed", "small_shift", "suspected")
    worse = [change for *_, change in moved if change.direction == "worse"]
    return any(change.established for change in worse), bool(worse), candidate.got_worse, len(moved)


def _findings(comparison: Comparison, focus: Candidate) -> Part:
    order = list(_READINGS)
    judged = [(m, change) for m in METRICS if (change := focus.metrics[m.key]).state]
    judged.sort(key=lambda pair: order.index(str(pair[1].state)))
    points = [
        _metric_fact(m, change, focus)
        for m, change in judged
        if change.baseline or change.candidate or m is PASS_RATE
    ]
    points += _headline_rate(comparison, focus)
    if flips := headline.flips(focus):
        points.append(
            flips + (f" Worst first: {listing(list(focus.worst_items))}." if focus.worst_items else "")
        )
    if focus.check_moves:
        checks = [
            f"{move.name} lost on {move.lost:,}, gained on {move.gained:,}" for move in focus.check_moves[:3]
        ]
        points.append(f"Items by check: {'; '.join(checks)}.")
    if focus.config_changes:
        settings = [
            f"{preview(c.key, 30)} from {_setting(c.baseline)} to {_setting(c.candidate)}"
            for c in focus.config_changes
        ]
        points.append(f"Configuration changed: {listing(settings, 3)}.")
    points += [
        f"{headline.lead(comparison, other)} {headline.flips(other)}".strip()
        for other in comparison.candidates
        if other is not focus
    ]
    return Part(headline.lead(comparison, focus), tuple(points))


def _metric_fact(metric: Metric, change: Change, candidate: Candidate) -> str:
    assert change.change is not None
    if metric.relative:
        basis = "per item"
    elif metric is PASS_RATE and candidate.shared_checks:
        basis = f"on {count(change.out_of, 'shared check')}"
    else:
        basis = f"on {count(change.items, 'matched item')}"
    return (
        f"{metric.noun.capitalize()} {basis}: {figure(change.baseline, metric.unit)} to "
        f"{figure(change.candidate, metric.unit)} ({signed(change.change, relative=metric.relative)}; "
        f"95% interval {span(metric, change)}). {_READINGS[str(change.state)]}."
    )


def _headline_rate(comparison: Comparison, focus: Candidate) -> Iterator[str]:
    """Explains a whole-run percentage that tells another story than the shared checks."""
    base, cand = comparison.runs[0].totals, comparison.runs[focus.run].totals
    whole, fair = whole_change(MEASURES[0], base, cand), focus.metrics[PASS_RATE.key].change
    if whole and fair is not None and signed(whole, relative=False) != signed(fair, relative=False):
        yield (
            f"Percentage passed, whole runs: {size(whole, relative=False)} "
            f"{'higher' if whole > 0 else 'lower'} ({figure(base.pass_rate, 'rate')} to "
            f"{figure(cand.pass_rate, 'rate')}), but the two do not count the same checks."
        )


def _setting(value: object) -> str:
    return "unset" if value is None else f"“{preview(value, 40)}”"


def _recommendations(comparison: Comparison, focus: Candidate) -> Part:
    name = comparison.labels[focus.run]
    worse = [
        m.noun
        for m, _, change in headline.moves(focus, "changed", "small_shift")
        if change.direction == "worse"
    ]
    if any(warning.code == "incomplete" for warning in comparison.warnings):
        summary = "Get complete runs before deciding anything."
    elif worse:
        summary = f"Find out why {name} is worse in {listing(worse)} before adopting it."
    elif focus.got_worse:
        summary = f"Read the items that {name} made worse before adopting it."
    elif zeros := [metric.noun for metric, _ in headline.zero_moves(focus)]:
        summary = f"Check that the zero in {listing(zeros)} is real, and not a figure that went unrecorded."
    elif any(change.direction == "worse" for *_, change in headline.moves(focus, "suspected")):
        summary = f"Confirm or rule out what is suspected of {name} before adopting it."
    elif not focus.metrics[PASS_RATE.key].settled:
        summary = f"Gather more evidence on quality before relying on {name}."
    else:
        summary = f"Nothing measured here speaks against {name}."
    return Part(summary, tuple(_actions(comparison, focus))[:_MOST_ACTIONS])


def _actions(comparison: Comparison, focus: Candidate) -> list[str]:
    name = comparison.labels[focus.run]
    codes = {warning.code for warning in comparison.warnings}
    quality = focus.metrics[PASS_RATE.key]
    slower = [
        m.noun
        for m, _, c in headline.moves(focus, "changed", "suspected")
        if m.relative and c.direction == "worse"
    ]
    actions = []
    if "incomplete" in codes:
        actions.append("Run the unfinished batch again to its end.")
    if focus.new_errors:
        actions.append(f"Find the cause of the new errors on {count(focus.new_errors, 'item')} in {name}.")
    if focus.got_worse:
        which = (
            f"{count(focus.regressed, 'regressed item')}"
            if focus.regressed
            else f"{count(focus.got_worse, 'item')} that got worse"
        )
        start = f", starting with {focus.worst_items[0]}" if (focus.regressed or focus.got_worse) > 1 else ""
        actions.append(f"Read the {which}{start}, to tell a change of wording from a wrong answer.")
    if slower:
        actions.append(f"Run {name} once more to see whether the rise in {listing(slower)} holds.")
    if quality.state is None:
        actions.append("Give both runs the same pass-or-fail checks, so that quality can be compared.")
    elif not quality.settled:
        actions.append(
            f"Add items or repeats: the true change in pass rate could be {span(PASS_RATE, quality)}."
        )
    if codes & {"low_overlap", "unmatched", "inputs_changed"}:
        actions.append("Run both on the same version of the dataset.")
    if codes & {"many_unscored", "unscored", "checks_in_one_run"}:
        actions.append("Score the same checks in both runs, so that the percentages share a denominator.")
    if "cached" in codes:
        actions.append("Run again with the cache off, to compare cost and duration.")
    if len(focus.config_changes) > 1:
        actions.append("Change one setting at a time, so that a difference has one cause.")
    # There are always at least two.
    spare = [
        f"If you adopt {name}, pin it so that later runs are compared with it.",
        "Run the baseline again to see how much its figures move by chance.",
    ]
    return actions + spare[: max(2 - len(actions), 0)]


def _explore(comparison: Comparison, focus: Candidate) -> Part:
    charted = [(m, change) for _, m in panels(comparison) if (change := focus.metrics[m.key]).state]
    pair = f"{comparison.labels[focus.run]} against {comparison.labels[0]}"
    if not charted:
        return Part(
            f"The chart has no change to show for {pair}.",
            ("They share no figure but an absence of errors.",),
        )
    moved = [(m, change) for m, change in charted if change.state not in ("equivalent", "unresolved")]
    summary = f"Look at {listing([m.noun for m, _ in moved or charted])} for {pair}."
    return Part(summary, tuple(f"{m.noun.capitalize()}: {_position(m, change)}." for m, change in charted))


def _position(metric: Metric, change: Change) -> str:
    assert change.low is not None
    assert change.high is not None
    below, above = metric.margins
    if change.high < below or change.low > above:
        return f"the whole interval lies outside the grey margin, on the {change.direction} side"
    if below <= change.low and change.high <= above:
        return "the whole interval lies inside the grey margin"
    if change.low <= 0 <= change.high:
        return "the interval covers zero and reaches past the grey margin"
    return f"the interval is on the {change.direction} side of zero, partly inside the grey margin"
