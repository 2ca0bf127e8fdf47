"""The fast path for native items as programs write them, with exact keys, real numbers and real booleans.

A typed decoder reads these many times faster than `native` does. For any item it accepts, the two must give
the same result.
"""

from functools import lru_cache
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Raw, Struct
from msgspec.structs import replace

from storage.formats.common import traces, values
from storage.model.runs import Check, Item
from storage.text import composed

_Amount = Annotated[float, Meta(ge=0, le=values.LARGEST)]
_Count = Annotated[int, Meta(ge=0, le=int(values.LARGEST))]
_Score = Annotated[float, Meta(ge=-values.LARGEST, le=values.LARGEST)]
_LONGEST_CACHED = 400


class _Check(Struct, forbid_unknown_fields=True, gc=False):
    passed: bool | None = None
    score: _Score | None = None
    reason: str | None = None
    threshold: _Score | None = None


class _Item(Struct, forbid_unknown_fields=True, gc=False):
    id: str | int | None = None
    input: Any = None
    output: Any = None
    expected: Any = None
    error: str | None = None
    duration_s: _Amount | None = None
    cost: _Amount | None = None
    tokens: _Count | None = None
    calls: _Count | None = None
    cached: bool = False
    tags: tuple[str, ...] = ()
    checks: Raw = Raw(b"{}")
    passed: bool | None = None
    group: str | int | None = None
    input_tokens: _Count | None = None
    output_tokens: _Count | None = None
    model: str | None = None
    steps: list[traces.RawStep] | None = None
    context: str | list[Any] | None = None
    link: str | None = None


_decode_item = msgspec.json.Decoder(_Item).decode
_decode_checks = msgspec.json.Decoder(dict[str, bool | _Score | _Check | None]).decode


def plain_item(line: bytes) -> Item | None:
    """Decode a line, or return None if it is unusual in any way, valid or not."""
    try:
        given = _decode_item(line)
        written = bytes(given.checks)
        checks = _cached_checks(written) if len(written) <= _LONGEST_CACHED else _checks(written)
    except (msgspec.DecodeError, RecursionError):
        return None
    item_id = given.id
    item_id = item_id.strip() if type(item_id) is str and item_id.isascii() else values.identifier(item_id)
    if not item_id and given.input in (None, ""):
        return None
    duration, cost, tokens = given.duration_s, given.cost, given.tokens
    item = Item(
        item_id or values.id_from_input(given.input),
        given.input,
        given.output,
        given.expected,
        None if given.error is None else values.error(given.error),
        duration or _unsigned(duration),
        cost or _unsigned(cost),
        values.total_tokens(None, given.input_tokens, given.output_tokens) if tokens is None else tokens,
        given.calls,
        given.cached,
        _tags(given.tags),
        checks,
        given.passed,
        False,
        None if given.group is None else values.identifier(given.group),
        given.input_tokens,
        given.output_tokens,
        None if given.model is None else values.text(given.model),
    )
    if given.steps is None and given.context is None and given.link is None:
        return item
    passages, link = traces.passages_of(given.context), traces.link_of(given.link)
    if (given.context and passages is None) or (given.link and link is None):
        return None
    return replace(item, **traces.trace_of(given.steps, passages, link))


def _unsigned(number: float | None) -> float | None:
    """Turn JSON's -0.0 into 0.0."""
    return None if number is None else number + 0.0


def _checks(written: bytes) -> tuple[Check, ...]:
    return tuple([_check(composed(name).strip(), value) for name, value in _decode_checks(written).items()])


def _check(name: str, value: bool | float | _Check | None) -> Check:
    if isinstance(value, _Check):
        return Check(
            name, value.passed, _unsigned(value.score), values.text(value.reason), _unsigned(value.threshold)
        )
    return Check(name, value) if isinstance(value, bool) else Check(name, None, _unsigned(value))


# These are cached, because most items of a run share a few combinations of verdicts and of tags.
_cached_checks = lru_cache(maxsize=1024)(_checks)
_tags = lru_cache(maxsize=1024)(values.tags)
