"""Finds a run's baseline, and the earlier reruns from which a comparison estimates run-to-run noise."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

from bot.analysis.drift import MOST_RERUNS, finish_order, reruns_of
from bot.analysis.kinds import analysis_kind
from bot.comparisons import process_calls
from bot.context import Context
from bot.runs.catalogue import columns_of
from storage.database import runs
from storage.model.runs import Run

RUNS_SEARCHED = 20
_WHOLE_RUN = 0.8
"""A run with under this share of another's items covers only a part of the dataset."""
_OUTAGE_SHARE, _OUTAGE_ERRORS = 0.05, 3
_RERUN_WITHIN_S = 12 * 3600

Sides = Sequence[Sequence[Run]]
"""Each side is one run, or reruns to be pooled."""


class Baseline(NamedTuple):
    run: Run
    basis: Literal["pinned", "previous"]
    before: Sequence[Run] = ()
    """The main-line runs before a previous run that are as fit to be a baseline, newest first."""


async def baseline_of(context: Context, side: Sequence[Run]) -> Baseline | None:
    """Return the pinned run of the side's series, or else the previous main-line run, if there is one."""
    run = min(side, key=finish_order)
    async with context.database.read() as connection:
        pin = await runs.pin_of(connection, run.series)
    if pin and pin not in side and await same_workload(context, pin, run):
        return Baseline(pin, "pinned")
    return await previous_of(context, run)


async def previous_of(context: Context, run: Run) -> Baseline | None:
    """Return the newest earlier main-line run that is of another commit, and whole if there is one."""
    async with context.database.read() as connection:
        earlier = await runs.main_line_before(connection, run, context.main_branches, RUNS_SEARCHED)
    return await baseline_among(context, run, earlier)


async def baseline_among(context: Context, run: Run, earlier: Sequence[Run]) -> Baseline | None:
    """Choose a run's baseline among main-line runs, which are newest first."""
    # Otherwise, running a failed job again would pass it. Only a nightly run falls back on its own commit.
    options = [one for one in earlier if not run.commit or one.commit != run.commit] or [
        one for one in earlier if (run.finished_at or 0) - (one.finished_at or 0) > _RERUN_WITHIN_S
    ]
    size = min(run.totals.distinct_items, max((one.totals.distinct_items for one in options), default=0))
    whole = [
        one
        for one in options
        if one.totals.distinct_items >= _WHOLE_RUN * size and not analysis_kind(run).cut_short(one, run)
    ]
    outages = [one for one, before in pairwise(whole) if _had_outage(one, before)]
    fit = [one for one in whole if one not in outages]
    for one in (*fit, *(one for one in options if one not in fit)):
        if await same_workload(context, one, run):
            usable = fit if one in fit else options
            return Baseline(one, "previous", usable[usable.index(one) + 1 :])
    return None


def _had_outage(run: Run, before: Run) -> bool:
    """Tell whether errors hide many of a run's results, which those of the run before it did not."""
    usual = before.totals.errors / (before.totals.items or 1)
    extra = run.totals.errors - usual * run.totals.items
    return analysis_kind(run).HAS_ITEMS and extra >= max(_OUTAGE_ERRORS, _OUTAGE_SHARE * run.totals.items)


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
    """Return the main-line runs that any candidate's comparison learns noise from, oldest first."""
    found: dict[int, Run] = {}
    for side in sides[1:]:
        compared = [*sides[0], *side]
        newest, kind = max(compared, key=finish_order), analysis_kind(side[0])
        if not any(map(kind.may_have_reruns, compared)):
            continue
        async with context.database.read() as connection:
            earlier = await runs.main_line_before(connection, newest, context.main_branches, 3 * MOST_RERUNS)
        usable = [
            (run, None)
            for run in reversed(earlier)
            if kind.may_have_reruns(run) and not kind.cut_short(run, newest)
        ]
        found |= {
            run.key: run for reruns in reruns_of(compared, usable) if len(reruns) > 1 for run, _ in reruns
        }
    return sorted(found.values(), key=finish_order)
