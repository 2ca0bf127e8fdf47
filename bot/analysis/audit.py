"""What makes a comparison unfair or thin, said in words. Some of it holds the confidence at Low."""

from collections.abc import Iterator, Sequence

from bot.analysis.comparison import ENDINGS, Candidate, ConfigChange
from bot.analysis.measures import MEASURES, METRICS, ROUNDING, Metric
from storage.errors import UnusableError
from storage.runs import Notice, Run
from storage.text import as_text, count, listing, preview, shorten

MIN_ITEMS = 20
MIN_OVERLAP = 0.8
MAX_UNSCORED = 0.1
CAPS_CONFIDENCE = {
    "incomplete",
    "few_items",
    "low_overlap",
    "many_unscored",
    "no_quality",
    "little_quality",
    "other_inputs",
    "other_thresholds",
    "thin_metric",
}


def audit(runs: Sequence[Run], labels: Sequence[str], candidates: Sequence[Candidate]) -> tuple[Notice, ...]:
    """The weightiest first."""
    notices = list(scope(runs))
    for candidate in candidates:
        prefix = f"{labels[candidate.run]}: " if len(candidates) > 1 else ""
        notices += [Notice(n.code, prefix + n.text) for n in _pair(candidate, labels)]
    notices += run_notices(runs, labels)
    notices += _repeats(runs, labels)
    notices += drift(candidates, METRICS)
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
        passed = [
            f"{run.totals.items_passed:,} of {count(run.totals.items, run.totals.row_noun)} in {label}"
            for run, label in zip(runs, labels, strict=True)
            if run.totals.items_passed is not None
        ]
        text = (
            f"The percentage passed leaves out items that ended in an error: {listing(errors)}. "
            f"With errors counted as failures, what passed is {listing(passed)}."
        )
        notices.append(Notice("errors_unchecked", text))
    if own := [
        label
        for run, label in zip(runs, labels, strict=True)
        if run.totals.load and not run.totals.load.exact
    ]:
        text = f"† The tool's own percentiles, since {listing(own)} came with no samples."
        notices.append(Notice("own_percentiles", text))
    return notices


def check_kinds(runs: Sequence[Run]) -> None:
    """A job that failed before it had results leaves a run of no real kind."""
    load, other = (next((r for r in runs if (r.kind == "load") == wanted), None) for wanted in (True, False))
    if load and other:
        ours, theirs = (shorten(r.name, 60) + (f" ({r.short_id})" if r.id else "") for r in (load, other))
        if not other.totals.items:
            raise UnusableError(
                "no_requests",
                f"{theirs} holds no requests to set against {ours}. Choose a run that has some.",
            )
        raise UnusableError(
            "mixed_kinds",
            f"{ours} is a load test and {theirs} is an evaluation, so they share no figures. "
            "Choose runs of one kind.",
        )


def config_changes(baseline: Run, run: Run) -> tuple[ConfigChange, ...]:
    # Compared as text, because a value given as a flag is text where the same value in a file is a number.
    return tuple(
        ConfigChange(key, baseline.config.get(key), run.config.get(key))
        for key in sorted(baseline.config.keys() | run.config.keys())
        if as_text(baseline.config.get(key)) != as_text(run.config.get(key))
    )


def low_overlap(candidate: Candidate) -> bool:
    unmatched = max(candidate.only_in_baseline, candidate.only_in_candidate)
    return candidate.matched < MIN_OVERLAP * (candidate.matched + unmatched) - ROUNDING


def other_inputs(candidate: Candidate) -> bool:
    return 2 * candidate.inputs_changed > candidate.matched


def no_quality(candidate: Candidate) -> bool:
    return not candidate.quality_known


def little_quality(candidate: Candidate) -> bool:
    return candidate.not_in_pass_rate > (1 - MIN_OVERLAP) * candidate.matched + ROUNDING


def _repeats(runs: Sequence[Run], labels: Sequence[str]) -> Iterator[Notice]:
    repeats = [round(run.totals.items / (run.totals.distinct_items or run.totals.items or 1)) for run in runs]
    if len(set(repeats)) > 1 and all(repeats):
        each = listing([f"{n:,} in {label}" for n, label in zip(repeats, labels, strict=True)])
        yield Notice(
            "repeats_differ",
            f"Attempts an item differ: {each}. They are averaged, but an item passes only if all of its do.",
        )


def drift(candidates: Sequence[Candidate], metrics: Sequence[Metric]) -> Iterator[Notice]:
    learned = {m.noun: runs for m in metrics for c in candidates if (runs := c.change(m).drift_runs)}
    if learned:
        source = count(max(learned.values()), "earlier run")
        yield Notice(
            "drift_learned", f"The usual drift in {listing(list(learned))} is learned from {source}."
        )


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


def scope(runs: Sequence[Run]) -> Iterator[Notice]:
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
    if any(alone.values()):
        sides = listing([f"{count(n, 'item')} only in {label}" for label, n in alone.items() if n])
        yield Notice("low_overlap" if low_overlap(candidate) else "unmatched", f"Not compared: {sides}.")
    if no_quality(candidate):
        if not candidate.regressed_by_error:
            yield Notice(
                "no_quality", "The runs share no verdict and no score from 0 to 1, so confidence is Low."
            )
    elif left_out := candidate.not_in_pass_rate:
        yield Notice(
            "little_quality" if little_quality(candidate) else "not_in_pass_rate",
            f"The comparison of quality leaves out {count(left_out, 'matched item')} with no check "
            "scored in both runs.",
        )
    if candidate.inputs_changed:
        yield Notice(
            "inputs_changed",
            f"The input changed under the same id for {count(candidate.inputs_changed, 'item')}.",
        )
    if other_inputs(candidate):
        yield Notice(
            "other_inputs", "Most items are other questions under the same ids, so confidence is Low."
        )
    for metric in METRICS:
        change = candidate.change(metric)
        if metric.relative and change.established and change.items < min(MIN_ITEMS, MIN_OVERLAP * matched):
            yield Notice(
                "thin_metric",
                f"The change in {metric.noun} rests on {count(change.items, 'item')}, so confidence is Low.",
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
    yield from _settings(candidate, labels)
    yield from (Notice("critical_unverified", text) for text in candidate.unverified)


def _settings(candidate: Candidate, labels: Sequence[str]) -> Iterator[Notice]:
    alone = {labels[0]: candidate.checks_dropped, labels[candidate.run]: candidate.checks_added}
    if sides := [f"only {label} has {_names(names)}" for label, names in alone.items() if names]:
        yield Notice("other_checks", f"The checks differ: {'; '.join(sides)}.")
    if names := candidate.thresholds_changed:
        yield Notice(
            "other_thresholds", f"The threshold changed for {_names(names)}, so its passes are not alike."
        )
    yield from several_settings(candidate)


def several_settings(candidate: Candidate) -> Iterator[Notice]:
    if len(keys := [preview(change.key, 30) for change in candidate.config_changes]) > 1:
        yield Notice(
            "several_settings",
            f"{len(keys):,} settings changed at once ({listing(keys, 4)}), so the cause of a difference "
            "cannot be told.",
        )


def _names(names: Sequence[str]) -> str:
    return listing([*(f"“{name}”" for name in names[:3]), *(["others"] if names[3:] else [])])
