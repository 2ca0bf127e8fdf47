"""How the charts differ between evaluation runs and load tests. Importing this loads matplotlib."""

from collections.abc import Sequence
from typing import Protocol

from bot.actions import Drawing
from bot.analysis.comparison import Comparison
from bot.charts.evals import kind as evals
from bot.charts.load import kind as load


class Kind(Protocol):
    def summary(self, comparison: Comparison) -> bytes:
        """Draw the summary's chart as a PNG."""

    def chosen(self, comparison: Comparison, drawing: Drawing, packed: Sequence[Sequence[bytes]]) -> bytes:
        """Draw a chart that a user chose. `packed` holds the numbers of its runs, if it needs them."""


_KINDS: dict[str, Kind] = {"eval": evals, "load": load}


def charts_kind(comparison: Comparison) -> Kind:
    return _KINDS[comparison.kind]
