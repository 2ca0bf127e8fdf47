"""The JSON that the API and the command line give out. Programs rely on every key: add, never change."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from msgspec import to_builtins

from bot.analysis.comparison import Candidate, Comparison
from bot.analysis.metrics import SCORE
from bot.conclusions import gate, headline, keep
from bot.findings.report import Report
from bot.findings.rules import write_report
from storage.model.runs import Run, Totals

Json = dict[str, Any]

_RUN_KEYS = ("name", "project", "dataset", "variant", "kind", "format", "status")
_ORIGIN_KEYS = ("branch", "commit", "link", "pull_request", "config", "warnings")
_TOTAL_KEYS = (
    *("items", "errors", "items_passed", "checks_passed", "checks_total", "pass_rate"),
    *("total_cost", "avg_duration_s", "total_tokens", "total_calls"),
)
_LOAD_KEYS = (
    *("requests", "errors", "mean_ms", "p50_ms", "p90_ms", "p95_ms", "p99_ms", "max_ms"),
    *("duration_s", "throughput_rps", "cpu_percent", "users", "exact", "error_rate"),
)
_CANDIDATE_KEYS = (
    *("run", "matched", "only_in_baseline", "only_in_candidate"),
    *(
        "regressed",
        "improved",
        "got_worse",
        "got_better",
        "new_errors",
        "flaky",
        "items_needed",
        "config_changes",
    ),
)
_CHANGE_KEYS = ("baseline", "candidate", "change", "low", "high", "state", "direction", "items")


def run_json(run: Run) -> Json:
    return {
        "id": run.short_id,
        **_pick(run, (*_RUN_KEYS, *_ORIGIN_KEYS)),
        "created_at": _timestamp(run.created_at),
        "finished_at": _timestamp(run.finished_at),
        **_totals_json(run.totals),
    }


def _totals_json(totals: Totals) -> Json:
    if load := totals.load:
        requests = {name: _pick(one, _LOAD_KEYS) for name, one in load.by_request.items()}
        return {"totals": _pick(load, _LOAD_KEYS), "requests": requests}
    return {"totals": _pick(totals, _TOTAL_KEYS)}


def report_json(
    comparison: Comparison,
    report: Report | None = None,
    tallies: keep.Tallies = keep.UNREVIEWED,
    *,
    strict: bool = False,
) -> Json:
    """Without a `report`, rules write the findings. A run on its own has none, and no run to keep."""
    compared = bool(comparison.candidates)
    return {
        **_pick(comparison, ("kind", "verdict", "confidence")),
        "headline": " ".join(headline.lines(comparison)),
        "runs": [
            run_json(run)
            | ({"pooled": list(map(run_json, side))} if side[1:] else {})
            | _load_json(comparison, n)
            for n, (run, side) in enumerate(zip(comparison.runs, comparison.sides, strict=True))
        ],
        "candidates": [
            _candidate_json(candidate)
            | (_pick(candidate, ("error_kinds", "window_s")) if comparison.load else {})
            for candidate in comparison.candidates
        ],
        "warnings": to_builtins(comparison.warnings),
        "keep": keep.choose(comparison, tallies)._asdict() if compared else None,
        "gate": gate.judge(comparison, strict=strict)._asdict(),
        "findings": _findings_json(report or write_report(comparison)) if compared else None,
    }


def _load_json(comparison: Comparison, run: int) -> Json:
    if not comparison.load:
        return {}
    side = comparison.load[run]
    facts = _pick(side, ("cpu_of", "thresholds", "dropped_iterations"))
    return facts | {"stopped_early": side.short, "error_groups": to_builtins(side.errors)}


def _findings_json(report: Report) -> Json:
    return {
        **_pick(
            report, ("author", "findings", "recommendations", "explore", "model", "items_read", "problem")
        ),
        "readings": [_pick(reading, ("item", "run", "kind", "why")) for reading in report.readings],
    }


def _candidate_json(candidate: Candidate) -> Json:
    changes = {key: _pick(change, _CHANGE_KEYS) for key, change in candidate.metrics.items()}
    return {
        **_pick(candidate, _CANDIDATE_KEYS),
        "metrics": {key: change for key, change in changes.items() if not key.startswith(SCORE)},
        "scores": {
            key.removeprefix(SCORE): change for key, change in changes.items() if key.startswith(SCORE)
        },
        "slices": [
            _pick(one, ("family", "name", "metric")) | _pick(one.change, _CHANGE_KEYS)
            for one in candidate.slices
        ],
        "signals": [_pick(signal, ("code", "direction", "text")) for signal in candidate.signals],
    }


def _pick(value: object, keys: Iterable[str]) -> Json:
    return {key: to_builtins(getattr(value, key)) for key in keys}


def _timestamp(seconds: float | None) -> str | None:
    return None if seconds is None else f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"
