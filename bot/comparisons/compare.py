"""Compares stored runs, and stores the result."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import msgspec

from bot.analysis.kinds import analysis_kind
from bot.analysis.policy import Policy
from bot.comparisons import process_calls
from bot.comparisons.baseline import Sides, reruns_before
from bot.comparisons.rules import exemptions_for, policy_for
from bot.comparisons.stored import Stored, load_comparison
from bot.context import Context
from bot.projects import GateOptions
from bot.runs.catalogue import columns_of
from storage.database import comparisons
from storage.model.exemptions import NO_EXEMPTIONS, Exemptions
from storage.model.runs import Run
from storage.text import short_hash

# Part of a stored comparison's key. Raise it when the analysis changes, so that old results are not reused.
ANALYSIS_VERSION = 4


class Basis(NamedTuple):
    """The runs and rules that a comparison is computed from."""

    sides: Sides
    policy: Policy
    earlier: Sequence[Run] = ()
    history: Sequence[Run] = ()
    exemptions: Exemptions = NO_EXEMPTIONS


async def compare_runs(
    context: Context,
    sides: Sides,
    gate: GateOptions | None = None,
    history: Sequence[Run] = (),
    *,
    as_gate: bool = True,
) -> Stored:
    """Return the comparison of these sides, computing and storing it if needed.

    `history` is pooled with the baseline. A finished run changes only if it is corrected, so a stored
    comparison of the same revisions of the same runs, read alike and under the same rules, is reused.
    """
    basis = await basis_of(context, sides, gate, history, as_gate=as_gate)
    ids = ",".join("+".join(str(run.id) for run in side) for side in sides)
    readings = ([(run.id, run.reading) for run in runs] for runs in (basis.earlier, history, *sides))
    revised = [(run.id, run.revision) for run in chain(basis.earlier, history, *sides) if run.revision]
    used = msgspec.to_builtins([basis.policy, basis.exemptions, *readings, *revised])
    key = f"{ANALYSIS_VERSION}:{ids}:{short_hash(used, 16)}"
    async with context.database.read() as connection:
        known = await comparisons.find(connection, key)
    if known:
        return await load_comparison(context, known)
    comparison = await context.analyst.run(process_calls.compare, await inputs_of(context, basis))
    async with context.database.write() as connection:
        compared = [run for side in sides for run in side]
        return Stored(
            await comparisons.add(connection, key, msgspec.json.encode(comparison), compared), comparison
        )


async def basis_of(
    context: Context, sides: Sides, gate: GateOptions | None, history: Sequence[Run], *, as_gate: bool = True
) -> Basis:
    policy = (gate or GateOptions()).apply_to(await policy_for(context, [side[0] for side in sides]))
    exemptions = await exemptions_for(context, sides, as_gate=as_gate)
    return Basis(sides, policy, await reruns_before(context, sides), history, exemptions)


async def inputs_of(context: Context, basis: Basis) -> process_calls.Inputs:
    """Load the packed columns that a worker process needs."""
    pooled, *packed = [
        list(zip(runs, await columns_of(context, runs), strict=True))
        for runs in (basis.history, *basis.sides)
    ]
    past = [
        (run, b"" if analysis_kind(run).LEARNS_FROM_TOTALS else (await columns_of(context, [run]))[0])
        for run in basis.earlier
    ]
    return process_calls.Inputs(packed, basis.policy, past, pooled, basis.exemptions)
