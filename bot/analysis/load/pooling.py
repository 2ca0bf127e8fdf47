"""Pools load reruns into one side, and summarises a side so that the views need no samples."""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from msgspec.structs import replace

from bot.analysis.comparison import LoadSide
from bot.analysis.load.timeline import averaged
from bot.analysis.load.totals import load_of
from bot.analysis.load_metrics import SUMMARY_CHART_KEYS
from bot.analysis.pooled_run import pooled_run
from storage.model.columns import Floats
from storage.model.load import ErrorGroup, LoadTotals, Threshold, Traffic
from storage.model.runs import Notice, Run, Totals
from storage.text import count

_AVERAGED = ("mean_ms", "p50_ms", "p90_ms", "p95_ms", "p99_ms", "duration_s", "throughput_rps", "cpu_percent")


def pool(runs: Sequence[Run]) -> Run:
    if len(runs) == 1:
        return runs[0]
    load = _joined([load_of(run) for run in runs])
    run = pooled_run(runs, Totals(items=load.requests or 0, errors=load.errors or 0, load=load))
    note = Notice(
        "pooled", f"Its counts add up {count(len(runs), 'run')}, and its other figures average them."
    )
    return replace(run, warnings=tuple(note if one.code == "pooled" else one for one in run.warnings))


def side_of(traffics: Sequence[Traffic], edges: Floats, *, short: bool) -> LoadSide:
    """Return what a comparison stores of a side. `edges` are the time steps of its chart."""
    curves = {key: averaged(traffics, key, edges).tolist() for key in SUMMARY_CHART_KEYS}
    dropped = [one.dropped_iterations for one in traffics if one.dropped_iterations is not None]
    return LoadSide(
        short=short,
        timed=any(one.samples or one.history or one.intervals for one in traffics),
        so_far=any(one.cumulative_percentiles for one in traffics),
        cpu_of=traffics[0].cpu_of,
        thresholds=joined_thresholds(traffics),
        dropped_iterations=sum(dropped) if dropped else None,
        errors=errors_of(traffics),
        step_s=float(edges[1] - edges[0]),
        curves={
            key: [None if math.isnan(v) else round(v, 6) for v in curve] for key, curve in curves.items()
        },
    )


def _joined(parts: Sequence[LoadTotals]) -> LoadTotals:
    aggregates: dict[str, Any] = dict.fromkeys((*_AVERAGED, "first_token_ms"), fmean)
    aggregates |= {"requests": sum, "errors": sum, "max_ms": max, "users": max, "exact": all}
    columns = {field: [getattr(part, field) for part in parts] for field in aggregates}
    names = sorted({name for part in parts for name in part.by_request})
    return LoadTotals(
        **{field: aggregates[field](values) for field, values in columns.items() if None not in values},
        by_request={n: _joined([p.by_request[n] for p in parts if n in p.by_request]) for n in names},
    )


def joined_thresholds(traffics: Sequence[Traffic]) -> tuple[Threshold, ...]:
    """Merge the reruns' thresholds. One is breached if any rerun breached it."""
    found: dict[tuple[str, str], Threshold] = {}
    for one in (threshold for traffic in traffics for threshold in traffic.thresholds):
        if one.breached or (one.metric, one.condition) not in found:
            found[one.metric, one.condition] = one
    return tuple(found.values())


def errors_of(traffics: Sequence[Traffic]) -> tuple[ErrorGroup, ...]:
    groups: dict[str, list[ErrorGroup]] = {}
    for group in (group for traffic in traffics for group in traffic.errors):
        groups.setdefault(group.message, []).append(group)
    joined = [joined_errors(alike) for alike in groups.values()]
    return tuple(sorted(joined, key=lambda group: (-group.count, group.message)))


def joined_errors(groups: Sequence[ErrorGroup]) -> ErrorGroup:
    """Merge error groups into one, which takes the first group's message."""
    by_request: Counter[str] = Counter()
    for group in groups:
        by_request.update(group.by_request)
    began = min((group.began_s for group in groups if group.began_s is not None), default=None)
    return ErrorGroup(groups[0].message, sum(g.count for g in groups), began, dict(by_request.most_common()))
