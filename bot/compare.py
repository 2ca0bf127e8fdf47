"""Compares stored runs, and finds the baseline of a run that is named alone."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import msgspec

from bot import heavy
from bot.analysis.comparison import Comparison
from bot.context import Context
from bot.eligibility import check_count, check_finished, repeated
from bot.naming import Resolver
from bot.views.names import describe_run, describe_series
from storage.database import comparisons, contents, runs
from storage.errors import NotFoundError, UserError
from storage.runs import Run

# Part of a stored comparison's key. Raise it when the analysis changes, so that old results are not reused.
ANALYSIS_VERSION = 1
_LOOK_BACK = 20


class Stored(NamedTuple):
    id: str
    comparison: Comparison


class Baseline(NamedTuple):
    run: Run
    basis: Literal["pinned", "previous"]


async def choose(
    context: Context, names: Sequence[str], projects: Sequence[str] = (), like: Run | None = None
) -> list[Run]:
    """The runs that the names mean, if they can be compared. `like` is a run they are to be set against."""
    check_count(len(names))
    async with context.database.read() as connection:
        chosen = await Resolver(connection, context.main_branches, projects, like).all(names)
    for position, run in enumerate(chosen):
        check_finished(run)
        if run in chosen[:position]:
            raise repeated(run)
    return chosen


async def with_baseline(context: Context, chosen: list[Run]) -> list[Run]:
    """For those who asked for a comparison, and have no use for one run's summary."""
    if len(chosen) > 1:
        return chosen
    if baseline := await baseline_of(context, chosen[0]):
        return [baseline.run, *chosen]
    raise NotFoundError(
        "no_baseline",
        f"{describe_run(chosen[0])} has no baseline: {describe_series(chosen[0])} has no other pinned run, "
        "and no earlier main-line run of the same items. Name a second run.",
    )


async def baseline_of(context: Context, run: Run) -> Baseline | None:
    """Its series' pinned run, else the main line's run before it."""
    async with context.database.read() as connection:
        pin = await runs.pin_of(connection, run.series)
        earlier = await runs.main_line_before(connection, run, context.main_branches, _LOOK_BACK)
    options = [Baseline(pin, "pinned")] if pin and pin.id != run.id else []
    options += [Baseline(one, "previous") for one in earlier]
    for option in options:
        if run.dataset:
            return option
        # Unnamed datasets share a series, so only their items can tell them apart.
        if await context.analyst.run(heavy.same_dataset, await columns_of(context, [option.run, run])):
            return option
    return None


async def compare_runs(context: Context, chosen: Sequence[Run]) -> Stored:
    """A finished run never changes, so the same runs give the stored comparison again."""
    key = f"{ANALYSIS_VERSION}:" + ",".join(str(run.id) for run in chosen)
    async with context.database.read() as connection:
        known = await comparisons.find(connection, key)
    if known:
        return await load(context, known)
    comparison = await context.analyst.run(heavy.compare, chosen, await columns_of(context, chosen))
    async with context.database.write() as connection:
        return Stored(
            await comparisons.add(connection, key, msgspec.json.encode(comparison).decode()), comparison
        )


async def load(context: Context, comparison_id: str) -> Stored:
    async with context.database.read() as connection:
        found = await comparisons.get(connection, comparison_id)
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
