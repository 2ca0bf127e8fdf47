"""Compares stored runs, and finds the baseline of a run that is named alone."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

import msgspec

from bot import heavy
from bot.analysis.comparison import Comparison
from bot.analysis.load.likeness import far_shorter, same_test
from bot.analysis.policy import Policy
from bot.context import Context
from bot.eligibility import check_count, check_sides
from bot.naming import Resolver
from bot.projects import GateOptions
from bot.views.names import describe_run, describe_series
from storage.database import comparisons, contents, runs
from storage.errors import NotFoundError, UserError
from storage.runs import Run
from storage.text import short_hash

# Part of a stored comparison's key. Raise it when the analysis changes, so that old results are not reused.
ANALYSIS_VERSION = 2
SAMPLE_ID = "sample"
"""The comparison that `doctor --post` shows. The service's database never has it."""
_LOOK_BACK = 20
_RERUNS = 12

Sides = Sequence[Sequence[Run]]
"""Each side is one run, or reruns to be pooled."""


class Stored(NamedTuple):
    id: str
    comparison: Comparison


class Baseline(NamedTuple):
    run: Run
    basis: Literal["pinned", "previous"]


async def choose(
    context: Context, names: Sequence[str], projects: Sequence[str] = (), like: Run | None = None
) -> list[list[Run]]:
    """The sides that the names mean, if they can be compared. `like` is a run they are to be set against."""
    check_count(len(names))
    async with context.database.read() as connection:
        sides = await Resolver(connection, context.main_branches, projects, like).sides(names)
    check_sides(sides)
    return sides


async def choose_one(
    context: Context, name: str, projects: Sequence[str] = (), like: Run | None = None
) -> Run:
    ((run, *pooled),) = await choose(context, [name], projects, like)
    if pooled:
        raise UserError("usage", "Only a comparison can pool reruns. Name one run here.")
    return run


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
    # No tool marks an orderly early stop, so a far shorter load run is the last resort.
    options += [Baseline(one, "previous") for one in sorted(earlier, key=lambda one: cut_short(one, run))]
    for option in options:
        if await is_alike(context, option.run, run):
            return option
    return None


def cut_short(run: Run, beside: Run) -> bool:
    return bool(run.totals.load and beside.totals.load and far_shorter(run.totals.load, beside.totals.load))


async def is_alike(context: Context, one: Run, other: Run) -> bool:
    """Of two runs of a series. Unnamed datasets share one, so only their items can tell them apart."""
    if one.totals.load and other.totals.load:
        return bool(one.dataset) or same_test(one.totals.load, other.totals.load)
    return bool(one.dataset) or await context.analyst.run(
        heavy.same_dataset, await columns_of(context, [one, other])
    )


async def compare_runs(context: Context, sides: Sides, gate: GateOptions | None = None) -> Stored:
    """A finished run never changes, so the same runs and policy give the stored comparison again."""
    policy = (gate or GateOptions()).over(context.projects.policy_for([side[0] for side in sides]))
    earlier = await reruns_before(context, sides)
    ids = ",".join("+".join(str(run.id) for run in side) for side in sides)
    key = f"{ANALYSIS_VERSION}:{ids}:{short_hash(msgspec.to_builtins([policy, [r.id for r in earlier]]), 16)}"
    async with context.database.read() as connection:
        known = await comparisons.find(connection, key)
    if known:
        return await load(context, known)
    comparison = await context.analyst.run(heavy.compare, await inputs_of(context, sides, policy, earlier))
    async with context.database.write() as connection:
        return Stored(
            await comparisons.add(connection, key, msgspec.json.encode(comparison).decode()), comparison
        )


async def reruns_before(context: Context, sides: Sides) -> list[Run]:
    """Main-line runs that share a configuration with a compared run, oldest first.

    Of the compared runs only the oldest is among them: a difference under test must not be learned as noise.
    A load test's file holds no configuration, so load runs that were given none count as sharing one.
    """
    compared = sorted((run for side in sides for run in side), key=_finish)
    settings = {run.setting for run in compared if run.setting or run.kind == "load"}
    if not settings or len(sides) < 2:
        return []
    async with context.database.read() as connection:
        earlier = await runs.main_line_before(connection, compared[-1], context.main_branches, 3 * _RERUNS)
    earlier = [run for run in earlier if not cut_short(run, compared[-1])]
    alike = [run for run in earlier if run.setting in settings and run not in compared[1:]][:_RERUNS]
    shared = Counter(run.setting for run in alike)
    return [run for run in reversed(alike) if shared[run.setting] > 1]


async def inputs_of(context: Context, sides: Sides, policy: Policy, earlier: Sequence[Run]) -> heavy.Inputs:
    packed = [list(zip(side, await columns_of(context, side), strict=True)) for side in sides]
    past = [(run, b"" if run.kind == "load" else (await columns_of(context, [run]))[0]) for run in earlier]
    return heavy.Inputs(packed, policy, past)


async def load(context: Context, comparison_id: str) -> Stored:
    async with context.database.read() as connection:
        found = await comparisons.get(connection, comparison_id)
    if found is None and comparison_id == SAMPLE_ID:
        raise NotFoundError(
            "unknown_comparison", "Your click reached runcompare, so buttons work. This sample has no items."
        )
    if found is None:
        raise NotFoundError(
            "unknown_comparison", "This comparison is no longer stored. Compare the runs again."
        )
    return Stored(comparison_id, msgspec.json.decode(found, type=Comparison))


async def columns_of(context: Context, chosen: Sequence[Run]) -> list[bytes]:
    found = []
    async with context.database.read() as connection:
        for run in chosen:
            packed = await contents.packed_columns(connection, run.key)
            if packed is None:
                raise deleted(run)
            found.append(packed)
    return found


def deleted(run: Run) -> UserError:
    return NotFoundError("run_deleted", f"{describe_run(run)} has been deleted, and its items with it.")


def _finish(run: Run) -> tuple[float, int]:
    return run.finished_at or 0, run.key
