"""What makes a comparison of load runs unfair or thin, said in words."""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import fmean

from bot.analysis.comparison import LoadSide
from bot.analysis.figures import figure
from bot.analysis.load.estimates import fewest, value_of
from bot.analysis.load.pair import Pair
from bot.analysis.load.similarity import mix_difference
from bot.analysis.load.window import WindowedRun
from bot.analysis.load.words import threshold_text
from bot.analysis.load_metrics import FEWEST_REQUESTS, P50, THROUGHPUT
from storage.model.runs import Notice, Run
from storage.text import count, listing, shorten

GAPS = {"unlike_load", "no_steady_phase", "unknown_figures"}
"""These make the gate inconclusive."""
CAPS_CONFIDENCE = {"incomplete", "own_percentiles", "few_requests", "mostly_failing", *GAPS}
_UNLIKE, _UNLIKE_USERS, _UNLIKE_MIX = 1.2, 3, 0.1


def of_pair(pair: Pair, base: str, cand: str) -> Iterator[Notice]:
    if reasons := list(_unlike(pair, base, cand)):
        yield Notice("unlike_load", f"The load is not alike: {'; '.join(reasons)}.")
    readings = pair.readings()
    if (least := fewest(*readings)) < FEWEST_REQUESTS:
        text = f"A run has only {count(least, 'request')}; under {FEWEST_REQUESTS}, confidence is Low."
        yield Notice("few_requests", text)
    timed = all(one.levels.keys() & {"p50", "p95"} for side in readings for one in side)
    if unknown := [
        noun for noun, known in (("error rate", pair.errors), ("response time", timed)) if not known
    ]:
        yield Notice("unknown_figures", f"The {listing(unknown)} of {cand} and {base} cannot be compared.")
    if pair.on_successes:
        nouns = listing([metric.noun for metric in pair.on_successes])
        yield Notice("on_successes", f"One run fails more, so only successful requests count for {nouns}.")
    ours, theirs = (set(counts_of(side)) for side in (pair.base, pair.cand))
    alone = {base: len(ours - theirs), cand: len(theirs - ours)}
    if ours and theirs and ours != theirs:
        sides = listing([f"{count(n, 'request name')} only in {label}" for label, n in alone.items() if n])
        yield Notice("unmatched", f"In the totals, but not compared singly: {sides}.")


def of_sides(runs: Sequence[Run], labels: Sequence[str], sides: Sequence[LoadSide]) -> Iterator[Notice]:
    each = [(label, run.totals.load, side) for label, run, side in zip(labels, runs, sides, strict=True)]
    longest = max((load.duration_s or 0 for _, load, _ in each if load), default=0)
    for run, (label, load, side) in zip(runs, each, strict=True):
        assert load is not None
        if side.short and run.status == "completed":
            lengths = f"{figure(load.duration_s, 'clock')} against {figure(longest, 'clock')}"
            yield Notice("incomplete", f"{label} seems to have stopped early: it ran {lengths}.")
        if (load.error_rate or 0) >= 0.5:
            yield Notice("mostly_failing", f"Most of {label}'s requests failed, so its times say little.")
        if side.dropped_iterations:
            yield Notice(
                "dropped_iterations", f"{label} dropped {count(side.dropped_iterations, 'iteration')}."
            )
    breached = [{threshold_text(one) for one in side.thresholds if one.breached} for side in sides]
    if breached[1:] and (still := breached[0] & set().union(*breached[1:])):
        yield Notice("still_breached", f"Already breached in {labels[0]}: {listing(sorted(still), 3)}.")
    yield from _cpu(
        {label: side.cpu_of for label, load, side in each if load and load.cpu_percent is not None}
    )


def counts_of(side: Sequence[WindowedRun]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for one in side:
        counts.update(one.counts)
    return counts


def _cpu(whose: dict[str, str | None]) -> Iterator[Notice]:
    names = {
        label: f"“{shorten(name, 40)}”" if name else "an unnamed machine" for label, name in whose.items()
    }
    if len(distinct := set(names.values())) == 1:
        yield Notice("cpu_of", f"CPU is that of {distinct.pop()}.")
    elif distinct:
        each = listing([f"{name} in {label}" for label, name in names.items()])
        yield Notice("other_cpu", f"CPU is that of {each}, which may not be alike.")


def _unlike(pair: Pair, base: str, cand: str) -> Iterator[str]:
    sides, readings = (pair.base, pair.cand), pair.readings()
    a, b = (fmean(one.users or 0 for one in side) for side in sides)
    x, y = (value_of(THROUGHPUT, side) or 0 for side in readings)
    other_rate = min(x, y) > 0 and max(x, y) > _UNLIKE * min(x, y)
    if a and b:
        if max(a, b) > _UNLIKE * min(a, b) and (abs(a - b) >= _UNLIKE_USERS or other_rate):
            yield f"up to {count(round(a), 'user')} in {base} and {round(b):,} in {cand}"
    elif other_rate and not pair.failing:
        # The same users send more only when they are answered sooner.
        ours, theirs = (value_of(P50, side) or 0 for side in readings)
        if (theirs >= 0.9 * ours) if y > x else (ours >= 0.9 * theirs):
            yield f"{figure(x, 'rps')} in {base} and {figure(y, 'rps')} in {cand}, unexplained by speed"
    counts = [counts_of(side) for side in sides]
    named = all(
        own.total() >= 0.9 * sum(one.requests or 0 for one in side)
        for own, side in zip(counts, readings, strict=True)
    )
    if named and (share := mix_difference(*counts)) > _UNLIKE_MIX:
        yield f"at least {share:.0%} of {cand}'s requests went to other names than in {base}"
