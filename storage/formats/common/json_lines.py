"""Reads JSON Lines a block at a time."""

from collections.abc import Iterator
from io import BytesIO
from itertools import chain
from typing import Any

from storage.errors import UserError
from storage.formats.common.byte_stream import ByteStream
from storage.formats.common.json_text import parse_line
from storage.formats.common.limits import MEGABYTE, check_rows
from storage.formats.common.long_lists import Gap, NotStreamedError

_LONGEST_LINE = 16 * MEGABYTE


class UnreadLines(Gap):
    """The records of the lines that are left. They can be read once, and are counted as they are."""

    def __init__(self, records: Iterator[Any]) -> None:
        self.count, self._records = 0, records

    def entries(self, shape: Any) -> Iterator[Any]:
        for record in self._records:
            self.count += 1
            yield record


def records_of(stream: ByteStream) -> Iterator[Any]:
    count = 0
    for number, line in enumerate(chain.from_iterable(line_blocks(stream)), 1):
        for record in parse_line(line.decode(), number, stream.limits):
            check_rows(count := count + 1, stream.limits)
            yield record


def line_blocks(stream: ByteStream) -> Iterator[list[bytes]]:
    """Yield blocks of lines. A damaged or too large file is left to be read whole, which reports it."""
    try:
        for block in stream.utf8_blocks(_LONGEST_LINE):
            if stream.cut_off:
                break
            yield _lines(block)
    except UserError:
        raise NotStreamedError from None
    if stream.cut_off:
        raise NotStreamedError


def _lines(block: bytes) -> list[bytes]:
    if b"\r" in block:
        block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    # This is several times faster than split().
    return BytesIO(block).readlines()
