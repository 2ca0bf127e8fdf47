"""Selects the metrics in which a candidate differs from the baseline."""

from collections.abc import Iterator

from bot.analysis.comparison import Candidate, Change, Comparison
from bot.analysis.figures import describe_change, format_change
from bot.analysis.metrics import Metric

_SCORES_SHOWN = 3


def changes_in_states(
    comparison: Comparison, candidate: Candidate, *states: str
) -> list[tuple[Metric, float, Change]]:
    """Return (metric, change.change, change) for the voting metrics in these states, bad news first."""
    found = [
        (metric, change.change, change)
        for metric in comparison.metrics
        if metric.votes and (change := candidate.change(metric)).state in states and change.change is not None
    ]
    return sorted(found, key=lambda move: move[2].direction != "worse")


def unscaled_score_changes(comparison: Comparison, candidate: Candidate, direction: str) -> list[str]:
    """Return a sentence for each score whose interval excludes zero, on a scale with no known margin."""
    return [
        f"{comparison.labels[candidate.run]} {describe_change(metric, change.change)}, whose scale has no "
        "margin to judge by."
        for metric in comparison.scores
        if not (change := candidate.change(metric)).state
        and change.direction == direction
        and change.change
        and (change.low or 0) * (change.high or 0) > 0
    ]


def zero_changes(comparison: Comparison, candidate: Candidate) -> list[tuple[Metric, Change]]:
    """Return the metrics that are zero in one run only, and so have no ratio to test."""
    found = [(m, change) for m in comparison.metrics if (change := candidate.change(m)).crosses_zero]
    return [(m, change) for m, change in found if None not in (change.baseline, change.candidate)]


def suspicions(comparison: Comparison, candidate: Candidate) -> Iterator[str]:
    """Yield a sentence for each suspected worsening, and each bad signal that does not fail the gate."""
    label = comparison.labels[candidate.run]
    for metric, value, change in changes_in_states(comparison, candidate, "suspected"):
        if change.direction == "worse":
            more = f" About {change.items_needed:,} items would settle this." if change.items_needed else ""
            yield f"{label} may be worse in {metric.noun} ({format_change(metric, value)}).{more}"
    yield from (one.text for one in candidate.signals if one.direction == "worse" and not one.fails)


def leading_scores(comparison: Comparison) -> list[Metric]:
    """Return the few score metrics that changed most, established changes first."""

    def weight(metric: Metric) -> tuple[bool, bool, float]:
        changes = [candidate.change(metric) for candidate in comparison.candidates]
        return max((c.established, c.state is not None, round(abs(c.change or 0), 9)) for c in changes)

    return sorted(comparison.scores, key=weight, reverse=True)[:_SCORES_SHOWN]


def quality_states(candidate: Candidate) -> frozenset[str | None]:
    return frozenset(change.state for change in candidate.quality.values())
