"""Parses numbers and times in a table's cells. An ambiguous value is refused."""

import math
import re
from datetime import UTC, datetime
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from storage.formats.common.values import is_unknown

Floats = NDArray[np.float64]
DecimalMark = Literal[".", ",", "likely .", None]
"""A column's decimal separator, or None if it is unknown."""
MIN_UNIX_TIME = 1e8
"""A time of at least this value is a Unix time. A smaller one counts from the start of the run."""

_LONGEST_NUMBER = 64
_PLAIN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE | re.ASCII)
_AMBIGUOUS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_WITH_DECIMALS: dict[DecimalMark, re.Pattern[str]] = {
    ".": re.compile(r"[+-]?(\d+|[1-9]\d{0,2}([,' \xa0\u202f]\d{3})+)(\.\d+)?([eE][+-]?\d+)?", re.ASCII),
    ",": re.compile(r"[+-]?(\d+|[1-9]\d{0,2}([.' \xa0\u202f]\d{3})+)(,\d+)?([eE][+-]?\d+)?", re.ASCII),
}
_ROUNDED = re.compile(r"\d([.,]\d{0,8})?e\+?\d+", re.IGNORECASE)
_DATE = re.compile(r"(\d{1,4})([-/.])(\d\d?)\2(\d{1,4})[T ]+(\d\d?)(:\d\d:\d\d(?:[.,]\d+)?) ?(.*)", re.ASCII)


class BadCellError(ValueError):
    """A cell cannot be parsed. The message says what it should be."""


def decimal_marks(columns: dict[str, list[str]], delimiter: str) -> dict[str, DecimalMark]:
    """Infer each column's decimal mark from its unambiguous cells, or else from the other columns."""
    shown = {key: _marks_shown(cells) for key, cells in columns.items()}
    anywhere = {mark for own in shown.values() for mark in own}
    usual: DecimalMark = (
        "likely ." if anywhere == {"."} or (delimiter != ";" and "," not in anywhere) else None
    )
    fallback: DecimalMark = "," if anywhere == {","} else usual
    return {
        key: next(iter(own)) if len(own) == 1 else None if own else fallback for key, own in shown.items()
    }


def number(cell: str, mark: DecimalMark) -> float:
    """Parse a number. Return NaN for a cell that is marked as having no value."""
    text = cell.strip()
    if is_unknown(text):
        return math.nan
    if len(text) > _LONGEST_NUMBER:
        raise BadCellError("a plain number")
    if _AMBIGUOUS.fullmatch(text) and (mark is None or (mark == "likely ." and "," in text)):
        raise BadCellError("a number with no mark between thousands, and a point before its decimals")
    if _PLAIN.fullmatch(text) and not (mark == "," and "." in text):
        return float(text)
    for tried, pattern in _WITH_DECIMALS.items():
        if mark in (tried, "likely .", None) and pattern.fullmatch(text):
            return float(re.sub(rf"[^\deE+{tried}-]", "", text).replace(",", "."))
    raise BadCellError("a plain number")


def timestamp(cell: str, mark: DecimalMark) -> float:
    """Return a number unchanged, or a date as milliseconds since 1970.

    A date with no zone is taken as UTC.
    """
    text = cell.strip()
    if _ROUNDED.fullmatch(text):
        raise BadCellError("a time with all its digits (a spreadsheet has rounded this one)")
    try:
        if found := _DATE.fullmatch(text):
            return _date(found).timestamp() * 1000
        return number(text, mark)
    except (ValueError, OverflowError):
        raise BadCellError("a Unix time, or a date and time such as 2026-03-01 14:05:09.250") from None


def lacks_zone(cell: str) -> bool:
    found = _DATE.fullmatch(cell.strip())
    return found is not None and not found[7]


def milliseconds(times: Floats, small_unit_ms: float = 1000) -> Floats:
    """Convert times to milliseconds. The size of a Unix time shows whether it is in s, ms, µs or ns."""
    factors = np.array([small_unit_ms, 1000, 1, 1e-3, 1e-6])
    scaled: Floats = times * factors[np.searchsorted([MIN_UNIX_TIME, 1e11, 1e14, 1e17], times, side="right")]
    return scaled


def _marks_shown(cells: list[str]) -> set[DecimalMark]:
    fitting = (
        [mark for mark, pattern in _WITH_DECIMALS.items() if pattern.fullmatch(cell.rstrip("% "))]
        for cell in set(cells)
    )
    return {marks[0] for marks in fitting if len(marks) == 1}


def _date(found: re.Match[str]) -> datetime:
    first, separator, second, third, hour, rest, zone = found.groups()
    if len(first) == 4:
        year, month, day = first, second, third
    elif len(third) == 4 and (separator == "." or int(first) > 12 or int(first) == int(second)):
        day, month, year = first, second, third
    elif len(third) == 4 and int(second) > 12:
        month, day, year = first, second, third
    else:
        raise ValueError("the day cannot be told from the month")
    if zone.upper() in ("AM", "PM"):
        hour, zone = str(int(hour) % 12 + 12 * (zone.upper() == "PM")), ""
    zone = "Z" if zone.upper() in ("UTC", "GMT") else zone
    read = datetime.fromisoformat(f"{year}-{month:0>2}-{day:0>2}T{hour:0>2}{rest}{zone}")
    return read if read.tzinfo else read.replace(tzinfo=UTC)
