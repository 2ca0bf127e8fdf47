"""Lays out a comparison's figures as rows of text, for Slack, the terminal and the HTML export alike."""

from bot.analysis.comparison import Comparison, measures_of
from bot.analysis.metrics import PASS_RATE
from bot.conclusions.cells import Cell, Row, change_text, matched_row
from bot.conclusions.kinds import conclusions_kind
from bot.conclusions.moves import leading_scores


def rows(comparison: Comparison) -> list[Row]:
    """Return the table's rows.

    A word such as `better` appears only beside a change measured on matched data.
    """
    kind, (base, *others) = conclusions_kind(comparison), [run.totals for run in comparison.runs]
    table = []
    for measure in (one for one in measures_of(comparison.kind) if not one.minor):
        cells = [Cell(kind.total_text(measure, base))]
        cells += [Cell(kind.total_text(measure, one), change_text(measure, base, one)) for one in others]
        metric = measure.metric
        if metric and any(candidate.change(metric).state for candidate in comparison.candidates):
            table += kind.tested_rows(measure, metric, cells, comparison)
        else:
            table.append(Row(measure.label, cells))
        if metric is PASS_RATE:
            table += [matched_row(score, comparison.candidates) for score in leading_scores(comparison)]
    return table
