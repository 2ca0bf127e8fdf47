"""Decides which of a run's traces are its items, and which of their assessments are its checks."""

from collections import defaultdict
from typing import Any, NamedTuple

from storage.sources.common.checks import broken, checks_of, result
from storage.sources.mlflow.wire import Assessment, TraceInfo

_RUN = "mlflow.assessment.sourceRunId"
_ROW = "mlflow.eval.requestId"
_SCORER = "mlflow.trace.sourceScorer"


class Scored(NamedTuple):
    trace: TraceInfo
    assessments: list[Assessment]
    """The assessments that this run made, or that have overridden them."""


def evaluated(traces: list[TraceInfo], run_id: str) -> list[Scored]:
    """Return the evaluated traces. A run also holds traces of scorers, of retries and of unrelated calls."""
    traces = sorted((t for t in traces if _SCORER not in t.tags), key=lambda t: (t.request_time, t.trace_id))
    # Feedback that a harness logs manually does not name a run.
    named = any(_RUN in one.metadata for trace in traces for one in trace.assessments)
    if not named and not any(_ROW in trace.tags for trace in traces):
        by_hand = [Scored(trace, _of_run(trace.assessments, None)) for trace in traces]
        return by_hand if any(one.assessments for one in by_hand) else []
    rows: dict[str, list[Scored]] = defaultdict(list)
    for trace in traces:
        own = _of_run(trace.assessments, run_id if named else None)
        if own or (_ROW in trace.tags and trace.state != "IN_PROGRESS"):
            rows[trace.tags.get(_ROW, trace.trace_id)].append(Scored(trace, own))
    return [one for tries in rows.values() for one in [t for t in tries if t.assessments] or tries[-1:]]


def _of_run(assessments: list[Assessment], run_id: str | None) -> list[Assessment]:
    """Return this run's valid assessments. A trace that is evaluated again keeps those of every run."""
    own = [one for one in assessments if one.metadata.get(_RUN) == run_id]
    for one in own:  # The list grows, so an override of an override is found too.
        own += [a for a in assessments if a.overrides and a.overrides == one.assessment_id and a not in own]
    return [one for one in own if one.valid]


def checks(assessments: list[Assessment]) -> dict[str, dict[str, Any]]:
    return checks_of(
        broken(one.assessment_name, error.error_message or error.error_code)
        if (error := one.feedback.error)
        else result(one.assessment_name, one.feedback.value, one.rationale)
        for one in assessments
        if one.feedback
    )
