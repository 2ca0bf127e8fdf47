"""Counts the rows of JSON text without parsing it, because parsing takes many times its size in memory."""

import re
from itertools import islice

from storage.formats.common.limits import MEGABYTE, Limits, check_rows

_LINE = re.compile(r"\S[^\r\n]*")
_MARKS = bytes.maketrans(b"{}", b"[]")
_OTHERS = bytes(set(range(256)) - set(b'"[]{}:'))
_QUOTE, _OPEN, _CLOSE = b'"[]'


def check_lines(text: str, limits: Limits) -> None:
    if text.count("\n") >= limits.rows or text.count("\r") >= limits.rows:
        check_rows(sum(1 for _ in islice(_LINE.finditer(text), limits.rows + 1)), limits)


def check_lists(text: str, limits: Limits) -> None:
    """Refuse JSON with too many rows.

    Rows are the objects in a list that is the text's first value, or is one or two keys inside it.
    """
    if text.count("{") + text.count("[") <= limits.rows:
        return
    # This is imported late, because commands that only find files load this module and do not need NumPy.
    import numpy as np

    deepest = 2 if re.match(r"\s*\[", text) else 4
    rows, level, quoted, escape, last = 0, 0, False, b"", _OPEN
    for start in range(0, len(text), MEGABYTE):
        part = (escape + text[start : start + MEGABYTE].encode()).replace(b"\\\\", b"")
        escape = b"\\" if part.endswith(b"\\") else b""
        marks = np.frombuffer(part.replace(b'\\"', b"").translate(_MARKS, _OTHERS), np.uint8)
        quotes = marks == _QUOTE
        inside = np.logical_xor.accumulate(np.append(quoted, quotes))
        quoted, marks = bool(inside[-1]), marks[~(inside[1:] | quotes)]
        if not len(marks):
            continue
        levels = level + np.cumsum((marks == _OPEN).astype(np.int8) - (marks == _CLOSE))
        # Two objects with a key between them would be separated by a colon.
        follows = (marks == _OPEN) & (np.append(last, marks[:-1]) == _CLOSE) & (levels <= deepest)
        ends = np.flatnonzero(levels <= 0)
        rows += int(np.count_nonzero(follows[: ends[0] if len(ends) else None]))
        check_rows(rows + 1, limits)
        if len(ends):
            return
        level, last = int(levels[-1]), marks[-1]
