"""Limits on input. A file that exceeds one is refused quickly and in bounded memory."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from storage.errors import TooLargeError, UserError

MEGABYTE = 1024 * 1024
_ROWS_PER_ITEM = 5
ROWS_ALWAYS_READ = 100_000


class Limits(NamedTuple):
    bytes: int = 1024 * MEGABYTE
    """The maximum decompressed size of a file and its companions together."""
    items: int = 1_000_000
    """The maximum number of items in all runs of a file, or all chunks of a batch. Each repeat counts."""
    requests: int = 20_000_000
    depth: int = 200
    name: int = 300
    """The maximum length of a label.

    Ids, check names and tags have no limit, because they are often a whole question or rubric.
    """

    @property
    def rows(self) -> int:
        """The maximum number of rows, which can be checked before parsing.

        It exceeds `items` because some formats use several rows for an item.
        """
        return max(self.items * _ROWS_PER_ITEM, ROWS_ALWAYS_READ)


class ExhaustedError(UserError):
    """The request was within the limits, but the machine ran out of memory or disk space."""


def too_large(max_bytes: int, subject: str = "The file, unpacked, is over") -> TooLargeError:
    return TooLargeError(
        "too_large",
        f"{subject} the limit of {max_bytes / MEGABYTE:,g} MB. "
        "Raise RUNCOMPARE_MAX_FILE_MB, or send a smaller run.",
    )


def too_many_requests(limits: Limits) -> TooLargeError:
    return TooLargeError(
        "too_large",
        f"The file is over the limit of {limits.requests:,} requests. "
        "Raise RUNCOMPARE_MAX_REQUESTS, or send a shorter test.",
    )


def too_deep(limits: Limits) -> TooLargeError:
    return TooLargeError(
        "too_large",
        f"The file is nested too deeply: the limit is {limits.depth} levels. "
        "Flatten it, or raise RUNCOMPARE_MAX_DEPTH.",
    )


def check_items(items: int, limits: Limits, holder: str = "The file is") -> None:
    if items > limits.items:
        raise TooLargeError(
            "too_large",
            f"{holder} over the limit of {limits.items:,} items. "
            "Raise RUNCOMPARE_MAX_ITEMS, or split the run.",
        )


def check_rows(rows: int, limits: Limits) -> None:
    if rows > limits.rows:
        raise TooLargeError(
            "too_large",
            f"The file has over {limits.rows:,} rows, too many for the limit of {limits.items:,} items. "
            "Raise RUNCOMPARE_MAX_ITEMS, or split the run.",
        )


def check_depth(values: Iterable[Any], limits: Limits, level: int = 1) -> None:
    """Refuse parsed JSON that is nested too deeply. Objects and lists in `values` are at depth `level`."""
    while nested := [value for value in values if type(value) is dict or type(value) is list]:
        if level > limits.depth:
            raise too_deep(limits)
        values = (part for value in nested for part in (value.values() if type(value) is dict else value))
        level += 1
