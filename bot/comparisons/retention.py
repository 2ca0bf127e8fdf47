"""Deletes old runs, except those that later runs are or will be judged against."""

from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from bot.comparisons.baseline import RUNS_SEARCHED, baseline_among, baseline_of, same_workload
from bot.context import Context
from bot.runs.removal import erase, forget_comparisons, remove_run
from storage.database import comparisons, outbox, runs
from storage.database.spare_space import even_if_full
from storage.errors import NotFoundError
from storage.model.runs import Series

_RUNS_AT_ONCE = 20


class Retention:
    def __init__(self, context: Context, kept_job_prefix: str) -> None:
        self._context, self._kept_job_prefix = context, kept_job_prefix
        self._spared: dict[Series, set[int]] = {}
        """The old runs that the last pass kept. While a series has no others, it needs no new look."""

    async def expire(self, before: float) -> None:
        context = self._context
        async with context.database.read() as connection:
            expired = await runs.expired(connection, before)
        for series, ids in expired.items():
            if set(ids) != self._spared.get(series):
                # A run may be deleted meanwhile.
                with suppress(NotFoundError):
                    await self._expire_series(series, ids, before)
        async with context.database.write() as connection:
            await forget_comparisons(connection, await comparisons.remove_older(connection, before))
            await outbox.remove_older(connection, before, self._kept_job_prefix)

    async def _expire_series(self, series: Series, ids: list[int], before: float) -> None:
        baselines = await self._baselines(series, before)
        unneeded = [run_id for run_id in ids if run_id not in baselines]
        for start in range(0, len(unneeded), _RUNS_AT_ONCE):
            removing = partial(self._remove, series, unneeded[start : start + _RUNS_AT_ONCE], before)
            await erase(self._context, await even_if_full(self._context.database, removing))
        self._spared[series] = baselines.intersection(ids)

    async def _remove(self, series: Series, ids: list[int], before: float) -> list[int | None]:
        async with self._context.database.write() as connection:
            # One of them may have been pinned since.
            still = (await runs.expired(connection, before, ids)).get(series, [])
            return [await remove_run(connection, run_id) for run_id in still]

    async def _baselines(self, series: Series, before: float) -> set[int]:
        """Return the baselines of the oldest runs that stay, and of a next run of each of the workloads."""
        context = self._context
        async with context.database.read() as connection:
            staying = await runs.first_since(connection, series, before, RUNS_SEARCHED)
            line = await runs.main_line_of(connection, series, context.main_branches, RUNS_SEARCHED)
            pin = await runs.pin_of(connection, series)
        found = [await baseline_of(context, [run]) for run in staying]
        for run in line:
            if not (pin and await same_workload(context, pin, run)):
                found.append(await baseline_among(context, replace(run, commit=None), line))
        return {baseline.run.key for baseline in found if baseline}
