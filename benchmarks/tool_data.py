"""Made-up promptfoo and Inspect files, with the fields, sizes and layout that those tools write."""

import json
import random
import uuid
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import msgspec

from benchmarks.data import Prose

Json = dict[str, Any]
_SYSTEM = "You are a friendly support agent. Answer the customer using only the published policies."
_RUBRIC = "The reply is courteous, and promises nothing that the policy does not"
_ASSERTIONS = [
    {"type": "icontains", "value": "{{expected}}", "metric": "correct"},
    {"type": "javascript", "value": "output.length <= 400", "metric": "concise"},
    {"type": "llm-rubric", "value": _RUBRIC, "metric": "tone"},
]
_GRADING = (
    "You are grading output according to a rubric. Respond with a JSON object: {reason: string, pass: "
    'boolean, score: number}\n\nExample:\n<Output>Hello</Output>\n{"reason": "It greets", "pass": true}\n'
) * 3
_DETAILS = dict.fromkeys(
    (
        "reasoning",
        "acceptedPrediction",
        "rejectedPrediction",
        "cacheReadInputTokens",
        "cacheCreationInputTokens",
    ),
    0,
)
_HEADERS = {"content-type": "application/json", "date": "Fri, 06 Feb 2026 05:14:00 GMT", "server": "gateway"}
_HTTP = {"http": {"status": 200, "statusText": "OK", "headers": _HEADERS}}
_TIME = "2026-02-06T05:14:16.931596+00:00"
_MODEL, _JUDGE = "openai/gpt-4o", "openai/gpt-4.1-nano"
_SCORERS = ("includes", "style", "model_graded_qa")
_LIST = "\0list"


class _Case(NamedTuple):
    name: str
    question: str
    expected: str
    topic: str
    output: str
    reason: str
    verdicts: list[bool]
    seconds: float
    tokens: tuple[int, int]


def _cases(count: int, seed: int) -> Iterator[_Case]:
    """All seeds have the same questions. Every text differs, and some are not ASCII."""
    dataset, model = random.Random(0), random.Random(f"tool {seed}")
    prose = Prose(dataset)
    for number in range(count):
        chance = 0.5 if dataset.random() < 0.15 else 0.99
        yield _Case(
            f"case-{number:07d}",
            f"Ticket {number}: {prose.text(dataset, 90)}?",
            prose.text(dataset, 20),
            f"topic-{dataset.randrange(8)}",
            prose.text(model, 260) + model.choices([".", " – that’s all.", " 🙂"], [80, 18, 2])[0],
            prose.text(model, 80),
            [model.random() < chance for _ in range(3)],
            model.lognormvariate(0.3, 0.4),
            (model.randint(40, 400), model.randint(40, 200)),
        )


def _write_json(file: BinaryIO, outline: Json, lists: Iterable[Iterable[Json]]) -> None:
    """Write JSON indented by two, with each list in turn where the outline has `_LIST`."""
    before, *parts = msgspec.json.format(msgspec.json.encode(outline)).split(json.dumps(_LIST).encode())
    file.write(before)
    for entries, after in zip(lists, parts, strict=True):
        line = before.rpartition(b"\n")[2]
        outer = b"\n" + b" " * (len(line) - len(line.lstrip()))
        for number, entry in enumerate(entries):
            text = b"\n" + msgspec.json.format(msgspec.json.encode(entry))
            file.write((b"," if number else b"[") + text.replace(b"\n", outer + b"  "))
        file.write(outer + b"]" + (before := after))


def write_promptfoo(path: Path, items: int, seed: int) -> Path:
    """Write the JSON of version 3, about 8 KB an item, with three assertions of which one is a judge."""
    prompt = {"raw": f"{_SYSTEM}\n\nCustomer: {{{{question}}}}", "label": "v1"}
    outline = {
        "evalId": f"eval-{seed}",
        "results": {
            "version": 3,
            "timestamp": _TIME,
            "prompts": [prompt | {"provider": "openai:gpt-4o"}],
            "results": _LIST,
            "stats": {"errors": 0},
        },
        "config": {"prompts": [prompt], "tests": _LIST, "defaultTest": {"assert": _ASSERTIONS}},
        "shareableUrl": None,
    }
    ids = random.Random(seed)
    results = (_result(case, number, ids) for number, case in enumerate(_cases(items, seed)))
    with path.open("wb") as file:
        _write_json(file, outline, (results, map(_test, _cases(items, seed))))
    return path


def _test(case: _Case) -> Json:
    variables = {"question": case.question, "expected": case.expected}
    return {"description": case.name, "vars": variables, "metadata": {"topic": case.topic}}


def _token_usage(used: int, made: int) -> Json:
    counts = {"prompt": used, "completion": made, "cached": 0, "total": used + made, "numRequests": 1}
    return counts | {"completionDetails": _DETAILS}


def _result(case: _Case, number: int, ids: random.Random) -> Json:
    correct, concise, courteous = case.verdicts
    test, passed, judge = _test(case), all(case.verdicts), _token_usage(223 + case.tokens[1], 14)
    scores = {"correct": int(correct), "concise": int(concise), "tone": 0.9 if courteous else 0.2}
    reasons = [
        "Assertion passed" if correct else f'Expected output to contain "{case.expected}"',
        "Assertion passed" if concise else "Custom function returned false\noutput.length <= 400",
        case.reason,
    ]
    parts: list[Json] = [
        {"pass": verdict, "score": score, "reason": reason, "assertion": assertion}
        for verdict, score, reason, assertion in zip(
            case.verdicts, scores.values(), reasons, _ASSERTIONS, strict=True
        )
    ]
    asked = [{"role": "system", "content": _GRADING}, {"role": "user", "content": case.output + _RUBRIC}]
    parts[0]["metadata"] = {"renderedAssertionValue": case.expected}
    parts[2] |= {"tokensUsed": judge, "metadata": _HTTP | {"renderedGradingPrompt": json.dumps(asked)}}
    reason = "All assertions passed" if passed else reasons[case.verdicts.index(False)]
    score, cost, usage = sum(scores.values()) / 3, sum(case.tokens) * 4e-6, _token_usage(*case.tokens)
    return {
        "cost": cost,
        **({} if passed else {"error": reason}),
        "gradingResult": {
            "pass": passed,
            "score": score,
            "reason": reason,
            "namedScores": scores,
            "namedScoreWeights": dict.fromkeys(scores, 1),
            "tokensUsed": judge,
            "componentResults": parts,
        },
        "id": str(uuid.UUID(int=ids.getrandbits(128))),
        "latencyMs": round(case.seconds * 1000),
        "namedScores": scores,
        "prompt": {"raw": f"{_SYSTEM}\n\nCustomer: {case.question}", "label": "v1", "config": {}},
        "promptId": "3bfc2695" * 8,
        "promptIdx": 0,
        "provider": {"id": "openai:gpt-4o", "label": ""},
        "response": {
            "output": case.output,
            "tokenUsage": usage,
            "cached": False,
            "latencyMs": round(case.seconds * 1000),
            "finishReason": "stop",
            "cost": cost,
            "guardrails": {"flagged": False},
            "metadata": _HTTP,
        },
        "score": score,
        "success": passed,
        "testCase": test | {"assert": _ASSERTIONS, "options": {}},
        "testIdx": number,
        "tokenUsage": usage | {"assertions": judge},
        "vars": test["vars"],
        "metadata": test["metadata"] | _HTTP,
        "failureReason": int(not passed),
    }


def write_inspect(path: Path, samples: int, seed: int) -> Path:
    """Write an .eval archive, or by the path's suffix a JSON log. A sample has about 20 KB."""
    names = [case.name for case in _cases(samples, seed)]
    header = {
        "version": 2,
        "status": "success",
        "eval": {"task": "support", "model": _MODEL, "dataset": {"name": "shop", "sample_ids": names}},
        "plan": {"steps": [{"solver": "system_message", "params": {"template": _SYSTEM}}]},
        "results": {"total_samples": samples, "scores": [{"name": name} for name in _SCORERS]},
    }
    ids = random.Random(seed)
    written = (_sample(case, ids) for case in _cases(samples, seed))

    def reduced(scorer: str) -> Iterator[Json]:
        return (_scores(case)[scorer] | {"sample_id": case.name} for case in _cases(samples, seed))

    if path.suffix == ".json":
        reductions = [{"scorer": name, "samples": _LIST} for name in _SCORERS]
        with path.open("wb") as file:
            outline = header | {"samples": _LIST, "reductions": reductions}
            _write_json(file, outline, (written, *map(reduced, _SCORERS)))
        return path
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for sample in written:
            archive.writestr(f"samples/{sample['id']}_epoch_1.json", msgspec.json.encode(sample))
        whole = [{"scorer": name, "samples": list(reduced(name))} for name in _SCORERS]
        archive.writestr("reductions.json", msgspec.json.encode(whole))
        archive.writestr("header.json", msgspec.json.encode(header))
    return path


def _scores(case: _Case) -> Json:
    correct, concise, courteous = case.verdicts
    grading = [{"role": "user", "content": _GRADING * 2 + case.question + case.output}]
    return {
        "includes": {"value": "IC"[correct], "answer": case.output.lower(), "explanation": case.output},
        "style": {"value": {"concise": concise, "greets": 1}, "history": []},
        "model_graded_qa": {
            "value": "IC"[courteous],
            "answer": case.output,
            "explanation": case.reason,
            "metadata": {"grading": grading},
        },
    }


def _sample(case: _Case, ids: random.Random) -> Json:
    def new_id() -> str:
        return f"{ids.getrandbits(88):022x}"

    def event(kind: str, span: str, **fields: Any) -> Json:
        when = {"timestamp": _TIME, "working_start": ids.random()}
        return {"uuid": new_id(), "span_id": span, **when, "event": kind, **fields}

    def spanned(kind: str, *inner: tuple[str, Json]) -> Iterator[Json]:
        span = new_id()
        yield event("span_begin", span, id=span, type=kind, name=kind)
        yield from (event(name, span, **fields) for name, fields in inner)
        yield event("span_end", span, id=span)

    def call(model: str, text: str) -> Json:
        message = {"id": new_id(), "content": text, "source": "generate", "role": "assistant", "model": model}
        choices = [{"message": message, "stop_reason": "stop"}]
        output = {"model": model, "choices": choices, "completion": text, "usage": usage}
        wire = {"request": {"model": model, "tools": None}, "response": {"choices": choices, "usage": usage}}
        return {"model": model, "input": asked, "output": output, "call": wire, "working_time": case.seconds}

    used, made = case.tokens
    usage = {
        "input_tokens": used,
        "output_tokens": made,
        "total_tokens": used + made,
        "total_cost": used / 1e6,
    }
    asked = [
        {"id": new_id(), "content": _SYSTEM, "role": "system"},
        {"id": new_id(), "content": case.question, "source": "input", "role": "user"},
    ]
    answer, scores, metadata = call(_MODEL, case.output), _scores(case), {"topic": case.topic}
    given = {"id": case.name, "input": case.question, "target": case.expected, "metadata": metadata}
    changes = [{"op": "add", "path": f"/output/{key}", "value": v} for key, v in answer["output"].items()]
    scored = [("score", {"score": score, "model_usage": {_MODEL: usage}}) for score in scores.values()]
    events = [
        *spanned("init", ("sample_init", {"sample": given, "state": {"messages": asked[1:], "store": {}}})),
        *spanned("solver", ("state", {"changes": [{"op": "add", "path": "/messages/0", "value": asked[0]}]})),
        *spanned("solver", ("model", answer), ("state", {"changes": changes})),
        *spanned("scorer", scored[0]),
        *spanned("scorer", scored[1]),
        *spanned("scorer", ("model", call(_JUDGE, case.reason)), scored[2]),
    ]
    return given | {
        "epoch": 1,
        "messages": [*asked, answer["output"]["choices"][0]["message"]],
        "output": answer["output"],
        "scores": scores,
        "events": events,
        "model_usage": {_MODEL: usage, _JUDGE: usage},
        "attachments": {new_id(): _GRADING * 2 + case.output, new_id(): case.output},
    }
