"""Measures how often the verdict is wrong on simulated evaluation runs.

docs/calibration.md describes the model. Usage: `python -m benchmarks.calibration [TRIALS]`.
"""

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from bot.analysis.comparison import Comparison
from bot.analysis.evals.compare import Analysis
from bot.analysis.evals.totals import totals_of
from bot.analysis.policy import Policy
from bot.conclusions.gate import judge
from storage.model.columns import Columns, Floats
from storage.model.runs import Run

PASS_RATE, ERROR_RATE = 0.9, 0.01
# The shares of variance of item, check, item by run, and check by run.
NOISY, STEADY = (0.45, 0.20, 0.25, 0.10), (0.68, 0.30, 0.015, 0.005)
SIZES = (10, 23, 100, 1000)


class Scenario(NamedTuple):
    items: int
    checks: int
    runs: int = 2
    drop: float = 0
    whole_items: bool = False
    """The drop comes from items that break in every check, not from all becoming a little harder."""
    shares: tuple[float, ...] = NOISY
    earlier: int = 0
    """The number of earlier reruns of the baseline that the analysis can learn from."""
    drift: float = 1
    """The run-to-run drift, as a multiple of the drift that the verdict rule assumes."""


def simulate(scenario: Scenario, trial: int) -> Comparison:
    random = np.random.default_rng([trial, scenario.items, scenario.checks, scenario.runs])
    size, (item, check, *_) = (scenario.items, scenario.checks), np.sqrt(scenario.shares)
    difficulty = item * random.normal(size=(size[0], 1)) + check * random.normal(size=size)
    effort = random.lognormal(0, 0.5, size[0])
    drops = [0.0] * (scenario.earlier + 1) + [scenario.drop] * (scenario.runs - 1)
    runs = [_run(scenario, random, difficulty, effort, drop, n) for n, drop in enumerate(drops)]
    earlier = runs[: scenario.earlier + 1] if scenario.earlier else []
    return Analysis([[run] for run in runs[scenario.earlier :]], Policy(), earlier).comparison()


def _run(
    scenario: Scenario,
    random: np.random.Generator,
    difficulty: Floats,
    effort: Floats,
    drop: float,
    number: int,
) -> tuple[Run, Columns]:
    n, checks = difficulty.shape
    *_, item_noise, check_noise = np.sqrt(scenario.shares)
    level = (
        difficulty + item_noise * random.normal(size=(n, 1)) + check_noise * random.normal(size=(n, checks))
    )
    passed = level < ndtri(PASS_RATE - (0 if scenario.whole_items else drop))
    if scenario.whole_items:
        passed &= random.random((n, 1)) >= drop / PASS_RATE
    error = np.asarray(random.random(n) < ERROR_RATE)
    rows, unknown, no = np.flatnonzero(~error), np.full(n, np.nan), np.zeros(n, np.bool_)
    columns = Columns(
        ids=[str(index) for index in range(n)],
        check_names=[f"check-{index}" for index in range(checks)],
        tag_names=[],
        item=np.arange(n),
        input_hash=np.zeros(n, np.uint64),
        output_hash=np.zeros(n, np.uint64),
        outcome=(passed.all(axis=1) & ~error).astype(np.int8),
        error=error,
        cached=no,
        untested=no,
        duration=effort * random.lognormal(random.normal(0, 0.07 * scenario.drift), 0.3, n),
        cost=effort * random.lognormal(random.normal(0, 0.02 * scenario.drift), 0.2, n),
        tokens=unknown,
        calls=unknown,
        check_row=np.repeat(rows, checks),
        check_name=np.tile(np.arange(checks), len(rows)),
        check_passed=passed[rows].ravel().astype(np.int8),
        check_score=np.full(len(rows) * checks, np.nan),
        check_threshold=np.full(len(rows) * checks, np.nan),
        tag_row=np.zeros(0, np.int64),
        tag_name=np.zeros(0, np.int64),
    )
    return Run(name=f"run-{number}", config={"model": "same"}, totals=totals_of(columns)), columns


def shares(scenario: Scenario, trials: int) -> dict[str, float]:
    """Return the fraction of trials with each verdict and gate result, and each interval's coverage."""
    seen: Counter[str] = Counter()
    for trial in range(trials):
        comparison = simulate(scenario, trial)
        candidate = comparison.candidates[0]
        seen.update([str(comparison.verdict), judge(comparison).result])
        others = {s.code for c in comparison.candidates for s in c.signals}
        seen["churn"] += comparison.verdict == "SomeDiscrepancies" and "churn" in others
        for key, change in candidate.metrics.items():
            truth = -scenario.drop if key == "pass_rate" else 0
            seen[key] += (
                change.low is not None and change.high is not None and change.low <= truth <= change.high
            )
    return {key: seen[key] / trials for key in _OUTCOMES}


_OUTCOMES = (
    *("Similar", "SomeDiscrepancies", "Divergent", "churn", "pass", "inconclusive", "fail"),
    *("pass_rate", "error_rate", "cost", "duration"),
)


def main(trials: int) -> None:
    with ProcessPoolExecutor() as pool:

        def measure(scenarios: Iterable[Scenario], number: int) -> dict[Scenario, dict[str, float]]:
            listed = list(scenarios)
            return dict(zip(listed, pool.map(partial(shares, trials=number), listed), strict=True))

        def row(title: str, cell: Callable[[int], Sequence[float]]) -> None:
            cells = (" / ".join(f"{100 * share:.1f}" for share in cell(n)) for n in SIZES)
            print(f"| {title} | {' | '.join(cells)} |", flush=True)

        def both(title: str, found: dict[Scenario, dict[str, float]], key: str, like: Scenario) -> None:
            row(title, lambda n: [found[like._replace(items=n, checks=checks)][key] for checks in (4, 1)])

        def sized(*likes: Scenario) -> list[Scenario]:
            return [like._replace(items=n, checks=c) for like, n, c in product(likes, SIZES, (4, 1))]

        print(f"Percent of trials, with 4 checks / 1 check.\n\n| Items | {' | '.join(map(str, SIZES))} |")
        pair = Scenario(0, 0)
        five, steady, learned = pair._replace(runs=5), pair._replace(shares=STEADY), pair._replace(earlier=9)
        drifting, drift_learned = pair._replace(drift=2), learned._replace(drift=2)
        drops = [
            pair._replace(drop=drop, whole_items=whole, shares=noise)
            for drop, whole, noise in product((0.05, 0.1), (False, True), (NOISY, STEADY))
        ]
        found = measure(sized(pair, five), trials)
        found |= measure(sized(steady, drifting, *drops), trials // 2)
        found |= measure(sized(learned, drift_learned), trials // 4)
        for title, key, like in (
            ("Divergent, 2 runs", "Divergent", pair),
            ("Divergent, 5 runs", "Divergent", five),
            ("Divergent, 10 earlier reruns", "Divergent", learned),
            ("Divergent, twice the drift", "Divergent", drifting),
            ("Divergent, twice the drift, 10 earlier reruns", "Divergent", drift_learned),
            ("SomeDiscrepancies, 2 runs", "SomeDiscrepancies", pair),
            ("of which with churn", "churn", pair),
            ("SomeDiscrepancies, 5 runs", "SomeDiscrepancies", five),
            ("SomeDiscrepancies, 10 earlier reruns", "SomeDiscrepancies", learned),
            ("SomeDiscrepancies, steady system", "SomeDiscrepancies", steady),
            ("Gate fails", "fail", pair),
            ("Gate inconclusive", "inconclusive", pair),
            ("5-point drop: Divergent", "Divergent", pair._replace(drop=0.05)),
            ("10-point drop: Divergent", "Divergent", pair._replace(drop=0.1)),
            ("10-point drop: gate passes", "pass", pair._replace(drop=0.1)),
            (
                "10-point drop in whole items: Divergent",
                "Divergent",
                pair._replace(drop=0.1, whole_items=True),
            ),
        ):
            both(title, found, key, like)
        assumed = {s: result for s, result in found.items() if s.drift == 1 and s.runs == 2}
        for key in _OUTCOMES[-4:]:
            worst = {n: min(result[key] for s, result in assumed.items() if s.items == n) for n in SIZES}
            row(f"Worst coverage: {key}", lambda n, worst=worst: [worst[n]])  # type: ignore[misc]


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 4000)
