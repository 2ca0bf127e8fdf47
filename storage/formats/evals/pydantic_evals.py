"""Reads a pydantic-evals report, as `EvaluationReportAdapter` serialises it."""

import re
from collections.abc import Iterator
from typing import Any

from storage.formats.common import values
from storage.formats.common.configuration import labels_of
from storage.formats.common.found import Found, at
from storage.formats.common.limits import check_items
from storage.formats.common.long_lists import entries_of, length_of
from storage.formats.common.short_names import disambiguate_ids, tags_of
from storage.formats.common.values import BadValueError, mapping, sequence
from storage.formats.evals.document import Document
from storage.formats.evals.reader import Reader
from storage.model.runs import Check, Item

Json = dict[str, Any]
_REPEAT = re.compile(r" \[\d+/\d+\]$")
_BY_POSITION = re.compile(r"Case \d+")


def recognises(document: Document) -> bool:
    return any(
        isinstance(cases := document.whole.get(key), list)
        and any(isinstance(case, dict) and signs <= case.keys() for case in cases[:1])
        for key, signs in (
            ("cases", {"assertions", "task_duration"}),
            ("failures", {"inputs", "error_message"}),
        )
    )


def read(document: Document) -> list[Found]:
    report = document.whole
    items, models = list[Item](), set()
    # The library lists the cases whose task raised an exception separately.
    for key in ("cases", "failures"):
        with at("the report"):
            cases = sequence(report.get(key), key)
        check_items(len(items) + length_of(cases), document.limits)
        for number, case in enumerate(entries_of(cases), 1):
            with at(f"entry {number:,} of “{key}”"):
                fields = mapping(case, "a case")
                items.append(_item(fields, failed=key == "failures"))
                models.add(values.text(mapping(fields.get("attributes"), "attributes").get("model")))
    with at("the report"):
        settings = mapping(report.get("experiment_metadata"), "experiment_metadata")
    labels = labels_of(
        report.get("dataset_name"), {"model": ", ".join(sorted(filter(None, models))), **settings}
    )
    return [Found(disambiguate_ids(items), labels, title=values.text(report.get("name")))]


def _item(case: Json, failed: bool) -> Item:
    name = values.text(case.get("source_case_name")) or _REPEAT.sub("", values.text(case.get("name")) or "")
    inputs = case.get("inputs")
    if not name and inputs is None:
        raise BadValueError("name", None, "given when there are no “inputs”")
    metrics = mapping(case.get("metrics"), "metrics")
    parts = [values.whole(metrics[key], key) for key in ("input_tokens", "output_tokens") if key in metrics]
    return Item(
        id=name if name and not _BY_POSITION.fullmatch(name) else values.id_from_input(inputs),
        input=inputs,
        output=case.get("output"),
        expected=case.get("expected_output"),
        error=(values.text(case.get("error_message")) or "The task failed.") if failed else None,
        duration_s=values.amount(case.get("task_duration"), "task_duration"),
        cost=values.amount(metrics.get("cost"), "cost"),
        tokens=sum(filter(None, parts)) or values.whole(metrics.get("total_tokens"), "total_tokens"),
        calls=values.whole(metrics.get("requests"), "requests"),
        tags=tags_of(case.get("metadata")),
        checks=tuple(_checks(case)),
    )


def _checks(case: Json) -> Iterator[Check]:
    assertions = mapping(case.get("assertions"), "assertions")
    for name, result in assertions.items():
        value, reason = _result(result, name)
        yield Check(name, values.flag(value, name), reason=reason)
    for name, result in mapping(case.get("scores"), "scores").items():
        value, reason = _result(result, name)
        yield Check(f"{name} score" if name in assertions else name, None, values.number(value, name), reason)
    for failure in sequence(case.get("evaluator_failures"), "evaluator_failures"):
        name = values.text(mapping(failure, "evaluator_failures").get("name")) or "evaluator"
        yield Check(name, reason=values.text(mapping(failure, name).get("error_message")))


def _result(result: Any, name: str) -> tuple[Any, str | None]:
    fields = mapping(result, name)
    return fields.get("value"), values.text(fields.get("reason"))


READER = Reader("pydantic-evals", recognises, read, (("cases",), ("failures",)))
