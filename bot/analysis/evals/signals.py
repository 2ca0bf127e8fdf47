"""Finds what an average hides: a critical failure, a changed check or tag, one-sided changes, churn."""

from collections.abc import Iterator, Mapping, Sequence, Set

import numpy as np

from bot.analysis.comparison import Change, Direction, Signal, Slice
from bot.analysis.evals.critical import Critical
from bot.analysis.evals.matching import Pairing
from bot.analysis.figures import format_value
from bot.analysis.intervals import FAMILY_ALPHA, rate_change
from bot.analysis.metrics import ERROR_RATE, PASS_RATE, ROUNDING, SCORE
from storage.text import count, listing, shorten

_CHURN_ITEMS, _CHURN_SHARE = 5, 0.2
_ONE_SIDED_ITEMS, _ONE_SIDED_RATIO = 3, 3
_ERROR_ITEMS, _ERROR_SHARE = 3, 0.02


def signals_of(
    label: str,
    pairing: Pairing,
    critical: Critical,
    quality: Mapping[str, Change],
    slices: Sequence[Slice],
    flaky_by_one_side: Set[str],
) -> tuple[Signal, ...]:
    """Return the candidate's signals, bad news first.

    A signal that only counts items is left out if a changed metric or another signal says the same.
    """
    found = []
    if critical.failing.any():
        text = critical.failure(label)
        found.append(Signal("critical", "worse", "critical failure", text, established=True, fails=True))
    found += [*_tool_verdicts(label, pairing), *_slices(label, slices)]
    changed = {change.direction for change in quality.values() if change.state == "changed"}
    if quality[ERROR_RATE.key].state != "changed":
        found += _errors(label, pairing, quality)
    reported = changed | {signal.direction for signal in found if signal.code != "critical"}
    found += [
        signal for signal in _one_sided(label, pairing, flaky_by_one_side) if signal.direction not in reported
    ]
    if not changed:
        found += _churn(pairing)
    return tuple(sorted(found, key=lambda signal: signal.direction != "worse"))


def _tool_verdicts(label: str, pairing: Pairing) -> Iterator[Signal]:
    """Yield a signal if the tool's own verdicts changed on items whose shared checks did not.

    The pass rate covers only the shared checks, so it misses this.
    """
    unexplained = ~pairing.new_error & ~pairing.error_gone
    unexplained[pairing.moves.pair] = False
    lost, gained = ((side & unexplained).astype(np.float64) for side in (pairing.regressed, pairing.improved))
    if len(pairing.checks.pair) and (lost.any() or gained.any()):
        change = rate_change(PASS_RATE.with_policy(pairing.policy), lost, gained, pairing.size, FAMILY_ALPHA)
        if change.state == "changed":
            worse = change.direction == "worse"
            text = (
                f"With no shared check changing, {count(int(lost.sum()), 'item')} stopped passing in {label} "
                f"and {int(gained.sum()):,} began to."
            )
            gist = f"{'fewer' if worse else 'more'} items pass"
            yield Signal("verdicts", change.direction, gist, text, established=True, fails=worse)


def _slices(label: str, slices: Sequence[Slice]) -> Iterator[Signal]:
    directions: tuple[Direction, ...] = ("worse", "better")
    for direction in directions:
        if changed := [one for one in slices if one.change.is_(direction, "changed")]:
            names = list(dict.fromkeys(shorten(one.name, 24) for one in changed))
            text = f"{label} is {direction} on {listing([_slice_text(one) for one in changed], 3)}."
            yield Signal("slice", direction, f"{direction} on {listing(names, 1)}", text, established=True)


def _slice_text(one: Slice) -> str:
    score = one.metric.startswith(SCORE)
    before, after = (
        format_value(v, "score" if score else "rate") for v in (one.change.baseline, one.change.candidate)
    )
    what = f"{shorten(one.metric.removeprefix(SCORE), 30)} " if score else ""
    return f"the {one.family} “{shorten(one.name, 40)}” ({what}{before} to {after})"


def _errors(label: str, pairing: Pairing, quality: Mapping[str, Change]) -> Iterator[Signal]:
    change = quality[ERROR_RATE.key]
    size = abs(change.change or 0) + ROUNDING
    if size >= _ERROR_SHARE and size * pairing.size >= _ERROR_ITEMS:
        before, after = (
            format_value((rate or 0) * pairing.size, "count") for rate in (change.baseline, change.candidate)
        )
        text = f"Errors went from {before} to {after} of {count(pairing.size, 'matched item')} in {label}."
        yield Signal("errors", change.direction, ERROR_RATE.word(change.change or 0), text)


def _one_sided(label: str, pairing: Pairing, flaky_by_one_side: Set[str]) -> Iterator[Signal]:
    """Yield a signal if far more items moved one way than the other.

    Verdicts are also counted alone, so that a score which rose everywhere cannot hide a regression.
    """
    not_flaky = counts_against = ~pairing.flaky
    if flaky_by_one_side:
        ids = pairing.base.ids
        counts_against = not_flaky | np.array(
            [ids[index] in flaky_by_one_side for index in pairing.in_base], np.bool_
        )
    worse = [("got worse", pairing.got_worse), ("regressed", pairing.regressed)]
    better = [("got better", pairing.got_better), ("improved", pairing.improved)]
    directions: tuple[Direction, ...] = ("worse", "better")
    for direction in directions:
        along, opposite = (worse, better) if direction == "worse" else (better, worse)
        for (verb, these), (other, those) in zip(along, opposite, strict=True):
            many, few = int(np.sum(these & not_flaky)), int(np.sum(those & counts_against))
            if many >= _ONE_SIDED_ITEMS and many >= _ONE_SIDED_RATIO * few:
                flaky = ", not counting flaky ones" if pairing.flaky.any() else ""
                text = (
                    f"The changes in {label} are one-sided: {count(many, 'item')} {verb} "
                    f"and {f'only {few:,}' if few else 'none'} {other}{flaky}."
                )
                yield Signal("one_sided", direction, f"some items {direction}", text)
                break


def _churn(pairing: Pairing) -> Iterator[Signal]:
    flips = int(np.sum((pairing.regressed | pairing.improved) & ~pairing.flaky))
    if flips >= _CHURN_ITEMS and flips >= _CHURN_SHARE * pairing.size - ROUNDING:
        flaky = ", not counting flaky ones" if pairing.flaky.any() else ""
        text = f"Heavy churn: {flips:,} of {pairing.size:,} items flipped one way or the other{flaky}."
        yield Signal("churn", "none", "heavy churn", text)
