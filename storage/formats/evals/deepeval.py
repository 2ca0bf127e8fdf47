"""Reads DeepEval's test runs.

Their `evaluationCost`, `runDuration` and token counts describe the judge, not the system under test.
"""

import re
from typing import Any

from storage.formats.common import values
from storage.formats.common.configuration import labels_of
from storage.formats.common.found import Found, at
from storage.formats.common.limits import check_items
from storage.formats.common.long_lists import entries_of, length_of
from storage.formats.common.short_names import disambiguate_ids, tags_of, unique_names
from storage.formats.common.values import mapping, sequence
from storage.formats.evals.deepeval_traces import trace_in
from storage.formats.evals.document import Document
from storage.formats.evals.messages import conversation
from storage.formats.evals.reader import Reader
from storage.model.runs import Check, Item, Notice
from storage.text import count

Json = dict[str, Any]
_LISTS = ("testcases", "conversationaltestcases")
_LONG_LISTS = tuple(
    (*outer, key)
    for outer in ((), ("testRunData",))
    for key in ("testCases", "test_cases", "conversationalTestCases", "conversational_test_cases")
)
_BY_POSITION = re.compile(r"(conversational_)?test_case_\d+")


def recognises(document: Document) -> bool:
    """Look for DeepEval's own fields, because other files have `test_cases` too."""
    run = _fields(document.whole, "the run")
    cases = [case for key in _LISTS if isinstance(run.get(key), list) for case in run[key][:1]]
    keys = {key for case in cases if isinstance(case, dict) for key in _fields(case, "a test case")}
    return bool({"testrundata", "metricsscores"} & run.keys() or {"metricsdata", "metricsmetadata"} & keys)


def read(document: Document) -> list[Found]:
    with at("the test run"):
        run = _fields(document.whole, "the run")
        run = _fields(run["testrundata"], "testRunData") if "testrundata" in run else run
        cases = [case for key in _LISTS for case in sequence(run.get(key), "testCases")]
        labels = labels_of(run.get("datasetalias"), mapping(run.get("hyperparameters"), "hyperparameters"))
    check_items(length_of(cases), document.limits)
    items = []
    for number, case in enumerate(entries_of(cases), 1):
        with at(f"test case {number:,}"):
            items.append(_item(_fields(case, "a test case")))
    broken = sum(
        item.passed is False and {c.passed for c in item.checks} in ({None}, {None, True}) for item in items
    )
    text = f"DeepEval failed {count(broken, 'item')} only because a metric broke."
    warnings = (Notice("broken_metric", text),) if broken else ()
    return [
        Found(disambiguate_ids(items), labels, warnings=warnings, title=values.text(run.get("identifier")))
    ]


def _fields(value: Any, field: str) -> Json:
    """Normalise an object's keys.

    DeepEval writes `actualOutput` or `actual_output`, depending on how the run was saved.
    """
    return {key.replace("_", "").lower(): part for key, part in mapping(value, field).items()}


def _item(case: Json) -> Item:
    turns = [_fields(turn, "turns") for turn in sequence(case.get("turns"), "turns")]
    asked = [turn.get("content", turn.get("input")) for turn in turns if turn.get("role") != "assistant"]
    question = case.get("input") or case.get("scenario") or asked or None
    name = values.text(case.get("name"))
    metrics = sequence(case.get("metricsdata") or case.get("metricsmetadata"), "metricsData")
    metrics = [_fields(metric, "metricsData") for metric in metrics]
    names = unique_names(
        values.text(metric.get("name") or metric.get("metric")) or "metric" for metric in metrics
    )
    checks = tuple(map(_check, names, metrics))
    passed = values.flag(case.get("success"), "success")
    metadata = mapping(case.get("additionalmetadata") or case.get("metadata"), "additionalMetadata")
    return Item(
        id=name
        if name and not (question and _BY_POSITION.fullmatch(name))
        else values.id_from_input(question),
        input=question,
        output=case.get("actualoutput", conversation(turns) or None),
        expected=case.get("expectedoutput", case.get("expectedoutcome")),
        duration_s=values.amount(case.get("completiontime"), "completionTime"),
        cost=values.amount(case.get("tokencost"), "tokenCost"),
        tags=tags_of({**metadata, "tags": case.get("tags")}),
        checks=checks,
        passed=passed,
        untested=bool(passed) and not checks,
        **trace_in(case, turns, metadata),
    )


def _check(name: str, metric: Json) -> Check:
    threshold = values.number(metric.get("threshold"), "threshold")
    if error := values.text(metric.get("error")):
        return Check(name, reason=error, threshold=threshold)
    passed, score = values.flag(metric.get("success"), "success"), values.number(metric.get("score"), "score")
    reason = values.text(metric.get("reason"))
    if passed is not None and score is not None and threshold is not None and passed != (score >= threshold):
        # Lower is better here, as with toxicity. Keeping the score would report an improvement as a drop.
        return Check(
            name, passed, None, f"Scored {score:g}; lower is better. {reason or ''}".strip(), threshold
        )
    return Check(name, passed, score, reason, threshold)


READER = Reader("deepeval", recognises, read, _LONG_LISTS)
