"""The answer in words. Every wording carries the direction, because Divergent can be good news."""

from collections import Counter

from bot.analysis.comparison import Candidate, Comparison
from bot.analysis.figures import describe_change, figure, moved
from bot.conclusions.kinds import conclusions_kind
from bot.conclusions.moves import moves, unvoted, zero_moves
from storage.text import listing


def title(comparison: Comparison) -> str:
    labels, candidates = comparison.labels, comparison.candidates
    endings = [f"{labels[run]} {ending}" for run, ending in comparison.endings.items()]
    if not candidates:
        return endings[0] if endings else conclusions_kind(comparison).title_alone(comparison)
    if len(candidates) == 1:
        text = f"{labels[1]} vs {labels[0]}: {', '.join(gist_of(comparison, candidates[0]))}"
    else:
        gists = [gist_of(comparison, candidate) for candidate in candidates]
        tally = Counter(word for gist in gists for word in gist)
        first = conclusions_kind(comparison).first_in_title(candidates)
        words = sorted(tally, key=lambda w: (w not in first, not any(gist.get(w) for gist in gists)))
        text = f"{len(candidates)} runs vs {labels[0]}: " + ", ".join(f"{w} ({tally[w]})" for w in words)
    return f"{endings[0]}. {text}" if endings else text


def rating(comparison: Comparison) -> str:
    return f"{comparison.verdict} · {comparison.confidence} confidence"


def lines(comparison: Comparison) -> list[str]:
    """What did not finish, then a few sentences for each candidate."""
    said = [warning.text for warning in comparison.warnings if warning.code == "incomplete"]
    kind, candidates = conclusions_kind(comparison), comparison.candidates
    if not candidates:
        return [*said, kind.text_alone(comparison)]
    shared = kind.shared_uncertainty(comparison) if len(candidates) > 1 else None
    for candidate in candidates:
        own = kind.uncertainty(comparison, [candidate]) if shared is None else ""
        said.append(" ".join(filter(None, (lead(comparison, candidate), own, kind.flips(candidate)))))
    return [*said, shared] if shared else said


def lead(comparison: Comparison, candidate: Candidate) -> str:
    label = comparison.labels[candidate.run]
    return conclusions_kind(comparison).join_sentences(label, sentences(comparison, candidate))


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
        f"{name}'s {metric.noun}{conclusions_kind(comparison).PER_ITEM} went from "
        f"{figure(change.baseline, metric.unit)} to "
        f"{figure(change.candidate, metric.unit)}; with a zero, that cannot be tested."
        for metric, change in zero_moves(comparison, candidate)
    ]
    said += [*unvoted(comparison, candidate, "worse"), *unvoted(comparison, candidate, "better")][:2]
    return said or [f"No difference detected between {name} and {comparison.labels[0]}."]


def flips(comparison: Comparison, candidate: Candidate) -> str:
    return conclusions_kind(comparison).flips(candidate)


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
            for change in conclusions_kind(comparison).leading_changes(comparison, candidate)
            if change.state not in ("equivalent", "unresolved")
        ]
        if f"maybe {signal.gist}" not in words and signal.direction not in {c.direction for c in quality}:
            words[signal.gist] = signal.direction != "better"
    for metric, change in zero_moves(comparison, candidate):
        words[f"{metric.noun} {'up from' if change.candidate else 'down to'} zero"] = bool(change.candidate)
    return dict(sorted(words.items(), key=lambda word: not word[1])) or {"no difference detected": False}
