"""Parses single values as people write them. An unclear value is refused, never guessed."""

import math
import re
from collections.abc import Iterable
from typing import Any

from storage.text import as_text, composed, preview, short_hash

_UNKNOWN = {"", "nan", "null", "none", "n/a", "na", "inf", "-inf", "infinity", "-infinity"}
_FLAGS = {
    **dict.fromkeys(("true", "yes", "pass", "passed", "1"), True),
    **dict.fromkeys(("false", "no", "fail", "failed", "0"), False),
}
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?")
# This is far above any real value, and low enough that sums stay finite.
LARGEST = 1e15
_NUMBERS = (float, int)


class BadValueError(ValueError):
    """A value cannot be read. The reader that catches this adds the value's location."""

    def __init__(self, field: str, value: Any, wanted: str) -> None:
        super().__init__(
            f"“{preview(field, 40)}” should be {wanted}, not {preview([value], 42)[1:].rstrip(']')}"
        )


def is_unknown(value: Any) -> bool:
    return value is None or (isinstance(value, str) and value.strip().lower() in _UNKNOWN)


def is_flag_word(value: Any) -> bool:
    return isinstance(value, str) and value.strip().isalpha() and value.strip().lower() in _FLAGS


def flag(value: Any, field: str) -> bool | None:
    if value is None or type(value) is bool:
        return value
    if is_unknown(value):
        return None
    if isinstance(value, int | float) and value in (0, 1):
        return bool(value)
    if isinstance(value, str) and value.strip().lower() in _FLAGS:
        return _FLAGS[value.strip().lower()]
    raise BadValueError(field, value, "true or false")


def number(value: Any, field: str) -> float | None:
    if type(value) in _NUMBERS and -LARGEST <= value <= LARGEST:
        return float(value)
    if is_unknown(value):
        return None
    read = float(value) if isinstance(value, str) and _NUMBER.fullmatch(value.strip().lower()) else value
    if isinstance(read, bool) or not isinstance(read, int | float):
        raise BadValueError(field, value, "a plain number")
    if abs(read) > LARGEST:
        raise BadValueError(field, value, f"below {LARGEST:g}")
    return float(read)


def amount(value: Any, field: str) -> float | None:
    read = number(value, field)
    if read is not None and read < 0:
        raise BadValueError(field, value, "zero or more")
    return read


def whole(value: Any, field: str) -> int | None:
    if value is None or (type(value) is int and 0 <= value <= LARGEST):
        return value
    read = amount(value, field)
    if read is not None and read != math.floor(read):
        raise BadValueError(field, value, "a whole number")
    return None if read is None else int(read)


def total_tokens(total: int | None, used: int | None, made: int | None) -> int | None:
    """Return the total as recorded, or else the sum of the tokens in and out if both are known."""
    return total if total is not None or used is None or made is None else used + made


def mapping(value: Any, field: str) -> dict[str, Any]:
    if isinstance(value, dict):
        return value
    if value is not None:
        raise BadValueError(field, value, "an object")
    return {}


def sequence(value: Any, field: str) -> list[Any]:
    if value is not None and not isinstance(value, list):
        raise BadValueError(field, value, "a list")
    return value or []


def text(value: Any) -> str | None:
    if type(value) is str and value.isascii():
        return value.strip() or None
    return None if value is None else composed(as_text(value)).strip() or None


def error(value: Any) -> str | None:
    if not value or is_unknown(value) or str(value).strip().lower() == "false":
        return None
    return "The call failed." if value is True else text(value)


def tags(given: Iterable[Any]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(text, given))))


def identifier(value: Any) -> str | None:
    """Return an id as text, so that 7, 7.0 and "7" are the same id."""
    return text(int(value) if isinstance(value, float) and value.is_integer() else value)


def id_from_input(value: Any) -> str:
    return f"{preview(value, 40)} #{short_hash(value, 12)}".strip()
