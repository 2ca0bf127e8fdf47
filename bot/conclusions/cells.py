"""The rows and cells of the results table, and the text of their changes."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from bot.analysis.comparison import Candidate, Change
from bot.analysis.figures import format_change, format_value, fraction, judgement, sign, signed
from bot.analysis.metrics import ERROR_RATE, PASS_RATE, Measure, Metric
from storage.model.runs import Totals


class Cell(NamedTuple):
    value: str = ""
    change: str = ""
    word: str = ""
    established: bool = False

    @property
    def outcome(self) -> str:
        return " · ".join(filter(None, (self.change, self.word)))


class Row(NamedTuple):
    label: str
    cells: Sequence[Cell]
    """One cell for each run."""
    matched: bool = False
    """Whether the row restates the one above on the data that the runs share."""


def whole_change(measure: Measure, base: Totals, cand: Totals) -> float | None:
    """Return the change in a whole-run total. None if it is not fully known, or is a ratio to zero."""
    before, after = measure.of(base), measure.of(cand)
    if before is None or after is None or measure.total in base.missing | cand.missing:
        return None
    if math.isclose(before, after, rel_tol=1e-12):
        return 0.0
    if measure.metric and not measure.metric.relative:
        return after - before
    return after / before - 1 if before > 1e-30 else None


def change_text(measure: Measure, base: Totals, cand: Totals) -> str:
    change = whole_change(measure, base, cand)
    if change is None or not measure.shows_change:
        return ""
    if measure.metric is ERROR_RATE:
        return f"{sign(change)}{abs(change):,.0f}"
    return format_change(measure.metric, change) if measure.metric else signed(change, relative=True)


def with_judgement(cell: Cell, change: Change, metric: Metric) -> Cell:
    """Add the test's result, such as "worse", to a cell, unless it is for errors and there are none."""
    no_errors = metric.key == ERROR_RATE.key and not change.baseline and not change.candidate
    return cell if no_errors else cell._replace(word=judgement(change) or "", established=change.established)


def matched_row(metric: Metric, candidates: Sequence[Candidate], label: str = "") -> Row:
    """Return a row of a metric's figures on the data that each candidate shares with the baseline."""

    def text(value: float | None, change: Change) -> str:
        counted = metric.unit == "rate" and value is not None and not label
        return fraction(value or 0, change.out_of) if counted else format_value(value, metric.unit)

    changes = [candidate.change(metric) for candidate in candidates]
    befores = [text(change.baseline, change) for change in changes]
    # Each candidate shares different data with the baseline, so the baseline may have several figures.
    one_baseline = len(set(befores)) == 1
    cells = [Cell(befores[0] if one_baseline else "")]
    for before, change in zip(befores, changes, strict=True):
        after = text(change.candidate, change)
        step = "" if change.change is None else format_change(metric, change.change)
        if not one_baseline and change.candidate is not None:
            after = "" if metric.relative and step else f"{before} → {after}"
        cells.append(with_judgement(Cell(after, step), change, metric))
    if label:
        return Row(label, cells, matched=True)
    if metric.unit == "score":
        return Row(f"Mean {metric.noun}", cells)
    if metric is PASS_RATE and all(candidate.shared_checks for candidate in candidates):
        return Row("on shared checks", cells, matched=True)
    return Row("per matched item" if metric.relative else "on matched items", cells, matched=True)


def cell_line(row: Row, cell: Cell) -> str:
    figures = f"{cell.value} ({cell.outcome})" if cell.value and cell.outcome else cell.value or cell.outcome
    return f"{'↳ ' if row.matched else ''}{row.label}: {figures}"
