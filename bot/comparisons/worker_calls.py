"""Comparing and drawing, in worker processes. Arguments and results are packed, so that little is copied.

SciPy and matplotlib are imported where they are used: the service itself needs neither.
"""

from collections.abc import Sequence
from typing import NamedTuple

from bot.actions import Drawing
from bot.analysis.comparison import Comparison
from bot.analysis.evals.matching import Items, Pairing
from bot.analysis.kinds import Earlier, Side, analysis_kind, analysis_of
from bot.analysis.points import Points
from bot.analysis.policy import Policy
from storage.model.columns import Columns
from storage.model.runs import Run


class Inputs(NamedTuple):
    """All that a comparison is worked out from. Each run comes with its packed columns."""

    sides: list[list[tuple[Run, bytes]]]
    policy: Policy
    earlier: list[tuple[Run, bytes]]
    """They come with no bytes where the kind learns from totals alone."""


def compare(inputs: Inputs) -> Comparison:
    sides, earlier = _unpacked(inputs)
    return analysis_of(sides, inputs.policy, earlier).comparison()


def index_items(inputs: Inputs) -> bytes:
    """Only for runs that have items."""
    sides, earlier = _unpacked(inputs)
    index = analysis_of(sides, inputs.policy, earlier).index()
    assert index
    return index.to_bytes()


def same_dataset(pair: Sequence[bytes]) -> bool:
    ours, theirs = (Items(Columns.from_bytes(packed)) for packed in pair)
    return Pairing(ours, theirs).same_dataset


def trend_points(run: Run, packed: bytes, policy: Policy) -> Points:
    return analysis_kind(run).trend_points(packed, policy)


def draw(comparison: Comparison) -> bytes:
    from bot.charts.kinds import charts_kind

    return charts_kind(comparison).summary(comparison)


def draw_chosen(comparison: Comparison, drawing: Drawing, packed: Sequence[Sequence[bytes]]) -> bytes:
    from bot.charts.kinds import charts_kind

    return charts_kind(comparison).chosen(comparison, drawing, packed)


def warm_up() -> None:
    """Imports SciPy and matplotlib before the first person is waiting."""
    import bot.analysis.intervals
    import bot.charts.kinds  # noqa: F401


def _unpacked(inputs: Inputs) -> tuple[list[Side], Earlier]:
    sides: list[Side] = [
        [(run, analysis_kind(run).unpack(data)) for run, data in side] for side in inputs.sides
    ]
    return sides, [(run, analysis_kind(run).unpack(data) if data else None) for run, data in inputs.earlier]
