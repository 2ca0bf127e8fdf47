"""Lets a list of parsed JSON stand for a longer one, whose other entries are parsed as they are needed."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

KeyPath = tuple[str | None, ...]
"""The keys that lead to a list. None stands for any entry of a list on the way."""


class NotStreamedError(Exception):
    """The file cannot be streamed. Discard the items so far, and read it whole."""


class Gap(ABC):
    """Stands in a list for entries that are still in the file. It is never the list's first entry."""

    count: int

    @abstractmethod
    def entries(self, shape: Any) -> Iterator[Any]: ...


def entries_of(rows: list[Any], shape: Any = Any) -> Iterator[Any]:
    """Yield all entries of a list. What a `TypedDict` as `shape` does not name may be left out of them."""
    for row in rows:
        if isinstance(row, Gap):
            yield from row.entries(shape)
        else:
            yield row


def length_of(rows: list[Any]) -> int:
    # Comparing types is many times faster than isinstance() of an abstract class.
    gaps = {kind for kind in set(map(type, rows)) if issubclass(kind, Gap)}
    return sum(row.count if type(row) in gaps else 1 for row in rows) if gaps else len(rows)
