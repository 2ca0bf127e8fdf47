"""One side against another: each metric's change, overall, by request and by check."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from math import log
from typing import NamedTuple

from msgspec.structs import replace

from bot.analysis import load_metrics
from bot.analysis.comparison import Change, Slice
from bot.analysis.intervals import (
    Estimate,
    Spread,
    direction_of,
    judged,
    judged_together,
    spread_of,
    unjudged,
)
from bot.analysis.load.estimates import Readings, error_estimate, fewest, level_estimate, value_of
from bot.analysis.load.window import Reading, WindowedRun
from bot.analysis.load_metrics import BY_KEY, ERROR_RATE, FEWEST_REQUESTS, P50, P95, P99
from bot.analysis.metrics import Metric
from bot.analysis.policy import Policy
from storage.model.load import LoadTotals

_FEWEST_FOR_A_STATE, _FEWEST_FOR_P99 = 20, 1000
_UNTESTED_KEPT = 10
# From this difference in error rate, failures can explain a difference in speed, significant or not.
_PLAINLY_FAILING = 0.05
_SIMILAR_MARGINS = 1.5


class _Speed(NamedTuple):
    estimate: Estimate | None
    credited: bool = True
    """False where the side that looks better fails more."""


class Pair:
    def __init__(
        self,
        base: Sequence[WindowedRun],
        cand: Sequence[WindowedRun],
        policy: Policy,
        candidates: int,
        reruns: Sequence[Sequence[LoadTotals]] = (),
    ) -> None:
        """`reruns` are earlier runs by configuration, each oldest first."""
        self.base, self.cand = base, cand
        self._policy, self._candidates, self._reruns = policy, candidates, reruns
        self.discounted: list[Metric] = []
        """The metrics that look better in the candidate, which fails more."""
        self.on_successes: list[Metric] = []

    def readings(self, request: str | None = None, *, successes: bool = False) -> tuple[Readings, Readings]:
        base, cand = (
            [one.reading(request, successes=successes) for one in s] for s in (self.base, self.cand)
        )
        return base, cand

    @cached_property
    def errors(self) -> Estimate | None:
        return error_estimate(*self.readings())

    @cached_property
    def error_change(self) -> Change:
        return self._judged(ERROR_RATE.under(self._policy), self.errors)

    @cached_property
    def failing(self) -> int:
        """1 if the candidate fails markedly more, -1 if the baseline does, else 0."""
        return _failing(self.errors)

    def changes(self) -> dict[str, Change]:
        found = {ERROR_RATE.key: self.error_change}
        for metric in (m.under(self._policy) for m in load_metrics.METRICS if m is not ERROR_RATE):
            estimate, credited = self._speed(metric, None, self.failing)
            change = self._judged(metric, estimate)
            if not credited and change.state not in (None, "equivalent", "unresolved"):
                self.discounted.append(metric)
            found[metric.key] = change if credited else _uncredited(change)
        return found

    def slices(self) -> tuple[Slice, ...]:
        return tuple(sorted([*self._requests(), *self._checks()], key=lambda one: one.order))

    def _judged(self, metric: Metric, estimate: Estimate | None) -> Change:
        base, cand = self.readings()
        if estimate is None:
            return Change(value_of(metric, base), value_of(metric, cand), items=fewest(base, cand))
        least = {P99.key: _FEWEST_FOR_P99, ERROR_RATE.key: 1}.get(metric.key, _FEWEST_FOR_A_STATE)
        if estimate.items < least:
            change = unjudged(metric, estimate)
        else:
            change = _past_rounding(metric, judged(metric, estimate, metric.alpha / self._candidates))
            change = replace(change, within_two_margins=estimate.inside(_SIMILAR_MARGINS * metric.margin))
        if not metric.votes and change.state == "suspected":
            change = replace(change, state="unresolved")
        if metric.unit == "percent":
            # Only a rate's interval is held within one.
            low, high = estimate.interval(0.05)
            change = replace(change, low=low, high=high)
        return change

    def _speed(self, metric: Metric, request: str | None, failing: int) -> _Speed:
        """Failures are often quick. Where the side with more of them looks better, they are left out."""
        spread = self._spread(metric, request)
        estimate = level_estimate(metric, *self.readings(request), spread)
        flattered = {1: "better", -1: "worse"}.get(failing)
        if estimate is None or direction_of(metric, estimate.value) != flattered:
            return _Speed(estimate)
        sampled = metric.relative and all(one.traffic.samples is not None for one in (*self.base, *self.cand))
        fair = level_estimate(metric, *self.readings(request, successes=True), spread) if sampled else None
        if fair and fair.items >= _FEWEST_FOR_A_STATE:
            slower = direction_of(metric, fair.value) == "worse" and abs(fair.value) >= metric.margin
            if failing < 0 or slower:
                self.on_successes += [metric] if request is None else []
                return _Speed(fair)
        errors = error_estimate(*self.readings(request))
        return _Speed(estimate, failing < 0 and not (errors and errors.value <= -_PLAINLY_FAILING))

    def _spread(self, metric: Metric, request: str | None) -> Spread | None:
        spreads = []
        for reruns in self._reruns if metric.relative else ():
            own = reruns if request is None else [one.by_request.get(request) for one in reruns]
            values = [value for one in own if one and (value := getattr(one, BY_KEY[metric.key].total))]
            spreads.append(spread_of([log(b / a) for a, b in pairwise(values)]))
        return max(filter(None, spreads), key=lambda spread: spread.runs, default=None)

    def _requests(self) -> Iterator[Slice]:
        counts = [one.counts for one in (*self.base, *self.cand)]
        shared = {name: min(own.get(name, 0) for own in counts) for name in counts[0]}
        names = sorted(filter(shared.get, shared), key=lambda name: (-shared[name], name))
        names = names[: sum(n >= FEWEST_REQUESTS for n in shared.values()) + _UNTESTED_KEPT]
        errors = {name: error_estimate(*self.readings(name)) for name in names}
        rate, latencies = ERROR_RATE.under(self._policy), [m.under(self._policy) for m in (P50, P95)]
        # A request that never failed cannot differ, so it does not raise the bar for those that did.
        failed = {name for name, one in errors.items() if one and (one.before or one.after)}
        for some in (failed, errors.keys() - failed):
            yield from self._family("request", [(name, rate, _Speed(errors[name])) for name in sorted(some)])
        yield from self._family(
            "request",
            [
                (name, metric, self._speed(metric, name, _failing(errors[name]) or max(self.failing, 0)))
                for name in names
                for metric in latencies
            ],
        )

    def _checks(self) -> Iterator[Slice]:
        """k6's, by the share that failed. They have no times, so they cover the whole run."""
        base, cand = (
            [{c.name: Reading(c.passes + c.fails, c.fails, {}) for c in one.traffic.checks} for one in side]
            for side in (self.base, self.cand)
        )
        names, rate = (
            [n for n in base[0] if all(n in own for own in (*base, *cand))],
            ERROR_RATE.under(self._policy),
        )
        estimates = [error_estimate([own[n] for own in base], [own[n] for own in cand]) for n in names]
        return self._family("check", [(n, rate, _Speed(e)) for n, e in zip(names, estimates, strict=True)])

    def _family(self, family: str, members: Sequence[tuple[str, Metric, _Speed]]) -> Iterator[Slice]:
        known = [(name, metric, one.estimate, one.credited) for name, metric, one in members if one.estimate]
        large = [(metric, estimate) for _, metric, estimate, _ in known if estimate.items >= FEWEST_REQUESTS]
        tested = iter(judged_together(large, self._candidates))
        for name, metric, estimate, credited in known:
            change = next(tested) if estimate.items >= FEWEST_REQUESTS else unjudged(metric, estimate)
            change = _past_rounding(metric, change)
            yield Slice(family, name, metric.key, change if credited else _uncredited(change))


def _failing(errors: Estimate | None) -> int:
    if errors is None:
        return 0
    size = abs(errors.value)
    marked = size >= _PLAINLY_FAILING or (size >= ERROR_RATE.margin and errors.p_value < 0.05)
    return (1 if errors.value > 0 else -1) if marked else 0


def _uncredited(change: Change) -> Change:
    state = change.state if change.state in ("equivalent", "unresolved") else None
    return replace(change, state=state, direction="none", past_margin=False)


def _past_rounding(metric: Metric, change: Change) -> Change:
    """Most tools record whole milliseconds, so 2 ms against 3 ms may be no difference at all."""
    before, after = float(change.baseline or 0), float(change.candidate or 0)
    one_tick = metric.unit == "ms" and before.is_integer() and after.is_integer() and abs(after - before) == 1
    if one_tick and change.state not in (None, "equivalent"):
        return replace(change, state="unresolved", past_margin=False)
    return change
