"""What earlier runs of one configuration show: the items that flip by chance, and how far figures drift."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import compress, pairwise
from typing import NamedTuple

import numpy as np

from bot.analysis.evals.matching import Items, Pairing
from bot.analysis.intervals import Spread, spread_of
from bot.analysis.metrics import MEAN_METRICS
from storage.model.columns import Columns
from storage.model.runs import Run


class History(NamedTuple):
    flaky: frozenset[str] = frozenset()
    spreads: dict[str, Spread] = {}  # noqa: RUF012
    flaky_by_one_side: frozenset[str] = frozenset()
    """Those that are flaky only for what a compared run did.

    The other side's odd results got no such label.
    """


def learn(earlier: Sequence[tuple[Run, Columns]], compared: Sequence[Run] = ()) -> History:
    """`earlier` is oldest first, and may hold one of the `compared` runs."""
    flaky: set[str] = set()
    flaky_apart: set[str] = set()
    spreads: dict[str, Spread] = {}
    for setting in dict.fromkeys(run.setting for run, _ in earlier):
        reruns = [(run, Items(columns)) for run, columns in earlier if run.setting == setting]
        steps = [(a.commit == b.commit, Pairing(ours, theirs)) for (a, ours), (b, theirs) in pairwise(reruns)]
        flaky.update(_flaky(steps))
        apart = [a not in compared and b not in compared for (a, _), (b, _) in pairwise(reruns)]
        flaky_apart.update(_flaky(list(compress(steps, apart))))
        for key in (metric.key for metric in MEAN_METRICS):
            spread = spread_of([step for _, pairing in steps for step in _log_step(pairing, key)])
            if spread and spread.runs >= spreads.get(key, spread).runs:
                spreads[key] = spread
    return History(frozenset(flaky), spreads, frozenset(flaky - flaky_apart))


def _flaky(steps: Sequence[tuple[bool, Pairing]]) -> Iterator[str]:
    """Across commits one flip may be a real change, so there an item has to flip back as well."""
    flips: Counter[str] = Counter()
    for same_commit, pairing in steps:
        flipped = (pairing.regressed | pairing.improved) & ~pairing.input_changed
        # An outage says nothing about the items that it hit.
        flipped &= ~pairing.new_error & ~pairing.error_gone
        ids = list(map(pairing.cand.ids.__getitem__, pairing.in_cand[flipped].tolist()))
        flips.update(ids * (2 if same_commit else 1))
    return (item_id for item_id, weight in flips.items() if weight >= 2)


def _log_step(pairing: Pairing, key: str) -> Iterator[float]:
    before, after = pairing.base.means[key][pairing.in_base], pairing.cand.means[key][pairing.in_cand]
    known = ~np.isnan(before) & ~np.isnan(after)
    if min(before[known].sum(), after[known].sum()) > 1e-30:
        yield float(np.log(after[known].sum() / before[known].sum()))
