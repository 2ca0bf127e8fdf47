"""The trend of a series' main-line runs over time. docs/slack.md explains its label."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np
from msgspec import Struct

from bot.analysis.comparison import Change, Comparison
from bot.analysis.figures import describe_change
from bot.analysis.metrics import Metric
from bot.analysis.points import Points
from bot.conclusions.moves import changes_in_states
from storage.model.runs import Run

Label = Literal["Stable", "SomeIssues", "Degrading"]
RUNS, FEWEST_RUNS, POOLED = 10, 6, 3
# Bonferroni correction for nine steps: each is tested at 0.05 / 9, which is 2.77 standard errors instead of
# 1.96.
_STEP_STRICTNESS = 2.77 / 1.96


class Onset(Struct, frozen=True):
    """The point in a trend at which a metric changed."""

    metric: str
    at: int
    """The position of the first run after the change."""


class Trend(Struct, frozen=True):
    """A series' runs, their figures and the conclusions. It is stored while it is being posted."""

    runs: tuple[Run, ...]
    """The runs, oldest first."""
    points: tuple[Points, ...]
    pinned: Run | None
    pinned_points: Points
    metrics: tuple[Metric, ...]
    label: Label | None
    lines: tuple[str, ...]
    onsets: tuple[Onset, ...]


def trend_of(
    runs: Sequence[Run],
    points: Sequence[Points],
    pinned: tuple[Run, Points] | None,
    ends: Comparison | None,
    steps: Sequence[Comparison | None],
    metrics: Sequence[Metric],
) -> Trend:
    """Build the trend and its label.

    `ends` compares the newest runs, pooled, with the oldest. `steps[n]` compares run n + 1 with run n.
    """
    moved = changes_in_states(ends, ends.candidates[0], "changed", "small_shift", "suspected") if ends else []
    moved = [move for move in moved if move[2].state == "changed" or move[2].direction == "worse"]
    lines, onsets = [], []
    for metric, value, change in moved:
        small = ", which is less than the margin" if change.state == "small_shift" else ""
        hedge = "" if change.established else " That is suspected, not established."
        at = _onset(metric, points) if change.established else None
        if not change.established:
            began = ""
        elif at is None:
            began = " No single run began it."
        else:
            began = f" That began at {_name(runs[at])}."
        lines.append(f"The newest runs {_plural(describe_change(metric, value))}{small}.{hedge}{began}")
        if at is not None:
            onsets.append(Onset(metric.key, at))

    jumps = [
        (at, metric, value) for at, step in enumerate(steps, 1) if step for metric, value in _jumps(step)
    ]
    unreported = [(at, metric, value) for at, metric, value in jumps if Onset(metric.key, at) not in onsets]
    for at, metric, value in unreported[-3:]:
        lines.append(f"Against the run before it, {_name(runs[at])} {describe_change(metric, value)}.")
        onsets.append(Onset(metric.key, at))

    worse = {change.state for *_, change in moved if change.direction == "worse"}
    if verdict_failures := [
        one.text
        for one in (ends.candidates[0].signals if ends else ())
        if one.code == "verdicts" and one.fails
    ]:
        worse.add("changed")
        lines += verdict_failures
    label: Label | None = "Degrading" if "changed" in worse else "SomeIssues" if worse or jumps else "Stable"
    if ends is None:
        label = None
        few = len(runs) < FEWEST_RUNS
        lines.insert(
            0,
            f"A label takes {FEWEST_RUNS} runs."
            if few
            else "The newest and the oldest runs cannot be compared.",
        )
    elif not moved and not verdict_failures:
        lines.insert(0, "The newest runs show no change that matters against the oldest.")
    shown = tuple(metric for metric in metrics if any(metric.key in one for one in points))
    pin, pin_points = pinned or (None, {})
    return Trend(tuple(runs), tuple(points), pin, pin_points, shown, label, tuple(lines), tuple(onsets))


def _name(run: Run) -> str:
    return f"{run.name[:60]} ({run.short_id})"


def _plural(phrase: str) -> str:
    """Make a verb phrase plural: `is slower` becomes `are slower`."""
    verb, _, rest = phrase.partition(" ")
    return f"{ {'is': 'are', 'has': 'have'}.get(verb, verb.removesuffix('s')) } {rest}"


def _jumps(step: Comparison) -> list[tuple[Metric, float]]:
    """Return the metrics that clearly got worse from one run to the next, each with its change."""
    return [
        (metric, value)
        for metric, value, change in changes_in_states(step, step.candidates[0], "changed")
        if change.direction == "worse" and _survives_correction(metric, change)
    ]


def _survives_correction(metric: Metric, change: Change) -> bool:
    assert change.low is not None
    assert change.high is not None
    low, high = (
        math.log1p(max(end, -1 + 1e-15)) if metric.relative else end for end in (change.low, change.high)
    )
    return abs(low + high) > _STEP_STRICTNESS * (high - low)


def _onset(metric: Metric, points: Sequence[Points]) -> int | None:
    """Return the position of the change point that fits best, or None if a straight line fits better."""
    known = [
        n
        for n, one in enumerate(points)
        if metric.key in one and (one[metric.key].value > 0 or not metric.relative)
    ]
    if len(known) < POOLED:
        return None
    values = np.array([points[n][metric.key].value for n in known])
    values = np.log(values) if metric.relative else values
    step_residuals = [
        float(sum(np.var(part) * len(part) for part in np.split(values, [n]))) for n in range(1, len(known))
    ]
    line_residual = float(np.sum((values - np.polyval(np.polyfit(known, values, 1), known)) ** 2))
    return known[int(np.argmin(step_residuals)) + 1] if min(step_residuals) < line_residual else None
