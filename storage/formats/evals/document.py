"""Parses an evaluation file's JSON or JSON Lines into a `Document`."""

import json
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self
from xml.etree.ElementTree import Element

from storage.errors import UnusableError
from storage.formats.common.archive import Archive
from storage.formats.common.decoding import decode
from storage.formats.common.json_text import broken_json, parse_json, parse_line
from storage.formats.common.limits import Limits, check_items
from storage.formats.common.result_file import Shared
from storage.formats.common.row_count import check_lines, check_lists
from storage.formats.tables.records import table_of
from storage.formats.tables.row_limit import RowLimit
from storage.formats.tables.table import Table
from storage.text import preview

_FENCED = re.compile(r"(\s*+)```\w*(\r?\n.*)```\s*", re.DOTALL)
_ROWS_SAMPLED = 20
_COMMENTS = re.compile(r"(\s*+(//|#).*\n)+")


@dataclass(frozen=True)
class Document:
    """The input of a reader: one JSON object (`whole`), records, a sheet, an archive or XML."""

    whole: dict[str, Any]
    records: list[Any]
    lines: list[int] | None = None
    sheet: Table | None = None
    archive: Archive | None = None
    xml: Element | None = None
    name: str = ""
    """The file's name, without its folder."""
    companions: tuple[tuple[str, bytes], ...] = ()
    mapping: tuple[tuple[str, str], ...] = ()
    shared: Shared = Shared()  # noqa: RUF009
    limits: Limits = Limits()  # noqa: RUF009

    @classmethod
    def of(cls, value: dict[str, Any] | list[Any], limits: Limits) -> Self:
        return (
            cls(value, [value], limits=limits) if isinstance(value, dict) else cls({}, value, limits=limits)
        )

    def place(self, index: int) -> str:
        return f"line {self.lines[index]:,}" if self.lines else f"item {index + 1:,}"

    @property
    def first(self) -> dict[str, Any]:
        return self.records[0] if self.records and isinstance(self.records[0], dict) else {}

    def rows_under(self, *keys: str) -> list[Any]:
        """Return the sheet's rows, the list under the first of these keys that has one, or the records."""
        if self.sheet:
            return [dict(zip(self._sheet_keys, row, strict=True)) for row in self.sheet.rows]
        lists = (rows for key in keys if isinstance(rows := self.whole.get(key), list) and rows)
        return next(lists, self.records)

    def items_under(self, *keys: str) -> list[Any]:
        """Return those rows, for a format in which each is an item."""
        check_items(len(rows := self.rows_under(*keys)), self.limits)
        return rows

    def keys_under(self, *keys: str) -> set[str]:
        """Return the keys of the first few of those rows."""
        if self.sheet:
            return set(self._sheet_keys)
        return {key for row in self.rows_under(*keys)[:_ROWS_SAMPLED] if isinstance(row, dict) for key in row}

    @cached_property
    def _sheet_keys(self) -> list[str]:
        """The headings as JSON would have them: `Root Span ID` gives `root_span_id`."""
        return ["_".join(heading.lower().split()) for heading in self.sheet.headings] if self.sheet else []

    @cached_property
    def table(self) -> Table | None:
        """The sheet, or the JSON laid out as one."""
        return self.sheet or table_of(
            self.whole, self.records, self.lines, RowLimit(self.limits, self.mapping, self.shared)
        )


def strip_fence_and_comments(text: str) -> str:
    """Remove a Markdown code fence, or comments above JSON, without changing line numbers."""
    if fenced := _FENCED.fullmatch(text):
        text = fenced[1] + fenced[2]
    if (comments := _COMMENTS.match(text)) and is_json(text[comments.end() :]):
        return "\n" * comments[0].count("\n") + text[comments.end() :]
    return text


def is_json(text: str) -> bool:
    """Return whether the text starts like JSON.

    A bracket is not enough, because a table's first cell can be `[provider] prompt`.
    """
    return bool(re.match(r'\s*+(\{|\[\s*([\[\]{"]|-?\d+\s*[,\]]\s*[\d\]]|$))', text))


def parse(content: bytes, limits: Limits) -> Document | None:
    """Parse JSON or JSON Lines. Return None for an empty file."""
    return parse_text(strip_fence_and_comments(decode(content)), limits)


def parse_text(text: str, limits: Limits) -> Document | None:
    if not text or text.isspace():
        return None
    if not is_json(text):
        raise UnusableError(
            "unknown_format",
            f"This is not JSON or JSON Lines: it starts with “{preview(text, 30)}”. "
            "Send the JSON that the tool writes.",
        )
    check_lists(text, limits)
    try:
        value = parse_json(text, limits)
    except json.JSONDecodeError as error:
        if error.msg == "Extra data":
            return _json_lines(text, limits)
        raise broken_json(error, error.lineno) from None
    return Document.of(value, limits)


def _json_lines(text: str, limits: Limits) -> Document:
    check_lines(text, limits)
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    records, numbers, number, start = [], [], 1, 0
    # splitlines() would break at characters that JSON allows in a string, and would store every empty line.
    for line in re.finditer(".+", text):
        number, start = number + line.start() - start, line.end()
        for record in parse_line(line[0], number, limits):
            records.append(record)
            numbers.append(number)
    return Document({}, records, numbers, limits=limits)
