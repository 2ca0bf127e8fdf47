"""The report as rules write it: only what the comparison shows."""

from collections.abc import Sequence

from bot.analysis.comparison import Candidate, Change, Comparison
from bot.analysis.figures import span
from bot.analysis.metrics import Metric
from bot.charts.legend import panels
from bot.conclusions import gate, headline
from bot.conclusions.requirements import misses
from bot.findings import load
from bot.findings.facts import facts_of, focus_of
from bot.findings.report import Part, Report, Suggestion
from storage.text import count, listing

FEWEST_ACTIONS, MOST_ACTIONS = 2, 4


def write_report(comparison: Comparison) -> Report:
    focus = focus_of(comparison)
    # A load run's facts repeat all but the first of the headline's sentences.
    opening = headline.sentences(comparison, focus)[: 1 if comparison.load else None]
    findings = Part(" ".join(opening), tuple(fact.text for fact in facts_of(comparison, focus)))
    actions = [
        *urgent_actions(comparison, focus),
        *(load.actions if comparison.load else _actions)(comparison, focus),
    ]
    if len(focus.config_changes) > 1:
        actions.append("Change one setting at a time, so that a difference has one cause.")
    spare = [
        f"If you adopt {comparison.labels[focus.run]}, pin it so that later runs are compared with it.",
        "Run the baseline again to see how much its figures move by chance.",
    ]
    actions += spare[: max(FEWEST_ACTIONS - len(actions), 0)]
    recommendations = Part(_advice(comparison, focus), tuple(actions[:MOST_ACTIONS]))
    return Report("rules", findings, recommendations, *explore(comparison, focus))


def urgent_actions(comparison: Comparison, focus: Candidate) -> list[str]:
    """These stand in every report, ahead of the model's."""
    if comparison.load:
        return list(load.urgent_actions(comparison, focus))
    actions = []
    if any(warning.code == "incomplete" for warning in comparison.warnings):
        actions.append("Run the unfinished batch again to its end.")
    if focus.new_errors:
        name = comparison.labels[focus.run]
        actions.append(f"Find the cause of the new errors on {count(focus.new_errors, 'item')} in {name}.")
    return actions


def explore(
    comparison: Comparison, focus: Candidate, wanted: Sequence[str] = ()
) -> tuple[Part, Suggestion | None]:
    """About the `wanted` metrics, or else about those that moved."""
    if comparison.load:
        return load.explore(comparison, focus, wanted)
    shown = [panel.metric for panel in panels(comparison) if panel.metric]
    offered = [m for m in comparison.metrics if m.key in wanted] or shown
    charted = [(m, change) for m in offered if (change := focus.change(m)).state]
    pair = f"{comparison.labels[focus.run]} against {comparison.labels[0]}"
    if not charted:
        nothing = ("They share no figure that can be tested.",)
        return Part(f"The chart has no change to show for {pair}.", nothing), None
    moved = [m for m, change in charted if wanted or change.state not in ("equivalent", "unresolved")]
    chosen = moved or [m for m, _ in charted]
    points = tuple(f"{m.noun[0].upper()}{m.noun[1:]}: {_position(m, change)}." for m, change in charted)
    summary = f"Look at {listing([m.noun for m in chosen])} for {pair}."
    return Part(summary, points), Suggestion(tuple(m.key for m in chosen), (0, focus.run))


def _advice(comparison: Comparison, focus: Candidate) -> str:
    name = comparison.labels[focus.run]

    def worse(*states: str) -> list[str]:
        return [m.noun for m, _, c in headline.moves(comparison, focus, *states) if c.direction == "worse"]

    if failures := [signal for signal in focus.signals if signal.fails]:
        what = {"threshold": "breached threshold", "verdicts": "failing items"}.get(
            failures[0].code, "critical failure"
        )
        return f"Fix the {what} in {name} before anything else."
    if any(warning.code == "incomplete" for warning in comparison.warnings):
        return "Get complete runs before deciding anything."
    if established := worse("changed", "small_shift"):
        return f"Find out why {name} is worse in {listing(established)} before adopting it."
    if missed := misses(comparison, focus.run):
        return f"Hold back {name}: {missed[0].text}"
    if comparison.load and (bad := [signal.gist for signal in focus.signals if signal.direction == "worse"]):
        return f"Before adopting {name}, look into this: {listing(bad, 3)}."
    if comparison.load and (focus.unverified or not focus.quality_settled):
        return f"Get a fairer or longer comparison before relying on {name}."
    if focus.got_worse:
        return f"Read the items that {name} made worse before adopting it."
    if zeros := [metric.noun for metric, _ in headline.zero_moves(comparison, focus)]:
        return f"Check that the zero in {listing(zeros)} is real, and not a figure that went unrecorded."
    if worse("suspected"):
        return f"Confirm or rule out what is suspected of {name} before adopting it."
    if not focus.quality_settled or any(gate.gaps(comparison, focus)):
        return f"Gather more evidence on quality before relying on {name}."
    return f"Nothing measured here speaks against {name}."


def _actions(comparison: Comparison, focus: Candidate) -> list[str]:
    name = comparison.labels[focus.run]
    codes = {warning.code for warning in comparison.warnings}
    key, quality = max(focus.quality.items(), key=lambda pair: pair[1].items_needed or 0)
    slower = [
        m.noun
        for m, _, c in headline.moves(comparison, focus, "changed", "suspected")
        if m.relative and c.direction == "worse"
    ]
    actions = []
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
    if any(signal.code == "churn" for signal in focus.signals):
        actions.append(
            "Run each side again and pool the reruns (a1+a2 b1+b2), to tell flaky items from changes."
        )
    if quality.state is None:
        actions.append("Give both runs the same pass-or-fail checks, so that quality can be compared.")
    elif not quality.settled:
        metric = comparison.metric(key)
        grow = (
            f"Grow the dataset to about {quality.items_needed:,} items"
            if quality.items_needed
            else "Add items"
        )
        actions.append(f"{grow}: the true change in {metric.noun} could be {span(metric, quality)}.")
    if codes & {"low_overlap", "unmatched", "inputs_changed"}:
        actions.append("Run both on the same version of the dataset.")
    if codes & {"many_unscored", "unscored", "checks_in_one_run", "other_thresholds"}:
        actions.append("Score the same checks in both runs, so that the percentages share a denominator.")
    if "cached" in codes:
        actions.append("Run again with the cache off, to compare cost and duration.")
    return actions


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
