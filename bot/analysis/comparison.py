"""The result of comparing runs.

It is stored as JSON and rendered again later, so add fields with defaults and never rename one.
"""

from dataclasses import replace
from typing import Any, Literal

from msgspec import Struct

from bot.analysis import load_metrics
from bot.analysis.metrics import (
    ERROR_RATE,
    MEASURES,
    METRICS,
    PASS_RATE,
    SCORE,
    Measure,
    Metric,
    score_metric,
)
from bot.analysis.policy import Policy
from storage.model.load import ErrorGroup, Threshold
from storage.model.runs import Notice, Run

Verdict = Literal["Similar", "SomeDiscrepancies", "Divergent"]
Confidence = Literal["Low", "Medium", "High"]
State = Literal["changed", "equivalent", "small_shift", "suspected", "unresolved"]
Direction = Literal["better", "worse", "none"]

MAX_RUNS = 5
ENDINGS = {"stopped": "stopped early", "failed": "failed", "running": "is still running"}

_MEASURES = {"eval": MEASURES, "load": load_metrics.MEASURES}
_METRICS = {"eval": METRICS, "load": load_metrics.METRICS}


def measures_of(kind: str) -> tuple[Measure, ...]:
    return _MEASURES[kind]


class Change(Struct, frozen=True):
    """One metric on the matched data. `change` is a difference for rates, and relative for the rest."""

    baseline: float | None = None
    candidate: float | None = None
    change: float | None = None
    low: float | None = None
    high: float | None = None
    state: State | None = None
    direction: Direction = "none"
    items: int = 0
    out_of: int = 0
    """A rate's denominator: shared checks, or items."""
    past_margin: bool = False
    """The whole interval at the test's level lies past the margin."""
    within_two_margins: bool = False
    """The 90% interval lies inside twice the margin; for load runs, one and a half times."""
    items_needed: int | None = None
    """About how many items in all would settle it, if it is not settled."""
    drift_runs: int = 0
    """How many earlier reruns its drift was learned from."""

    @property
    def established(self) -> bool:
        return self.state in ("changed", "small_shift")

    @property
    def crosses_zero(self) -> bool:
        """It is zero in one run only, so that it plainly differs but has no ratio to test."""
        return self.change is None and self.baseline != self.candidate

    def is_(self, direction: Direction, *states: State) -> bool:
        return self.direction == direction and self.state in states

    @property
    def settled(self) -> bool:
        return self.established or self.state == "equivalent"


class ConfigChange(Struct, frozen=True):
    key: str
    baseline: Any
    candidate: Any


class CheckMoves(Struct, frozen=True):
    """On how many matched items a check was lost, and on how many gained."""

    name: str
    lost: int
    gained: int


class Slice(Struct, frozen=True):
    """A metric on one check, tag or request."""

    family: str
    name: str
    metric: str
    change: Change

    @property
    def order(self) -> tuple[bool, bool, float, str, str]:
        """Those that changed come first, then those that moved most, then those too small to test."""
        change = self.change
        return (
            change.state != "changed",
            not change.state,
            -round(abs(change.change or 0), 9),
            self.name,
            self.metric,
        )


class Signal(Struct, frozen=True):
    """Something that the averages hide. Any one lifts Similar to SomeDiscrepancies."""

    code: str
    direction: Direction
    gist: str
    """A word or two, for the title."""
    text: str
    established: bool = False
    """By a test or by the project's own rule, and not by a count of items."""
    fails: bool = False
    """It fails the gate, and the run is not the one to keep."""


class LoadSide(Struct, frozen=True, kw_only=True):
    """What the views need of a load run besides its totals."""

    short: bool = False
    """It stopped early, by its status or by its length beside the others."""
    timed: bool = False
    """It has figures over time."""
    so_far: bool = False
    """Its percentiles over time each cover the run up to then."""
    cpu_of: str | None = None
    thresholds: tuple[Threshold, ...] = ()
    dropped_iterations: int | None = None
    errors: tuple[ErrorGroup, ...] = ()
    step_s: float = 1.0
    curves: dict[str, list[float | None]] = {}
    """The summary's chart: by a metric's key, a value for each step from the run's start."""


class Candidate(Struct, frozen=True, kw_only=True):
    """One run against the baseline. For load runs, what counts items counts request names."""

    run: int
    matched: int
    only_in_baseline: int
    only_in_candidate: int
    matched_by_input: int = 0
    inputs_changed: int = 0
    regressed: int | None
    improved: int | None
    """Both are None where no matched item has a verdict in both runs."""
    got_worse: int
    regressed_by_error: int = 0
    regressed_flaky: int = 0
    new_errors: int
    shared_checks: int = 0
    checks_in_one_run: int = 0
    not_in_pass_rate: int = 0
    """Matched items that both runs answered, and that the pass rate still does not cover."""
    worst_items: tuple[str, ...]
    check_moves: tuple[CheckMoves, ...] = ()
    config_changes: tuple[ConfigChange, ...]
    metrics: dict[str, Change]
    got_better: int = 0
    flaky: int = 0
    thresholds_changed: tuple[str, ...] = ()
    checks_dropped: tuple[str, ...] = ()
    checks_added: tuple[str, ...] = ()
    newly_unscored: int = 0
    """Checks that the baseline scored, and that this run has and left unscored."""
    slices: tuple[Slice, ...] = ()
    signals: tuple[Signal, ...] = ()
    unverified: tuple[str, ...] = ()
    """Why something critical could not be confirmed, or a load comparison is unfair, a sentence each."""
    beaten_by: tuple[int, ...] = ()
    """The other candidates whose quality is measurably better."""
    error_kinds: tuple[ErrorGroup, ...] = ()
    """A load run's errors of kinds that the baseline did not have. `new_errors` counts their failures."""
    window_s: tuple[float, float] | None = None
    """The part of a load run that was compared, if not all of it."""

    @property
    def quality(self) -> dict[str, Change]:
        """Returns the changes that stand for quality: the pass rate, else the scores, else the error rate."""
        if PASS_RATE.key not in self.metrics:
            return {ERROR_RATE.key: self.metrics[ERROR_RATE.key]}
        pass_rate = self.metrics[PASS_RATE.key]
        scores = {key: one for key, one in self.metrics.items() if key.startswith(SCORE) and one.state}
        return scores if scores and not pass_rate.state else {PASS_RATE.key: pass_rate}

    @property
    def quality_known(self) -> bool:
        return any(change.state for change in self.quality.values())

    @property
    def quality_settled(self) -> bool:
        return all(change.settled for change in self.quality.values())

    @property
    def items_needed(self) -> int | None:
        return max((change.items_needed or 0 for change in self.quality.values()), default=0) or None

    def change(self, metric: Metric) -> Change:
        return self.metrics.get(metric.key, Change())


class Comparison(Struct, frozen=True, kw_only=True):
    """The baseline is the first run. A run on its own has no candidates and no verdict."""

    kind: str = "eval"
    runs: tuple[Run, ...]
    labels: tuple[str, ...]
    """A short name for each run, different from the others."""
    verdict: Verdict | None = None
    confidence: Confidence | None = None
    candidates: tuple[Candidate, ...] = ()
    warnings: tuple[Notice, ...] = ()
    item_counts: dict[str, int] = {}
    """For each filter of the item list, how many items it holds."""
    policy: Policy = Policy()
    pooled: tuple[tuple[Run, ...], ...] = ()
    """If any side pools reruns, the runs of every side."""
    history: tuple[int, ...] = ()
    """The earlier runs that flakiness and drift were learned from."""
    load: tuple[LoadSide, ...] = ()
    """For load runs, one for each of `runs`."""

    @property
    def endings(self) -> dict[int, str]:
        """By run, how those ended that did not finish."""
        short = {run: ENDINGS["stopped"] for run, side in enumerate(self.load) if side.short}
        declared = {n: ENDINGS[run.status] for n, run in enumerate(self.runs) if run.status in ENDINGS}
        return dict(sorted((short | declared).items()))

    @property
    def sides(self) -> tuple[tuple[Run, ...], ...]:
        """The real runs behind each of `runs`."""
        return self.pooled or tuple((run,) for run in self.runs)

    @property
    def measures(self) -> list[Measure]:
        return [replace(m, metric=m.metric and m.metric.under(self.policy)) for m in measures_of(self.kind)]

    @property
    def scores(self) -> list[Metric]:
        keys = {key for candidate in self.candidates for key in candidate.metrics if key.startswith(SCORE)}
        return [score_metric(key.removeprefix(SCORE), self.policy) for key in sorted(keys)]

    @property
    def metrics(self) -> list[Metric]:
        """Quality first, with the project's margins."""
        first, *rest = (metric.under(self.policy) for metric in _METRICS[self.kind])
        return [first, *self.scores, *rest]

    def metric(self, key: str) -> Metric:
        return next(metric for metric in self.metrics if metric.key == key)

    @property
    def is_news(self) -> bool:
        """Whether a channel that asked only for changes hears of it."""
        return (
            self.verdict != "Similar"
            or bool(self.endings)
            or any(c.unverified for c in self.candidates)
            or any(c.new_errors or (c.regressed or 0) > c.regressed_flaky for c in self.candidates)
        )
