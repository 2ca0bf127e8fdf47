"""Compares evaluation runs."""

import heapq
from collections.abc import Sequence

import numpy as np

from bot.analysis.audit import CAPS_CONFIDENCE, audit
from bot.analysis.comparison import Candidate, Change, CheckMoves, Comparison, ConfigChange
from bot.analysis.entries import Entries
from bot.analysis.intervals import mean_change, rate_change
from bot.analysis.item_index import ItemIndex
from bot.analysis.labels import labels_for
from bot.analysis.matching import Items, Pairing
from bot.analysis.measures import COST, DURATION, ERROR_RATE, PASS_RATE, ROUNDING
from bot.analysis.verdict import decide
from storage.columns import Columns
from storage.errors import UnusableError
from storage.runs import Run
from storage.text import as_text, shorten

_NAMED = 5


def compare(runs: Sequence[Run], columns: Sequence[Columns]) -> Comparison:
    base, pairings = _paired(columns)
    labels = labels_for(runs)
    candidates = []
    for index, pairing in enumerate(pairings, 1):
        if not pairing.size:
            raise _nothing_shared(labels[0], labels[index], pairing)
        candidates.append(_candidate(index, runs[0], runs[index], pairing, len(pairings)))
    warnings = audit(runs, labels, candidates)
    capped = any(warning.code in CAPS_CONFIDENCE for warning in warnings)
    verdict, confidence = decide(candidates, capped=capped) if candidates else (None, None)
    return Comparison(
        runs=tuple(runs),
        labels=labels,
        verdict=verdict,
        confidence=confidence,
        candidates=tuple(candidates),
        warnings=warnings,
        item_counts=Entries(base, pairings).counts(),
    )


def index_items(columns: Sequence[Columns]) -> ItemIndex:
    return Entries(*_paired(columns)).index()


def _paired(columns: Sequence[Columns]) -> tuple[Items, list[Pairing]]:
    base = Items(columns[0])
    return base, [Pairing(base, Items(other)) for other in columns[1:]]


def _nothing_shared(base: str, cand: str, pairing: Pairing) -> UnusableError:
    def sample(label: str, items: Items) -> str:
        return (
            f"{label} has ids like “{shorten(min(items.ids), 40)}”" if items.ids else f"{label} has no items"
        )

    return UnusableError(
        "no_shared_items",
        f"{base} and {cand} have no item in common: {sample(base, pairing.base)}, and "
        f"{sample(cand, pairing.cand)}. Items are matched by id, then by input. Choose runs of one dataset.",
    )


def _candidate(index: int, baseline: Run, run: Run, pairing: Pairing, candidates: int) -> Candidate:
    base, cand, a, b = pairing.base, pairing.cand, pairing.in_base, pairing.in_cand
    judged = bool(np.any(pairing.judged))
    worse = np.flatnonzero(pairing.got_worse)
    keys = (-pairing.severity[:, worse].T).tolist()
    worst = heapq.nsmallest(_NAMED, zip(keys, (base.ids[index] for index in a[worse]), strict=True))
    pass_rate = _pass_rate(pairing, candidates)
    return Candidate(
        run=index,
        matched=pairing.size,
        only_in_baseline=len(base.ids) - pairing.size,
        only_in_candidate=len(cand.ids) - pairing.size,
        matched_by_input=pairing.by_input,
        inputs_changed=int(np.sum(pairing.input_changed)),
        regressed=int(np.sum(pairing.regressed)) if judged else None,
        improved=int(np.sum(pairing.improved)) if judged else None,
        got_worse=int(np.sum(pairing.got_worse)),
        regressed_by_error=int(np.sum(pairing.regressed & pairing.new_error)),
        regressed_flaky=int(np.sum(pairing.regressed & pairing.flaky)),
        new_errors=int(np.sum(pairing.new_error)),
        shared_checks=len(pairing.checks.pair),
        checks_in_one_run=pairing.checks_in_one_run,
        not_in_pass_rate=int(np.sum(pairing.answered)) - pass_rate.items,
        worst_items=tuple(shorten(item_id, 60) for _, item_id in worst),
        check_moves=_check_moves(pairing),
        config_changes=_config_changes(baseline, run),
        metrics={
            PASS_RATE.key: pass_rate,
            ERROR_RATE.key: rate_change(
                ERROR_RATE, base.error_share[a], cand.error_share[b], pairing.size, candidates
            ),
            COST.key: mean_change(COST, base.cost[a], cand.cost[b], candidates),
            DURATION.key: mean_change(DURATION, base.duration[a], cand.duration[b], candidates),
        },
    )


def _pass_rate(pairing: Pairing, candidates: int) -> Change:
    """On the checks scored in both runs; where there are none, on the items' own verdicts."""
    checks = pairing.checks
    if len(checks.pair):
        _, item = np.unique(checks.pair, return_inverse=True)
        base, cand = (np.bincount(item, side).astype(np.float64) for side in (checks.base, checks.cand))
        return rate_change(PASS_RATE, base, cand, len(checks.pair), candidates)
    base, cand = pairing.base.pass_share[pairing.in_base], pairing.cand.pass_share[pairing.in_cand]
    known = ~np.isnan(base) & ~np.isnan(cand)
    return rate_change(PASS_RATE, base[known], cand[known], int(np.sum(known)), candidates)


def _check_moves(pairing: Pairing) -> tuple[CheckMoves, ...]:
    """The checks that moved most on balance."""
    checks, names = pairing.checks, pairing.base.columns.check_names
    lost = np.bincount(checks.name[checks.cand < checks.base - ROUNDING], minlength=len(names))
    gained = np.bincount(checks.name[checks.cand > checks.base + ROUNDING], minlength=len(names))
    moves = [
        CheckMoves(shorten(names[i], 40), int(lost[i]), int(gained[i])) for i in np.flatnonzero(lost + gained)
    ]
    return tuple(heapq.nsmallest(_NAMED, moves, key=lambda m: (-abs(m.lost - m.gained), -m.lost, m.name)))


def _config_changes(baseline: Run, run: Run) -> tuple[ConfigChange, ...]:
    # Compared as text, because a value given as a flag is text where the same value in a file is a number.
    return tuple(
        ConfigChange(key, baseline.config.get(key), run.config.get(key))
        for key in sorted(baseline.config.keys() | run.config.keys())
        if as_text(baseline.config.get(key)) != as_text(run.config.get(key))
    )
