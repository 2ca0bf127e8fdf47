"""Reads promptfoo's JSON, versions 1 to 3, and JSON Lines. Each pair of prompt and provider is a run."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import lru_cache
from glob import escape
from pathlib import PurePosixPath
from sys import intern
from typing import Any, NamedTuple

from msgspec.structs import replace

from storage.formats.common import values
from storage.formats.common.configuration import setting_text
from storage.formats.common.found import Found, at
from storage.formats.common.limits import check_items
from storage.formats.common.long_lists import entries_of, length_of
from storage.formats.common.secret_filter import without_secrets, without_url_secrets
from storage.formats.common.short_names import abbreviate, slug, tags_of, unique_names
from storage.formats.common.traces import token_count
from storage.formats.common.values import mapping, sequence
from storage.formats.evals.custom_results import with_assumed_direction
from storage.formats.evals.document import Document
from storage.formats.evals.promptfoo_shape import Result
from storage.formats.evals.promptfoo_traces import trace_in
from storage.formats.evals.reader import Reader
from storage.formats.evals.wording import quoted
from storage.model.runs import Check, Item, Notice
from storage.text import preview, short_hash

Json = dict[str, Any]
_PROVIDER_ERROR = 2
_abbreviated = lru_cache(maxsize=256)(abbreviate)
_LONG_LISTS = (
    *((), ("results",), ("results", "results")),
    *(("table", "body"), ("results", "table", "body"), ("config", "tests"), ("traces",)),
)


class Column(NamedTuple):
    """A column of promptfoo's results table, which is one run."""

    provider: str
    prompt: str
    template: str = ""


class Test(NamedTuple):
    """The identity of a test. Its position is left out, because that shifts when tests are added."""

    description: str | None
    variables: str
    assertions: str


class Row(NamedTuple):
    test: Test
    item: Item
    position: int | None
    counters: tuple[str, ...] = ()
    """The names of the assertions of weight 0, which are not among the item's checks."""
    named_scores: tuple[str, ...] = ()
    """The names of the item's checks that are no assertions."""


def recognises(document: Document) -> bool:
    return _summary(document) is not None


def read(document: Document) -> list[Found]:
    summary = _summary(document) or {}
    with at("the list of prompts"):
        declared = _declared(summary)
    groups: dict[int | Column, list[Row]] = defaultdict(list)
    columns: dict[int | Column, Column] = {}
    check_items(length_of(summary["results"]), document.limits)
    for index, record in enumerate(entries_of(summary["results"], Result)):
        check_items(index + 1, document.limits)
        with at(f"result {index + 1:,}"):
            record = mapping(record, "a result")
            column = _column(record)
            key = values.whole(record.get("promptIdx"), "promptIdx")
            if key is None:
                key = next((n for n, c in enumerate(declared) if c[:2] == column[:2]), None)
            if (group := column if key is None else key) not in columns:
                known = key is not None and key < len(declared)
                columns[group] = column._replace(template=declared[key or 0].template) if known else column
            groups[group].append(_row(record))

    order = sorted(groups, key=lambda group: (0, group) if isinstance(group, int) else (1, 0))
    return runs_of([columns[group] for group in order], [groups[group] for group in order])


def runs_of(columns: list[Column], groups: list[list[Row]]) -> list[Found]:
    ids = _ids([row for rows in groups for row in rows])
    return [
        _run(column, rows, ids, variant)
        for column, rows, variant in zip(columns, groups, _variants(columns), strict=True)
    ]


def _summary(document: Document) -> Json | None:
    outer = document.whole
    inner = outer.get("results")
    if isinstance(inner, dict) and isinstance(inner.get("results"), list):
        return inner
    if isinstance(inner, list) and (
        {"evalId", "prompts"} <= outer.keys()
        or ({"stats", "version"} <= outer.keys() and not inner)
        or (inner and _is_result(inner[0], {"stats", "version"} <= outer.keys()))
    ):
        return outer
    return {"results": document.records} if _is_result(document.first, in_summary=False) else None


def _is_result(record: Any, in_summary: bool) -> bool:
    """Look for promptfoo's own keys, because other scripts also write `results`, `stats` and `version`."""
    keys = record.keys() if isinstance(record, dict) else set()
    return {"promptIdx", "success"} <= keys or (in_summary and ("vars" in keys or "testCase" in keys))


def _declared(summary: Json) -> list[Column]:
    head = mapping(mapping(summary.get("table"), "table").get("head"), "head")
    prompts = sequence(summary.get("prompts") or head.get("prompts"), "prompts")
    entries = [{"label": entry} if isinstance(entry, str) else mapping(entry, "prompts") for entry in prompts]
    return [
        _column({"provider": entry.get("provider"), "prompt": entry})._replace(
            template=values.text(entry.get("raw")) or ""
        )
        for entry in entries
    ]


def _column(record: Json) -> Column:
    provider = record.get("provider")
    if isinstance(provider, dict):
        provider = provider.get("label") or provider.get("id")
    prompt = mapping(record.get("prompt"), "prompt")
    return _named_column(values.text(provider), values.text(prompt.get("label") or prompt.get("display")))


@lru_cache(maxsize=256)
def _named_column(provider: str | None, prompt: str | None) -> Column:
    return Column(without_url_secrets(provider or ""), prompt or "")


def _row(record: Json) -> Row:
    case = mapping(record.get("testCase"), "testCase")
    response = mapping(record.get("response"), "response")
    grading = mapping(record.get("gradingResult"), "gradingResult")
    usage = mapping(response.get("tokenUsage"), "tokenUsage")
    # promptfoo adds variables of its own, such as __repeatIndex, that differ between runs of one test.
    variables = {
        name: value
        for name, value in mapping(case.get("vars") or record.get("vars"), "vars").items()
        if not name.startswith("__") and name != "_conversation"
    }
    test = Test(
        values.text(case.get("description") or record.get("description")),
        values.id_from_input(variables) if variables else "",
        intern(short_hash(case.get("assert") or [], 8)),
    )
    error = _error(record, response, grading)
    results = {} if error else _results(grading)
    counters = tuple([name for name, result in results.items() if _is_counter(result)])
    checks = tuple([_check(name, result) for name, result in results.items() if name not in counters])
    scores = () if error else tuple(_named_scores(record, grading, results))
    passed = values.flag(record.get("success"), "success")
    if passed is False and _only_the_judge_failed(checks):
        passed = None
    latency_ms = values.amount(record.get("latencyMs"), "latencyMs")
    calls = usage.get("numRequests", mapping(record.get("tokenUsage"), "tokenUsage").get("numRequests"))
    expected = variables.pop("expected", None)
    nothing_asserted = bool(counters) or grading.get("reason") in (None, "No assertions")
    provider = record.get("provider")
    model = provider.get("id") if isinstance(provider, dict) and provider.get("label") else None
    item = Item(
        id="",
        input=variables or None,
        output=response.get("output"),
        expected=expected,
        error=error,
        duration_s=None if latency_ms is None else latency_ms / 1000,
        cost=values.amount(record.get("cost", response.get("cost")), "cost"),
        tokens=_tokens(usage),
        calls=values.whole(calls, "numRequests"),
        cached=bool(values.flag(response.get("cached"), "cached")),
        tags=tags_of(mapping(case.get("metadata"), "metadata")),
        checks=checks + scores,
        passed=passed,
        untested=bool(passed) and not checks and nothing_asserted,
        # A cache hit has no tokens in or out, though it has a total.
        input_tokens=token_count(usage.get("prompt")) or None,
        output_tokens=token_count(usage.get("completion")) if usage.get("prompt") else None,
        model=without_url_secrets(model) if isinstance(model, str) else None,
        **trace_in(response, variables),
    )
    position = values.whole(record.get("testIdx"), "testIdx")
    return Row(test, item, position, counters, tuple([score.name for score in scores]))


def _error(record: Json, response: Json, grading: Json) -> str | None:
    """Return the error of a failed call. promptfoo also fills `error` when only an assertion fails."""
    message = values.text(record.get("error") or response.get("error"))
    reason = values.whole(record.get("failureReason"), "failureReason")
    if reason == _PROVIDER_ERROR or (not reason and message and not grading):
        return message or "The call failed."
    return None


def _tokens(usage: Json) -> int | None:
    total = values.whole(usage.get("total"), "tokenUsage.total")
    if total is None and {"prompt", "completion"} <= usage.keys():
        parts = [values.whole(usage[key], f"tokenUsage.{key}") for key in ("prompt", "completion")]
        return None if None in parts else sum(part or 0 for part in parts)
    return total


def _results(grading: Json) -> dict[str, Json]:
    """Return each assertion's result, by the name of its check."""
    listed = sequence(grading.get("componentResults"), "componentResults")
    if not listed and grading.get("assertion"):
        listed = [grading]
    results, copies = [], 0
    for entry in listed:
        # An assert-set is followed by copies of its children, which are skipped so that it counts once.
        if copies:
            copies -= 1
        else:
            results.append(result := mapping(entry, "componentResults"))
            copies = len(sequence(result.get("componentResults"), "componentResults"))
    return dict(zip(_check_names(results), results, strict=True))


def _is_counter(result: Json) -> bool:
    """Tell whether promptfoo passed an assertion only because its weight is 0. An assert-set still fails."""
    return mapping(result.get("assertion"), "assertion").get("weight") == 0 and result.get("pass") is True


def _named_scores(record: Json, grading: Json, results: dict[str, Json]) -> Iterator[Check]:
    """Yield the scores that a custom assertion or a hook added, as opposed to an assertion's own metric."""
    scores = mapping(record.get("namedScores") or grading.get("namedScores"), "namedScores")
    if not (names := scores.keys() - results.keys()):
        return
    returned = {name for one in results.values() for name in mapping(one.get("namedScores"), "namedScores")}
    listed = (*results.values(), *sequence(grading.get("componentResults"), "componentResults"))
    for result in (mapping(entry, "componentResults") for entry in listed):
        if metric := values.text(_assertion(result).get("metric")):
            # A metric can be a template, which is filled in only among the named scores.
            pattern = re.sub(r"\{\{.*?\}\}", "*", escape(metric))
            names -= {name for name in names - returned if fnmatchcase(name, pattern)} | {metric}
        if _is_counter(result):
            names -= mapping(result.get("namedScores"), "namedScores").keys()
    for name, score in scores.items():
        # promptfoo does not validate these, so one that is no number must not make the file unreadable.
        if name in names and type(score) in (int, float):
            yield Check(name, score=values.number(score, name))


def _check(name: str, result: Json) -> Check:
    reason = values.text(result.get("reason"))
    # promptfoo does not validate this setting, so a non-numeric value must not make the file unreadable.
    given = _assertion(result).get("threshold")
    threshold = values.number(given, "threshold") if type(given) in (int, float) else None
    if mapping(result.get("metadata"), "metadata").get("graderError"):
        return Check(name, reason=reason, threshold=threshold)
    passed, score = values.flag(result.get("pass"), "pass"), values.number(result.get("score"), "score")
    return Check(name, passed, score, None if reason == "Assertion passed" else reason, threshold)


def _check_names(results: list[Json]) -> tuple[str, ...]:
    """Name each check after its metric, or else its assertion.

    A name based on position could pair it with a different check in another run.
    """
    metrics = [values.text(_assertion(result).get("metric")) for result in results]
    shared = () if len(set(metrics)) == len(metrics) else {m for m, n in Counter(metrics).items() if n > 1}
    names = [
        metric if metric and metric not in shared else " · ".join(filter(None, (metric, _asserted(result))))
        for metric, result in zip(metrics, results, strict=True)
    ]
    return _numbered(tuple(names))


@lru_cache(maxsize=256)
def _numbered(names: tuple[str, ...]) -> tuple[str, ...]:
    """Number the names that occur again. Through the cache, most items share one copy of their names."""
    seen: Counter[str] = Counter()
    numbered = []
    for name in names:
        seen[name] += 1
        numbered.append(name if seen[name] == 1 else f"{name} #{seen[name]}")
    return tuple(numbered)


def _assertion(result: Json) -> Json:
    metadata = mapping(result.get("metadata"), "metadata")
    return mapping(result.get("assertion") or metadata.get("assertionSet"), "assertion")


def _asserted(result: Json) -> str:
    if children := sequence(result.get("componentResults"), "componentResults"):
        kind = values.text(_assertion(result).get("type")) or "assert-set"
        return f"{kind} #{short_hash(sorted(_asserted(mapping(c, 'componentResults')) for c in children), 6)}"
    assertion = _assertion(result)
    kind, value = values.text(assertion.get("type")) or "assertion", values.text(assertion.get("value"))
    return f"{kind} “{_abbreviated(value, 30)}”" if value else kind


def _only_the_judge_failed(checks: tuple[Check, ...]) -> bool:
    verdicts = {check.passed for check in checks}
    return None in verdicts and False not in verdicts


def _ids(rows: list[Row]) -> dict[Test, str]:
    """Give each test an id: its description or else its variables, extended only if two tests share it."""
    by_name: dict[str, list[Test]] = defaultdict(list)
    for test in dict.fromkeys(row.test for row in rows):
        by_name[test.description or test.variables or f"test #{test.assertions}"].append(test)
    ids = {tests[0]: name for name, tests in by_name.items() if len(tests) == 1}
    for name, tests in ((name, tests) for name, tests in by_name.items() if len(tests) > 1):
        sharing = Counter(test.variables for test in tests)
        for test in tests:
            parts = [name]
            if len(sharing) > 1:
                parts.append(test.variables)
            if sharing[test.variables] > 1:
                parts.append(f"#{test.assertions}")
            ids[test] = " · ".join(filter(None, parts))
    return ids


def _run(column: Column, rows: list[Row], ids: dict[Test, str], variant: str | None) -> Found:
    # Rows are stored in the order they finished, but the order of the tests is easier to read.
    rows = sorted(rows, key=lambda row: row.position or 0)
    # promptfoo writes a cost of 0 for every row when it does not know the price.
    priced = any(row.item.cost for row in rows)
    items = [replace(row.item, id=ids[row.test], cost=row.item.cost if priced else None) for row in rows]
    if any(item.steps for item in items):
        # Where a provider reports its tool calls, an answer with none made none.
        items = [replace(item, no_steps=not item.steps and item.error is None) for item in items]
    config = {"model": column.provider, "prompt": preview(without_secrets(column.prompt), 60)}
    if column.prompt and (text := column.template or column.prompt) != config["prompt"]:
        config["prompt"] += f" #{short_hash(text, 6)}"
    nameless = Counter(row.test for row in rows if not row.test.description and not row.test.variables)
    asserted = {check.name for item in items for check in item.checks if check.passed is not None}
    items, assumed = with_assumed_direction(items, {n for row in rows for n in row.named_scores} - asserted)
    warnings = [*assumed]
    if counters := {name for row in rows for name in row.counters}:
        message = f"Assertions of weight 0 always pass, so they are not counted: {quoted(counters)}."
        warnings.append(Notice("weight_zero", message))
    if any(number > 1 for number in nameless.values()):
        message = "Tests with no description and no variables were taken as repeats. Give each a description."
        warnings.append(Notice("no_ids", message))
    labels = {"config": {key: value for key, value in config.items() if value}}
    if column.template:
        labels["setting_texts"] = {"prompt": setting_text(column.template)}
    return Found(items, labels, variant, tuple(warnings))


def _variants(columns: list[Column]) -> list[str | None]:
    """Return short names that are easy to type, made from whatever differs between the runs."""
    if len(columns) < 2:
        return [None] * len(columns)
    providers = list(dict.fromkeys(column.provider for column in columns))
    prompts = list(dict.fromkeys(column.prompt for column in columns))
    models = [slug(_model(provider)) for provider in providers]
    if len(set(models)) < len(models):
        models = [slug(provider) for provider in providers]
    names = []
    for column in columns:
        parts = [models[providers.index(column.provider)]] if len(providers) > 1 else []
        if len(prompts) > 1:
            parts.append(_prompt_name(column.prompt) or f"prompt{prompts.index(column.prompt) + 1}")
        names.append("-".join(filter(None, parts)))
    return [*unique_names(names)]


def _model(provider: str) -> str:
    """Extract the model's name: `openai:chat:gpt-4o` gives gpt-4o, and `ollama:llama3:8b` keeps its tag."""
    return re.sub(r"^[\w-]+:(//)?((chat|completion|messages|responses):)?", "", provider).rsplit("/", 1)[-1]


def _prompt_name(label: str) -> str:
    """Return a short label or a file's stem.

    The prompt's text is not used, because editing it must not start a new series.
    """
    if file := re.match(r"(?:file://)?([\w./-]+\.\w{1,5})(?::|$)", label):
        return slug(PurePosixPath(file[1]).stem)
    return slug(label) if len(label) <= 24 and "{" not in label else ""


READER = Reader("promptfoo", recognises, read, _LONG_LISTS)
