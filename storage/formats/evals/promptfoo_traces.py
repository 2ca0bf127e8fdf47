"""Reads a promptfoo result's tool calls, passages and link, from its provider's response."""

from typing import Any

from storage.formats.common.traces import Trace, link_in, passages_of, steps_of, tool_call, trace_of

Json = dict[str, Any]
_CALL_TYPES = ("function", "function_call", "tool_use")
_CONTEXT_KEYS = ("context", "contexts", "retrievedDocs", "retrieved_docs", "documents", "sources")
_TRACE_KEYS = frozenset(("steps", "toolCalls", "tool_calls", *_CONTEXT_KEYS))


def trace_in(response: Json, variables: Json) -> Trace:
    output = response.get("output")
    metadata = given if isinstance(given := response.get("metadata"), dict) else {}
    if isinstance(output, str) and "context" not in variables and _TRACE_KEYS.isdisjoint(metadata):
        return trace_of(None, None, link_in(metadata))
    fields = output if isinstance(output, dict) else {}
    steps = steps_of(metadata.get("steps"))
    if steps is None and isinstance(calls := metadata.get("toolCalls", metadata.get("tool_calls")), list):
        steps = list(map(tool_call, calls))
    if steps is None:
        asked = fields.get("tool_calls", output)
        parts = [part for part in asked if isinstance(part, dict)] if isinstance(asked, list) else [fields]
        steps = [tool_call(part) for part in parts if part.get("type") in _CALL_TYPES] or None
    # promptfoo's assertions on retrieval read the variable `context`.
    places = [
        *(part.get(key) for part in (metadata, fields) for key in _CONTEXT_KEYS),
        variables.get("context"),
    ]
    return trace_of(steps, next(filter(passages_of, filter(None, places)), None), link_in(metadata))
