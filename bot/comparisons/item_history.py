"""Reads how an item did in the main line's last runs, and whether it is muted."""

from contextlib import suppress

from bot.analysis.comparison import Comparison
from bot.analysis.evals.outcomes import Outcomes
from bot.comparisons import process_calls
from bot.comparisons.baseline import same_workload
from bot.context import Context
from bot.runs.catalogue import columns_of
from bot.views.evals.item_history import History
from storage.database import exemptions, runs
from storage.errors import NotFoundError
from storage.model.runs import Run

_RUNS = 15


async def history_of(context: Context, comparison: Comparison, item_id: str) -> History:
    """Return the item's results in the comparison's last run and in the main line's runs before it."""
    last = comparison.sides[-1][-1]
    async with context.database.read() as connection:
        earlier = await runs.main_line_before(connection, last, context.main_branches, _RUNS - 1)
        mutes = [one for one in await exemptions.mutes_of(connection, last) if one.item == item_id]
    results = []
    for run in (*reversed(earlier), last):
        # A run may be deleted meanwhile.
        with suppress(NotFoundError):
            outcome = (await _outcomes(context, run)).get(item_id)
            if outcome and (run is last or await _same_workload(context, run, last)):
                results.append((run, outcome))
    return History(results, next(iter(mutes), None), can_mute=not last.sent_in_slack)


async def _outcomes(context: Context, run: Run) -> Outcomes:
    key = _key_of(run)
    if (found := context.outcomes.get(key)) is None:
        (packed,) = await columns_of(context, [run])
        found = context.outcomes[key] = await context.runner_for(len(packed)).run(
            process_calls.outcomes, packed
        )
    return found


async def _same_workload(context: Context, run: Run, last: Run) -> bool:
    """Remember the answer, which takes both runs' columns where they name no dataset."""
    key = (*_key_of(run), *_key_of(last))
    if (same := context.same_workloads.get(key)) is None:
        same = context.same_workloads[key] = await same_workload(context, run, last)
    return same


def _key_of(run: Run) -> tuple[int, str]:
    return run.key, repr((run.reading, run.revision))
