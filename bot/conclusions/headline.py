"""The answer in words. Every wording carries the direction, because Divergent can be good news."""

from collections import Counter
from collections.abc import Sequence

from bot.analysis.comparison import Candidate, Change, Comparison
from bot.analysis.figures import amount, describe_change, figure, moved
from bot.analysis.load import words as load_words
from bot.analysis.load_metrics import P95
from bot.analysis.metrics import Metric
from storage.model.runs import Totals
from storage.text import count, listing


def title(comparison: Comparison) -> str:
    labels, candidates = comparison.labels, comparison.candidates
    endings = [f"{labels[run]} {ending}" for run, ending in comparison.endings.items()]
    if not candidates:
        breached = any(one.breached for side in comparison.load for one in side.thresholds)
        return endings[0] if endings else labels[0] + ": threshold breached" * breached
    if len(candidates) == 1:
        text = f"{labels[1]} vs {labels[0]}: {', '.join(gist_of(comparison, candidates[0]))}"
    else:
        gists = [gist_of(comparison, candidate) for candidate in candidates]
        tally = Counter(word for gist in gists for word in gist)
        breaches = {one.gist for c in candidates for one in c.signals if one.fails and comparison.load}
        words = sorted(tally, key=lambda w: (w not in breaches, not any(gist.get(w) for gist in gists)))
        text = f"{len(candidates)} runs vs {labels[0]}: " + ", ".join(f"{w} ({tally[w]})" for w in words)
    return f"{endings[0]}. {text}" if endings else text


def rating(comparison: Comparison) -> str:
    return f"{comparison.verdict} · {comparison.confidence} confidence"


def lines(comparison: Comparison) -> list[str]:
    """What did not finish, then a few sentences for each candidate."""
    said = [warning.text for warning in comparison.warnings if warning.code == "incomplete"]
    candidates = comparison.candidates
    if not candidates:
        return [*said, load_words.alone(comparison) if comparison.load else _alone(comparison.runs[0].totals)]
    doubts = [_quality(comparison, [candidate]) for candidate in candidates]
    # What holds for all candidates is said once.
    once = len(candidates) > 1 and len({_quality_states(candidate) for candidate in candidates}) == 1
    once = once and (all(doubts) or not comparison.load)
    for candidate, doubt in zip(candidates, doubts, strict=True):
        parts = (lead(comparison, candidate), "" if once else doubt, flips(candidate))
        said.append(" ".join(filter(None, parts)))
    return [*said, *filter(None, [_quality(comparison, candidates) if once else ""])]


def lead(comparison: Comparison, candidate: Candidate) -> str:
    name, (first, *rest) = f"{comparison.labels[candidate.run]} ", sentences(comparison, candidate)
    if comparison.load:
        rest = [f"It {one.removeprefix(name)}" if one.startswith(name) else one for one in rest]
    return " ".join([first, *rest])


def sentences(comparison: Comparison, candidate: Candidate) -> list[str]:
    """The weightiest first."""
    name = comparison.labels[candidate.run]
    known = [
        describe_change(metric, value)
        for metric, value, _ in moves(comparison, candidate, "changed", "small_shift")
    ]
    hints = listing(
        [
            f"{metric.word(value)} ({moved(metric, value)})"
            for metric, value, _ in moves(comparison, candidate, "suspected")
        ]
    )
    said = [signal.text for signal in candidate.signals if signal.fails]
    said += [f"{name} {listing(known)}."] if known else []
    if hints:
        said.append(
            f"Also suspected: {hints}." if known else f"Suspected of {name}, but not established: {hints}."
        )
    said += [signal.text for signal in candidate.signals if not signal.fails]
    said += [
        f"{name}'s {metric.noun}{'' if comparison.load else ' per item'} went from "
        f"{figure(change.baseline, metric.unit)} to "
        f"{figure(change.candidate, metric.unit)}; with a zero, that cannot be tested."
        for metric, change in zero_moves(comparison, candidate)
    ]
    said += [*unvoted(comparison, candidate, "worse"), *unvoted(comparison, candidate, "better")][:2]
    return said or [f"No difference detected between {name} and {comparison.labels[0]}."]


def unvoted(comparison: Comparison, candidate: Candidate, direction: str) -> list[str]:
    """Scores that plainly moved, on a scale that has no known margin."""
    return [
        f"{comparison.labels[candidate.run]} {describe_change(metric, change.change)}, whose scale has no "
        "margin to judge by."
        for metric in comparison.scores
        if not (change := candidate.change(metric)).state
        and change.direction == direction
        and change.change
        and (change.low or 0) * (change.high or 0) > 0
    ]


def zero_moves(comparison: Comparison, candidate: Candidate) -> list[tuple[Metric, Change]]:
    found = [(m, change) for m in comparison.metrics if (change := candidate.change(m)).crosses_zero]
    return [(m, change) for m, change in found if None not in (change.baseline, change.candidate)]


def flips(candidate: Candidate) -> str:
    if P95.key in candidate.metrics:
        return load_words.new_errors(candidate)
    if candidate.regressed is None:
        worse, better = candidate.got_worse, candidate.got_better
        return f"{count(worse, 'item')} got worse, {better:,} better." if worse or better else ""
    if not candidate.regressed and not candidate.improved:
        return "No item regressed or improved."
    causes = {"by an error": candidate.regressed_by_error, "flaky": candidate.regressed_flaky}
    how = ", ".join(f"{number:,} {cause}" for cause, number in causes.items() if number)
    return (
        f"{count(candidate.regressed, 'item')} regressed{how and f' ({how})'}, {candidate.improved:,} "
        "improved."
    )


def moves(comparison: Comparison, candidate: Candidate, *states: str) -> list[tuple[Metric, float, Change]]:
    """The voting metrics in these states, bad news first."""
    found = [
        (metric, change.change, change)
        for metric in comparison.metrics
        if metric.votes and (change := candidate.change(metric)).state in states and change.change is not None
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


def _quality_states(candidate: Candidate) -> frozenset[str | None]:
    return frozenset(change.state for change in candidate.quality.values())


def _quality(comparison: Comparison, candidates: Sequence[Candidate]) -> str:
    """For candidates whose quality has the same states. Changes and suspicions are told by `lead`."""
    if comparison.load:
        return load_words.still_possible(candidates)
    states = _quality_states(candidates[0])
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
            f"{amount(metric, metric.margin).replace('.0 ', ' ')}."
        )
    if states <= {"equivalent", "unresolved"}:
        reach, items = max((max(-(c.low or 0), c.high or 0), c.items) for _, c in changes)
        return (
            f"No quality difference is established: with {count(items, 'item')}, "
            f"a change of up to {amount(metric, reach)} is still possible. {more}"
        ).strip()
    return more if "changed" not in states else ""


def _leading(comparison: Comparison, candidate: Candidate) -> list[Change]:
    if comparison.load:
        return [change for *_, change in moves(comparison, candidate, "changed")]
    return list(candidate.quality.values())


def gist_of(comparison: Comparison, candidate: Candidate) -> dict[str, bool]:
    """A few words, the bad news first, and whether each is bad news."""
    words = {signal.gist: True for signal in candidate.signals if signal.fails}
    for metric, value, change in moves(comparison, candidate, "changed", "small_shift", "suspected"):
        hedge = {"changed": "", "small_shift": "slightly ", "suspected": "maybe "}[str(change.state)]
        words[hedge + metric.word(value)] = change.direction == "worse"
    for signal in candidate.signals:
        # Where a metric already gives the direction, a part of the run adds nothing to a title.
        quality = [
            change
            for change in _leading(comparison, candidate)
            if change.state not in ("equivalent", "unresolved")
        ]
        if f"maybe {signal.gist}" not in words and signal.direction not in {c.direction for c in quality}:
            words[signal.gist] = signal.direction != "better"
    for metric, change in zero_moves(comparison, candidate):
        words[f"{metric.noun} {'up from' if change.candidate else 'down to'} zero"] = bool(change.candidate)
    return dict(sorted(words.items(), key=lambda word: not word[1])) or {"no difference detected": False}
