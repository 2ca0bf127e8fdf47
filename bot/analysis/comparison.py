"""The result of comparing runs.

It is stored as JSON and rendered again later, so add fields with defaults and never rename one.
"""

from typing import Any, Literal

from msgspec import Struct

from storage.runs import Notice, Run

Verdict = Literal["Similar", "SomeDiscrepancies", "Divergent"]
Confidence = Literal["Low", "Medium", "High"]
State = Literal["changed", "equivalent", "small_shift", "suspected", "unresolved"]
Direction = Literal["better", "worse", "none"]

MAX_RUNS = 5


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
    """The 90% interval lies inside twice the margin."""

    @property
    def established(self) -> bool:
        return self.state in ("changed", "small_shift")

    @property
    def crosses_zero(self) -> bool:
        """It is zero in one run only, so that it plainly differs but has no ratio to test."""
        return self.change is None and self.baseline != self.candidate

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


class Candidate(Struct, frozen=True, kw_only=True):
    """One run against the baseline."""

    run: int
    matched: int
    only_in_baseline: int
    only_in_candidate: int
    matched_by_input: int
    inputs_changed: int
    regressed: int | None
    improved: int | None
    """Both are None where no matched item has a verdict in both runs."""
    got_worse: int
    regressed_by_error: int
    regressed_flaky: int
    new_errors: int
    shared_checks: int
    checks_in_one_run: int
    not_in_pass_rate: int
    """Matched items that both runs answered, and that the pass rate still does not cover."""
    worst_items: tuple[str, ...]
    check_moves: tuple[CheckMoves, ...]
    config_changes: tuple[ConfigChange, ...]
    metrics: dict[str, Change]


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

    @property
    def is_news(self) -> bool:
        """Whether a channel that asked only for changes hears of it."""
        return (
            self.verdict != "Similar"
            or any(run.status != "completed" for run in self.runs)
            or any(c.new_errors or (c.regressed or 0) > c.regressed_flaky for c in self.candidates)
        )
