"""Implements `conclusions.kinds.Kind` for evaluation runs."""

import math
from collections.abc import Iterator, Sequence

from bot.analysis.audit import MAX_UNSCORED
from bot.analysis.comparison import Candidate, Change, Comparison
from bot.analysis.evals.audit import (
    has_low_overlap,
    has_low_quality_coverage,
    most_inputs_changed,
    quality_unknown,
)
from bot.analysis.figures import format_amount, format_value, fraction, signed
from bot.analysis.metrics import ERROR_RATE, PASS_RATE, Measure, Metric
from bot.analysis.policy import Policy
from bot.conclusions.cells import Cell, Row, change_text, matched_row, with_judgement
from bot.conclusions.moves import changes_in_states, leading_scores, quality_states
from bot.conclusions.tallies import Tally
from storage.model.runs import Totals
from storage.text import count

PER_ITEM = " per item"
EQUAL_QUALITY = "Equal quality"
REQUIREMENTS: tuple[str, ...] = ("min_pass_rate", "max_errors", "max_cost", "max_duration_s", "max_regressed")


def single_run_title(comparison: Comparison) -> str:
    return comparison.labels[0]


def single_run_text(comparison: Comparison) -> str:
    totals = comparison.runs[0].totals
    items, errors = count(totals.items, totals.row_noun), count(totals.errors, "error")
    if totals.row_noun != "item":
        items += f" at {count(totals.distinct_items, 'item')}"
    if totals.items_passed is None or totals.pass_rate is None:
        return f"{items} recorded, with {errors}."
    checks = (
        f" and {totals.checks_passed:,} of {count(totals.checks_total, 'check')}"
        if totals.checks_total
        else ""
    )
    return f"{totals.items_passed:,} of {items}{checks} passed, with {errors}."


def first_in_title(candidates: Sequence[Candidate]) -> set[str]:
    return set()


def leading_changes(comparison: Comparison, candidate: Candidate) -> list[Change]:
    return list(candidate.quality.values())


def join_sentences(label: str, sentences: Sequence[str]) -> str:
    return " ".join(sentences)


def flips(candidate: Candidate) -> str:
    if candidate.regressed is None:
        worse, better = candidate.got_worse, candidate.got_better
        return f"{count(worse, 'item')} got worse, {better:,} better." if worse or better else ""
    if not candidate.regressed and not candidate.improved:
        return "No item regressed or improved."
    causes = {"by an error": candidate.regressed_by_error, "flaky": candidate.regressed_flaky}
    how = ", ".join(f"{number:,} {cause}" for cause, number in causes.items() if number)
    detail = f" ({how})" if how else ""
    return f"{count(candidate.regressed, 'item')} regressed{detail}, {candidate.improved:,} improved."


def uncertainty(comparison: Comparison, candidates: Sequence[Candidate]) -> str:
    states = quality_states(candidates[0])
    changes = [(key, change) for candidate in candidates for key, change in candidate.quality.items()]
    metric = comparison.metric(changes[0][0])
    needed = max(candidate.items_needed or 0 for candidate in candidates)
    more = f"About {needed:,} items would settle this." if needed else ""
    if states == {None}:
        return "Quality cannot be compared."
    if states == {"equivalent"}:
        what = f"the {metric.noun} is" if len(candidates[0].quality) == 1 else "each score is"
        return (
            f"On what both runs scored, {what} equal to within "
            f"{format_amount(metric, metric.margin).replace('.0 ', ' ')}."
        )
    if states <= {"equivalent", "unresolved"}:
        largest, items = max((max(-(c.low or 0), c.high or 0), c.items) for _, c in changes)
        return (
            f"No quality difference is established: with {count(items, 'item')}, "
            f"a change of up to {format_amount(metric, largest)} is still possible. {more}"
        ).strip()
    return more if "changed" not in states else ""


def shared_uncertainty(comparison: Comparison) -> str | None:
    alike = len(set(map(quality_states, comparison.candidates))) == 1
    return uncertainty(comparison, comparison.candidates) if alike else None


def total_text(measure: Measure, totals: Totals) -> str:
    text = format_value(value := measure.of(totals), measure.unit)
    if measure.unit == "rate" and value is not None:
        return f"{text} ({fraction(value, totals.checks_total or totals.items_judged)})"
    return f"at least {text}" if measure.total in totals.missing and measure.unit != "seconds" else text


def tested_rows(measure: Measure, metric: Metric, cells: Sequence[Cell], comparison: Comparison) -> list[Row]:
    base, *others = (run.totals for run in comparison.runs)
    changes = [candidate.change(metric) for candidate in comparison.candidates]
    if all(_totals_agree(measure, metric, base, *pair) for pair in zip(others, changes, strict=True)):
        tested = [
            with_judgement(cell, change, metric) for cell, change in zip(cells[1:], changes, strict=True)
        ]
        return [Row(measure.label, [cells[0], *tested])]
    return [Row(measure.label, cells), matched_row(metric, comparison.candidates)]


def charted_keys(comparison: Comparison) -> set[str]:
    """Errors are charted only if there are some, and scores only where they stand in for the pass rate."""
    keys = {measure.key for measure in comparison.measures if measure.metric}
    if not any(run.totals.errors for run in comparison.runs):
        keys.remove(ERROR_RATE.key)
    if all(run.totals.pass_rate is None for run in comparison.runs) and (
        scores := leading_scores(comparison)
    ):
        return keys - {PASS_RATE.key} | {score.key for score in scores}
    return keys


def gaps(comparison: Comparison, candidate: Candidate) -> Iterator[str]:
    label, baseline = comparison.labels[candidate.run], comparison.labels[0]
    if has_low_overlap(candidate):
        most = candidate.matched + max(candidate.only_in_baseline, candidate.only_in_candidate)
        yield f"Only {candidate.matched:,} of {count(most, 'item')} match between {label} and {baseline}."
    if most_inputs_changed(candidate):
        yield f"Most items of {label} have another input than in {baseline}."
    if names := candidate.thresholds_changed:
        yield f"The threshold of “{names[0]}” differs between {label} and {baseline}."
    totals = comparison.runs[0].totals
    scored = (
        ((totals.checks_total or 0) + totals.checks_score_only) * totals.distinct_items / (totals.items or 1)
    )
    if quality_unknown(candidate):
        yield f"{label} and {baseline} share no verdict and no score from 0 to 1, so quality is unknown."
    elif candidate.newly_unscored > MAX_UNSCORED * scored:
        yield f"{label} has no result for {count(candidate.newly_unscored, 'check')} that {baseline} scored."
    elif has_low_quality_coverage(candidate):
        left_out = f"{candidate.not_in_pass_rate:,} of {count(candidate.matched, 'matched item')}"
        yield f"{left_out} have no check scored in both {label} and {baseline}."


def policy_notes(policy: Policy) -> list[str]:
    return []


def disqualifying_changes(comparison: Comparison, candidate: Candidate) -> list[str]:
    return []


def baseline_doubt(comparison: Comparison, rivals: Sequence[Candidate]) -> str | None:
    return None


def candidate_doubt(comparison: Comparison, candidate: Candidate, tally: Tally) -> str | None:
    if (errors := candidate.new_errors - tally.errors_accepted) > 0:
        return f"It has new errors on {count(errors, 'item')} that nobody has accepted."
    for metric, _, change in changes_in_states(comparison, candidate, "suspected"):
        if metric.quality and change.direction == "worse":
            more = f": about {change.items_needed:,} items would settle this" if change.items_needed else ""
            return f"Its {metric.noun} may be worse{more}."
    if any(signal.direction != "better" for signal in candidate.signals):
        waiting = candidate.got_worse - tally.acceptable
        return f"First review the {count(waiting, 'item')} that it made worse." if waiting else None
    return None


def _totals_agree(measure: Measure, metric: Metric, base: Totals, cand: Totals, change: Change) -> bool:
    """Tell whether the whole-run figures show the same change as the matched ones."""
    if change.change is None or change.baseline is None or change.candidate is None:
        return True
    if metric.relative:
        return change_text(measure, base, cand) == signed(change.change, relative=True)
    if metric is ERROR_RATE:
        return all(
            math.isclose(one.errors, rate * change.out_of)
            for one, rate in ((base, change.baseline), (cand, change.candidate))
        )
    return all(
        one.pass_rate is not None and math.isclose(one.pass_rate, rate)
        for one, rate in ((base, change.baseline), (cand, change.candidate))
    )
