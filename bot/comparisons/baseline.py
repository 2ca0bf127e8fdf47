"""Finds a run's baseline, and the earlier reruns from which a comparison estimates run-to-run noise."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

from bot.analysis.kinds import analysis_kind
from bot.analysis.run_names import describe_run, describe_series
from bot.comparisons import process_calls
from bot.context import Context
from bot.runs.catalogue import columns_of
from storage.database import runs
from storage.errors import NotFoundError
from storage.model.runs import Run

_RUNS_SEARCHED = 20
_MOST_RERUNS = 12

Sides = Sequence[Sequence[Run]]
"""Each side is one run, or reruns to be pooled."""


class Baseline(NamedTuple):
    run: Run
    basis: Literal["pinned", "previous"]


async def with_baseline(context: Context, sides: Sides) -> Sides:
    """Add the baseline if only one side was named. Raises NotFoundError if there is none."""
    if len(sides) > 1:
        return sides
    chosen = sides[0]
    if baseline := await baseline_of(context, chosen):
        return [[baseline.run], chosen]
    raise NotFoundError(
        "no_baseline",
        f"{describe_run(chosen[0])} has no baseline: {describe_series(chosen[0])} has no other pinned run, "
        "and no earlier main-line run of the same items. Name a second run.",
    )


async def baseline_of(context: Context, side: Sequence[Run]) -> Baseline | None:
    """Return the pinned run of the side's series, or else the previous main-line run, if there is one."""
    run = min(side, key=_finish_order)
    async with context.database.read() as connection:
        pin = await runs.pin_of(connection, run.series)
        earlier = await runs.main_line_before(connection, run, context.main_branches, _RUNS_SEARCHED)
    options = [Baseline(pin, "pinned")] if pin and pin not in side else []
    # A run that seems to have stopped early is the last resort.
    options += [
        Baseline(one, "previous")
        for one in sorted(earlier, key=lambda one: analysis_kind(run).cut_short(one, run))
    ]
    for option in options:
        if await same_workload(context, option.run, run):
            return option
    return None


async def same_workload(context: Context, one: Run, other: Run) -> bool:
    """Tell whether two runs of one series used the same dataset or load test.

    Runs without a dataset label all share a series, so their contents have to be compared.
    """
    if one.dataset:
        return True
    if (same := analysis_kind(one).same_test(one, other)) is not None:
        return same
    return await context.analyst.run(process_calls.same_dataset, await columns_of(context, [one, other]))


async def reruns_before(context: Context, sides: Sides) -> list[Run]:
    """Return the main-line runs that share a configuration with a compared run, oldest first.

    Only the oldest of the compared runs can be included, so that the difference under test is not counted as
    noise.
    """
    compared = sorted((run for side in sides for run in side), key=_finish_order)
    settings = {run.config_key for run in compared if analysis_kind(run).may_have_reruns(run)}
    if not settings or len(sides) < 2:
        return []
    async with context.database.read() as connection:
        earlier = await runs.main_line_before(
            connection, compared[-1], context.main_branches, 3 * _MOST_RERUNS
        )
    earlier = [run for run in earlier if not analysis_kind(run).cut_short(run, compared[-1])]
    reruns = [run for run in earlier if run.config_key in settings and run not in compared[1:]][:_MOST_RERUNS]
    runs_per_setting = Counter(run.config_key for run in reruns)
    return [run for run in reversed(reruns) if runs_per_setting[run.config_key] > 1]


def _finish_order(run: Run) -> tuple[float, int]:
    return run.finished_at or 0, run.key
