"""Implements `conclusions.kinds.Kind` for load tests."""

from collections.abc import Iterator, Sequence

from bot.analysis.comparison import Candidate, Change, Comparison
from bot.analysis.figures import describe_change, format_amount, format_change, format_value
from bot.analysis.load.words import error_text, load_text, threshold_text
from bot.analysis.load_metrics import P95, SUMMARY_CHART_KEYS
from bot.analysis.metrics import ERROR_RATE, Measure, Metric
from bot.analysis.policy import Policy
from bot.conclusions.cells import Cell, Row, matched_row, whole_change, with_judgement
from bot.conclusions.moves import changes_in_states, quality_states, suspicions
from bot.conclusions.tallies import Tally
from storage.model.runs import Totals
from storage.text import count, listing

PER_ITEM = ""
EQUAL_QUALITY = "An equal error rate"
REQUIREMENTS: tuple[str, ...] = (
    "max_error_rate",
    "max_errors",
    "max_p95_ms",
    "max_p99_ms",
    "min_throughput_rps",
)
_NEAR = 1 / 3
"""A whole-run change shares a row with the tested one if they differ by at most this share of the margin."""


def single_run_title(comparison: Comparison) -> str:
    breached = any(one.breached for one in comparison.load[0].thresholds)
    return comparison.labels[0] + (": threshold breached" if breached else "")


def single_run_text(comparison: Comparison) -> str:
    totals, side = comparison.runs[0].totals.load, comparison.load[0]
    assert totals is not None
    breached = [threshold_text(one) for one in side.thresholds if one.breached]
    sentences = [f"It breached {listing(breached, 3)}."] if breached else []
    requests = "Requests" if totals.requests is None else count(totals.requests, "request")
    errors = "an unknown number of errors" if totals.errors is None else count(totals.errors, "error")
    length = f" in {format_value(totals.duration_s, 'clock')}" if totals.duration_s else ""
    sentences.append(f"{requests}{length}, with {errors} and a p95 of {format_value(totals.p95_ms, 'ms')}.")
    if side.errors:
        sentences.append(f"The most frequent error is {error_text(side.errors[0])}.")
    return " ".join(sentences)


def first_in_title(candidates: Sequence[Candidate]) -> set[str]:
    return {signal.gist for candidate in candidates for signal in candidate.signals if signal.fails}


def leading_changes(comparison: Comparison, candidate: Candidate) -> list[Change]:
    return [change for *_, change in changes_in_states(comparison, candidate, "changed")]


def join_sentences(label: str, sentences: Sequence[str]) -> str:
    """Replace the run's label with "It" after the first sentence, since many signals start with it."""
    name, (first, *rest) = f"{label} ", sentences
    return " ".join(
        [first, *(f"It {one.removeprefix(name)}" if one.startswith(name) else one for one in rest)]
    )


def flips(candidate: Candidate) -> str:
    kinds = [error_text(group) for group in candidate.error_kinds]
    return f"New {'errors' if len(kinds) > 1 else 'error'}: {listing(kinds, 2)}." if kinds else ""


def uncertainty(comparison: Comparison, candidates: Sequence[Candidate]) -> str:
    changes = [candidate.change(P95) for candidate in candidates]
    if any(c.signals or any(one.established for one in c.metrics.values()) for c in candidates):
        return ""
    if any(change.state not in ("unresolved", "suspected") for change in changes):
        return ""
    largest = format_amount(P95, max(max(change.high or 0, 0) for change in changes))
    return f"A p95 up to {largest} higher is still possible; pooled reruns would narrow that."


def shared_uncertainty(comparison: Comparison) -> str | None:
    candidates = comparison.candidates
    alike = len(set(map(quality_states, candidates))) == 1
    if alike and all(uncertainty(comparison, [candidate]) for candidate in candidates):
        return uncertainty(comparison, candidates)
    return None


def total_text(measure: Measure, totals: Totals) -> str:
    assert totals.load
    return load_text(measure, totals.load)


def tested_rows(measure: Measure, metric: Metric, cells: Sequence[Cell], comparison: Comparison) -> list[Row]:
    """Add a second row only for a sizeable difference, since cutting ramps moves every figure a little."""
    base, tested = comparison.runs[0].totals, [cells[0]]
    for candidate in comparison.candidates:
        change, cell = candidate.change(metric), cells[candidate.run]
        whole = whole_change(measure, base, comparison.runs[candidate.run].totals)
        if whole is not None and change.change is not None:
            if abs(whole - change.change) > _NEAR * metric.margin * (1 + whole if metric.relative else 1):
                return [Row(measure.label, cells), matched_row(metric, comparison.candidates, "as compared")]
            cell = with_judgement(cell._replace(change=format_change(metric, change.change)), change, metric)
        tested.append(cell)
    return [Row(measure.label, tested)]


def charted_keys(comparison: Comparison) -> set[str]:
    usual = [measure for measure in comparison.measures if measure.key in (*SUMMARY_CHART_KEYS, "p50")]
    known = [one for one in usual if any(one.of(run.totals) is not None for run in comparison.runs)]
    return {measure.key for measure in known or usual}


def gaps(comparison: Comparison, candidate: Candidate) -> Iterator[str]:
    """Yield nothing, since the analysis puts all gaps in `Candidate.unverified`."""
    yield from ()


def policy_notes(policy: Policy) -> list[str]:
    if policy.min_pass_rate is None and policy.max_regressed is None:
        return []
    return ["min_pass_rate and max_regressed do not apply to load runs. Use max_error_rate."]


def disqualifying_changes(comparison: Comparison, candidate: Candidate) -> list[str]:
    changed = changes_in_states(comparison, candidate, "changed")
    return [
        describe_change(metric, value) for metric, value, change in changed if change.direction == "worse"
    ]


def baseline_doubt(comparison: Comparison, rivals: Sequence[Candidate]) -> str | None:
    labels = comparison.labels
    if all(candidate.unverified for candidate in comparison.candidates):
        return comparison.candidates[0].unverified[0]
    for candidate in rivals:
        if candidate.change(ERROR_RATE).is_("better", "suspected"):
            return f"{labels[0]} may fail more than {labels[candidate.run]}. Run both again."
        if not candidate.quality_settled:
            return "Nothing established favours one run, and the error rate is not settled."
    return None


def candidate_doubt(comparison: Comparison, candidate: Candidate, tally: Tally) -> str | None:
    return next(suspicions(comparison, candidate), None)
