"""Finds a run's baseline, and the earlier reruns that a comparison learns from."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

from bot.analysis.kinds import analysis_kind
from bot.analysis.run_names import describe_run, describe_series
from bot.comparisons import worker_calls
from bot.context import Context
from bot.runs.catalogue import columns_of
from storage.database import runs
from storage.errors import NotFoundError
from storage.model.runs import Run

_LOOK_BACK = 20
_RERUNS = 12

Sides = Sequence[Sequence[Run]]
"""Each side is one run, or reruns to be pooled."""


class Baseline(NamedTuple):
    run: Run
    basis: Literal["pinned", "previous"]


async def with_baseline(context: Context, sides: Sides) -> Sides:
    """For those who asked for a comparison, and have no use for one run's summary."""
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
    """Its series' pinned run, else the main line's run before it."""
    run = min(side, key=_finish)
    async with context.database.read() as connection:
        pin = await runs.pin_of(connection, run.series)
        earlier = await runs.main_line_before(connection, run, context.main_branches, _LOOK_BACK)
    options = [Baseline(pin, "pinned")] if pin and pin not in side else []
    # A run that seems to have stopped early is the last resort.
    options += [
        Baseline(one, "previous")
        for one in sorted(earlier, key=lambda one: analysis_kind(run).cut_short(one, run))
    ]
    for option in options:
        if await is_alike(context, option.run, run):
            return option
    return None


async def is_alike(context: Context, one: Run, other: Run) -> bool:
    """Of two runs of a series. Unnamed datasets share one, so only their items can tell them apart."""
    if one.dataset:
        return True
    if (same := analysis_kind(one).same_test(one, other)) is not None:
        return same
    return await context.analyst.run(worker_calls.same_dataset, await columns_of(context, [one, other]))


async def reruns_before(context: Context, sides: Sides) -> list[Run]:
    """Main-line runs that share a configuration with a compared run, oldest first.

    Of the compared runs only the oldest is among them: a difference under test must not be learned as noise.
    """
    compared = sorted((run for side in sides for run in side), key=_finish)
    settings = {run.setting for run in compared if analysis_kind(run).may_have_reruns(run)}
    if not settings or len(sides) < 2:
        return []
    async with context.database.read() as connection:
        earlier = await runs.main_line_before(connection, compared[-1], context.main_branches, 3 * _RERUNS)
    earlier = [run for run in earlier if not analysis_kind(run).cut_short(run, compared[-1])]
    alike = [run for run in earlier if run.setting in settings and run not in compared[1:]][:_RERUNS]
    shared = Counter(run.setting for run in alike)
    return [run for run in reversed(alike) if shared[run.setting] > 1]


def _finish(run: Run) -> tuple[float, int]:
    return run.finished_at or 0, run.key
