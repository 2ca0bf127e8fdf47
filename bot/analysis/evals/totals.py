"""Computes the whole-run totals of an evaluation run."""

from typing import Any

import numpy as np

from bot.analysis.metrics import MEASURES, Measure
from bot.analysis.sums import exact_sum
from storage.model.columns import UNKNOWN, Columns, Floats
from storage.model.runs import Totals


def totals_of(columns: Columns) -> Totals:
    rows = len(columns.item)
    answered = ~columns.error
    scored = int(np.sum(columns.check_passed != UNKNOWN))
    unscored = int(np.sum((columns.check_passed == UNKNOWN) & np.isnan(columns.check_score)))
    checks_passed = int(np.sum(columns.check_passed == 1))
    has_verdict = columns.outcome != UNKNOWN
    # A pass with nothing to check says nothing about quality.
    tested = has_verdict & ~columns.untested
    gives_verdicts = np.any(has_verdict & answered) or (rows and not np.any(answered))
    if scored:
        pass_rate = checks_passed / scored
    elif np.any(tested & answered):
        pass_rate = float(np.mean(columns.outcome[tested] == 1))
    else:
        pass_rate = None

    figures: dict[str, Any] = {}
    missing = {}
    for measure in MEASURES:
        if measure.per_item:
            values = getattr(columns, measure.per_item.column)
            figures[measure.total] = (
                _mean(values[answered]) if measure.per_item.averaged else _sum(values, measure)
            )
            if (gap := int(np.sum(np.isnan(values) & answered))) and not np.all(np.isnan(values)):
                missing[measure.total] = gap
    return Totals(
        items=rows,
        errors=int(np.sum(columns.error)),
        items_passed=int(np.sum(columns.outcome == 1)) if gives_verdicts else None,
        checks_passed=checks_passed if scored else None,
        checks_total=scored or None,
        pass_rate=pass_rate,
        distinct_items=len(columns.ids),
        checks_score_only=len(columns.check_row) - scored - unscored,
        checks_unscored=unscored,
        items_judged=int(np.sum(tested)),
        cached=int(np.sum(columns.cached)),
        missing=missing,
        **figures,
    )


def progress(so_far: Totals, more: Totals) -> Totals:
    """Add a batch's item and error counts to a running run's. Other totals are unknown until it ends."""
    return Totals(items=so_far.items + more.items, errors=so_far.errors + more.errors)


def _sum(values: Floats, measure: Measure) -> float | None:
    known = values[~np.isnan(values)]
    if not len(known):
        return None
    return round(exact_sum(known)) if measure.unit == "count" else exact_sum(known)


def _mean(values: Floats) -> float | None:
    known = values[~np.isnan(values)]
    return exact_sum(known) / len(known) if len(known) else None
