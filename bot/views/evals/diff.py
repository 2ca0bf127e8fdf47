"""Computes the word-level diff of two texts in bounded time."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from rapidfuzz.distance import Indel

# Scripts that are written without spaces are split into single characters.
_WORD = re.compile(
    r"[\u0e00-\u0e7f\u3040-\u9fff]\s*|[^\W\u0e00-\u0e7f\u3040-\u9fff]+(?:[.,'’]\w+)*\s*|[^\w\s]+\s*|\s+"
)
# A diff takes the product of the two lengths in steps, and an eighth of that in bytes. This is the budget.
_WORK_BUDGET = 2 * 10**8


class DiffPiece(NamedTuple):
    """A stretch of a diff that is either unchanged or replaced."""

    same: bool
    before: str
    after: str
    """If `same` is true, this can still differ from `before` in white space."""


def display_text(value: Any) -> str:
    """Format a recorded value for reading. Text is unchanged, and objects get sorted keys."""
    if value is None or isinstance(value, str):
        return value or ""
    if value and isinstance(value, dict) and all(isinstance(part, str) for part in value.values()):
        return "\n".join(f"{key}: {value[key]}" for key in sorted(value))
    return _json(value)


def output_diff(before: Any, after: Any) -> list[DiffPiece]:
    """Diff two outputs. If both are JSON, key order and layout are ignored."""
    parsed = [_parse_if_json(before), _parse_if_json(after)]
    if all(isinstance(value, dict | list) for value in parsed):
        return word_diff(*map(_json, parsed))
    return word_diff(display_text(before), display_text(after))


def word_diff(before: str, after: str) -> list[DiffPiece]:
    """Diff two texts by word.

    Long texts are diffed by line first; a part still too long is replaced whole.
    """
    work = _WORK_BUDGET
    pieces = []
    short_enough = len(before) * len(after) <= 9 * _WORK_BUDGET
    for block in (
        [DiffPiece(False, before, after)]
        if short_enough
        else _diff_tokens(before.splitlines(True), after.splitlines(True), work)
    ):
        if block.same:
            pieces.append(block)
        else:
            ours, theirs = _WORD.findall(block.before), _WORD.findall(block.after)
            pieces += _diff_tokens(ours, theirs, work)
            work -= len(ours) * len(theirs) if len(ours) * len(theirs) <= work else 0
    return pieces


def _diff_tokens(ours: Sequence[str], theirs: Sequence[str], work: int) -> Iterator[DiffPiece]:
    """Diff two token lists, ignoring white space around tokens.

    The common prefix and suffix are matched first. If the rest would cost more than `work`, it is one
    replaced piece.
    """
    codes: dict[str, int] = {}
    a, b = ([codes.setdefault(token.strip(), len(codes)) for token in side] for side in (ours, theirs))
    start = next((n for n, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))
    backwards = zip(reversed(a[start:]), reversed(b[start:]), strict=False)
    end = next((n for n, (x, y) in enumerate(backwards) if x != y), min(len(a), len(b)) - start)
    a, b = a[start : len(a) - end], b[start : len(b) - end]
    shared = Indel.editops(a, b).as_matching_blocks() if len(a) * len(b) <= work else []
    matches = [(0, 0, start), *((start + m.a, start + m.b, m.size) for m in shared if m.size)]
    i = j = 0
    for at_ours, at_theirs, size in [*matches, (len(ours) - end, len(theirs) - end, end)]:
        if (at_ours, at_theirs) != (i, j):
            yield DiffPiece(False, "".join(ours[i:at_ours]), "".join(theirs[j:at_theirs]))
        i, j = at_ours + size, at_theirs + size
        if size:
            yield DiffPiece(True, "".join(ours[at_ours:i]), "".join(theirs[at_theirs:j]))


def _parse_if_json(value: Any) -> Any:
    if not isinstance(value, str) or value.lstrip()[:1] not in ("{", "["):
        return value
    try:
        return json.loads(value)
    except (ValueError, RecursionError):
        return value


def _json(value: Any) -> str:
    return json.dumps(value, indent=2, sort_keys=True, ensure_ascii=False)
