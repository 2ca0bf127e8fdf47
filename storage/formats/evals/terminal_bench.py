"""Reads the results.json of Terminal-Bench's `tb run`. A task's sub-tests are no checks of their own."""

from datetime import datetime
from typing import Any

from storage.formats.common import values
from storage.formats.common.found import Found
from storage.formats.common.short_names import disambiguate_ids
from storage.formats.common.values import BadValueError, mapping
from storage.formats.evals.document import Document
from storage.formats.evals.reader import Reader, each, required_id
from storage.model.runs import Item

Json = dict[str, Any]
# The tests still run after these, and fail although the agent never got to answer.
_NOT_ATTEMPTED = ("agent_installation_failed", "unknown_agent_error")


def recognises(document: Document) -> bool:
    keys = document.keys_under("results")
    is_own = "parser_results" in keys or {"trial_name", "failure_mode"} <= keys
    return is_own and {"task_id", "is_resolved"} <= keys and not document.sheet


def read(document: Document) -> list[Found]:
    return [Found(disambiguate_ids(each(document.items_under("results"), "trial", _item)))]


def _item(trial: Json) -> Item:
    resolved = values.flag(trial.get("is_resolved"), "is_resolved")
    mode = values.text(trial.get("failure_mode"))
    mode = None if mode in ("unset", "none") else mode
    broken = resolved is None or (not resolved and mode in _NOT_ATTEMPTED)
    tokens = [values.whole(trial.get(key), key) for key in ("total_input_tokens", "total_output_tokens")]
    tests = mapping(trial.get("parser_results"), "parser_results")
    return Item(
        id=required_id(trial, "task_id"),
        input=trial.get("instruction"),
        output={**tests, **({"failure_mode": mode} if mode else {})} or None,
        error=f"The trial broke off ({mode or 'no cause given'})." if broken else None,
        duration_s=_agent_seconds(trial),
        # An agent that does not count its tokens reports 0.
        tokens=sum(filter(None, tokens)) or None,
        passed=resolved,
    )


def _agent_seconds(trial: Json) -> float | None:
    start, end = trial.get("agent_started_at"), trial.get("agent_ended_at")
    if not (start and end):
        return None
    try:
        seconds = (datetime.fromisoformat(end) - datetime.fromisoformat(start)).total_seconds()
    except (TypeError, ValueError):
        raise BadValueError("agent_started_at and agent_ended_at", [start, end], "ISO 8601 times") from None
    return seconds if seconds >= 0 else None


READER = Reader("terminal-bench", recognises, read)
