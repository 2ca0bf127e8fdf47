"""Lists a comparison's requests, worst first, with their outcome in each run."""

from collections.abc import Callable
from typing import NamedTuple

from bot.analysis.comparison import Change, Comparison
from bot.analysis.load.words import MOVES
from bot.analysis.load_metrics import ERROR_RATE
from storage.model.load import LoadTotals


class Outcome(NamedTuple):
    """One request in one run."""

    totals: LoadTotals | None
    changes: dict[str, Change]
    """The changes against the baseline, by metric key."""
    new_error: bool
    unmatched: bool

    def moved(self, direction: str, *, errors: bool) -> bool:
        """Tell whether the error rate (if `errors`) or else a response time changed in this direction."""
        return any(
            change.state == "changed" and change.direction == direction and (key == ERROR_RATE.key) == errors
            for key, change in self.changes.items()
        )

    @property
    def words(self) -> list[str]:
        """Return short phrases for how the request changed, bad news first."""
        words = [word for (way, errors), (_, word) in MOVES.items() if self.moved(way, errors=errors)]
        if self.new_error and not self.moved("worse", errors=True):
            return ["new error", *words]
        return words


class Request(NamedTuple):
    name: str
    outcomes: list[Outcome]


class Filter(NamedTuple):
    label: str
    holds: Callable[[Outcome], bool]


# The buttons of posted messages hold these keys, so they must not change.
FILTERS = {
    "worse": Filter("Got worse", lambda o: o.moved("worse", errors=True) or o.moved("worse", errors=False)),
    "slower": Filter("Slower", lambda o: o.moved("worse", errors=False)),
    "improved": Filter(
        "Improved", lambda o: o.moved("better", errors=True) or o.moved("better", errors=False)
    ),
    "failed": Filter("With errors", lambda o: bool(o.totals and o.totals.errors)),
    "new_error": Filter("New errors", lambda o: o.new_error),
    "unmatched": Filter("Unmatched", lambda o: o.unmatched),
    "all": Filter("All requests", lambda _: True),
}


def requests_of(comparison: Comparison) -> list[Request]:
    """Return the requests, worst first.

    Buttons hold positions in this list, so the order must not change for a stored comparison.
    """
    totals = [run.totals.load.by_request if run.totals.load else {} for run in comparison.runs]
    changes: dict[tuple[int, str], dict[str, Change]] = {}
    with_new_errors = set()
    for candidate in comparison.candidates:
        for one in candidate.slices:
            if one.family == "request":
                changes.setdefault((candidate.run, one.name), {})[one.metric] = one.change
        with_new_errors |= {
            (candidate.run, name) for group in candidate.error_kinds for name in group.by_request
        }

    def request(name: str) -> Request:
        outcomes = [
            Outcome(
                by_name.get(name),
                changes.get((run, name), {}),
                (run, name) in with_new_errors,
                (name in by_name) != (name in totals[0]),
            )
            for run, by_name in enumerate(totals)
        ]
        return Request(name, outcomes)

    return sorted(map(request, {name for by_name in totals for name in by_name}), key=_worst_first)


def fits(request: Request, key: str, run: int | None = None) -> bool:
    """Tell whether the request passes a filter in the given candidate, or else in any run."""
    return any(map(FILTERS[key].holds, [request.outcomes[run]] if run else request.outcomes))


def counts(requests: list[Request]) -> dict[str, int]:
    """Return the number of requests that each filter selects."""
    return {key: sum(fits(request, key) for request in requests) for key in FILTERS}


def _worst_first(request: Request) -> tuple[float, float, bool, float, float, float, str]:
    changes = [(key == ERROR_RATE.key, c) for one in request.outcomes for key, c in one.changes.items()]

    def rise(errors: bool, *states: str) -> float:
        return max((c.change or 0 for rate, c in changes if rate == errors and c.state in states), default=0)

    totals = [one.totals for one in request.outcomes if one.totals]
    return (
        -max(rise(True, "changed"), 0),
        -max(rise(False, "changed"), 0),
        not any(one.new_error for one in request.outcomes),
        -max(one.error_rate or 0 for one in totals),
        -rise(False, "changed", "small_shift", "equivalent", "unresolved"),
        -max(one.p95_ms or 0 for one in totals),
        request.name,
    )
