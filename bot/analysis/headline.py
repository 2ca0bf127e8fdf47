"""The answer in words. Every wording carries the direction, because Divergent can be good news."""

from collections import Counter

from bot.analysis.audit import ENDINGS
from bot.analysis.comparison import Candidate, Change, Comparison
from bot.analysis.figures import figure, signed, size
from bot.analysis.measures import METRICS, PASS_RATE, Metric
from storage.runs import Totals
from storage.text import count, listing

_BAD_NEWS = tuple(metric.lower if metric.higher_is_better else metric.higher for metric in METRICS)


def title(comparison: Comparison) -> str:
    labels, candidates = comparison.labels, comparison.candidates
    pairs = zip(comparison.runs, labels, strict=True)
    endings = [f"{label} {ENDINGS[run.status]}" for run, label in pairs if run.status in ENDINGS]
    if not candidates:
        return endings[0] if endings else labels[0]
    if len(candidates) == 1:
        text = f"{labels[1]} vs {labels[0]}: {', '.join(_gist(candidates[0]))}"
    else:
        tally = Counter(word for candidate in candidates for word in _gist(candidate))
        words = sorted(tally, key=lambda word: not word.endswith(_BAD_NEWS))
        text = f"{len(candidates)} runs vs {labels[0]}: " + ", ".join(f"{w} ({tally[w]})" for w in words)
    return f"{endings[0]}. {text}" if endings else text


def rating(comparison: Comparison) -> str:
    return f"{comparison.verdict} · {comparison.confidence} confidence"


def lines(comparison: Comparison) -> list[str]:
    """What did not finish, then a few sentences for each candidate."""
    said = [warning.text for warning in comparison.warnings if warning.code == "incomplete"]
    candidates = comparison.candidates
    if not candidates:
        return [*said, _alone(comparison.runs[0].totals)]
    qualities = [candidate.metrics[PASS_RATE.key] for candidate in candidates]
    # What holds for all candidates is said once.
    once = len(candidates) > 1 and len({quality.state for quality in qualities}) == 1
    for candidate, quality in zip(candidates, qualities, strict=True):
        sentences = (lead(comparison, candidate), "" if once else _quality([quality]), flips(candidate))
        said.append(" ".join(filter(None, sentences)))
    return [*said, *filter(None, [_quality(qualities) if once else ""])]


def lead(comparison: Comparison, candidate: Candidate) -> str:
    name = comparison.labels[candidate.run]
    known = [
        (metric.rose if change > 0 else metric.fell).format(size(change, relative=metric.relative))
        for metric, change, _ in moves(candidate, "changed", "small_shift")
    ]
    hints = listing(
        [
            f"{metric.higher if change > 0 else metric.lower} ({signed(change, relative=metric.relative)})"
            for metric, change, _ in moves(candidate, "suspected")
        ]
    )
    said = [f"{name} {listing(known)}."] if known else []
    if hints:
        said.append(
            f"Also suspected: {hints}." if known else f"Suspected of {name}, but not established: {hints}."
        )
    said += [
        f"{name}'s {metric.noun} per item went from {figure(change.baseline, metric.unit)} to "
        f"{figure(change.candidate, metric.unit)}; with a zero, that cannot be tested."
        for metric, change in zero_moves(candidate)
    ]
    return " ".join(said) or f"No difference detected between {name} and {comparison.labels[0]}."


def zero_moves(candidate: Candidate) -> list[tuple[Metric, Change]]:
    return [(metric, change) for metric in METRICS if (change := candidate.metrics[metric.key]).crosses_zero]


def flips(candidate: Candidate) -> str:
    if candidate.regressed is None:
        return f"{count(candidate.got_worse, 'item')} got worse." if candidate.got_worse else ""
    if not candidate.regressed and not candidate.improved:
        return "No item regressed or improved."
    by_error = f" ({candidate.regressed_by_error:,} by an error)" if candidate.regressed_by_error else ""
    return f"{count(candidate.regressed, 'item')} regressed{by_error}, {candidate.improved:,} improved."


def moves(candidate: Candidate, *states: str) -> list[tuple[Metric, float, Change]]:
    """The metrics in these states, bad news first."""
    found = [
        (metric, change.change, change)
        for metric in METRICS
        if (change := candidate.metrics[metric.key]).state in states and change.change is not None
    ]
    return sorted(found, key=lambda move: move[2].direction != "worse")


def _alone(totals: Totals) -> str:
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


def _quality(changes: list[Change]) -> str:
    """For pass rates that share one state. The other states are told by `lead`."""
    match changes[0].state:
        case None:
            return "Pass rates cannot be compared."
        case "equivalent":
            points = PASS_RATE.margin * 100
            return f"On what both runs scored, the pass rate is equal to within {points:g} points."
        case "unresolved":
            reach, items = max((max(-(c.low or 0), c.high or 0), c.items) for c in changes)
            return (
                f"No quality difference is established: with {count(items, 'item')}, "
                f"a change of up to {size(reach, relative=False)} is still possible."
            )
    return ""


def _gist(candidate: Candidate) -> list[str]:
    words = [
        {"changed": "", "small_shift": "slightly ", "suspected": "maybe "}[str(found.state)]
        + (metric.higher if change > 0 else metric.lower)
        for metric, change, found in moves(candidate, "changed", "small_shift", "suspected")
    ]
    words += [
        f"{metric.noun} {'up from' if change.candidate else 'down to'} zero"
        for metric, change in zero_moves(candidate)
    ]
    return words or ["no difference detected"]
