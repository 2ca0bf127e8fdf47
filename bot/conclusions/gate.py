"""The CI gate: decides whether a comparison passes, fails or is inconclusive. See docs/gate.md."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from bot.analysis.comparison import Candidate, Comparison
from bot.analysis.figures import describe_change, format_amount, format_interval, format_value
from bot.conclusions.kinds import conclusions_kind
from bot.conclusions.moves import changes_in_states, suspicions, unscaled_score_changes, zero_changes
from bot.conclusions.requirements import Miss, misses

Result = Literal["pass", "fail", "inconclusive"]


class Gate(NamedTuple):
    result: Result
    reasons: list[str]
    """The reasons why it did not pass, failures first."""
    notes: list[str]
    """Caveats, such as differences that a pass could still hide."""


def judge(comparison: Comparison, *, strict: bool = False) -> Gate:
    """Return the gate's result. With `strict`, an unresolved change makes it inconclusive."""
    failed = failures(comparison)
    doubts = [warning.text for warning in comparison.warnings if warning.code == "incomplete"]
    doubts += [miss.text for miss in missed(comparison) if not miss.certain]
    notes: list[str] = []
    if not comparison.candidates:
        doubts.append(f"{comparison.labels[0]} has no baseline to be compared with.")
    for candidate in comparison.candidates:
        doubts += [*suspicions(comparison, candidate), *gaps(comparison, candidate)]
        if strict:
            doubts += _unresolved(comparison, candidate)
        else:
            notes += _unresolved(comparison, candidate)
        notes += _within_margin(comparison, candidate)
    notes += conclusions_kind(comparison).policy_notes(comparison.policy)
    result: Result = "fail" if failed else "inconclusive" if doubts else "pass"
    return Gate(result, list(dict.fromkeys(failed + doubts)), notes)


def failures(comparison: Comparison) -> list[str]:
    """Return a sentence for each reason to fail: missed requirements, then changes for the worse."""
    worse = [text for candidate in comparison.candidates for text in _failures(comparison, candidate)]
    return [*(miss.text for miss in missed(comparison) if miss.certain), *worse]


def missed(comparison: Comparison) -> list[Miss]:
    """Return the requirements missed by the candidates, or by the only run if there are none."""
    judged = [candidate.run for candidate in comparison.candidates] or [0]
    return [miss for run in judged for miss in misses(comparison, run)]


def gaps(comparison: Comparison, candidate: Candidate) -> list[str]:
    """Return a sentence for each thing that a pass needs and that was not measured."""
    return [*conclusions_kind(comparison).gaps(comparison, candidate), *candidate.unverified]


def _failures(comparison: Comparison, candidate: Candidate) -> Iterator[str]:
    label = comparison.labels[candidate.run]
    yield from (signal.text for signal in candidate.signals if signal.fails)
    for metric, value, change in changes_in_states(comparison, candidate, "changed"):
        if change.direction == "worse":
            interval = format_interval(metric, change)
            yield f"{label} {describe_change(metric, value)} (95% interval {interval})."


def _unresolved(comparison: Comparison, candidate: Candidate) -> Iterator[str]:
    label = comparison.labels[candidate.run]
    for metric, _, change in changes_in_states(comparison, candidate, "unresolved", "suspected"):
        if not change.is_("worse", "suspected") and change.low is not None and change.high is not None:
            worst = min(change.low, 0) if metric.higher_is_better else max(change.high, 0)
            hidden = (
                f"could still be worse by up to {format_amount(metric, worst)}" if worst else "is not settled"
            )
            yield f"{label}'s {metric.noun} {hidden}."
    for metric, change in zero_changes(comparison, candidate):
        if not change.baseline:
            after = format_value(change.candidate, metric.unit)
            yield f"{label}'s {metric.noun} rose from zero to {after}, which cannot be tested."
    yield from (signal.text for signal in candidate.signals if signal.direction == "none")
    yield from unscaled_score_changes(comparison, candidate, "worse")


def _within_margin(comparison: Comparison, candidate: Candidate) -> Iterator[str]:
    label = comparison.labels[candidate.run]
    for metric, value, change in changes_in_states(comparison, candidate, "small_shift", "equivalent"):
        if change.is_("worse", "small_shift"):
            yield f"{label} {describe_change(metric, value)}, which is less than the margin."
        elif change.state == "equivalent" and metric.key in candidate.quality:
            margin = format_amount(metric, metric.margins[1])
            yield f"{label}'s {metric.noun} is within {margin} of the baseline's."
