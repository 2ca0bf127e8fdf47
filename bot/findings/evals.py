"""Implements `findings.kinds.Kind` for evaluation runs."""

from collections.abc import Iterator, Sequence

from bot.analysis.comparison import Candidate, Change, Comparison
from bot.analysis.figures import format_change, format_interval, format_value, signed, size
from bot.analysis.metrics import ERROR_RATE, MEASURES, PASS_RATE, Metric
from bot.charts.legend import panels
from bot.conclusions import headline
from bot.conclusions.cells import whole_change
from bot.conclusions.moves import changes_in_states, leading_scores
from bot.findings.report import STATE_DESCRIPTIONS, Fact, Part, Suggestion
from storage.text import count, listing, shorten

OPENING_SENTENCES: int | None = None


def facts(comparison: Comparison, focus: Candidate) -> list[Fact]:
    found = [*_metric_facts(comparison, focus), *_whole_run_rate_facts(comparison, focus)]
    if flips := headline.flips(comparison, focus):
        worst = f" Worst first: {listing(list(focus.worst_items))}." if focus.worst_items else ""
        found.append(Fact(flips + worst, bool(focus.got_worse), flips))
    if focus.flaky:
        are = "is" if focus.flaky == 1 else "are"
        found.append(
            Fact(f"{count(focus.flaky, 'item')} {are} flaky, passing and failing with nothing changed.")
        )
    if focus.check_moves:
        checks = [f"{m.name} lost on {m.lost:,}, gained on {m.gained:,}" for m in focus.check_moves[:3]]
        found.append(Fact(f"Items by check: {'; '.join(checks)}.", without_items=""))
    return [*found, *_tag_facts(comparison, focus)]


def urgent_actions(comparison: Comparison, focus: Candidate) -> list[str]:
    found = []
    if any(warning.code == "incomplete" for warning in comparison.warnings):
        found.append("Run the unfinished batch again to its end.")
    if focus.new_errors:
        name = comparison.labels[focus.run]
        found.append(f"Find the cause of the new errors on {count(focus.new_errors, 'item')} in {name}.")
    return found


def actions(comparison: Comparison, focus: Candidate) -> list[str]:
    name = comparison.labels[focus.run]
    codes = {warning.code for warning in comparison.warnings}
    key, quality = max(focus.quality.items(), key=lambda pair: pair[1].items_needed or 0)
    slower = [
        m.noun
        for m, _, c in changes_in_states(comparison, focus, "changed", "suspected")
        if m.relative and c.direction == "worse"
    ]
    found = []
    if focus.got_worse:
        which = (
            f"{count(focus.regressed, 'regressed item')}"
            if focus.regressed
            else f"{count(focus.got_worse, 'item')} that got worse"
        )
        start = f", starting with {focus.worst_items[0]}" if (focus.regressed or focus.got_worse) > 1 else ""
        found.append(f"Read the {which}{start}, to tell a change of wording from a wrong answer.")
    if slower:
        found.append(f"Run {name} once more to see whether the rise in {listing(slower)} holds.")
    if any(signal.code == "churn" for signal in focus.signals):
        found.append(
            "Run each side again and pool the reruns (a1+a2 b1+b2), to tell flaky items from changes."
        )
    if quality.state is None:
        found.append("Give both runs the same pass-or-fail checks, so that quality can be compared.")
    elif not quality.settled:
        metric = comparison.metric(key)
        grow = (
            f"Grow the dataset to about {quality.items_needed:,} items"
            if quality.items_needed
            else "Add items"
        )
        found.append(f"{grow}: the true change in {metric.noun} could be {format_interval(metric, quality)}.")
    if codes & {"low_overlap", "unmatched", "inputs_changed"}:
        found.append("Run both on the same version of the dataset.")
    if codes & {"many_unscored", "unscored", "checks_in_one_run", "other_thresholds"}:
        found.append("Score the same checks in both runs, so that the percentages share a denominator.")
    if "cached" in codes:
        found.append("Run again with the cache off, to compare cost and duration.")
    return found


def advice(comparison: Comparison, focus: Candidate) -> str | None:
    return None


def explore(
    comparison: Comparison, focus: Candidate, wanted: Sequence[str]
) -> tuple[Part, Suggestion | None]:
    shown = [panel.metric for panel in panels(comparison) if panel.metric]
    offered = [m for m in comparison.metrics if m.key in wanted] or shown
    charted = [(m, change) for m in offered if (change := focus.change(m)).state]
    pair = f"{comparison.labels[focus.run]} against {comparison.labels[0]}"
    if not charted:
        nothing = ("They share no figure that can be tested.",)
        return Part(f"The chart has no change to show for {pair}.", nothing), None
    shifted = [m for m, change in charted if wanted or change.state not in ("equivalent", "unresolved")]
    chosen = shifted or [m for m, _ in charted]
    points = tuple(
        f"{m.noun[0].upper()}{m.noun[1:]}: {_describe_interval(m, change)}." for m, change in charted
    )
    summary = f"Look at {listing([m.noun for m in chosen])} for {pair}."
    return Part(summary, points), Suggestion(tuple(m.key for m in chosen), (0, focus.run))


def _metric_facts(comparison: Comparison, focus: Candidate) -> Iterator[Fact]:
    """Yield a fact for each metric that has an interval, the most certain changes first."""
    order = list(STATE_DESCRIPTIONS)
    minor = {m.key for m in comparison.scores} - {m.key for m in leading_scores(comparison)}
    measured = [
        (metric, change)
        for metric in comparison.metrics
        if (change := focus.change(metric)).low is not None and metric.key not in minor
    ]
    for metric, change in sorted(measured, key=lambda pair: order.index(pair[1].state)):
        if metric.key != ERROR_RATE.key or change.baseline or change.candidate:
            bad = change.is_("worse", "changed", "small_shift", "suspected")
            yield Fact(_metric_text(metric, change, focus), bad)


def _metric_text(metric: Metric, change: Change, candidate: Candidate) -> str:
    assert change.change is not None
    if metric.relative:
        basis = "per item"
    elif metric.key == PASS_RATE.key and candidate.shared_checks:
        basis = f"on {count(change.out_of, 'shared check')}"
    else:
        basis = f"on {count(change.items, 'matched item')}"
    noun = f"Mean {metric.noun}" if metric.unit == "score" else metric.noun.capitalize()
    return (
        f"{noun} {basis}: {format_value(change.baseline, metric.unit)} to "
        f"{format_value(change.candidate, metric.unit)} "
        f"({format_change(metric, change.change)}; 95% interval {format_interval(metric, change)}). "
        f"{STATE_DESCRIPTIONS[change.state]}."
    )


def _whole_run_rate_facts(comparison: Comparison, focus: Candidate) -> Iterator[Fact]:
    """Yield a fact if the change in the whole-run pass rate differs from that on the shared checks."""
    base, cand = comparison.runs[0].totals, comparison.runs[focus.run].totals
    whole, matched = whole_change(MEASURES[0], base, cand), focus.change(PASS_RATE).change
    if whole and matched is not None and signed(whole, relative=False) != signed(matched, relative=False):
        yield Fact(
            f"Percentage passed, whole runs: {size(whole, relative=False)} "
            f"{'higher' if whole > 0 else 'lower'} ({format_value(base.pass_rate, 'rate')} to "
            f"{format_value(cand.pass_rate, 'rate')}), but the two do not count the same checks."
        )


def _tag_facts(comparison: Comparison, focus: Candidate) -> Iterator[Fact]:
    parts = []
    for one in [one for one in focus.slices if one.family == "tag" and one.change.change][:3]:
        change = one.change
        test = (
            STATE_DESCRIPTIONS[change.state].lower()
            if change.state
            else f"{count(change.items, 'item')}, too few to test"
        )
        metric = comparison.metric(one.metric)
        parts.append(
            f"{shorten(one.name, 30)} {metric.noun} {format_change(metric, change.change or 0)} ({test})"
        )
    if parts:
        yield Fact(f"By tag: {'; '.join(parts)}.", without_items="")


def _describe_interval(metric: Metric, change: Change) -> str:
    """Describe where a change's interval lies relative to the margin in the chart."""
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
