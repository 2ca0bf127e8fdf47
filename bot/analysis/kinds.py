"""Hands runs to the analysis of their kind."""

from collections.abc import Sequence
from typing import cast

from bot.analysis import evals
from bot.analysis.policy import Policy
from storage.columns import Columns
from storage.load import Traffic
from storage.runs import Run

Side = Sequence[tuple[Run, Columns | Traffic]]


def analysis_of(sides: Sequence[Side], policy: Policy, earlier: Side = ()) -> evals.Analysis:
    return evals.Analysis(cast("Sequence[evals.Side]", sides), policy, cast("evals.Side", earlier))
