"""Reads the result of Azure AI's `evaluate`: flat rows of `inputs.*` and `outputs.EVALUATOR.*`."""

import re
from collections import defaultdict
from typing import Any, NamedTuple

from msgspec.structs import replace

from storage.formats.common import quantities, values
from storage.formats.common.found import Found
from storage.formats.common.short_names import disambiguate_ids
from storage.formats.common.values import BadValueError
from storage.formats.evals.custom_results import with_assumed_direction
from storage.formats.evals.document import Document
from storage.formats.evals.reader import Reader, each
from storage.formats.tables import cells
from storage.model.runs import Check, Item, Notice

Json = dict[str, Any]
_GRADE = re.compile(r"outputs\.([^.]+)\.(.+)")
_VERDICT = re.compile(r"(.+)_(result|passed|label)")
_WORDS = {"result": {"pass", "fail"}, "passed": {"true", "false"}}
_BOOKKEEPING = re.compile(r"(^|_)(tokens|threshold|reason|reasoning|status|higher_is_better|line_number)$")
_QUESTIONS = ("query", "question", "prompt", "input", "user_input", "task")
_ANSWERS = ("response", "answer", "output")
_TRUTHS = ("ground_truth", "truth", "expected")
_TIMES = {"latency_ms": "ms", "latency_s": "s", "latency_seconds": "s", "latency": "s"}
_NOT_ASKED = {*_ANSWERS, *_TRUTHS, *_TIMES, "id", "context", "tool_calls", "response_length", "line_number"}
_QUALITIES = {"relevance", "coherence", "fluency", "groundedness", "similarity", "retrieval", "f1_score"}
_HARMS = {"violence", "sexual", "self_harm", "hate_unfairness"}
_LEAST_HARM = 4
"""The severity from which the SDK counts a defect."""
_DEFECTS = {
    *("protected_material", "fictional_characters", "artwork", "logos_and_brands", "eci", "xpia"),
    *("code_vulnerability", "ungrounded_attributes"),
}
_NOT_GRADED = ("not applicable", "not_applicable", "(failed)", "skipped", "error")
_NO_UNIT = Notice("unit_assumed", "The file gives no unit for “latency”. Seconds are assumed.", ("latency",))


class Metric(NamedTuple):
    name: str
    key: str
    """The start of the names of the metric's columns."""
    is_custom: bool
    """Whether the SDK neither judges nor knows it."""


def recognises(document: Document) -> bool:
    keys = document.keys_under("rows")
    grades = list(filter(_GRADE.fullmatch, keys))
    is_own = "rows" in document.whole or any(key.endswith(("_result", "_threshold")) for key in grades)
    return is_own and bool(grades) and any(key.startswith("inputs.") for key in keys)


def read(document: Document) -> list[Found]:
    rows = each(document.items_under("rows"), "row", lambda row: row)
    columns: dict[str, list[Any]] = defaultdict(list)
    for row in rows:
        for key, value in row.items():
            columns[key] += [value] if _is_given(value) else []
    metrics = _metrics(columns)
    graded = [cell for key, column in columns.items() if _GRADE.fullmatch(key) for cell in column]
    notation = quantities.Notation(table=quantities.decimal_mark(graded) if document.sheet else ".")
    items = each(rows, "row", lambda row: _item(row, metrics, notation))
    # The context may be retrieved anew in each run, so it only tells apart rows that share a question.
    apart = disambiguate_ids(
        [
            replace(item, input=[item.input, item.expected, row.get("inputs.context")])
            for item, row in zip(items, rows, strict=True)
        ]
    )
    items = [replace(item, id=other.id) for item, other in zip(items, apart, strict=True)]
    items, warnings = with_assumed_direction(items, {metric.name for metric in metrics if metric.is_custom})
    if columns["inputs.latency"] or columns["outputs.latency"]:
        warnings += (_NO_UNIT,)
    return [Found(items, warnings=warnings)]


def _is_given(value: Any) -> bool:
    return not values.is_unknown(value) and str(value).lower() not in _NOT_GRADED


def _metrics(columns: dict[str, list[Any]]) -> list[Metric]:
    """Find each evaluator's metrics. One has several columns, such as `NAME`, `NAME_score` and `gpt_NAME`."""
    by_evaluator: dict[str, dict[str, list[Any]]] = defaultdict(dict)
    for key, column in columns.items():
        if grade := _GRADE.fullmatch(key):
            by_evaluator[grade[1]][grade[2]] = column
    metrics = []
    for evaluator, own in by_evaluator.items():
        judged = {
            match[1]
            for name, column in own.items()
            if (match := _VERDICT.fullmatch(name))
            and (match[1] in _DEFECTS if match[2] == "label" else _holds(column, _WORDS[match[2]]))
        }
        known = judged | {
            stem for stem in _QUALITIES | _HARMS if {stem, f"gpt_{stem}", f"{stem}_score"} & own.keys()
        }
        # Older versions have `f1_score` beside `f1_result`.
        known -= {f"{stem}_score" for stem in judged} - judged
        belongs = tuple(f"{stem}_" for stem in known)
        custom = {
            name
            for name, column in own.items()
            if not (f"{name.removeprefix('gpt_')}_".startswith(belongs) or _BOOKKEEPING.search(name))
            and (column or not known)
            and all(_is_flag(cell) or cells.is_score(cell) for cell in column)
        }
        for stem in sorted(known | custom):
            name = evaluator if len(known | custom) == 1 and known else f"{evaluator}.{stem}"
            metrics.append(Metric(name.lower(), f"outputs.{evaluator}.{stem}", stem in custom))
    return metrics


def _holds(column: list[Any], words: set[str]) -> bool:
    return not column or any(cells.word(cell) in words for cell in column)


def _is_flag(value: Any) -> bool:
    return isinstance(value, bool) or cells.is_verdict_word(value)


def _first(row: Json, sides: tuple[str, ...], names: tuple[str, ...]) -> str:
    """Return the first of these columns that the row has, or an empty name."""
    return next((key for side in sides for name in names if (key := f"{side}.{name}") in row), "")


def _item(row: Json, metrics: list[Metric], notation: quantities.Notation) -> Item:
    expected = row.get(_first(row, ("inputs",), _TRUTHS))
    question = _question(row) or expected
    name = values.identifier(row.get("inputs.id"))
    if not (name or question):
        raise BadValueError("inputs.query", question, "given, or else “inputs.id”, to match the rows by")
    answer, time = (_first(row, ("outputs", "inputs"), names) for names in (_ANSWERS, tuple(_TIMES)))
    checks = tuple(_check(row, metric, notation) for metric in metrics)
    unanswered = answer.startswith("outputs.") and row[answer] in (None, "(Failed)")
    failed = unanswered and all(check.score is None and check.passed is None for check in checks)
    return Item(
        id=name or values.id_from_input(question),
        input=question,
        output=row.get(answer, row.get("inputs.conversation")),
        expected=expected,
        error="The target gave no response." if failed else None,
        duration_s=None
        if failed or not time
        else quantities.seconds(row[time], time, _TIMES[time.partition(".")[2]], notation),
        checks=checks,
    )


def _question(row: Json) -> Any:
    """Return what was asked. The inputs also hold the answer and its context, which differ between runs."""
    if key := _first(row, ("inputs",), _QUESTIONS):
        return row[key]
    inputs = {key.removeprefix("inputs."): value for key, value in row.items() if key.startswith("inputs.")}
    conversation = inputs.pop("conversation", None)
    messages = conversation.get("messages") if isinstance(conversation, dict) else None
    turns = [values.mapping(message, "messages") for message in values.sequence(messages, "messages")]
    others = {name: value for name, value in inputs.items() if name not in _NOT_ASKED}
    return [turn.get("content") for turn in turns if turn.get("role") == "user"] or others


def _check(row: Json, metric: Metric, notation: quantities.Notation) -> Check:
    prefix, _, stem = metric.key.rpartition(".")

    def given(*keys: str) -> Any:
        return next((row[key] for key in keys if _is_given(row.get(key))), None)

    own = () if stem in _HARMS else (metric.key, f"{prefix}.gpt_{stem}")
    keys = (metric.key,) if metric.is_custom else (f"{metric.key}_score", *own)
    value, reason = given(*keys), values.text(given(f"{metric.key}_reason"))
    if _is_flag(value) and metric.is_custom:
        return Check(metric.name, cells.verdict(value, metric.key), reason=reason)
    if (defect := given(f"{metric.key}_label")) is not None and stem in _DEFECTS:
        return Check(metric.name, not cells.verdict(defect, metric.key), reason=reason)
    # A judge that gave no score is recorded as a failure, and one that did not apply as a pass.
    if value is None and any(key in row for key in keys):
        return Check(metric.name, reason=reason)
    score, threshold = (
        quantities.score(one, metric.key, notation=notation) if cells.is_score(one) else None
        for one in (value, given(f"{metric.key}_threshold"))
    )
    verdict = None if metric.is_custom else given(f"{metric.key}_result", f"{metric.key}_passed")
    passed = cells.verdict(verdict, metric.key) if _is_flag(verdict) else None
    # A conversation's own verdict is only that of its last turn.
    per_turn = values.mapping(given(f"{prefix}.evaluation_per_turn"), "evaluation_per_turn")
    if turns := [turn for turn in values.sequence(per_turn.get(f"{stem}_result"), stem) if _is_flag(turn)]:
        passed = all(cells.verdict(turn, stem) for turn in turns)
    if stem in _HARMS and score is not None:
        reason = f"Severity {score:g}; lower is better. {reason or ''}".strip()
        return Check(metric.name, score < _LEAST_HARM if passed is None else passed, None, reason, threshold)
    if passed is not None and score is not None and threshold is not None and passed != (score >= threshold):
        # Lower may be better, so only the verdict is compared.
        score = None
    return Check(metric.name, passed, score, reason, threshold)


READER = Reader("azure", recognises, read)
