"""Comparing and drawing, in worker processes. Arguments and results are packed, so that little is copied.

SciPy and matplotlib are imported where they are used: the service itself needs neither.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from bot.analysis.comparison import Comparison
from bot.analysis.evals.matching import Items, Pairing
from bot.analysis.policy import Policy
from bot.runs.read_files import unpacked
from storage.model.columns import Columns
from storage.model.runs import Run

if TYPE_CHECKING:
    from bot.analysis.kinds import Analysis


class Inputs(NamedTuple):
    """All that a comparison is worked out from. Each run comes with its packed columns."""

    sides: list[list[tuple[Run, bytes]]]
    policy: Policy
    earlier: list[tuple[Run, bytes]]
    """Earlier load runs come with no bytes."""


def compare(inputs: Inputs) -> Comparison:
    return _analysis(inputs).comparison()


def index_items(inputs: Inputs) -> bytes:
    return _analysis(inputs).index().to_bytes()


def same_dataset(pair: Sequence[bytes]) -> bool:
    ours, theirs = (Items(Columns.from_bytes(packed)) for packed in pair)
    return Pairing(ours, theirs).same_dataset


def draw(comparison: Comparison) -> bytes:
    from bot.charts import overview
    from bot.charts.load import timeline

    if any(side.timed for side in comparison.load):
        return timeline.overlay(comparison)
    return overview.draw(comparison)


def warm_up() -> None:
    """Pays for the imports before the first person is waiting."""
    import bot.analysis.kinds
    import bot.charts.load.timeline  # noqa: F401


def _analysis(inputs: Inputs) -> "Analysis":
    from bot.analysis.kinds import analysis_of

    sides = [[(run, unpacked(run, data)) for run, data in side] for side in inputs.sides]
    earlier = [(run, unpacked(run, data) if data else None) for run, data in inputs.earlier]
    return analysis_of(sides, inputs.policy, earlier)
