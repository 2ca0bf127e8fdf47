"""Compares load runs."""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

from msgspec.structs import replace

from bot.analysis import audit as shared_audit
from bot.analysis.comparison import Candidate, Comparison, Confidence, Verdict
from bot.analysis.figures import format_value
from bot.analysis.intervals import TRUSTED_RERUNS
from bot.analysis.load import audit, requests
from bot.analysis.load.critical import critical
from bot.analysis.load.pair import Pair
from bot.analysis.load.pooling import pool, side_of
from bot.analysis.load.signals import new_error_kinds, signals_of
from bot.analysis.load.similarity import far_shorter, same_test
from bot.analysis.load.timeline import edges_for
from bot.analysis.load.totals import load_of
from bot.analysis.load.window import Window, WindowedRun, can_cut
from bot.analysis.load_metrics import ERROR_RATE, METRICS
from bot.analysis.policy import Policy
from bot.analysis.run_names import labels_for
from bot.analysis.verdict import decide
from storage.model.load import LoadTotals, Traffic
from storage.model.runs import Notice, Run
from storage.text import listing

Side = Sequence[tuple[Run, Traffic]]
"""One run, or reruns to be pooled."""

_KINDS_KEPT = 20
_CODES_NAMING_RUNS = ("unlike_load", "unknown_figures", "critical_unverified")
_VOTING = {metric.key for metric in METRICS if metric.votes}


class _Member(NamedTuple):
    """One individual run of a side."""

    traffic: Traffic
    totals: LoadTotals
    stopped: bool


def steady_window(traffic: Traffic, policy: Policy, *, stopped: bool = False) -> Window:
    """Return the steady phase: the run without its ramps. A run that stopped early has no ramp-down."""
    return policy.ramp_up_s, (traffic.duration_s or 0) - (0 if stopped else policy.ramp_down_s)


class Analysis:
    def __init__(self, sides: Sequence[Side], policy: Policy, earlier: Sequence[Run] = ()) -> None:
        """Pool the sides. `earlier` are runs to learn drift from, oldest first; their totals are enough."""
        self._runs_by_side = tuple(tuple(run for run, _ in side) for side in sides)
        self._policy, self._earlier = policy, earlier
        self._runs = tuple(map(pool, self._runs_by_side))
        self._labels = labels_for(self._runs)
        all_totals = [load_of(run) for side in self._runs_by_side for run in side]

        def member(run: Run, traffic: Traffic) -> _Member:
            short = any(far_shorter(load_of(run), other) for other in all_totals)
            return _Member(traffic, load_of(run), short or run.status != "completed")

        self._members = [[member(*one) for one in side] for side in sides]
        edges = edges_for(
            0,
            max(one.duration_s or 0 for one in all_totals) or 1,
            min(one.throughput_rps or 0 for one in all_totals),
            whole_seconds=not all(one.exact for one in all_totals),
        )
        self._sides = tuple(
            side_of([one.traffic for one in side], edges, short=any(one.stopped for one in side))
            for side in self._members
        )
        alike = [run for run in earlier if same_test(load_of(run), all_totals[0])]
        self._reruns = [
            [load_of(run) for run in alike if run.config_key == setting]
            for setting in dict.fromkeys(run.config_key for run in alike)
        ]
        self._windowed_runs: dict[tuple[int, int, Window | None], WindowedRun] = {}

    def comparison(self) -> Comparison:
        compared = [self._candidate(run) for run in range(1, len(self._runs))]
        candidates = self._with_beaten_by([candidate for candidate, _ in compared])
        warnings = self._warnings(candidates, [notices for _, notices in compared])
        capped = any(warning.code in audit.CAPS_CONFIDENCE for warning in warnings)
        verdict, confidence = _decide(candidates, capped=capped) if candidates else (None, None)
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
        )
        return replace(comparison, item_counts=requests.counts(requests.requests_of(comparison)))

    def index(self) -> None:
        """Return None, since requests are listed from the comparison itself."""

    def _pair(self, first: int, second: int) -> tuple[Pair, list[Notice]]:
        """Pair two sides over their steady phase, up to the end of any run that stopped early."""
        positions = [(side, n) for side in (first, second) for n in range(len(self._members[side]))]
        members = [self._members[side][n] for side, n in positions]
        windows, notices = _windows(members, self._policy)
        windowed: dict[int, list[WindowedRun]] = {first: [], second: []}
        for (side, n), one, window in zip(positions, members, windows, strict=True):
            key = side, n, window
            windowed[side].append(
                self._windowed_runs.setdefault(key, WindowedRun(one.traffic, one.totals, window))
            )
        pair = Pair(windowed[first], windowed[second], self._policy, len(self._runs) - 1, self._reruns)
        return pair, notices

    def _candidate(self, run: int) -> tuple[Candidate, list[Notice]]:
        (pair, notices), label = self._pair(0, run), self._labels[run]
        changes, slices, sides = pair.changes(), pair.slices(), (self._sides[0], self._sides[run])
        failure, unverified = critical(label, pair, slices, self._policy)
        signals = [*signals_of(label, pair, sides, changes, slices, len(self._runs) - 1), *failure]
        notices += audit.pair_notices(pair, self._labels[0], label)
        gaps = [notice.text for notice in notices if notice.code in audit.GAPS]
        notices += [Notice("critical_unverified", text) for text in unverified]
        base, cand = load_of(self._runs[0]), load_of(self._runs[run])
        # A summary may count errors without saying what they were.
        known = sides[0].errors or base.errors == 0
        until_s = (base.duration_s or 0) if sides[0].short else math.inf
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
            config_changes=shared_audit.config_changes(self._runs[0], self._runs[run]),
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
            if failing := self._pair(first, second)[0].failing:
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
    whole = [None] * len(members)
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
        shared = f"{format_value(start, 'clock')} to {format_value(end, 'clock')}"
        text = f"Changes cover {shared}, the time that the runs share."
        return [(start, end)] * len(members), [Notice("shared_window", text)]
    left_out = {"first": policy.ramp_up_s, "last": policy.ramp_down_s}
    parts = " and ".join(f"the {which} {format_value(s, 'clock')}" for which, s in left_out.items() if s)
    return windows, [Notice("steady_phase", f"Changes leave out {parts} of each run.")]


def _decide(candidates: Sequence[Candidate], *, capped: bool) -> tuple[Verdict, Confidence]:
    """Return the verdict and confidence. High is lowered to Medium if it rests on assumed drift."""
    voting = [
        replace(c, metrics={k: one for k, one in c.metrics.items() if k in _VOTING}) for c in candidates
    ]
    verdict, confidence = decide(voting, capped=capped)
    votes = [
        (key == ERROR_RATE.key or change.drift_runs >= TRUSTED_RERUNS, change)
        for candidate in voting
        for key, change in candidate.metrics.items()
        if change.state
    ]
    if verdict == "Divergent":
        drift_known = any(learned and one.state == "changed" and one.past_margin for learned, one in votes)
    else:
        drift_known = all(learned for learned, _ in votes)
    return verdict, "Medium" if confidence == "High" and not drift_known else confidence
