"""Parses a large JSON file except for its long lists, which are parsed later, a part at a time.

The first pass over the file only finds where the lists' entries end. So whatever the order of the keys, a
reader has the rest of the file before it reads an entry.
"""

import json
import math
import re
import secrets
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, BinaryIO, NoReturn

import msgspec
import numpy as np

from storage.errors import UserError
from storage.formats.common.json_brackets import Brackets, BracketScanner
from storage.formats.common.json_text import broken_json, parse_unchecked
from storage.formats.common.limits import MEGABYTE, Limits
from storage.formats.common.long_lists import Gap, KeyPath, NotStreamedError
from storage.formats.common.progress import Progress, ignore_progress

_LONGEST_HELD = 64 * MEGABYTE
_KEY = re.compile(rb'[{,]\s*"(\w+)"\s*:\s*\Z')
_LONGEST_KEY = 200


@dataclass(eq=False)
class _Gap(Gap):
    read: Callable[[int, int], bytes]
    path: KeyPath
    place: int
    """Its offset in the text that is kept."""
    cuts: list[int]
    """Offsets in the file's text, each at the end of an entry. Between two of them lies a part."""
    count: int = 0
    parsed: int = 0
    """How many parts are known to be valid."""

    def entries(self, shape: Any) -> Iterator[Any]:
        for part in self.parts(shape):
            yield from part

    def parts(self, shape: Any, first: int = 0) -> Iterator[list[Any]]:
        decode = msgspec.json.Decoder(list[shape | int]).decode
        for number, (start, end) in enumerate(pairwise(self.cuts[first:]), first + 1):
            # A part starts with a comma, so it needs an entry before it.
            text = b"".join((b"[0", self.read(start, end), b"]"))
            try:
                part = decode(text)
            except msgspec.DecodeError:
                try:
                    part = parse_unchecked(text.decode())
                except json.JSONDecodeError as error:
                    raise _BrokenError(error, start - 2 + _offset(error)) from None
            self.parsed = max(self.parsed, number)
            yield part[1:]


class _BrokenError(Exception):
    def __init__(self, error: json.JSONDecodeError, offset: int) -> None:
        self.error, self.offset = error, offset


@dataclass
class _Open:
    """An object or a list that has not ended yet."""

    key: str | None
    is_list: bool
    start: int
    cut: int | None = None
    gap: _Gap | None = None


class Outline:
    """Feed it the file's text, and then read the value within `parsed`."""

    _file: BinaryIO

    def __init__(self, paths: Collection[KeyPath], limits: Limits) -> None:
        self._paths, self._limits = paths, limits
        self._progress: Progress = ignore_progress
        self._deepest = max(map(len, paths)) + 1
        self._scanner, self._size = BracketScanner(), 0
        self._open: list[_Open] = []
        self._text = bytearray()
        self._gaps: list[_Gap] = []

    @property
    def paths(self) -> set[KeyPath]:
        """The paths of the lists that have a gap."""
        return {gap.path for gap in self._gaps}

    def feed(self, chunk: bytes) -> None:
        """Take the next chunk of the first pass."""
        brackets, start = self._scanner.scan(chunk), self._size
        self._text += chunk
        self._size += len(chunk)
        if len(self._text) > _LONGEST_HELD or brackets.levels.max(initial=0) > self._limits.depth:
            raise NotStreamedError
        near = brackets.levels <= self._deepest
        brackets = Brackets(brackets.positions[near] + start, brackets.opens[near], brackets.levels[near])
        self._follow(brackets)
        for level, inner in enumerate(self._open, 1):
            if inner.is_list and (path := tuple(one.key for one in self._open[1:level])) in self._paths:
                ends = brackets.positions[~brackets.opens & (brackets.levels == level)]
                if len(ends := ends[ends > inner.start]):
                    self._cut(inner, path, int(ends[-1]) + 1, len(ends))
                break

    @contextmanager
    def parsed(self, file: BinaryIO, progress: Progress) -> Iterator[Any]:
        """Give the value, with a `Gap` in each long list. `file` has the text that was fed.

        Broken JSON is reported ahead of any other error, even if it is in a list that is not read.
        """
        self._file, self._progress = file, progress
        value = self._value()
        try:
            yield value
        except (_BrokenError, UserError):
            self._check_parts()
            raise
        self._check_parts()

    def _value(self) -> Any:
        mark = secrets.token_hex(16)
        places = [0, *(gap.place for gap in self._gaps), len(self._text)]
        parts = [self._text[start:end] for start, end in pairwise(places)]
        marked = b"".join(part + f',"{mark}{n}"'.encode() for n, part in enumerate(parts[:-1])) + parts[-1]
        try:
            value = parse_unchecked(marked.decode())
        except json.JSONDecodeError:
            self._refuse_kept_text()
        gaps = {f"{mark}{n}": gap for n, gap in enumerate(self._gaps)}
        for path in self.paths:
            for rows in _lists_at(value, path):
                rows[:] = [gaps.get(row, row) if type(row) is str else row for row in rows]
        return value

    def _read(self, start: int, end: int) -> bytes:
        self._file.seek(start)
        self._progress(end / self._size)
        return self._file.read(end - start)

    def _follow(self, brackets: Brackets) -> None:
        """Note which objects and lists are open at the end of the chunk."""
        del self._open[max(brackets.levels.min(initial=len(self._open)), 0) :]
        for level in range(len(self._open) + 1, min(self._scanner.level, self._deepest) + 1):
            starts = brackets.positions[brackets.opens & (brackets.levels == level)]
            place = len(self._text) - (self._size - int(starts[-1]))
            key: str | None = None
            if self._open and not self._open[-1].is_list:
                found = _KEY.search(self._text, max(place - _LONGEST_KEY, 0), place)
                key = found[1].decode() if found else ""
            self._open.append(_Open(key, self._text[place] == ord("["), int(starts[-1])))

    def _cut(self, rows: _Open, path: KeyPath, end: int, count: int) -> None:
        """Drop the text of the entries since the last cut. The entries before the first cut are kept."""
        if rows.cut is not None:
            place = len(self._text) - (self._size - rows.cut)
            if not rows.gap:
                rows.gap = _Gap(self._read, path, place, [rows.cut])
                self._gaps.append(rows.gap)
            del self._text[place : place + end - rows.cut]
            rows.gap.cuts.append(end)
            rows.gap.count += count
            if rows.gap.count > self._limits.rows:
                raise NotStreamedError
        rows.cut = end

    def _check_parts(self, before: float = math.inf) -> None:
        """Parse the parts that no reader has, and report an error in them that comes before this offset."""
        try:
            for gap in self._gaps:
                for _ in gap.parts(_Nothing, gap.parsed):
                    pass
        except _BrokenError as broken:
            if broken.offset < before:
                raise self._located(broken) from None

    def _refuse_kept_text(self) -> NoReturn:
        """Report the first error of a file in whose kept text there is one."""
        try:
            parse_unchecked(self._text.decode())
        except json.JSONDecodeError as error:
            # What follows a whole value may be further lines of JSON Lines.
            if error.msg != "Extra data":
                place = _offset(error)
                offset = place + sum(gap.cuts[-1] - gap.cuts[0] for gap in self._gaps if gap.place <= place)
                self._check_parts(before=offset)
                raise self._located(_BrokenError(error, offset)) from None
        raise NotStreamedError

    def _located(self, broken: _BrokenError) -> Exception:
        line = column = 1
        for start in range(0, broken.offset, MEGABYTE):
            before, newline, after = self._read(start, min(start + MEGABYTE, broken.offset)).rpartition(b"\n")
            line += before.count(b"\n") + len(newline)
            # Every character has one byte that does not continue another.
            characters = np.count_nonzero(np.frombuffer(after, np.uint8) >> 6 != 0b10)
            column = (1 if newline else column) + int(characters)
        broken.error.colno = column
        return broken_json(broken.error, line)


class _Nothing(msgspec.Struct):
    """The shape of an object that is only checked."""


def _offset(error: json.JSONDecodeError) -> int:
    return len(error.doc[: error.pos].encode())


def _lists_at(value: Any, path: KeyPath) -> Iterator[list[Any]]:
    if not path:
        if isinstance(value, list):
            yield value
    elif isinstance(value, dict):
        yield from _lists_at(value.get(path[0]), path[1:])
    elif isinstance(value, list) and path[0] is None:
        for entry in value:
            yield from _lists_at(entry, path[1:])
