"""Reads Inspect's logs, as JSON or as an .eval archive. A log covers one task on one model."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from msgspec.structs import astuple, replace

from storage.errors import UnusableError
from storage.formats.common import quantities, traces, values
from storage.formats.common.archive import Archive
from storage.formats.common.configuration import labels_of
from storage.formats.common.found import Found, at
from storage.formats.common.limits import Limits, check_items, too_large
from storage.formats.common.long_lists import entries_of, length_of
from storage.formats.common.short_names import disambiguate_ids, slug, tags_of
from storage.formats.common.values import BadValueError, mapping, sequence
from storage.formats.evals import inspect_traces
from storage.formats.evals.document import Document, parse
from storage.formats.evals.messages import content_text, conversation
from storage.formats.evals.pass_threshold import with_verdicts
from storage.formats.evals.reader import Reader
from storage.formats.evals.wording import brief, quoted
from storage.model.runs import Check, Item, Notice

Json = dict[str, Any]
# A log that is being written, or whose process was killed, has only the second.
_HEADERS = ("header.json", "_journal/start.json")
_REDUCTIONS = "reductions.json"
_LONG_LISTS = (
    ("samples",),
    ("reductions", None, "samples"),
    ("results", "sample_reductions", None, "samples"),
)
# Most of a sample is events that repeat its messages, and those are not kept.
_SIZE_FACTOR = 4
_STATUS = {"success": "completed", "error": "failed", "cancelled": "stopped"}
_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_SCORING = ("scorer", "scorers")
_TOKEN_PARTS = ("input_tokens", "output_tokens", "input_tokens_cache_read", "input_tokens_cache_write")
_UNFINISHED = Notice("unfinished", "The log has no end: the run was killed, or is still going.")
_ONLY_REDUCED = Notice(
    "reducer", "The log has only scores reduced over each sample's epochs, so no epoch has a verdict."
)
_NO_EVENTS = Notice(
    "judge_included", "The log lists no model calls, so a judge on the same model is in its tokens and cost."
)


def recognises(document: Document) -> bool:
    if document.archive:
        return any(name in _HEADERS for name in document.archive.names)
    spec = document.whole.get("eval")
    return isinstance(spec, dict) and {"task", "model"} <= spec.keys()


def read(document: Document) -> list[Found]:
    with at("the log's header"):
        header, samples = _parts(document)
        spec = mapping(header.get("eval"), "eval")
        dataset = mapping(spec.get("dataset"), "dataset")
        model, task = values.text(spec.get("model")) or "", values.text(spec.get("task")) or ""
        order = {
            values.identifier(i): n for n, i in enumerate(sequence(dataset.get("sample_ids"), "sample_ids"))
        }
        settings = {
            **mapping(spec.get("task_args"), "task_args"),
            **mapping(spec.get("model_generate_config"), "model_generate_config"),
            **mapping(mapping(header.get("plan"), "plan").get("config"), "config"),
            "model": model,
            "task": task,
        }
    attempts, system_messages, kept = [], set[str | None](), 0
    for number, sample in enumerate(samples, 1):
        with at(f"sample {number:,}"):
            fields = mapping(sample, "a sample")
            attempts.append((values.whole(fields.get("epoch"), "epoch") or 0, _item(fields, model)))
            system = _resolved(inspect_traces.system_message(fields), fields.get("attachments") or {})
            # Two different ones are enough to show that the run has no one system prompt.
            if len(system_messages - {None}) < 2:
                system_messages.add(system)
        if (kept := kept + len(msgspec.json.encode(attempts[-1]))) > document.limits.bytes:
            raise too_large(document.limits.bytes, "What is kept of the log's samples is over")
    status = _STATUS.get(str(header.get("status")))
    if not attempts and (status == "completed" or header.get("results")):
        raise UnusableError(
            "empty", "This Inspect log holds averages and no samples. Run it without --no-log-samples."
        )
    # Samples are stored in the order they finished, but the dataset's order is easier to read.
    attempts.sort(key=lambda attempt: (order.get(attempt[1].id, len(order)), attempt[0]))
    with at("the log's reductions"):
        items, warnings = _scored([item for _, item in attempts], header, document)
    if status is None:
        warnings += (_UNFINISHED,)
    if any(item.tokens and item.calls is None for item in items):
        warnings += (_NO_EVENTS,)
    plan = inspect_traces.plan_settings(header.get("plan") or {}, system_messages)
    settings |= {key: value for key, value in plan.items() if not settings.get(key)}
    labels = labels_of(dataset.get("name") or task, settings, status or "stopped")
    title = "-".join(slug(name.rsplit("/", 1)[-1]) for name in (task, model))
    return [Found(disambiguate_ids(items), labels, warnings=warnings, title=title)]


def _parts(document: Document) -> tuple[Json, Iterable[Any]]:
    limits = document.limits
    if not (archive := document.archive):
        listed = sequence(document.whole.get("samples"), "samples")
        check_items(length_of(listed), limits)
        return document.whole, entries_of(listed)
    header = _member(archive, next(name for name in _HEADERS if name in archive.names), limits)
    samples = [name for name in archive.names if re.fullmatch(r"samples/.+\.json", name)]
    check_items(len(samples), limits)
    if archive.size_of(samples) > limits.bytes * _SIZE_FACTOR:
        raise too_large(limits.bytes, f"The log's samples unpack to more than {_SIZE_FACTOR} times")
    return header, (_member(archive, name, limits) for name in samples)


def _scored(items: list[Item], header: Json, document: Document) -> tuple[list[Item], tuple[Notice, ...]]:
    """Give the items their verdicts, and say where Inspect's merging of epochs makes its figures differ."""
    repeated = len({item.id for item in items}) < len(items)
    if not any(item.checks for item in items) and (reduced := _reduced_checks(header, document)):
        items = [replace(item, checks=reduced.get(item.id, ())) for item in items]
        if repeated:
            return items, (_ONLY_REDUCED,)
    items, warnings = with_verdicts(items)
    if repeated and (reducers := _reducers(header) - {"mean"}):
        text = (
            f"Inspect reduces each sample's epochs by {quoted(reducers)}. Here every epoch counts, "
            "so the percentage passed can differ from Inspect's."
        )
        warnings += (Notice("reducer", text),)
    return items, warnings


def _reducers(header: Json) -> set[str]:
    given = mapping(mapping(header.get("eval"), "eval").get("config"), "config").get("epochs_reducer")
    scores = sequence(mapping(header.get("results"), "results").get("scores"), "scores")
    used = [mapping(score, "scores").get("reducer") for score in scores]
    return set(values.tags([*(given if isinstance(given, list) else [given]), *used]))


def _reduced_checks(header: Json, document: Document) -> dict[str, tuple[Check, ...]]:
    """Return each sample's scores as merged over its epochs, by each scorer's first reducer."""
    results = mapping(header.get("results"), "results")
    reductions = header.get("reductions") or results.get("sample_reductions")
    if document.archive and _REDUCTIONS in document.archive.names:
        member = parse(document.archive.read(_REDUCTIONS), document.limits)
        reductions = member.records if member else None
    scores: dict[str, Json] = {}
    for reduction in sequence(reductions, "reductions"):
        fields = mapping(reduction, "reductions")
        for score in entries_of(sequence(fields.get("samples"), "samples")):
            sample = values.identifier(mapping(score, "samples").get("sample_id")) or ""
            scores.setdefault(sample, {}).setdefault(values.text(fields.get("scorer")) or "score", score)
    return {sample: tuple(_checks({"scores": own}, {})) for sample, own in scores.items()}


def _member(archive: Archive, name: str, limits: Limits) -> Json:
    document = parse(archive.read(name), limits)
    return document.whole if document else {}


def _item(sample: Json, model: str) -> Item:
    if (item_id := values.identifier(sample.get("id"))) is None:
        raise BadValueError("id", sample.get("id"), "given")
    attachments = mapping(sample.get("attachments"), "attachments")
    events = list(_own_events(sequence(sample.get("events"), "events")))
    calls = [event for event in events if event.get("event") == "model"]
    outputs = [mapping(call.get("output"), "output") for call in calls]
    usages = [mapping(output.get("usage"), "usage") for output in outputs]
    if not sample.get("events"):
        usages = [mapping(mapping(sample.get("model_usage"), "model_usage").get(model), "model_usage")]
    times = [
        values.number(call.get("working_time") or output.get("time"), "working_time")
        for call, output in zip(calls, outputs, strict=True)
    ]
    tokens = _sum(map(_tokens, usages))
    models = {values.text(call.get("model")) or model for call in calls} or {model}
    # Tokens of several models have no one price.
    used, made = _in_and_out(usages) if len(models) == 1 else (None, None)
    steps = inspect_traces.steps_of(sample, events)
    return Item(
        id=item_id,
        input=conversation(_resolved(sample.get("input"), attachments)),
        output=_output(_resolved(mapping(sample.get("output"), "output"), attachments)),
        expected=sample.get("target") or None,
        error=_error(sample.get("error"), calls),
        # Other programs that write this format fill in negative times where they have none.
        duration_s=None if any(time and time < 0 for time in times) else _sum(times),
        cost=_sum(values.amount(usage.get("total_cost"), "total_cost") for usage in usages),
        tokens=None if tokens is None else round(tokens),
        calls=len(events) if sample.get("events") else None,
        cached=any(call.get("cache") == "read" for call in calls),
        tags=tags_of(sample.get("metadata")),
        checks=tuple(_checks(sample, attachments)),
        input_tokens=used,
        output_tokens=made,
        model=min(models) if used is not None and model not in models else None,
        **traces.trace_of(
            steps and (traces.RawStep(*_resolved(list(astuple(step)), attachments)) for step in steps),
            link=traces.link_in(sample.get("metadata")),
        ),
    )


def _in_and_out(usages: list[Json]) -> tuple[int | None, int | None]:
    """Return the tokens in, with those from the provider's cache, and the tokens out."""
    counts = [
        {part: traces.token_count(usage.get(part)) for part in _TOKEN_PARTS} for usage in usages if usage
    ]
    if not counts or any(one["input_tokens"] is None or one["output_tokens"] is None for one in counts):
        return None, None
    made = sum(one["output_tokens"] or 0 for one in counts)
    return sum(count or 0 for one in counts for count in one.values()) - made, made


def _own_events(events: list[Any]) -> Iterator[Json]:
    """Yield the model and tool calls of the system under test. Calls made in a scorer are the judge's."""
    scoring_spans: set[str] = set()
    in_scoring_step = False
    for event in events:
        kind = mapping(event, "events").get("event")
        if kind == "span_begin" and (
            event.get("type") in _SCORING or str(event.get("parent_id")) in scoring_spans
        ):
            scoring_spans.add(str(event.get("id")))
        elif kind == "step" and event.get("type") in _SCORING:
            in_scoring_step = event.get("action") != "end"
        elif (
            kind in ("model", "tool")
            and not in_scoring_step
            and str(event.get("span_id")) not in scoring_spans
        ):
            yield event


def _tokens(usage: Json) -> float | None:
    total = values.whole(usage.get("total_tokens"), "total_tokens")
    return total or _sum(values.whole(usage.get(part), part) for part in _TOKEN_PARTS)


def _sum(figures: Iterable[float | None]) -> float | None:
    known = [figure for figure in figures if figure is not None]
    return sum(known) if known else None


def _resolved(value: Any, attachments: Json) -> Any:
    if isinstance(value, dict):
        return {key: _resolved(part, attachments) for key, part in value.items()}
    if isinstance(value, list):
        return [_resolved(part, attachments) for part in value]
    if isinstance(value, str) and value.startswith("attachment://"):
        return attachments.get(value.removeprefix("attachment://"), value)
    return value


def _output(output: Json) -> Any:
    choices = sequence(output.get("choices"), "choices")
    message = mapping(mapping(choices[0], "choices").get("message"), "message") if choices else {}
    return output.get("completion") or content_text(message.get("content")) or None


def _error(error: Any, calls: list[Json]) -> str | None:
    if not error:
        return None
    message = values.text(error.get("message") if isinstance(error, dict) else error) or "The sample failed."
    # This message quotes the whole request, including headers. The call's own error gives the cause.
    if message.startswith("ModelGenerateError") and calls and calls[-1].get("error"):
        message = str(calls[-1]["error"])
    return brief(message)


def _checks(sample: Json, attachments: Json) -> Iterator[Check]:
    # The first version of the log had one scorer.
    scores = sample.get("scores") or ({"score": sample["score"]} if sample.get("score") else None)
    for scorer, score in mapping(scores, "scores").items():
        value = mapping(score, scorer).get("value")
        reason = values.text(_resolved(mapping(score, scorer).get("explanation"), attachments))
        if isinstance(value, list):
            value = {str(number): part for number, part in enumerate(value, 1)}
        named = (
            {f"{scorer}.{k}": part for k, part in value.items()}
            if isinstance(value, dict)
            else {scorer: value}
        )
        for name, part in named.items():
            yield _check(name, part, reason)


def _check(name: str, value: Any, reason: str | None) -> Check:
    if isinstance(value, str) and value in _GRADES:
        return Check(name, score=_GRADES[value], reason=reason)
    if isinstance(value, bool) or values.is_flag_word(value):
        return Check(name, score=float(bool(values.flag(value, name))), reason=reason)
    try:
        return Check(name, score=quantities.score(value, name), reason=reason)
    except BadValueError:
        # A scorer may return any label, which does not say whether the item passed.
        return Check(name, reason=": ".join(filter(None, (values.text(value), reason))))


READER = Reader("inspect", recognises, read, _LONG_LISTS, _SIZE_FACTOR)
