"""Parses numbers as people and spreadsheets write them: "1,200", "0,5", "$0.02", "7.1s", "91%"."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from storage.formats.common import values
from storage.formats.common.values import BadValueError

SECONDS = {
    **dict.fromkeys(("ns", "nanoseconds"), 1e-9),
    **dict.fromkeys(("us", "μs", "microseconds"), 1e-6),
    **dict.fromkeys(("ms", "msec", "msecs", "millis", "millisecond", "milliseconds"), 1e-3),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600.0),
}
CURRENCIES = {
    **dict.fromkeys(("$", "us$", "usd", "dollar", "dollars", "¢", "cent", "cents"), "USD"),
    **dict.fromkeys(("€", "eur"), "EUR"),
    **dict.fromkeys(("£", "gbp"), "GBP"),
}
_CENTS = ("¢", "cent", "cents")
_DASHES = {"-", "--", "–", "—", "?", "<na>", "nat", "nil", "undefined", "\\n", "$-", "$ -", "(blank)"}
_SPREADSHEET_ERROR = re.compile(r"#(n/?[av]|div/0!|value!|ref!|num!|name\?|null!)")
# Most cells match this and are unambiguous, so it is tried first for speed.
_PLAIN = re.compile(r"\d{1,20}|0\.\d{1,20}|\d{1,20}\.(\d{1,2}|\d{4,20})")
_NUMBER_WITH_UNIT = re.compile(
    r"'?(?P<sign>[+-]?)(?P<before>us\$|[$€£%]|usd|eur|gbp)? ?"
    r"(?P<digits>[+-]?[.,]?\d(?:[\d.,' _]*\d)?\.?(?:e[+-]?\d+)?) ?(?P<after>[^\d\s.,]*)\.?"
)
_BY_DECIMAL_MARK = {
    mark: re.compile(
        rf"[+-]?(\d+|[1-9]\d{{0,2}}([{other}' _]\d{{3}})+|[1-9]\d?(,\d\d)+[{other}]\d{{3}})?"
        rf"([{mark}]\d*)?(e[+-]?\d+)?"
    )
    for mark, other in (".,", ",.")
}
_CLOCK = re.compile(r"(?:(\d+) days?,? )?(\d+):([0-5]\d):([0-5]\d(?:[.,]\d+)?)")
_SPELLED = re.compile(
    r"(?:pt)?(?:(\d+) ?h[a-z]* ?)?(?:(\d+) ?m(?:in[a-z]*)? ?)?(?:(\d+(?:[.,]\d+)?) ?s[a-z]*)?"
)


class ParsedNumber(NamedTuple):
    """A number's value with a decimal point, and with a decimal comma. An impossible reading is None."""

    point: float | None
    comma: float | None
    unit: str = ""


class Notation(NamedTuple):
    """The decimal mark that the surrounding column and table use, where it can be determined."""

    column: str | None = None
    table: str | None = None
    semicolons: bool = False


NO_NOTATION = Notation()


def is_blank(value: Any) -> bool:
    if not isinstance(value, str):
        return value is None
    if value[:1].isdigit():
        return False
    text = value.strip().lower()
    return values.is_unknown(text) or text in _DASHES or bool(_SPREADSHEET_ERROR.fullmatch(text))


def parse_number(value: Any) -> ParsedNumber | None:
    """Return the possible readings of a value, or None if it is not a number."""
    if isinstance(value, str):
        if _PLAIN.fullmatch(value):
            return ParsedNumber(number := float(value), None if "." in value else number)
        return _parse_text(value) if len(value) <= 40 else None
    return (
        ParsedNumber(value, value) if isinstance(value, int | float) and not isinstance(value, bool) else None
    )


def decimal_mark(cells: Iterable[Any]) -> str | None:
    """Return the decimal mark of the unambiguous numbers among the cells, if they all agree."""
    numbers = filter(None, (parse_number(cell) for cell in cells if isinstance(cell, str)))
    marks = {"." if n.comma is None else "," for n in numbers if n.point is None or n.comma is None}
    return marks.pop() if len(marks) == 1 else None


def count(value: Any, field: str, notation: Notation = NO_NOTATION) -> int | None:
    if is_blank(value):
        return None
    number = _in_units(value, field, ("token", "tokens", "call", "calls"), "a whole number")
    whole = {n for n in number[:2] if isinstance(n, int | float) and n % 1 == 0}
    if len(whole) == 1:
        return values.whole(whole.pop(), field)
    # A count is not written with three decimals, unless the rest of its column has them too.
    if len(whole) == 2 and notation.column is None:
        return values.whole(max(whole), field)
    return values.whole(_resolve_ambiguity(number, value, field, notation, large=True), field)


def seconds(value: Any, field: str, unit: str = "s", notation: Notation = NO_NOTATION) -> float | None:
    """Parse a duration into seconds. `unit` applies to a number that has no unit of its own."""
    if is_blank(value):
        return None
    number = _in_units(value, field, SECONDS, "a duration, such as 7.1s or 250 ms")
    scale = SECONDS[number.unit or unit]
    read = values.amount(_resolve_ambiguity(number, value, field, notation, large=scale < 1), field) or 0.0
    return read * scale if scale >= 1 else read / round(1 / scale)


def money(value: Any, field: str, unit: str = "$", notation: Notation = NO_NOTATION) -> float | None:
    if is_blank(value):
        return None
    number = _in_units(value, field, CURRENCIES, "an amount, such as 0.02 or $0.02")
    if number.unit == "$" and notation == NO_NOTATION:
        notation = Notation(".")
    read = values.amount(_resolve_ambiguity(number, value, field, notation, large=False), field) or 0.0
    return read / 100 if (number.unit or unit) in _CENTS else read


def score(value: Any, field: str, unit: str = "", notation: Notation = NO_NOTATION) -> float | None:
    if is_blank(value):
        return None
    number = _in_units(value, field, ("%",), "a number")
    read = values.number(_resolve_ambiguity(number, value, field, notation, large=False), field) or 0.0
    return round(read / 100, 15) if number.unit or unit else read


@lru_cache(maxsize=4096)
def _parse_text(text: str) -> ParsedNumber | None:
    text = unicodedata.normalize("NFKC", text).strip().lower().replace("−", "-").replace("’", "'")
    if match := _NUMBER_WITH_UNIT.fullmatch(text):
        point, comma = (_reading(match["sign"] + match["digits"], mark) for mark in ".,")
        if (point is None and comma is None) or (match["before"] and match["after"] not in ("", "usd")):
            return None
        return ParsedNumber(point, comma, match["before"] or match["after"])
    if (match := _CLOCK.fullmatch(text) or _SPELLED.fullmatch(text)) and any(match.groups()):
        parts = zip(reversed(match.groups("0")), (1, 60, 3600, 86400), strict=False)
        total = sum(float(part.replace(",", ".")) * scale for part, scale in parts)
        return ParsedNumber(total, total, "s")
    return None


def _reading(digits: str, mark: str) -> float | None:
    if not _BY_DECIMAL_MARK[mark].fullmatch(digits):
        return None
    return float(re.sub(rf"[^\de+\-{mark}]", "", digits).replace(",", "."))


def _in_units(value: Any, field: str, units: Iterable[str], wanted: str) -> ParsedNumber:
    number = parse_number(value)
    if number is None or (number.unit and number.unit not in units):
        raise BadValueError(field, value, wanted)
    return number


def _resolve_ambiguity(
    number: ParsedNumber, value: Any, field: str, notation: Notation, large: bool
) -> float | None:
    """Decide whether "1,200" is 1200 or 1.2. `large` means that such values are often in the thousands."""
    point, comma, _ = number
    if point is None or comma is None or point == comma:
        return comma if point is None else point
    if notation.column:
        return point if notation.column == "." else comma
    # A spreadsheet separates cells with semicolons where its decimal mark is the comma.
    mark = notation.table or ("," if notation.semicolons else ".")
    likely, other = (point, comma) if mark == "." else (comma, point)
    if abs(likely) > abs(other):
        if large:
            return likely
    elif notation.table or not (large and notation.semicolons):
        return likely
    small, big = sorted((point, comma), key=abs)
    raise BadValueError(field, value, f"written so that it cannot be both {big:g} and {small:g}")
