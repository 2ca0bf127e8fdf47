"""The interface of an evaluation format's reader, and the steps that readers of rows share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from storage.formats.common import values
from storage.formats.common.found import Found, at
from storage.formats.common.long_lists import KeyPath
from storage.formats.evals.document import Document

_Read = TypeVar("_Read")


@dataclass(frozen=True)
class Reader:
    name: str
    recognises: Callable[[Document], bool]
    read: Callable[[Document], list[Found]]
    long_lists: tuple[KeyPath, ...] = ()
    """The lists that may come with a `Gap`: those that it reads only through `entries_of`, or not at all."""
    size_factor: int = 1
    """How many times the size limit a file may unpack to, because little of it is kept."""


def each(rows: list[Any], noun: str, read: Callable[[dict[str, Any]], _Read]) -> list[_Read]:
    """Read each row, which must be an object. An error names the row."""
    found = []
    for number, row in enumerate(rows, 1):
        with at(f"{noun} {number:,}"):
            found.append(read(values.mapping(row, f"a {noun}")))
    return found


def required_id(row: dict[str, Any], key: str) -> str:
    if (name := values.identifier(row.get(key))) is None:
        raise values.BadValueError(key, row.get(key), "given")
    return name
