"""Writes a comparison's title and headline. Both give the direction, since Divergent can be good news."""

from collections import Counter

from bot.analysis.comparison import Candidate, Comparison
from bot.analysis.figures import describe_change, format_change, format_value
from bot.conclusions.kinds import conclusions_kind
from bot.conclusions.moves import changes_in_states, unscaled_score_changes, zero_changes
from storage.text import listing


def title(comparison: Comparison) -> str:
    labels, candidates = comparison.labels, comparison.candidates
    endings = [f"{labels[run]} {ending}" for run, ending in comparison.endings.items()]
    if not candidates:
        return endings[0] if endings else conclusions_kind(comparison).single_run_title(comparison)
    if len(candidates) == 1:
        text = f"{labels[1]} vs {labels[0]}: {', '.join(title_phrases(comparison, candidates[0]))}"
    else:
        gists = [title_phrases(comparison, candidate) for candidate in candidates]
        occurrences = Counter(word for gist in gists for word in gist)
        first = conclusions_kind(comparison).first_in_title(candidates)
        words = sorted(occurrences, key=lambda w: (w not in first, not any(gist.get(w) for gist in gists)))
        text = f"{len(candidates)} runs vs {labels[0]}: " + ", ".join(
            f"{w} ({occurrences[w]})" for w in words
        )
    return f"{endings[0]}. {text}" if endings else text


def rating(comparison: Comparison) -> str:
    return f"{comparison.verdict} · {comparison.confidence} confidence"


def lines(comparison: Comparison) -> list[str]:
    """Return the headline: warnings about unfinished runs, then a few sentences for each candidate."""
    parts = [warning.text for warning in comparison.warnings if warning.code == "incomplete"]
    kind, candidates = conclusions_kind(comparison), comparison.candidates
    if not candidates:
        return [*parts, kind.single_run_text(comparison)]
    shared = kind.shared_uncertainty(comparison) if len(candidates) > 1 else None
    for candidate in candidates:
        uncertainty = kind.uncertainty(comparison, [candidate]) if shared is None else ""
        parts.append(
            " ".join(filter(None, (lead(comparison, candidate), uncertainty, kind.flips(candidate))))
        )
    return [*parts, shared] if shared else parts


def lead(comparison: Comparison, candidate: Candidate) -> str:
    """Return the paragraph that says how a candidate differs from the baseline."""
    label = comparison.labels[candidate.run]
    return conclusions_kind(comparison).join_sentences(label, sentences(comparison, candidate))


def sentences(comparison: Comparison, candidate: Candidate) -> list[str]:
    """Return the sentences about a candidate, most important first."""
    name = comparison.labels[candidate.run]
    established = [
        describe_change(metric, value)
        for metric, value, _ in changes_in_states(comparison, candidate, "changed", "small_shift")
    ]
    suspected = listing(
        [
            f"{metric.word(value)} ({format_change(metric, value)})"
            for metric, value, _ in changes_in_states(comparison, candidate, "suspected")
        ]
    )
    parts = [signal.text for signal in candidate.signals if signal.fails]
    if established:
        parts.append(f"{name} {listing(established)}.")
    if suspected:
        parts.append(
            f"Also suspected: {suspected}."
            if established
            else f"Suspected of {name}, but not established: {suspected}."
        )
    parts += [signal.text for signal in candidate.signals if not signal.fails]
    parts += [
        f"{name}'s {metric.noun}{conclusions_kind(comparison).PER_ITEM} went from "
        f"{format_value(change.baseline, metric.unit)} to "
        f"{format_value(change.candidate, metric.unit)}; with a zero, that cannot be tested."
        for metric, change in zero_changes(comparison, candidate)
    ]
    parts += [
        *unscaled_score_changes(comparison, candidate, "worse"),
        *unscaled_score_changes(comparison, candidate, "better"),
    ][:2]
    return parts or [f"No difference detected between {name} and {comparison.labels[0]}."]


def flips(comparison: Comparison, candidate: Candidate) -> str:
    """Say which items regressed or improved or, for load tests, which errors are new."""
    return conclusions_kind(comparison).flips(candidate)


def title_phrases(comparison: Comparison, candidate: Candidate) -> dict[str, bool]:
    """Return short phrases for the title, bad news first, each mapped to whether it is bad news."""
    words = {signal.gist: True for signal in candidate.signals if signal.fails}
    for metric, value, change in changes_in_states(
        comparison, candidate, "changed", "small_shift", "suspected"
    ):
        hedge = {"changed": "", "small_shift": "slightly ", "suspected": "maybe "}[str(change.state)]
        words[hedge + metric.word(value)] = change.direction == "worse"
    for signal in candidate.signals:
        # A signal adds nothing to the title if a metric already gives the same direction.
        quality = [
            change
            for change in conclusions_kind(comparison).leading_changes(comparison, candidate)
            if change.state not in ("equivalent", "unresolved")
        ]
        if f"maybe {signal.gist}" not in words and signal.direction not in {c.direction for c in quality}:
            words[signal.gist] = signal.direction != "better"
    for metric, change in zero_changes(comparison, candidate):
        words[f"{metric.noun} {'up from' if change.candidate else 'down to'} zero"] = bool(change.candidate)
    return dict(sorted(words.items(), key=lambda word: not word[1])) or {"no difference detected": False}
