"""Whether a CI job may go on. docs/gate.md gives the rules."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from bot.analysis import audit
from bot.analysis.comparison import Candidate, Comparison
from bot.analysis.evals.audit import little_quality, low_overlap, no_quality, other_inputs
from bot.analysis.figures import amount, describe_change, figure, moved, span
from bot.conclusions import headline
from bot.conclusions.requirements import Miss, misses
from storage.text import count

Result = Literal["pass", "fail", "inconclusive"]


class Gate(NamedTuple):
    result: Result
    reasons: list[str]
    """Why it did not pass, the failures first."""
    notes: list[str]
    """What a pass could still hide."""


def judge(comparison: Comparison, *, strict: bool = False) -> Gate:
    failed = failures(comparison)
    doubts = [warning.text for warning in comparison.warnings if warning.code == "incomplete"]
    doubts += [miss.text for miss in missed(comparison) if not miss.certain]
    notes: list[str] = []
    if not comparison.candidates:
        doubts.append(f"{comparison.labels[0]} has no baseline to be compared with.")
    for candidate in comparison.candidates:
        doubts += [*suspicions(comparison, candidate), *gaps(comparison, candidate)]
        (doubts if strict else notes).extend(_unresolved(comparison, candidate))
        notes += _small(comparison, candidate)
    if comparison.load and (comparison.policy.min_pass_rate, comparison.policy.max_regressed) != (None, None):
        notes.append("min_pass_rate and max_regressed do not apply to load runs. Use max_error_rate.")
    result: Result = "fail" if failed else "inconclusive" if doubts else "pass"
    return Gate(result, list(dict.fromkeys(failed + doubts)), notes)


def failures(comparison: Comparison) -> list[str]:
    worse = [text for candidate in comparison.candidates for text in _failures(comparison, candidate)]
    return [*(miss.text for miss in missed(comparison) if miss.certain), *worse]


def missed(comparison: Comparison) -> list[Miss]:
    """By the candidates, or by a run that stands alone."""
    judged = [candidate.run for candidate in comparison.candidates] or [0]
    return [miss for run in judged for miss in misses(comparison, run)]


def suspicions(comparison: Comparison, candidate: Candidate) -> Iterator[str]:
    """Bad news that is short of a failure."""
    label = comparison.labels[candidate.run]
    for metric, value, change in headline.moves(comparison, candidate, "suspected"):
        if change.direction == "worse":
            more = f" About {change.items_needed:,} items would settle this." if change.items_needed else ""
            yield f"{label} may be worse in {metric.noun} ({moved(metric, value)}).{more}"
    yield from (one.text for one in candidate.signals if one.direction == "worse" and not one.fails)


def gaps(comparison: Comparison, candidate: Candidate) -> Iterator[str]:
    """What was not measured, and would have to be."""
    label, baseline = comparison.labels[candidate.run], comparison.labels[0]
    if comparison.load:
        yield from candidate.unverified
        return
    if low_overlap(candidate):
        most = candidate.matched + max(candidate.only_in_baseline, candidate.only_in_candidate)
        yield f"Only {candidate.matched:,} of {count(most, 'item')} match between {label} and {baseline}."
    if other_inputs(candidate):
        yield f"Most items of {label} have another input than in {baseline}."
    if names := candidate.thresholds_changed:
        yield f"The threshold of “{names[0]}” differs between {label} and {baseline}."
    totals = comparison.runs[0].totals
    scored = (
        ((totals.checks_total or 0) + totals.checks_score_only) * totals.distinct_items / (totals.items or 1)
    )
    if no_quality(candidate):
        yield f"{label} and {baseline} share no verdict and no score from 0 to 1, so quality is unknown."
    elif candidate.newly_unscored > audit.MAX_UNSCORED * scored:
        yield f"{label} has no result for {count(candidate.newly_unscored, 'check')} that {baseline} scored."
    elif little_quality(candidate):
        left_out = f"{candidate.not_in_pass_rate:,} of {count(candidate.matched, 'matched item')}"
        yield f"{left_out} have no check scored in both {label} and {baseline}."
    yield from candidate.unverified


def _failures(comparison: Comparison, candidate: Candidate) -> Iterator[str]:
    label = comparison.labels[candidate.run]
    yield from (signal.text for signal in candidate.signals if signal.fails)
    for metric, value, change in headline.moves(comparison, candidate, "changed"):
        if change.direction == "worse":
            yield f"{label} {describe_change(metric, value)} (95% interval {span(metric, change)})."


def _unresolved(comparison: Comparison, candidate: Candidate) -> Iterator[str]:
    label = comparison.labels[candidate.run]
    for metric, _, change in headline.moves(comparison, candidate, "unresolved", "suspected"):
        if not change.is_("worse", "suspected") and change.low is not None and change.high is not None:
            worst = min(change.low, 0) if metric.higher_is_better else max(change.high, 0)
            hidden = f"could still be worse by up to {amount(metric, worst)}" if worst else "is not settled"
            yield f"{label}'s {metric.noun} {hidden}."
    for metric, change in headline.zero_moves(comparison, candidate):
        if not change.baseline:
            yield (
                f"{label}'s {metric.noun} rose from zero to {figure(change.candidate, metric.unit)}, which "
                "cannot be tested."
            )
    yield from (signal.text for signal in candidate.signals if signal.direction == "none")
    yield from headline.unvoted(comparison, candidate, "worse")


def _small(comparison: Comparison, candidate: Candidate) -> Iterator[str]:
    label = comparison.labels[candidate.run]
    for metric, value, change in headline.moves(comparison, candidate, "small_shift", "equivalent"):
        if change.is_("worse", "small_shift"):
            yield f"{label} {describe_change(metric, value)}, which is less than the margin."
        elif change.state == "equivalent" and metric.key in candidate.quality:
            yield f"{label}'s {metric.noun} is within {amount(metric, metric.margins[1])} of the baseline's."
