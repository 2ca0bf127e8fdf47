"""The measurements as rows of text, for Slack and the terminal alike."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from bot.analysis.comparison import Candidate, Change, Comparison, measures_of
from bot.analysis.figures import figure, fraction, judgement, moved, sign, signed
from bot.analysis.load.words import load_text
from bot.analysis.metrics import ERROR_RATE, PASS_RATE, Measure, Metric
from storage.model.runs import Totals

_SCORES_SHOWN = 3
_NEAR = 1 / 3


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
    """One for each run."""
    matched: bool = False
    """It restates the row above on the data that the runs share."""


def rows(comparison: Comparison) -> list[Row]:
    """A word such as `better` stands only beside a change measured on matched data."""
    totals = [run.totals for run in comparison.runs]
    table = []
    for measure in (one for one in measures_of(comparison.kind) if not one.minor):
        cells = [Cell(total_text(measure, totals[0]))]
        cells += [Cell(total_text(measure, one), _change_text(measure, totals[0], one)) for one in totals[1:]]
        metric = measure.metric
        changes = [c.metrics[metric.key] for c in comparison.candidates] if metric else []
        if metric is None or all(change.state is None for change in changes):
            table.append(Row(measure.label, cells))
        elif comparison.load:
            table += _load_rows(measure, metric, cells, comparison)
        elif all(
            _agrees(measure, metric, totals[0], *pair) for pair in zip(totals[1:], changes, strict=True)
        ):
            worded = [_worded(cell, change, metric) for cell, change in zip(cells[1:], changes, strict=True)]
            table.append(Row(measure.label, [cells[0], *worded]))
        else:
            table += [Row(measure.label, cells), _matched_row(metric, comparison.candidates)]
        if metric is PASS_RATE:
            table += [_matched_row(score, comparison.candidates) for score in leading_scores(comparison)]
    return table


def _load_rows(measure: Measure, metric: Metric, cells: Sequence[Cell], comparison: Comparison) -> list[Row]:
    """Leaving out a ramp moves every figure a little, so a second row is only for one that it moves more."""
    base, tested = comparison.runs[0].totals, [cells[0]]
    for candidate in comparison.candidates:
        change, cell = candidate.change(metric), cells[candidate.run]
        whole = whole_change(measure, base, comparison.runs[candidate.run].totals)
        if whole is not None and change.change is not None:
            if abs(whole - change.change) > _NEAR * metric.margin * (1 + whole if metric.relative else 1):
                return [Row(measure.label, cells), _matched_row(metric, comparison.candidates, "as compared")]
            cell = _worded(cell._replace(change=moved(metric, change.change)), change, metric)
        tested.append(cell)
    return [Row(measure.label, tested)]


def leading_scores(comparison: Comparison) -> list[Metric]:
    """The few that moved most."""

    def weight(metric: Metric) -> tuple[bool, bool, float]:
        changes = [candidate.change(metric) for candidate in comparison.candidates]
        return max((c.established, c.state is not None, round(abs(c.change or 0), 9)) for c in changes)

    return sorted(comparison.scores, key=weight, reverse=True)[:_SCORES_SHOWN]


def total_text(measure: Measure, totals: Totals) -> str:
    if totals.load:
        return load_text(measure, totals.load)
    value = getattr(totals, measure.total)
    text = figure(value, measure.unit)
    if measure.unit == "rate" and value is not None:
        return f"{text} ({fraction(value, totals.checks_total or totals.items_judged)})"
    return f"at least {text}" if measure.total in totals.missing and measure.unit != "seconds" else text


def whole_change(measure: Measure, base: Totals, cand: Totals) -> float | None:
    before, after = measure.of(base), measure.of(cand)
    if before is None or after is None or measure.total in base.missing | cand.missing:
        return None
    if math.isclose(before, after, rel_tol=1e-12):
        return 0.0
    if measure.metric and not measure.metric.relative:
        return after - before
    return after / before - 1 if before > 1e-30 else None


def _change_text(measure: Measure, base: Totals, cand: Totals) -> str:
    change = whole_change(measure, base, cand)
    if change is None or (base.load and measure.key in ("users", "duration_s")):
        return ""
    if measure.metric is ERROR_RATE:
        return f"{sign(change)}{abs(change):,.0f}"
    return moved(measure.metric, change) if measure.metric else signed(change, relative=True)


def _agrees(measure: Measure, metric: Metric, base: Totals, cand: Totals, change: Change) -> bool:
    """Whether the whole-run figures say just what the matched ones do."""
    if change.change is None or change.baseline is None or change.candidate is None:
        return True
    if metric.relative:
        return _change_text(measure, base, cand) == signed(change.change, relative=True)
    if metric is ERROR_RATE:
        return all(
            math.isclose(one.errors, rate * change.out_of)
            for one, rate in ((base, change.baseline), (cand, change.candidate))
        )
    return all(
        one.pass_rate is not None and math.isclose(one.pass_rate, rate)
        for one, rate in ((base, change.baseline), (cand, change.candidate))
    )


def _worded(cell: Cell, change: Change, metric: Metric) -> Cell:
    no_errors = metric.key == ERROR_RATE.key and not change.baseline and not change.candidate
    return cell if no_errors else cell._replace(word=judgement(change) or "", established=change.established)


def _matched_row(metric: Metric, candidates: Sequence[Candidate], label: str = "") -> Row:
    def text(value: float | None, change: Change) -> str:
        counted = metric.unit == "rate" and value is not None and not label
        return fraction(value or 0, change.out_of) if counted else figure(value, metric.unit)

    changes = [candidate.change(metric) for candidate in candidates]
    befores = [text(change.baseline, change) for change in changes]
    # Each candidate shares other data with the baseline, which may so have several figures.
    one_baseline = len(set(befores)) == 1
    cells = [Cell(befores[0] if one_baseline else "")]
    for before, change in zip(befores, changes, strict=True):
        after = text(change.candidate, change)
        step = "" if change.change is None else moved(metric, change.change)
        if not one_baseline and change.candidate is not None:
            after = "" if metric.relative and step else f"{before} → {after}"
        cells.append(_worded(Cell(after, step), change, metric))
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
