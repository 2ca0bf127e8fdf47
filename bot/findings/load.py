"""Implements `findings.kinds.Kind` for load tests. Names and error messages are withheld like item text."""

from collections.abc import Iterator, Sequence

from bot.analysis.comparison import Candidate, Comparison
from bot.analysis.figures import format_value
from bot.analysis.load.words import MOVES, changed_names, error_text, quoted, slice_text
from bot.analysis.load_metrics import BY_KEY, P50, P95, SUMMARY_CHART_KEYS
from bot.conclusions.moves import changes_in_states
from bot.findings.intervals import interval_facts
from bot.findings.report import Fact, Part, Suggestion
from storage.text import count, listing

_MOST_NAMED = 4
# These signals' texts contain no name from the test, so they can always be sent to the model.
_SIGNALS_WITHOUT_NAMES = ("error_ratio", "step", "dropped", "fails_faster")


def where(comparison: Comparison, focus: Candidate) -> str:
    name = comparison.labels[focus.run]
    moved = [
        f"{listing(list(map(quoted, names)), 3)} {'is' if len(names) == 1 else 'are'} {word}"
        for (direction, errors), (_, word) in MOVES.items()
        if (names := changed_names(focus.slices, "request", direction, errors=errors))
    ]
    if moved:
        return f"In {name}, {'; '.join(moved)}."
    tested = len({one.name for one in focus.slices if one.family == "request" and one.change.state})
    if not tested:
        return f"{name} has no request that is named and called often enough to test."
    return f"No single request of {name} stands out; {tested:,} of {focus.matched:,} could be tested."


def facts(comparison: Comparison, focus: Candidate) -> Iterator[Fact]:
    yield from _request_facts(focus)
    for signal in focus.signals:
        if signal.code not in ("request", "p99", "cpu"):
            nameless = None if signal.code in _SIGNALS_WITHOUT_NAMES else ""
            yield Fact(signal.text, signal.direction == "worse", nameless)
    if kinds := focus.error_kinds:
        text = f"New errors: {listing([error_text(group) for group in kinds], _MOST_NAMED)}."
        yield Fact(text, True, f"{count(focus.new_errors, 'failure')} of new kinds.")
    yield from interval_facts(comparison, focus)
    if not kinds and (errors := comparison.load[focus.run].errors):
        yield Fact(f"Most frequent error: {error_text(errors[0])}.", without_items="")


def urgent_actions(comparison: Comparison, focus: Candidate) -> Iterator[str]:
    if comparison.endings:
        yield f"Run {listing([comparison.labels[run] for run in comparison.endings])} again, at full length."
    if any(warning.code == "unlike_load" for warning in comparison.warnings):
        yield "Run both under the same load: the same users, rate and mix of requests."
    if focus.error_kinds:
        first, name = focus.error_kinds[0], comparison.labels[focus.run]
        when = "" if first.began_s is None else f" at {format_value(first.began_s, 'clock')} into {name}"
        where = f" for {listing(list(map(quoted, first.by_request)), 2)}" if first.by_request else ""
        yield f"Read the server's logs{where}{when}, to find the cause of the new errors."


def actions(comparison: Comparison, focus: Candidate) -> Iterator[str]:
    name, codes = comparison.labels[focus.run], {warning.code for warning in comparison.warnings}
    signals = {signal.code for signal in focus.signals if signal.direction == "worse"}
    if slower := changed_names(focus.slices, "request", "worse", errors=False):
        yield f"Profile {listing(list(map(quoted, slower)), 3)} in {name}, to see where the added time goes."
    if (failing := changed_names(focus.slices, "request", "worse", errors=True)) and not focus.error_kinds:
        yield f"Find out why {listing(list(map(quoted, failing)), 3)} failed more often in {name}."
    if "step" in signals:
        yield "Look for what fills up or starts during the run: a pool, a queue, memory or a scheduled job."
    if "dropped" in signals:
        yield "Give k6 more users (maxVUs), so that both runs start the same iterations."
    if focus.change(P95).state in ("suspected", "unresolved"):
        yield "Pool more reruns of each side (a1+a2+a3 b1+b2+b3), to tell a change in p95 from drift."
    # Its runs come by an API that has no single requests, and takes no CPU file.
    if comparison.runs[focus.run].format == "gatling-enterprise":
        return
    if "own_percentiles" in codes:
        yield "Send every request's time instead of a summary, for exact percentiles and more confidence."
    if focus.change(comparison.metric("cpu")).candidate is None:
        yield "Record the server's CPU beside the run, to see whether it is the limit."


def explore(
    comparison: Comparison, focus: Candidate, wanted: Sequence[str]
) -> tuple[Part, Suggestion | None]:
    pair, runs = f"{comparison.labels[focus.run]} against {comparison.labels[0]}", (0, focus.run)
    shifted = [
        m.key for m, _, _ in changes_in_states(comparison, focus, "changed", "small_shift", "suspected")
    ]
    shifted += [signal.code for signal in focus.signals if signal.code in BY_KEY]
    shifted += [P50.key for signal in focus.signals if signal.code == "step"]
    shifted += [
        one.metric for one in focus.slices if one.family == "request" and one.change.state == "changed"
    ]
    usual = [key for key in SUMMARY_CHART_KEYS if focus.metrics[key].candidate is not None]
    keys = tuple(dict.fromkeys(wanted or shifted or usual))[:4]
    if not keys:
        return Part(f"The chart has no change to show for {pair}.", ("They share no figure.",)), None
    timed = any(comparison.load[run].timed for run in runs)
    nouns = listing([comparison.metric(key).noun for key in keys])
    points = []
    if began := [group.began_s for group in focus.error_kinds if group.began_s is not None]:
        points.append(f"Errors: the new ones begin at {format_value(min(began), 'clock')}.")
    if worst := focus.worst_items:
        points.append(f"One request: in Explore chart, choose {' or '.join(map(quoted, worst[:2]))}.")
    if timed:
        points.append(
            "A gap from the start points to the change itself; one that opens later, to load or time."
        )
    else:
        points.append("These runs are summaries, so the chart shows each change against its grey margin.")
    summary = f"Draw {nouns}{' over time' if timed else ''} for {pair}."
    return Part(summary, tuple(points)), Suggestion(keys, runs, timed)


def _request_facts(focus: Candidate) -> Iterator[Fact]:
    for (direction, errors), (_, word) in MOVES.items():
        if names := changed_names(focus.slices, "request", direction, errors=errors):
            parts = [f"{quoted(n)} ({', '.join(sorted(map(slice_text, own)))})" for n, own in names.items()]
            text, nameless = listing(parts, _MOST_NAMED), count(len(names), "request")
            yield Fact(
                f"{word.capitalize()}: {text}.", direction == "worse", f"{word.capitalize()}: {nameless}."
            )
