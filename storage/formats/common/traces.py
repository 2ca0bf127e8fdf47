"""Builds an item's steps, passages and link: bounded, and free of secrets.

A trace decides no figure, so what cannot be read here is left out and never refuses a file.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import Any, TypedDict, get_args

import msgspec

from storage.formats.common.secret_filter import is_plain, letters_of, without_secrets, without_url_secrets
from storage.formats.common.values import LARGEST
from storage.model.labels import is_link
from storage.model.runs import Step, StepKind
from storage.model.traces import MOST_PASSAGES, MOST_STEPS, cut
from storage.text import as_text, shorten

# The first few steps and passages keep more of their text than the rest.
_FIRST, _LONG, _SHORT = 20, 1500, 200
_LONGEST_FILTERED = 4 * _LONG
_PASSAGE_KEYS = ("text", "content", "page_content", "context")
_LINK_KEY = re.compile(r"(trace|tracing|langfuse|langsmith|phoenix)(trace)?(url|link)|trace")


class RawStep(msgspec.Struct, frozen=True, forbid_unknown_fields=True, gc=False):
    """A step as a tool recorded it."""

    kind: StepKind
    name: Any = None
    input: Any = None
    output: Any = None
    error: Any = None
    duration_s: Any = None


class Trace(TypedDict):
    """The fields of `Item` that hold its trace."""

    steps: tuple[Step, ...]
    no_steps: bool
    context: tuple[str, ...]
    link: str | None


def trace_of(steps: Iterable[RawStep] | None, context: Any = None, link: Any = None) -> Trace:
    """Build a trace. `steps` is None if they were not recorded.

    Without a `context`, the passages are what the retrieval steps returned.
    """
    if steps is None and context is None and link is None:
        return Trace(steps=(), no_steps=False, context=(), link=None)
    kept = list(islice(steps or (), MOST_STEPS))
    passages = passages_of(context) or [
        passage for step in kept if step.kind == "retrieval" for passage in passages_of(step.output) or ()
    ]
    texts = [
        _text(passage, _LONG if n < _FIRST else _SHORT) for n, passage in enumerate(passages[:MOST_PASSAGES])
    ]
    return {
        "steps": tuple([_step(step, _LONG if n < _FIRST else _SHORT) for n, step in enumerate(kept)]),
        "no_steps": steps is not None and not kept,
        "context": tuple(filter(None, texts)),
        "link": link_of(link),
    }


def without_lone_answer(steps: list[RawStep]) -> list[RawStep]:
    """Return no steps if the only one is the model's answer, which the item has as its output."""
    return [] if len(steps) == 1 and steps[0].kind == "model" else steps


def steps_of(value: Any) -> list[RawStep] | None:
    """Read steps in the native format. Returns None for a value of any other shape."""
    if not isinstance(value, list) or not all(isinstance(step, dict) for step in value):
        return None
    steps = [{key.strip().lower(): part for key, part in step.items()} for step in value[:MOST_STEPS]]
    kinds: list[Any] = [str(step.get("kind")).strip().lower() for step in steps]
    if not set(kinds) <= set(get_args(StepKind)):
        return None
    return [
        RawStep(kind, *map(step.get, RawStep.__struct_fields__[1:]))
        for kind, step in zip(kinds, steps, strict=True)
    ]


def tool_call(given: Any) -> RawStep:
    """Read a call as OpenAI or Anthropic writes it, or as promptfoo's agent providers list it."""
    if not isinstance(given, dict):
        return RawStep("tool", given)
    call = given | given["function"] if isinstance(given.get("function"), dict) else given
    arguments = next((call[key] for key in ("input", "arguments", "args") if key in call), None)
    if isinstance(arguments, str):
        with suppress(msgspec.DecodeError):
            arguments = msgspec.json.decode(arguments)
    output = call.get("output", call.get("result"))
    error = (output or True) if call.get("is_error") else call.get("error")
    return RawStep("tool", call.get("name"), arguments, None if call.get("is_error") else output, error)


def passages_of(value: Any) -> list[Any] | None:
    """Read a passage or a list of them, each a text or a document. Returns None for any other shape."""
    if not isinstance(value, list):
        return ([value] if value else []) if isinstance(value, str) else None
    passages = [
        next((one[key] for key in _PASSAGE_KEYS if one.get(key)), one) if isinstance(one, dict) else one
        for one in value
    ]
    shaped = all(isinstance(one, str | dict) for one in passages)
    return [one for one in passages if one] if shaped else None


def link_of(value: Any) -> str | None:
    return without_url_secrets(value.strip()) if isinstance(value, str) and is_link(value.strip()) else None


def link_in(metadata: Any) -> str | None:
    """Return the address that an item's metadata gives under a name such as `trace_url`."""
    for key, value in metadata.items() if isinstance(metadata, dict) else ():
        if isinstance(value, str) and is_link_name(key) and (link := link_of(value)):
            return link
    return None


@lru_cache(maxsize=1024)
def is_link_name(name: str) -> bool:
    return bool(_LINK_KEY.fullmatch(letters_of(name)))


def token_count(value: Any) -> int | None:
    return int(value) if type(value) in (int, float) and 0 <= value <= LARGEST else None


def _step(raw: RawStep, length: int) -> Step:
    name, error, seconds = raw.name, raw.error, raw.duration_s
    return Step(
        raw.kind,
        _short_name(as_text(name)[:1000]) if name else None,
        None if raw.input is None else _text(raw.input, length),
        None if raw.output is None else _text(raw.output, length),
        ("The step failed." if error is True else _text(error, _SHORT)) if error else None,
        float(seconds) if type(seconds) in (float, int) and 0 <= seconds <= LARGEST else None,
    )


@lru_cache(maxsize=1024)
def _short_name(name: str) -> str:
    return shorten(name, 100)


def _text(value: Any, length: int) -> str | None:
    text = whole = value if type(value) is str else as_text(value)
    if len(whole) > _LONGEST_FILTERED:
        return cut(without_secrets(whole[:_LONGEST_FILTERED]), length, whole)
    if not is_plain(value, whole):
        text = as_text(without_secrets(value))
    if whole is not value:
        text = msgspec.json.format(text, indent=0)
    return cut(text, length) if len(text) > length else text if whole else None
