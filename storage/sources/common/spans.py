"""Converts the spans of a trace into an item's steps, calls, tokens and cost."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from storage.formats.evals.messages import content_text
from storage.model.traces import MOST_STEPS

SCORER = "scorer"
_STEP_KINDS = ("model", "tool", "retrieval")


class Span(NamedTuple):
    id: str
    parent: str | None
    kind: str | None
    """The kind of step, or `SCORER`. A span of neither sort only holds others."""
    name: str | None
    start: float | None
    end: float | None
    input: Any = None
    output: Any = None
    error: Any = None
    model: str | None = None
    input_tokens: float | None = None
    output_tokens: float | None = None
    tokens: float | None = None
    cost: float | None = None


def own_steps(spans: Iterable[Span], root: str | None = None) -> list[Span]:
    """Return the task's steps in order: no scorer's, and no model span that only wraps its client's.

    If `root` is among the spans, the task is that one and those below it.
    """
    by_id = {span.id: span for span in spans}
    own = []
    for span in by_id.values():
        line = [span, *_above(span, by_id)] if span.kind in _STEP_KINDS else []
        in_task = root not in by_id or any(one.id == root for one in line)
        if line and in_task and all(one.kind != SCORER for one in line):
            own.append(span)
    wrappers = {span.parent for span in own if span.kind == "model"}
    own = [span for span in own if span.kind != "model" or span.id not in wrappers]
    return sorted(own, key=lambda span: span.start or 0)


def step_fields(steps: list[Span]) -> dict[str, Any]:
    return {
        "calls": sum(span.kind != "retrieval" for span in steps) or None,
        "steps": [_step(span) for span in steps[:MOST_STEPS]] or None,
    }


def usage_fields(steps: list[Span]) -> dict[str, Any]:
    """Add up the model calls. A figure that one of them lacks is unknown, unless that call failed."""
    calls = [
        span._replace(tokens=span.tokens or (span.input_tokens or 0) + (span.output_tokens or 0))
        for span in steps
        if span.kind == "model" and (span.tokens or span.input_tokens or not span.error)
    ]

    def total(field: str) -> Any:
        # The platforms write 0 for what they did not measure or could not price.
        figures = [getattr(span, field) for span in calls]
        return sum(figures) if figures and all(figures) else None

    fields = {"tokens": total("tokens"), "cost": total("cost")}
    # Tokens of several models have no one price.
    if (
        len(models := {span.model for span in calls}) == 1
        and total("input_tokens")
        and total("output_tokens")
    ):
        fields |= {name: total(name) for name in ("input_tokens", "output_tokens")} | {"model": models.pop()}
    return fields


def _above(span: Span, by_id: Mapping[str, Span]) -> Iterator[Span]:
    seen = {span.id}
    while span.parent and span.parent in by_id and span.parent not in seen:
        span = by_id[span.parent]
        seen.add(span.id)
        yield span


def _step(span: Span) -> dict[str, Any]:
    return {
        "kind": span.kind,
        "name": span.name,
        # A model's input repeats every step before it.
        "input": None if span.kind == "model" else span.input,
        "output": _said(span.output) if span.kind == "model" else span.output,
        "error": span.error,
        "duration_s": round(span.end - span.start, 6) if span.start and span.end else None,
    }


def _said(response: Any) -> Any:
    """Return the text of a model's response, whose id and time differ in every run."""
    match response:
        case {"choices": [{"message": dict(message)}, *_]} | [{"message": dict(message)}, *_]:
            return message.get("content")
        case {"generations": [[{"text": text}, *_], *_]}:
            return text
        case {"content": content}:
            return content_text(content)
    return response
