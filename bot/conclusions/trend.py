"""A series' main line over time. docs/slack.md says how its label is reached."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np
from msgspec import Struct

from bot.analysis.comparison import Change, Comparison
from bot.analysis.figures import describe_change
from bot.analysis.metrics import Metric
from bot.analysis.points import Points
from bot.conclusions.moves import moves
from storage.model.runs import Run

Label = Literal["Stable", "SomeIssues", "Degrading"]
RUNS, FEWEST_RUNS, POOLED = 10, 6, 3
# Nine steps are looked at, so each must pass 0.05 / 9: 2.77 standard errors, against 1.96.
_STEP_STRICTNESS = 2.77 / 1.96


class Onset(Struct, frozen=True):
    metric: str
    at: int
    """The first run after the change."""


class Trend(Struct, frozen=True):
    """It is stored while it is being posted."""

    runs: tuple[Run, ...]
    """The oldest first."""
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
    """`ends` sets the newest runs, pooled, against the oldest. Step n sets run n + 1 against run n."""
    moved = moves(ends, ends.candidates[0], "changed", "small_shift", "suspected") if ends else []
    moved = [move for move in moved if move[2].state == "changed" or move[2].direction == "worse"]
    lines, onsets = [], []
    for metric, value, change in moved:
        small = ", which is less than the margin" if change.state == "small_shift" else ""
        hedge = "" if change.established else " That is suspected, not established."
        at = _onset(metric, points) if change.established else None
        began = (
            ""
            if not change.established
            else " No single run began it."
            if at is None
            else f" That began at {_name(runs[at])}."
        )
        lines.append(f"The newest runs {_plural(describe_change(metric, value))}{small}.{hedge}{began}")
        onsets += [] if at is None else [Onset(metric.key, at)]

    jumps = [
        (at, metric, value) for at, step in enumerate(steps, 1) if step for metric, value in _jumps(step)
    ]
    for at, metric, value in [jump for jump in jumps if Onset(jump[1].key, jump[0]) not in onsets][-3:]:
        lines.append(f"Against the run before it, {_name(runs[at])} {describe_change(metric, value)}.")
        onsets.append(Onset(metric.key, at))

    worse = {change.state for *_, change in moved if change.direction == "worse"}
    if turned := [
        one.text
        for one in (ends.candidates[0].signals if ends else ())
        if one.code == "verdicts" and one.fails
    ]:
        worse.add("changed")
        lines += turned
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
    elif not moved and not turned:
        lines.insert(0, "The newest runs show no change that matters against the oldest.")
    shown = tuple(metric for metric in metrics if any(metric.key in one for one in points))
    pin, pin_points = pinned or (None, {})
    return Trend(tuple(runs), tuple(points), pin, pin_points, shown, label, tuple(lines), tuple(onsets))


def _name(run: Run) -> str:
    return f"{run.name[:60]} ({run.short_id})"


def _plural(phrase: str) -> str:
    verb, _, rest = phrase.partition(" ")
    return f"{ {'is': 'are', 'has': 'have'}.get(verb, verb.removesuffix('s')) } {rest}"


def _jumps(step: Comparison) -> list[tuple[Metric, float]]:
    return [
        (metric, value)
        for metric, value, change in moves(step, step.candidates[0], "changed")
        if change.direction == "worse" and _is_clear(metric, change)
    ]


def _is_clear(metric: Metric, change: Change) -> bool:
    assert change.low is not None
    assert change.high is not None
    low, high = (
        math.log1p(max(end, -1 + 1e-15)) if metric.relative else end for end in (change.low, change.high)
    )
    return abs(low + high) > _STEP_STRICTNESS * (high - low)


def _onset(metric: Metric, points: Sequence[Points]) -> int | None:
    """Where one step fits the figures best. None if a straight line fits better."""
    known = [
        n
        for n, one in enumerate(points)
        if metric.key in one and (one[metric.key].value > 0 or not metric.relative)
    ]
    if len(known) < POOLED:
        return None
    values = np.array([points[n][metric.key].value for n in known])
    values = np.log(values) if metric.relative else values
    misfits = [
        float(sum(np.var(part) * len(part) for part in np.split(values, [n]))) for n in range(1, len(known))
    ]
    line = float(np.sum((values - np.polyval(np.polyfit(known, values, 1), known)) ** 2))
    return known[int(np.argmin(misfits)) + 1] if min(misfits) < line else None
