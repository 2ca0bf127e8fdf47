"""Compares evaluation runs."""

import heapq
from collections.abc import Sequence
from itertools import combinations

import numpy as np
from msgspec.structs import replace

from bot.analysis.audit import config_changes
from bot.analysis.comparison import Candidate, CheckMoves, Comparison
from bot.analysis.evals import history
from bot.analysis.evals.audit import CAPS_CONFIDENCE, audit
from bot.analysis.evals.critical import Critical
from bot.analysis.evals.index_builder import Entries
from bot.analysis.evals.item_index import ItemIndex
from bot.analysis.evals.matching import Items, Pairing
from bot.analysis.evals.pooling import pool
from bot.analysis.evals.quality import Quality
from bot.analysis.evals.signals import signals_of
from bot.analysis.intervals import mean_change
from bot.analysis.metrics import MEAN_METRICS, PASS_RATE, SCORE
from bot.analysis.policy import Policy
from bot.analysis.run_names import labels_for
from bot.analysis.verdict import decide
from storage.errors import UnusableError
from storage.model.columns import Columns
from storage.model.runs import Run
from storage.text import shorten

Side = Sequence[tuple[Run, Columns]]
"""One run, or reruns to be pooled."""

_MAX_NAMED = 5


class Analysis:
    def __init__(self, sides: Sequence[Side], policy: Policy, earlier: Side = ()) -> None:
        """Pool and pair the sides. `earlier` are runs to learn flakiness and drift from, oldest first."""
        self._sides, self._policy, self._earlier = sides, policy, earlier
        self._history = history.learn(earlier, [run for side in sides for run, _ in side])
        pooled = [pool(side) for side in sides]
        self._runs = tuple(run for run, _ in pooled)
        self._labels = labels_for(self._runs)
        self._items = [Items(columns, self._history.flaky) for _, columns in pooled]
        self._pairings = [Pairing(self._items[0], other, policy) for other in self._items[1:]]
        self._critical = [Critical(pairing) for pairing in self._pairings]

    def comparison(self) -> Comparison:
        candidates = self._with_beaten_by([self._candidate(run) for run in range(1, len(self._runs))])
        warnings = audit(self._runs, self._labels, candidates)
        capped = any(warning.code in CAPS_CONFIDENCE for warning in warnings)
        verdict, confidence = decide(candidates, capped=capped) if candidates else (None, None)
        members = tuple(tuple(run for run, _ in side) for side in self._sides)
        return Comparison(
            runs=self._runs,
            labels=self._labels,
            verdict=verdict,
            confidence=confidence,
            candidates=tuple(candidates),
            warnings=warnings,
            item_counts=self._entries().counts(),
            policy=self._policy,
            pooled=members if any(len(side) > 1 for side in members) else (),
            history=tuple(run.id for run, _ in self._earlier if run.id),
        )

    def index(self) -> ItemIndex:
        return self._entries().index()

    def _entries(self) -> Entries:
        return Entries(self._items[0], self._pairings, [critical.failing for critical in self._critical])

    def _candidate(self, run: int) -> Candidate:
        pairing, critical, label = self._pairings[run - 1], self._critical[run - 1], self._labels[run]
        if not pairing.size:
            raise _no_shared_items_error(self._labels[0], label, pairing)
        base, cand, in_base, in_cand = pairing.base, pairing.cand, pairing.in_base, pairing.in_cand
        has_verdicts = bool(np.any(pairing.has_verdicts))
        quality = Quality(pairing, len(self._pairings))
        changes, slices = quality.changes(), quality.slices()
        reruns = len(self._sides[0]), len(self._sides[run])
        means = {
            metric.key: mean_change(
                metric.with_policy(self._policy),
                base.means[metric.key][in_base],
                cand.means[metric.key][in_cand],
                metric.alpha / len(self._pairings),
                reruns,
                self._history.drifts.get(metric.key),
            )
            for metric in MEAN_METRICS
        }
        covered = changes[PASS_RATE.key].items or max(
            (change.items for key, change in changes.items() if key.startswith(SCORE)), default=0
        )
        base_checks, cand_checks = (set(side.columns.check_names) for side in (base, cand))
        return Candidate(
            run=run,
            matched=pairing.size,
            only_in_baseline=len(base.ids) - pairing.size,
            only_in_candidate=len(cand.ids) - pairing.size,
            matched_by_input=pairing.by_input,
            inputs_changed=int(np.sum(pairing.input_changed)),
            regressed=int(np.sum(pairing.regressed)) if has_verdicts else None,
            improved=int(np.sum(pairing.improved)) if has_verdicts else None,
            got_worse=int(np.sum(pairing.got_worse)),
            got_better=int(np.sum(pairing.got_better)),
            flaky=int(np.sum(pairing.flaky)),
            regressed_by_error=int(np.sum(pairing.regressed & pairing.new_error)),
            regressed_flaky=int(np.sum(pairing.regressed & pairing.flaky)),
            new_errors=int(np.sum(pairing.new_error)),
            shared_checks=len(pairing.checks.pair),
            checks_in_one_run=pairing.checks_in_one_run,
            checks_dropped=_first_names(sorted(base_checks - cand_checks)),
            checks_added=_first_names(sorted(cand_checks - base_checks)),
            thresholds_changed=_first_names(pairing.thresholds_changed),
            newly_unscored=pairing.newly_unscored,
            not_in_pass_rate=int(np.sum(pairing.answered)) - covered,
            worst_items=_worst_items(pairing, critical),
            check_moves=_check_moves(pairing),
            config_changes=config_changes(self._runs[0], self._runs[run]),
            metrics=changes | means,
            slices=slices,
            signals=signals_of(label, pairing, critical, changes, slices, self._history.flaky_by_one_side),
            unverified=tuple(critical.unverified(label)),
        )

    def _with_beaten_by(self, candidates: list[Candidate]) -> list[Candidate]:
        """Fill in `beaten_by` by comparing the candidates with each other.

        Two candidates can each be no worse than the baseline while one is worse than the other.
        """
        beaten_by: dict[int, list[int]] = {candidate.run: [] for candidate in candidates}
        for first, second in combinations(beaten_by, 2):
            pairing = Pairing(self._items[first], self._items[second], self._policy)
            changes = Quality(pairing, len(candidates)).changes().values()
            moved = {change.direction for change in changes if change.state == "changed"}
            if moved == {"better"}:
                beaten_by[first].append(second)
            elif moved == {"worse"}:
                beaten_by[second].append(first)
        return [replace(candidate, beaten_by=tuple(beaten_by[candidate.run])) for candidate in candidates]


def _no_shared_items_error(base: str, cand: str, pairing: Pairing) -> UnusableError:
    def sample(label: str, items: Items) -> str:
        return (
            f"{label} has ids like “{shorten(min(items.ids), 40)}”" if items.ids else f"{label} has no items"
        )

    return UnusableError(
        "no_shared_items",
        f"{base} and {cand} have no item in common: {sample(base, pairing.base)}, and "
        f"{sample(cand, pairing.cand)}. Items are matched by id, then by input. Choose runs of one dataset.",
    )


def _first_names(names: Sequence[str]) -> tuple[str, ...]:
    """Return the first few names, plus one to show that there are more."""
    return tuple(shorten(name, 40) for name in names[: _MAX_NAMED + 1])


def _worst_items(pairing: Pairing, critical: Critical) -> tuple[str, ...]:
    """Return the ids of the few items that got worse most, critical failures first."""
    worse = np.flatnonzero(pairing.got_worse)
    keys = (-np.vstack([critical.failing[pairing.in_cand], pairing.severity])[:, worse].T).tolist()
    ids = (pairing.base.ids[index] for index in pairing.in_base[worse])
    return tuple(
        shorten(item_id, 60) for _, item_id in heapq.nsmallest(_MAX_NAMED, zip(keys, ids, strict=True))
    )


def _check_moves(pairing: Pairing) -> tuple[CheckMoves, ...]:
    """Return the checks with the largest net change."""
    cells, names = pairing.moves, pairing.check_names
    lost, gained = (
        np.bincount(cells.name[side > 0], minlength=len(names)) for side in (cells.base, cells.cand)
    )
    moves = [
        CheckMoves(shorten(names[i], 40), int(lost[i]), int(gained[i])) for i in np.flatnonzero(lost + gained)
    ]
    return tuple(heapq.nsmallest(_MAX_NAMED, moves, key=lambda m: (-abs(m.lost - m.gained), -m.lost, m.name)))
