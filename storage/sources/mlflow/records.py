"""Converts MLflow's runs and traces into the header and the items of `runcompare/1`."""

import json
from typing import Any

from storage.formats.common.secret_filter import is_secret_name, without_secrets
from storage.model.labels import MAX_NAME, Labels, read_labels
from storage.sources.common import spans as steps
from storage.sources.mlflow.scores import Scored, checks
from storage.sources.mlflow.wire import Pair, Run, Span
from storage.text import shorten

FINAL_STATUSES = {"FINISHED": "completed", "FAILED": "failed", "KILLED": "stopped"}
_STEP_KINDS = {"TOOL": "tool", "RETRIEVER": "retrieval", "LLM": "model", "CHAT_MODEL": "model"}
_LONGEST_TAG = 60


def labels(run: Run, experiment: str, url: str) -> Labels:
    info, tags = run.info, _by_key(run.data.tags)
    # MLflow calls every list or table "dataset", and its digest changes with any row or given output.
    datasets = sorted({one.dataset.name for one in run.inputs.dataset_inputs} - {"dataset", ""})
    texts = {
        "name": info.run_name or tags.get("mlflow.runName") or info.run_id,
        "project": experiment,
        "dataset": " + ".join(datasets) or experiment,
        "branch": tags.get("mlflow.source.git.branch"),
        "commit": tags.get("mlflow.source.git.commit"),
    }
    # MLflow may have cut a long parameter anywhere, so one that holds a secret is left out whole.
    params = _by_key(run.data.params)
    return read_labels(
        {
            **{key: shorten(text, MAX_NAME) for key, text in texts.items() if text},
            "status": FINAL_STATUSES[info.status],
            "link": f"{url}/#/experiments/{info.experiment_id}/evaluation-runs?selectedRunUuid={info.run_id}",
            "config": {key: value for key, value in without_secrets(params).items() if value == params[key]},
        }
    )


def traces_url(run: Run, url: str) -> str:
    """Return the address that shows a trace of this run, once the trace's id is appended."""
    return f"{url}/#/experiments/{run.info.experiment_id}/traces?selectedEvaluationId="


def item(scored: Scored, spans: list[Span], link: str) -> dict[str, Any]:
    """Convert a trace into an item. `link` is from `traces_url`.

    Items are matched by input, because nothing else in a trace is the same in two runs.
    """
    trace = scored.trace
    root = next((span for span in spans if not span.parent_span_id), spans[0])
    given = _attribute(root, "mlflow.spanInputs")
    # For outputs that came with the dataset, MLflow creates a placeholder span whose time means nothing.
    placeholder = len(spans) == 1 and root.name == "root_span" and _kind(root) == "CHAIN"
    timed = not placeholder and trace.state != "IN_PROGRESS"
    own = steps.own_steps(_step(span, position) for position, span in enumerate(spans))
    models = {span.model or "" for span in own if span.kind == "model"}
    # Tokens of several models have no one price.
    usage = trace.trace_metadata.get("mlflow.trace.tokenUsage") if len(models) <= 1 else None
    return {
        "id": trace.trace_id if given in (None, "", {}) else None,
        "input": given,
        "output": _attribute(root, "mlflow.spanOutputs"),
        "expected": _expected(scored),
        "error": (root.status.message or "The prediction failed.") if trace.state == "ERROR" else None,
        "duration_s": trace.execution_duration.removesuffix("s") if timed else None,
        "tokens": _total(trace.trace_metadata.get("mlflow.trace.tokenUsage"), "total_tokens"),
        "cost": _total(trace.trace_metadata.get("mlflow.trace.cost"), "total_cost"),
        "input_tokens": _total(usage, "input_tokens"),
        "output_tokens": _total(usage, "output_tokens"),
        "model": min(models, default="") or None if usage else None,
        "tags": [
            f"{key}:{value}"
            for key, value in sorted(trace.tags.items())
            if not key.startswith("mlflow.") and 0 < len(value) <= _LONGEST_TAG and not is_secret_name(key)
        ],
        "checks": checks(scored.assessments),
        **steps.step_fields(own),
        "link": link + trace.trace_id,
    }


def _by_key(pairs: tuple[Pair, ...]) -> dict[str, str]:
    return {pair.key: "" if pair.value is None else str(pair.value) for pair in pairs}


def _expected(scored: Scored) -> Any:
    """Return the trace's expectations from any run, because only the first run that needs one logs it."""
    expected = {}
    for one in (*scored.trace.assessments, *scored.assessments):
        if one.expectation and one.valid:
            packed = one.expectation.serialized_value
            expected[one.assessment_name] = _json(packed.value) if packed else one.expectation.value
    return expected["expected_response"] if list(expected) == ["expected_response"] else expected or None


def _total(text: str | None, key: str) -> Any:
    figures = _json(text)
    return figures.get(key) if isinstance(figures, dict) else None


def _step(span: Span, position: int) -> steps.Span:
    failed = span.status.code in ("STATUS_CODE_ERROR", "ERROR", 2)
    return steps.Span(
        span.span_id or str(position),
        span.parent_span_id,
        _STEP_KINDS.get(str(_kind(span))),
        span.name,
        _nanoseconds(span.start_time_unix_nano) / 1e9,
        _nanoseconds(span.end_time_unix_nano) / 1e9,
        _attribute(span, "mlflow.spanInputs"),
        _attribute(span, "mlflow.spanOutputs"),
        failed and (span.status.message or True),
        str(_attribute(span, "mlflow.llm.model") or ""),
    )


def _nanoseconds(value: int | str | None) -> int:
    return int(value) if value and str(value).isdecimal() else 0


def _kind(span: Span) -> Any:
    return _attribute(span, "mlflow.spanType")


def _attribute(span: Span, key: str) -> Any:
    if isinstance(span.attributes, dict):
        return _json(span.attributes.get(key))
    return next((_untyped(pair.value) for pair in span.attributes if pair.key == key), None)


def _untyped(value: Any) -> Any:
    match value:
        case {"kvlist_value": dict(pairs)}:
            return {pair.get("key", ""): _untyped(pair.get("value")) for pair in pairs.get("values", ())}
        case {"array_value": dict(parts)}:
            return [_untyped(part) for part in parts.get("values", ())]
        case {"int_value": number}:
            return int(number)
        case {"double_value": number}:
            return float(number)
        case {"string_value": plain} | {"bool_value": plain} | {"bytes_value": plain}:
            return plain
    return None


def _json(text: Any) -> Any:
    try:
        return json.loads(text)
    except (TypeError, ValueError):
        return text
