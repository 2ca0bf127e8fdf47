"""Compares load runs."""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

from msgspec.structs import replace

from bot.analysis import audit as shared_audit
from bot.analysis.comparison import Candidate, Comparison
from bot.analysis.drift import reruns_of
from bot.analysis.figures import format_value
from bot.analysis.load import audit, requests
from bot.analysis.load.critical import critical
from bot.analysis.load.intervals import narrowed
from bot.analysis.load.pair import Pair
from bot.analysis.load.pooling import pool, side_of
from bot.analysis.load.signals import new_error_kinds, signals_of
from bot.analysis.load.similarity import ended_early, same_test
from bot.analysis.load.timeline import edges_for
from bot.analysis.load.totals import load_of
from bot.analysis.load.window import Window, WindowedRun, can_cut, with_own_ramps
from bot.analysis.load_metrics import METRICS
from bot.analysis.policy import Policy
from bot.analysis.run_names import labels_for
from bot.analysis.settings import config_changes
from bot.analysis.verdict import decide
from storage.model.exemptions import NO_EXEMPTIONS, Exemptions, WorseItems
from storage.model.load import LoadTotals, Traffic
from storage.model.runs import Notice, Run
from storage.text import listing

Side = Sequence[tuple[Run, Traffic]]
"""One run, or reruns to be pooled."""

_KINDS_KEPT = 20
_CODES_NAMING_RUNS = ("unlike_load", "unknown_figures", "both_failing", "lost_checks", "critical_unverified")
_VOTING = {metric.key for metric in METRICS if metric.votes}


class _Member(NamedTuple):
    """One individual run of a side."""

    traffic: Traffic
    totals: LoadTotals
    stopped: bool


def steady_window(traffic: Traffic, policy: Policy, *, stopped: bool = False) -> Window:
    """Return the steady phase: the run without its ramps.

    A run that stopped early or is shorter has no ramp-down, unless it declares one itself.
    """
    ramp_down_s = traffic.ramp_down_s if stopped else policy.ramp_down_s
    return policy.ramp_up_s, (traffic.duration_s or 0) - ramp_down_s


class Analysis:
    def __init__(
        self,
        sides: Sequence[Side],
        policy: Policy,
        earlier: Sequence[Run] = (),
        history: Side = (),
        exemptions: Exemptions = NO_EXEMPTIONS,
    ) -> None:
        """Pool the sides.

        `earlier` are runs to learn drift from, whose totals are enough, and `history` those that the tests
        pool with the baseline. Both are oldest first.
        """
        self._runs_by_side = tuple(tuple(run for run, _ in side) for side in sides)
        self._policy, self._earlier, self._history = policy, earlier, history
        self._members, self._accepted = sides, exemptions.accepted
        self._runs = tuple(map(pool, self._runs_by_side))
        self._labels = labels_for(self._runs)
        all_totals = [load_of(run) for side in self._runs_by_side for run in side]
        edges = edges_for(
            0,
            max(one.duration_s or 0 for one in all_totals) or 1,
            min(one.throughput_rps or 0 for one in all_totals),
            whole_seconds=not all(one.exact for one in all_totals),
        )
        everyone = [run for side in self._runs_by_side for run in side]
        self._sides = tuple(
            side_of(
                [traffic for _, traffic in side],
                edges,
                short=any(ended_early(run, [*own, *self._runs_by_side[0]] if n else everyone) for run in own),
            )
            for n, (side, own) in enumerate(zip(sides, self._runs_by_side, strict=True))
        )
        self._windowed_runs: dict[tuple[int, Window | None], WindowedRun] = {}

    def comparison(self) -> Comparison:
        runs = range(1, len(self._runs))
        compared = [self._candidate(run, 1) for run in runs]
        candidates = self._with_beaten_by([candidate for candidate, _ in compared])
        together = [self._candidate(run, len(runs))[0] for run in runs] if len(runs) > 1 else candidates
        warnings = self._warnings(candidates, [notices for _, notices in compared])
        capped = any(warning.code in audit.CAPS_CONFIDENCE for warning in warnings)
        verdict, confidence = (
            decide(list(map(_voting, together)), capped=capped) if candidates else (None, None)
        )
        comparison = Comparison(
            kind="load",
            runs=self._runs,
            labels=self._labels,
            verdict=verdict,
            confidence=confidence,
            candidates=tuple(candidates),
            warnings=warnings,
            policy=self._policy,
            pooled=self._runs_by_side if any(len(side) > 1 for side in self._runs_by_side) else (),
            history=tuple(run.id for run in self._earlier if run.id),
            load=self._sides,
            baseline_history=tuple(run.id for run, _ in self._history if run.id),
            exemptions=Exemptions(self._accepted),
        )
        return replace(comparison, item_counts=requests.counts(requests.requests_of(comparison)))

    def index(self) -> None:
        """Return None, since requests are listed from the comparison itself."""

    def worse_items(self) -> WorseItems:
        return WorseItems()

    def _pair(self, first: int, second: int, among: int) -> tuple[Pair, list[Notice]]:
        """Pair two sides over their steady phase, up to the end of any run that is shorter."""
        base, cand = self._members[first], self._members[second]
        compared = [run for run, _ in (*base, *cand)]
        members = [
            _Member(traffic, load_of(run), ended_early(run, compared)) for run, traffic in (*base, *cand)
        ]
        windows, notices = _windows(members, self._policy)
        windowed = [self._windowed(one, window) for one, window in zip(members, windows, strict=True)]
        history = [
            self._windowed(_Member(traffic, load_of(run), stopped=False), windows[0])
            for run, traffic in (self._history if first == 0 else ())
            if windows[0] is None or can_cut(traffic, windows[0][0])
        ]
        alike = [(run, load_of(run)) for run in self._earlier if same_test(load_of(run), members[0].totals)]
        reruns = [[totals for _, totals in series] for series in reruns_of(compared, alike)]
        reruns.append([one.totals for one in (*history, windowed[0])])
        return Pair(
            windowed[: len(base)], windowed[len(base) :], self._policy, among, reruns, history
        ), notices

    def _windowed(self, member: _Member, window: Window | None) -> WindowedRun:
        """Return the run's window. Its readings are slow to compute, so the pairs share it."""
        return self._windowed_runs.setdefault(
            (id(member.traffic), window), WindowedRun(member.traffic, member.totals, window)
        )

    def _candidate(self, run: int, among: int) -> tuple[Candidate, list[Notice]]:
        """Judge a candidate, with significance levels divided `among` this many."""
        (pair, notices), label = self._pair(0, run, among), self._labels[run]
        changes, sides = pair.changes(), (self._sides[0], self._sides[run])
        slices = pair.slices(changes)
        failure, unverified = critical(label, pair, slices, self._policy)
        signals = [*signals_of(label, pair, sides, changes, slices), *failure]
        notices += audit.pair_notices(pair, self._labels[0], label)
        gaps = [notice.text for notice in notices if notice.code in audit.GAPS]
        notices += [Notice("critical_unverified", text) for text in unverified]
        base, cand = load_of(self._runs[0]), load_of(self._runs[run])
        # A summary may count errors without saying what they were.
        known = sides[0].errors or base.errors == 0
        until_s = (
            (base.duration_s or 0)
            if ended_early(self._runs_by_side[0][0], self._runs_by_side[run])
            else math.inf
        )
        kinds = new_error_kinds(*sides, until_s) if known else ()
        worse, better = (
            list(
                dict.fromkeys(
                    s.name for s in slices if s.family == "request" and s.change.is_(way, "changed")
                )
            )
            for way in ("worse", "better")
        )
        matched = len(base.by_request.keys() & cand.by_request.keys())
        candidate = Candidate(
            run=run,
            matched=matched,
            only_in_baseline=len(base.by_request) - matched,
            only_in_candidate=len(cand.by_request) - matched,
            regressed=None,
            improved=None,
            got_worse=len(worse),
            got_better=len(better),
            new_errors=sum(group.count for group in kinds),
            worst_items=tuple(worse[:5]),
            config_changes=config_changes(self._runs[0], self._runs[run]),
            metrics=changes,
            slices=slices,
            signals=tuple(sorted(signals, key=lambda one: (not one.fails, one.direction != "worse"))),
            unverified=(*gaps, *unverified),
            error_kinds=kinds[:_KINDS_KEPT],
            window_s=(pair.cand[0].start_s, pair.cand[0].end_s) if pair.cand[0].is_cut else None,
        )
        return candidate, [*notices, *shared_audit.several_settings_notices(candidate)]

    def _with_beaten_by(self, candidates: list[Candidate]) -> list[Candidate]:
        """Fill in `beaten_by` by comparing the candidates' error rates with each other.

        Both may fail less than the baseline while one is faster only because it fails more.
        """
        beaten_by: dict[int, list[int]] = {candidate.run: [] for candidate in candidates}
        for first, second in combinations(beaten_by, 2):
            if failing := self._pair(first, second, len(candidates))[0].failing:
                loser, winner = (second, first) if failing > 0 else (first, second)
                beaten_by[loser].append(winner)
        return [replace(candidate, beaten_by=tuple(beaten_by[candidate.run])) for candidate in candidates]

    def _warnings(
        self, candidates: Sequence[Candidate], by_candidate: Sequence[list[Notice]]
    ) -> tuple[Notice, ...]:
        """Return all warnings, those that cap the confidence first.

        One that all candidates share appears once.
        """
        notices = list(shared_audit.scope(self._runs))
        for one in dict.fromkeys(notice for theirs in by_candidate for notice in theirs):
            labels = [
                label for label, theirs in zip(self._labels[1:], by_candidate, strict=True) if one in theirs
            ]
            named = len(labels) == len(by_candidate) or one.code in _CODES_NAMING_RUNS
            notices.append(one if named else replace(one, text=f"{listing(labels)}: {one.text}"))
        notices += shared_audit.run_notices(self._runs, self._labels)
        notices += audit.side_notices(self._runs, self._labels, self._sides)
        notices += shared_audit.drift(candidates, METRICS)
        return tuple(sorted(dict.fromkeys(notices), key=lambda one: one.code not in audit.CAPS_CONFIDENCE))


def _windows(members: Sequence[_Member], policy: Policy) -> tuple[Sequence[Window | None], list[Notice]]:
    """Return the window to compare in each run (None for the whole run), and notices that explain it."""
    whole, traffics = [None] * len(members), [one.traffic for one in members]
    widest = with_own_ramps(policy, traffics)
    # A run that stopped during the ramp-up is compared with the others' ramp-up.
    if all(steady_window(one.traffic, widest, stopped=one.stopped)[1] > widest.ramp_up_s for one in members):
        policy = widest
    stopped, ramps = any(one.stopped for one in members), bool(policy.ramp_up_s or policy.ramp_down_s)
    if not stopped and not ramps:
        return whole, []
    if not all(can_cut(one.traffic, policy.ramp_up_s) for one in members):
        return whole, [
            Notice("whole_runs", "Whole runs are compared, since a summary cannot be cut to a part.")
        ]
    windows = [steady_window(one.traffic, policy, stopped=one.stopped) for one in members]
    start, end = policy.ramp_up_s, min(end for _, end in windows)
    if end <= start:
        text = "A run has no steady phase, so whole runs are compared. Check ramp_up_s and ramp_down_s."
        return whole, [Notice("no_steady_phase", text)] if ramps else []
    if stopped:
        start, end = narrowed((start, end), traffics)
        shared = f"{format_value(start, 'clock')} to {format_value(end, 'clock')}"
        text = f"Changes cover {shared}, the time that the runs share."
        return [(start, end)] * len(members), [Notice("shared_window", text)]
    start, _ = narrowed((start, end), traffics)
    windows = [
        (start, narrowed((start, own), [one])[1]) for (_, own), one in zip(windows, traffics, strict=True)
    ]
    left_out = {"first": start, "last": policy.ramp_down_s}
    parts = " and ".join(f"the {which} {format_value(s, 'clock')}" for which, s in left_out.items() if s)
    return windows, [Notice("steady_phase", f"Changes leave out {parts} of each run.")]


def _voting(candidate: Candidate) -> Candidate:
    return replace(candidate, metrics={key: one for key, one in candidate.metrics.items() if key in _VOTING})
