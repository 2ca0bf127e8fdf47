"""What makes a comparison unfair or thin, said in words. Some of it holds the confidence at Low."""

from collections.abc import Iterator, Sequence

from bot.analysis.comparison import Candidate
from bot.analysis.measures import MEASURES, PASS_RATE, ROUNDING
from storage.runs import Notice, Run
from storage.text import count, listing, shorten

ENDINGS = {"stopped": "stopped early", "failed": "failed", "running": "is still running"}
MIN_ITEMS = 20
MIN_OVERLAP = 0.8
MAX_UNSCORED = 0.1
CAPS_CONFIDENCE = {"incomplete", "few_items", "low_overlap", "many_unscored", "no_quality", "little_quality"}


def audit(runs: Sequence[Run], labels: Sequence[str], candidates: Sequence[Candidate]) -> tuple[Notice, ...]:
    """The weightiest first."""
    notices = list(_scope(runs))
    for candidate in candidates:
        prefix = f"{labels[candidate.run]}: " if len(candidates) > 1 else ""
        notices += [Notice(n.code, prefix + n.text) for n in _pair(candidate, labels)]
    notices += run_notices(runs, labels)
    return tuple(sorted(notices, key=lambda notice: notice.code not in CAPS_CONFIDENCE))


def run_notices(runs: Sequence[Run], labels: Sequence[str]) -> list[Notice]:
    """What holds of the runs themselves, whether or not they are compared."""
    notices: list[Notice] = []
    for run, label in zip(runs, labels, strict=True):
        notices += _one_run(run, label)
    errors = [
        f"{run.totals.errors:,} in {label}"
        for run, label in zip(runs, labels, strict=True)
        if run.totals.errors and run.totals.checks_total
    ]
    if errors:
        text = f"The percentage passed leaves out items that ended in an error: {listing(errors)}."
        notices.append(Notice("errors_unchecked", text))
    return notices


def _one_run(run: Run, label: str) -> Iterator[Notice]:
    totals = run.totals
    if run.status != "completed":
        ending = ENDINGS[run.status]
        yield Notice("incomplete", f"{label} {ending}, with {count(totals.items, totals.row_noun)} in.")
    if unscored := totals.checks_unscored:
        checks = (totals.checks_total or 0) + totals.checks_score_only + unscored
        yield Notice(
            "many_unscored" if unscored > MAX_UNSCORED * checks else "unscored",
            f"{label} left {unscored:,} of {count(checks, 'check')} unscored.",
        )
    if totals.cached:
        yield Notice(
            "cached",
            f"{label} has {totals.cached:,} of {count(totals.items, totals.row_noun)} from a cache. "
            "Their cost and duration are in its totals as recorded, and are not compared.",
        )
    if gaps := [
        f"{m.label.lower()} leaves out {count(n, totals.row_noun)}"
        for m in MEASURES
        if (n := totals.missing.get(m.total))
    ]:
        yield Notice("partly_known", f"{label} did not record every figure: {listing(gaps)}.")
    for warning in run.warnings:
        yield Notice(warning.code, f"{label}: {warning.text}")


def _scope(runs: Sequence[Run]) -> Iterator[Notice]:
    for word, names in (("project", [r.project for r in runs]), ("dataset", [r.dataset for r in runs])):
        distinct = [shorten(name, 40) for name in dict.fromkeys(names) if name]
        if len(distinct) > 1:
            yield Notice(f"other_{word}", f"These runs are of different {word}s: {listing(distinct)}.")


def _pair(candidate: Candidate, labels: Sequence[str]) -> Iterator[Notice]:
    matched = candidate.matched
    if matched < MIN_ITEMS:
        yield Notice(
            "few_items", f"Only {count(matched, 'item')} matched; under {MIN_ITEMS}, confidence is Low."
        )
    alone = {labels[0]: candidate.only_in_baseline, labels[candidate.run]: candidate.only_in_candidate}
    if unmatched := max(alone.values()):
        sides = listing([f"{count(n, 'item')} only in {label}" for label, n in alone.items() if n])
        low = matched < MIN_OVERLAP * (matched + unmatched)
        yield Notice("low_overlap" if low else "unmatched", f"Not compared: {sides}.")
    if candidate.metrics[PASS_RATE.key].state is None and not candidate.regressed_by_error:
        yield Notice("no_quality", "No item had a pass-or-fail check in both runs, so confidence is Low.")
    elif left_out := candidate.not_in_pass_rate:
        yield Notice(
            "little_quality" if left_out > (1 - MIN_OVERLAP) * matched + ROUNDING else "not_in_pass_rate",
            f"The pass rate leaves out {count(left_out, 'matched item')} with no check scored in both runs.",
        )
    if candidate.inputs_changed:
        yield Notice(
            "inputs_changed",
            f"The input changed under the same id for {count(candidate.inputs_changed, 'item')}.",
        )
    if candidate.matched_by_input:
        yield Notice(
            "matched_by_input",
            f"{count(candidate.matched_by_input, 'item')} had new ids and matched by input.",
        )
    if n := candidate.checks_in_one_run:
        yield Notice(
            "checks_in_one_run", f"{count(n, 'check')} {'was' if n == 1 else 'were'} scored in one run only."
        )
