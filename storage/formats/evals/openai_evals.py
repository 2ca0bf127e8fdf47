"""Reads the log of OpenAI's open-source `oaieval`, which has a line for the run and events per sample."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from storage.errors import UnusableError
from storage.formats.common import values
from storage.formats.common.configuration import labels_of
from storage.formats.common.found import Found, at
from storage.formats.common.values import mapping, sequence
from storage.formats.evals.document import Document
from storage.formats.evals.messages import conversation
from storage.formats.evals.pass_threshold import with_verdicts
from storage.formats.evals.reader import Reader
from storage.model.runs import Check, Item, Notice

Json = dict[str, Any]
Attempt = dict[str, list[Json]]
"""The data of a sample's events, keyed by event type."""
_ENDS = {"match", "metrics", "error"}
_UNFINISHED = Notice("unfinished", "The log has no final report: the run was killed, or is still going.")


def recognises(document: Document) -> bool:
    return any(
        {"sample_id", "type", "data"} <= record.keys()
        or (isinstance(record.get("spec"), dict) and "eval_name" in record["spec"])
        for record in document.records[:3]
        if isinstance(record, dict)
    )


def read(document: Document) -> list[Found]:
    spec: Json = {}
    finished = False
    attempts: dict[str, Attempt] = {}
    for index, record in enumerate(document.records):
        with at(document.place(index)):
            finished |= "final_report" in mapping(record, "an event")
            if record and "spec" in record:
                if spec and spec != record["spec"]:
                    raise UnusableError(
                        "bad_value", "The log holds several runs. Send each as a file of its own."
                    )
                spec = mapping(record["spec"], "spec")
            elif record and (sample := values.identifier(record.get("sample_id"))):
                kind = unicodedata.normalize("NFKC", str(record.get("type"))).strip(" .").lower()
                # A sample that is run again after its result replaces the first attempt.
                if sample not in attempts or (kind == "sampling" and _ENDS & attempts[sample].keys()):
                    attempts[sample] = defaultdict(list)
                attempts[sample][kind].append(mapping(record.get("data"), "data"))
    items = []
    for sample in sorted(attempts, key=lambda name: (len(name), name)):
        with at(f"sample {sample}"):
            items.append(_item(sample, dict(attempts[sample])))
    warnings: tuple[Notice, ...] = ()
    if not any("match" in attempt for attempt in attempts.values()):
        items, warnings = with_verdicts(items)
    with at("the spec"):
        models = sequence(spec.get("completion_fns"), "completion_fns") or [spec.get("model_name")]
    labels = labels_of(spec.get("eval_name"), {"model": models[0]}, "completed" if finished else "stopped")
    warnings += () if finished else (_UNFINISHED,)
    return [Found(items, labels, warnings=warnings, title=values.text(models[0]))]


def _item(sample: str, attempt: Attempt) -> Item:
    calls = attempt.get("sampling", [])
    # A graded sample has a `choice`, and its last call is the judge's.
    if len(calls) > 1 and any("choice" in data for data in attempt.get("metrics", [])):
        calls = calls[:-1]
    match = attempt.get("match", [{}])[-1]
    sampled = calls[-1].get("sampled") if calls else match.get("sampled")
    tokens = [
        values.whole(mapping(c.get("usage"), "usage").get("total_tokens"), "total_tokens") for c in calls
    ]
    errors = [
        values.text(e.get("message") or e.get("msg")) or "The call failed." for e in attempt.get("error", [])
    ]
    return Item(
        id=sample,
        input=conversation(calls[0].get("prompt")) if calls else None,
        output=sampled[0] if isinstance(sampled, list) and len(sampled) == 1 else sampled,
        expected=match.get("expected"),
        error=errors[-1] if errors and not match and "metrics" not in attempt else None,
        tokens=sum(filter(None, tokens)) or None,
        calls=len(calls) or None,
        checks=tuple(_checks(attempt)),
    )


def _checks(attempt: Attempt) -> Iterator[Check]:
    for number, match in enumerate(attempt.get("match", []), 1):
        yield Check(
            "match" if number == 1 else f"match #{number}", values.flag(match.get("correct"), "correct")
        )
    metrics = {name: value for data in attempt.get("metrics", []) for name, value in data.items()}
    choice = values.text(metrics.get("choice"))
    reason = f"The judge chose {choice}." if choice else None
    for name, value in metrics.items():
        if isinstance(value, bool):
            yield Check(name, value, reason=reason)
        elif isinstance(value, int | float | None):
            # If the judge's answer cannot be parsed, oaieval gives the lowest score, which means nothing.
            yield Check(name, None, None if choice == "__invalid__" else values.number(value, name), reason)


READER = Reader("openai-evals", recognises, read)
