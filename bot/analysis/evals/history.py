"""Learns from earlier runs of one configuration which items are flaky, and how much figures drift."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import compress, pairwise
from typing import NamedTuple

import numpy as np

from bot.analysis.evals.matching import Items, Pairing
from bot.analysis.intervals import LearnedDrift, learn_drift
from bot.analysis.metrics import MEAN_METRICS
from storage.model.columns import Columns
from storage.model.runs import Run


class History(NamedTuple):
    flaky: frozenset[str] = frozenset()
    drifts: dict[str, LearnedDrift] = {}  # noqa: RUF012
    flaky_by_one_side: frozenset[str] = frozenset()
    """The items that count as flaky only because of a compared run's results.

    The other side's odd results had no such chance to be labelled flaky.
    """


def learn(earlier: Sequence[tuple[Run, Columns]], compared: Sequence[Run] = ()) -> History:
    """Learn flakiness and drift. `earlier` is oldest first, and may include one of the `compared` runs."""
    flaky: set[str] = set()
    flaky_independently: set[str] = set()
    drifts: dict[str, LearnedDrift] = {}
    for setting in dict.fromkeys(run.config_key for run, _ in earlier):
        reruns = [(run, Items(columns)) for run, columns in earlier if run.config_key == setting]
        steps = [
            (a.commit == b.commit, Pairing(before, after)) for (a, before), (b, after) in pairwise(reruns)
        ]
        flaky.update(_flaky(steps))
        independent = [a not in compared and b not in compared for (a, _), (b, _) in pairwise(reruns)]
        flaky_independently.update(_flaky(list(compress(steps, independent))))
        for key in (metric.key for metric in MEAN_METRICS):
            drift = learn_drift([step for _, pairing in steps for step in _log_step(pairing, key)])
            if drift and drift.runs >= drifts.get(key, drift).runs:
                drifts[key] = drift
    return History(frozenset(flaky), drifts, frozenset(flaky - flaky_independently))


def _flaky(steps: Sequence[tuple[bool, Pairing]]) -> Iterator[str]:
    """Yield the ids of items that flipped between runs of one commit, or twice across commits.

    Across commits, a single flip may be a real change.
    """
    flips: Counter[str] = Counter()
    for same_commit, pairing in steps:
        flipped = (pairing.regressed | pairing.improved) & ~pairing.input_changed
        # An outage says nothing about the items that it hit.
        flipped &= ~pairing.new_error & ~pairing.error_gone
        ids = list(map(pairing.cand.ids.__getitem__, pairing.in_cand[flipped].tolist()))
        for _ in range(2 if same_commit else 1):
            flips.update(ids)
    return (item_id for item_id, weight in flips.items() if weight >= 2)


def _log_step(pairing: Pairing, key: str) -> Iterator[float]:
    """Yield the log ratio of a figure between two runs, unless it is zero or unknown in either."""
    before, after = pairing.base.means[key][pairing.in_base], pairing.cand.means[key][pairing.in_cand]
    known = ~np.isnan(before) & ~np.isnan(after)
    if min(before[known].sum(), after[known].sum()) > 1e-30:
        yield float(np.log(after[known].sum() / before[known].sum()))
