"""Gathers the columns of a comparison's tables for a person to check, and the runs that share them."""

from collections.abc import Mapping, Sequence

from bot.analysis.comparison import Comparison
from bot.comparisons.baseline import same_workload
from bot.comparisons.trend_line import RUNS_SEARCHED
from bot.context import Context
from bot.runs import kept_tables
from bot.runs.catalogue import deleted_error
from bot.runs.upload import unpacked_size
from bot.views.columns import Tables
from storage.database import kept_files, runs
from storage.model.runs import Run


async def tables_of(context: Context, comparison: Comparison, *, with_samples: bool) -> Tables:
    """Return the columns as the runs have them now. Where runs differ, the last one's role is given."""
    tables = Tables({}, {}, [])
    ignored: set[str] = set()
    for run in await stored_tables(context, comparison):
        async with context.database.read() as connection:
            kept = await kept_files.of_run(connection, run.key)
        if kept is None:
            tables.without_file.append(run)
            continue
        ignored |= kept.ignored
        tables.columns.update((column.heading, column) for column in run.reading or kept.reading)
        if with_samples and not tables.columns.keys() <= tables.samples.keys():
            importer = context.for_import(unpacked_size([kept.data])).importer
            tables.samples.update(await importer.run(kept_tables.samples, kept, context.limits))
    return tables._replace(columns={name: one for name, one in tables.columns.items() if name not in ignored})


async def stored_tables(context: Context, comparison: Comparison) -> list[Run]:
    """Return the compared tables as they are now. Raises NotFoundError if a run has been deleted."""
    found = []
    async with context.database.read() as connection:
        for run in (run for side in comparison.sides for run in side):
            if (now := await runs.get(connection, run.key)) is None:
                raise deleted_error(run)
            found.append(now)
    return [run for run in found if run.is_table]


async def read_otherwise(context: Context, compared: Sequence[Run], roles: Mapping[str, str]) -> list[Run]:
    """Return the pins and recent runs of the same workloads in which a column lacks its role in `roles`."""
    found: dict[int, Run] = {}
    for series, run in {run.series: run for run in compared}.items():
        async with context.database.read() as connection:
            recent = await runs.finished_in(connection, series, RUNS_SEARCHED)
            recent += await runs.main_line_of(connection, series, context.main_branches, RUNS_SEARCHED)
            recent += filter(None, [await runs.pin_of(connection, series)])
        for other in {one.key: one for one in recent}.values():
            differs = any(roles.get(column.heading, column.role) != column.role for column in other.reading)
            if differs and await same_workload(context, other, run):
                found[other.key] = other
    return list(found.values())
