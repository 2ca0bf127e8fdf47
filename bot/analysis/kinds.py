"""Hands runs to the analysis of their kind."""

from collections.abc import Sequence
from typing import cast

from bot.analysis.audit import check_kinds
from bot.analysis.evals import compare as evals
from bot.analysis.load import compare as load
from bot.analysis.policy import Policy
from storage.model.columns import Columns
from storage.model.load import Traffic
from storage.model.runs import Run

Side = Sequence[tuple[Run, Columns | Traffic]]
Earlier = Sequence[tuple[Run, Columns | Traffic | None]]
"""An earlier load run's totals are all that is needed of it."""
Analysis = evals.Analysis | load.Analysis


def analysis_of(sides: Sequence[Side], policy: Policy, earlier: Earlier = ()) -> Analysis:
    runs = [run for side in sides for run, _ in side]
    check_kinds(runs)
    if runs[0].kind == "load":
        return load.Analysis(cast("Sequence[load.Side]", sides), policy, [run for run, _ in earlier])
    return evals.Analysis(cast("Sequence[evals.Side]", sides), policy, cast("evals.Side", earlier))
