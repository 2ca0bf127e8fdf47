"""What two load runs' totals say of whether they are runs of one test, under one load."""

import math
from collections.abc import Mapping

from storage.model.load import LoadTotals

_SHORT, _SAME_WORK = 0.8, 0.9


def same_test(one: LoadTotals, other: LoadTotals) -> bool:
    """Most of each run's requests have a name that the other has. A summary may name none, or a few."""
    ours, theirs = shares(one), shares(other)
    if not ours or not theirs:
        return not (one.by_request and other.by_request) or not one.by_request.keys().isdisjoint(
            other.by_request
        )
    shared = ours.keys() & theirs.keys()
    return all(math.fsum(side[name] for name in shared) >= 0.5 for side in (ours, theirs))


def far_shorter(one: LoadTotals, other: LoadTotals) -> bool:
    """A run that did the same work in less time is faster, and has not stopped early."""
    if not one.duration_s or not other.duration_s:
        return False
    less_work = (one.requests or 0) < _SAME_WORK * (other.requests or 0)
    return one.duration_s < _SHORT * other.duration_s and less_work


def shares(totals: LoadTotals) -> dict[str, float]:
    """Empty unless the named requests make up the run."""
    counts = {name: one.requests for name, one in totals.by_request.items() if one.requests}
    total = sum(counts.values())
    return {name: n / total for name, n in counts.items()} if total >= 0.9 * (totals.requests or 1) else {}


def mix_difference(ours: Mapping[str, int], theirs: Mapping[str, int]) -> float:
    """The share of requests that went to other names, beyond what chance explains."""
    a, b = sum(ours.values()), sum(theirs.values())
    if not a or not b:
        return 0.0
    excess = []
    for name in ours.keys() | theirs.keys():
        x, y = ours.get(name, 0), theirs.get(name, 0)
        chance = 2 * math.sqrt((x + y) / (a + b) * (1 / a + 1 / b))
        excess.append(max(abs(x / a - y / b) - chance, 0))
    return math.fsum(excess) / 2
