"""The difference between two texts, word by word, in a time that does not grow past a bound."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from rapidfuzz.distance import Indel

# Scripts that are written without spaces go by the character.
_WORD = re.compile(
    r"[\u0e00-\u0e7f\u3040-\u9fff]\s*|[^\W\u0e00-\u0e7f\u3040-\u9fff]+(?:[.,'’]\w+)*\s*|[^\w\s]+\s*|\s+"
)
# The work, and an eighth of it in bytes, is the product of the two lengths.
_WORK = 2 * 10**8


class Piece(NamedTuple):
    same: bool
    before: str
    after: str
    """Pieces that are the same can still differ in white space."""


def laid_out(value: Any) -> str:
    """Any recorded value as text to read. JSON gets sorted keys, also where it was recorded as text."""
    if value is None or isinstance(value, str):
        return value or ""
    if value and isinstance(value, dict) and all(isinstance(part, str) for part in value.values()):
        return "\n".join(f"{key}: {value[key]}" for key in sorted(value))
    return _json(value)


def output_diff(before: Any, after: Any) -> list[Piece]:
    """Where both outputs are JSON, neither the order of keys nor the layout counts."""
    parsed = [_parsed(before), _parsed(after)]
    if all(isinstance(value, dict | list) for value in parsed):
        return word_diff(*map(_json, parsed))
    return word_diff(laid_out(before), laid_out(after))


def word_diff(before: str, after: str) -> list[Piece]:
    """Long texts are compared by lines first, and what is still too long shows as replaced whole."""
    work = _WORK
    pieces = []
    whole = len(before) * len(after) <= 9 * _WORK
    for block in (
        [Piece(False, before, after)]
        if whole
        else _diff(before.splitlines(True), after.splitlines(True), work)
    ):
        if block.same:
            pieces.append(block)
        else:
            ours, theirs = _WORD.findall(block.before), _WORD.findall(block.after)
            pieces += _diff(ours, theirs, work)
            work -= len(ours) * len(theirs) if len(ours) * len(theirs) <= work else 0
    return pieces


def _diff(ours: Sequence[str], theirs: Sequence[str], work: int) -> Iterator[Piece]:
    codes: dict[str, int] = {}
    a, b = ([codes.setdefault(token.strip(), len(codes)) for token in side] for side in (ours, theirs))
    start = next((n for n, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))
    backwards = zip(reversed(a[start:]), reversed(b[start:]), strict=False)
    end = next((n for n, (x, y) in enumerate(backwards) if x != y), min(len(a), len(b)) - start)
    a, b = a[start : len(a) - end], b[start : len(b) - end]
    shared = Indel.editops(a, b).as_matching_blocks() if len(a) * len(b) <= work else []
    runs = [(0, 0, start), *((start + m.a, start + m.b, m.size) for m in shared if m.size)]
    i = j = 0
    for at_ours, at_theirs, size in [*runs, (len(ours) - end, len(theirs) - end, end)]:
        if (at_ours, at_theirs) != (i, j):
            yield Piece(False, "".join(ours[i:at_ours]), "".join(theirs[j:at_theirs]))
        i, j = at_ours + size, at_theirs + size
        if size:
            yield Piece(True, "".join(ours[at_ours:i]), "".join(theirs[at_theirs:j]))


def _parsed(value: Any) -> Any:
    if not isinstance(value, str) or value.lstrip()[:1] not in ("{", "["):
        return value
    try:
        return json.loads(value)
    except (ValueError, RecursionError):
        return value


def _json(value: Any) -> str:
    return json.dumps(value, indent=2, sort_keys=True, ensure_ascii=False)
