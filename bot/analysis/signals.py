"""What an average hides: a critical failure, one check or tag that moved, one-sided loss, churn."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from bot.analysis.comparison import Change, Direction, Signal, Slice
from bot.analysis.critical import Critical
from bot.analysis.figures import figure
from bot.analysis.matching import Pairing
from bot.analysis.measures import ERROR_RATE, ROUNDING, SCORE
from storage.text import count, listing, shorten

_CHURN_ITEMS, _CHURN_SHARE = 5, 0.2
_ONE_SIDED_ITEMS, _ONE_SIDED_RATIO = 3, 3
_ERROR_ITEMS, _ERROR_SHARE = 3, 0.02


def signals_of(
    label: str, pairing: Pairing, critical: Critical, quality: Mapping[str, Change], slices: Sequence[Slice]
) -> tuple[Signal, ...]:
    """The weightiest first. A count of items is left out where an established change says the same."""
    found = []
    if critical.failing.any():
        found.append(Signal("critical", "worse", "critical failure", critical.failure(label), True, True))
    found += _slices(label, slices)
    established = {change.direction for change in quality.values() if change.established}
    errors = [] if quality[ERROR_RATE.key].established else list(_errors(label, pairing, quality))
    told = established | {signal.direction for signal in (*found, *errors) if not signal.fails}
    found += [*errors, *(signal for signal in _one_sided(label, pairing) if signal.direction not in told)]
    if not any(change.state == "changed" for change in quality.values()):
        found += _churn(pairing)
    return tuple(sorted(found, key=lambda signal: signal.direction != "worse"))


def _slices(label: str, slices: Sequence[Slice]) -> Iterator[Signal]:
    directions: tuple[Direction, ...] = ("worse", "better")
    for direction in directions:
        if changed := [one for one in slices if one.change.is_(direction, "changed")]:
            names = list(dict.fromkeys(shorten(one.name, 24) for one in changed))
            text = f"{label} is {direction} on {listing([_slice_text(one) for one in changed], 3)}."
            yield Signal("slice", direction, f"{direction} on {listing(names, 1)}", text, True)


def _slice_text(one: Slice) -> str:
    score = one.metric.startswith(SCORE)
    before, after = (
        figure(v, "score" if score else "rate") for v in (one.change.baseline, one.change.candidate)
    )
    what = f"{shorten(one.metric.removeprefix(SCORE), 30)} " if score else ""
    return f"the {one.family} “{shorten(one.name, 40)}” ({what}{before} to {after})"


def _errors(label: str, pairing: Pairing, quality: Mapping[str, Change]) -> Iterator[Signal]:
    change = quality[ERROR_RATE.key]
    size = abs(change.change or 0) + ROUNDING
    if size >= _ERROR_SHARE and size * pairing.size >= _ERROR_ITEMS:
        before, after = (
            figure((rate or 0) * pairing.size, "count") for rate in (change.baseline, change.candidate)
        )
        text = f"Errors went from {before} to {after} of {count(pairing.size, 'matched item')} in {label}."
        yield Signal("errors", change.direction, ERROR_RATE.word(change.change or 0), text)


def _one_sided(label: str, pairing: Pairing) -> Iterator[Signal]:
    worse, better = (int(np.sum(side & ~pairing.flaky)) for side in (pairing.got_worse, pairing.got_better))
    ways: tuple[tuple[Direction, int, str, int], ...] = (
        ("worse", worse, "better", better),
        ("better", better, "worse", worse),
    )
    for direction, many, other, few in ways:
        if many >= _ONE_SIDED_ITEMS and many >= _ONE_SIDED_RATIO * few:
            flaky = ", not counting flaky ones" if pairing.flaky.any() else ""
            text = (
                f"The changes in {label} are one-sided: {count(many, 'item')} got {direction} "
                f"and {f'only {few:,}' if few else 'none'} got {other}{flaky}."
            )
            yield Signal("one_sided", direction, f"some items {direction}", text)


def _churn(pairing: Pairing) -> Iterator[Signal]:
    flips = int(np.sum((pairing.regressed | pairing.improved) & ~pairing.flaky))
    if flips >= _CHURN_ITEMS and flips >= _CHURN_SHARE * pairing.size - ROUNDING:
        flaky = ", not counting flaky ones" if pairing.flaky.any() else ""
        text = f"Heavy churn: {flips:,} of {pairing.size:,} items flipped one way or the other{flaky}."
        yield Signal("churn", "none", "heavy churn", text)
