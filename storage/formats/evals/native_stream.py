"""Streams native JSON Lines a block at a time, so that a run's text is never in memory all at once."""

import re
from collections.abc import Iterator
from contextlib import closing
from itertools import chain, islice, repeat
from operator import attrgetter

from storage.errors import UnusableError
from storage.formats.common.byte_stream import ByteStream, check_size
from storage.formats.common.found import Found, at
from storage.formats.common.json_lines import line_blocks
from storage.formats.common.json_text import parse_line
from storage.formats.common.limits import MEGABYTE, Limits, check_depth, check_items
from storage.formats.common.long_lists import NotStreamedError
from storage.formats.common.progress import Progress
from storage.formats.common.result_file import ResultFile
from storage.formats.evals import native
from storage.formats.evals.document import Document
from storage.formats.evals.files import digest_of, tool_of
from storage.formats.evals.native_plain import plain_item
from storage.formats.labelling import build_run, select_runs
from storage.model.labels import Labels
from storage.model.runs import Item, Run

_BLOCK = MEGABYTE // 2
# No tool's reader needs more records than this to recognise its format.
_FEWEST_RECORDS = 3
_RECORDS_SAMPLED = 20
_COUNTED_FROM = 8
"""The lines are counted once the items reach the limit divided by this."""
_FREE_FIELDS = tuple(map(attrgetter, ("input", "output", "expected")))
_STEPS, _CONTEXT = attrgetter("steps"), attrgetter("context")
_TABLE_FIELD = re.compile(rf'"({"|".join(native.TABLE_FIELDS)})"\s*:'.encode())


class NativeStream:
    """Yields the items that `read_file` would return. `run` and `digest` are valid after the last block."""

    def __init__(self, file: ResultFile, limits: Limits, progress: Progress) -> None:
        self._file, self._limits = file, limits
        self._stream = ByteStream(file.path, limits, progress, _BLOCK)
        self._header = Found([])
        self._unknown: set[str] = set()
        self._certainly_native = False

    @property
    def digest(self) -> str:
        return digest_of(self._stream.hash.copy(), (), self._file.mapping)

    def run(self, labels: Labels) -> Run:
        (found,) = select_runs([native.with_header(self._header, [], self._unknown)], self._file.pick)
        return build_run(found, native.READER.name, self._file, labels, self._limits)

    def __iter__(self) -> Iterator[list[Item]]:
        with closing(self._stream):
            yield from self._items(line_blocks(self._stream))

    def _items(self, blocks: Iterator[list[bytes]]) -> Iterator[list[Item]]:
        first = next(blocks, [])
        if not first or not first[0].startswith(b"{"):
            raise NotStreamedError
        while len(first) < _FEWEST_RECORDS and (more := next(blocks, [])):
            first += more
        headed = self._recognise(first)
        check_size([self._file.path], self._limits)
        number, count = 1 + headed, 0
        for lines in chain([first[headed:]], blocks):
            items = [
                item
                for place, line in enumerate(lines, number)
                if (item := plain_item(line) or self._read_slowly(line, place))
            ]
            if not self._certainly_native and _TABLE_FIELD.search(b"".join(lines)):
                raise NotStreamedError
            if any(map(_STEPS, items)) or any(map(_CONTEXT, items)):
                self._check_traces(lines, number)
            if count < self._limits.items // _COUNTED_FROM <= count + len(items):
                self._count_ahead(headed)
            number, count = number + len(lines), count + len(items)
            check_items(count, self._limits)
            for field in _FREE_FIELDS:
                if not {dict, list}.isdisjoint(map(type, map(field, items))):
                    check_depth(map(field, items), self._limits, level=2)
            yield items

    def _count_ahead(self, headed: bool) -> None:
        """Refuse too many items by counting lines, which is many times faster than reading them."""
        count = -headed
        with closing(ByteStream(self._file.path, self._limits)) as stream:
            for lines in line_blocks(stream):
                count += sum(map(bytes.startswith, lines, repeat(b"{")))
                check_items(count, self._limits)

    def _check_traces(self, lines: list[bytes], first: int) -> None:
        """Check the depth of lines whose traces the items hold only as text."""
        for number, line in enumerate(lines, first):
            if line.count(b"{") + line.count(b"[") > self._limits.depth:
                parse_line(line.decode(), number, self._limits)

    def _recognise(self, lines: list[bytes]) -> bool:
        """Check that the file can be streamed, and return whether its first line is a header."""
        if self._file.companions or len(lines) < _FEWEST_RECORDS:
            raise NotStreamedError
        try:
            parsed = (parse_line(line.decode(), 0, self._limits) for line in lines)
            head = Document({}, list(islice(chain.from_iterable(parsed), _RECORDS_SAMPLED)))
        except UnusableError:
            raise NotStreamedError from None
        if len(head.records) < _FEWEST_RECORDS or tool_of(head) or not native.recognises(head):
            raise NotStreamedError
        headed = native.has_header(head)
        self._certainly_native = headed or native.has_checks(head.records)
        if self._file.mapping and not self._certainly_native:
            raise NotStreamedError
        if headed:
            self._header = native.read_header(head)
        return headed

    def _read_slowly(self, line: bytes, number: int) -> Item | None:
        for record in parse_line(line.decode(), number, self._limits):
            try:
                with at(f"line {number:,}"):
                    item = native.read_item(record, self._unknown)
            except UnusableError:
                if self._certainly_native:
                    raise
                raise NotStreamedError from None
            # An unknown field means that the file is a table.
            if not self._certainly_native and (self._unknown or native.has_table_field(record)):
                raise NotStreamedError
            return item
        return None
