"""Parses JSON text as real tools write it, with NaN and lone surrogates."""

import json
import math
import re
from typing import Any

import msgspec

from storage.errors import UnusableError
from storage.formats.common.limits import Limits, check_depth, too_deep

_decode = msgspec.json.Decoder().decode
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_SURROGATE = re.compile("[\ud800-\udfff]")


def parse_line(line: str, number: int, limits: Limits) -> list[Any]:
    """Return a list that holds the line's record, or an empty list for a blank line."""
    # A short line cannot be nested too deeply, and a million of them should take few calls.
    if len(line) <= 2 * limits.depth:
        try:
            return [_decode(line)]
        except (msgspec.DecodeError, RecursionError):
            pass
    # Joining files leaves their byte order marks in the middle.
    if not (line := line.lstrip("\ufeff").strip()):
        return []
    try:
        return [parse_json(line, limits)]
    except json.JSONDecodeError as error:
        raise broken_json(error, number) from None


def parse_json(text: str, limits: Limits) -> Any:
    try:
        value = parse_unchecked(text)
    except RecursionError:
        raise too_deep(limits) from None
    if text.count("{") + text.count("[") > limits.depth:
        check_depth([value], limits)
    return value


def parse_unchecked(text: str) -> Any:
    """Parse JSON whose depth is known to be within the limit."""
    try:
        return _decode(text)
    except msgspec.DecodeError:
        pass
    # The slower parser accepts the bare NaN and lone surrogates of real files, and locates errors.
    value = json.loads(text, parse_constant=lambda _: None, parse_float=_finite, parse_int=_integer)
    if _SURROGATE_ESCAPE.search(text):
        return json.loads(_SURROGATE.sub("\ufffd", json.dumps(value, ensure_ascii=False)))
    return value


def _finite(text: str) -> float | None:
    number = float(text)
    return number if math.isfinite(number) else None


def _integer(text: str) -> int | str:
    return int(text) if len(text) < 1000 else text


def broken_json(error: json.JSONDecodeError, line: int) -> UnusableError:
    cut_off = error.msg.startswith("Unterminated") or error.pos >= len(error.doc.rstrip())
    cause = "it ends too early, so the file may be cut off" if cut_off else error.msg.removesuffix(" at")
    return UnusableError(
        "unreadable",
        f"The JSON is broken at line {line:,}, column {error.colno:,} ({cause}). Export the file again.",
    )
