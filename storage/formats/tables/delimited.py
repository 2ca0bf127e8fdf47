"""Parses CSV and similar text, detecting the separator."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from io import StringIO
from itertools import chain, islice, pairwise
from typing import Any

from storage.errors import UnusableError
from storage.formats.common.limits import check_items, check_rows
from storage.formats.tables import headings
from storage.formats.tables.row_limit import RowLimit
from storage.formats.tables.table import (
    TOP,
    Row,
    Table,
    filled,
    heading_row,
    holds_units,
    is_in_body,
    may_be_footer,
    row_width_error,
    table_in,
)

# Ties go to the earlier separator, because a comma is more likely to be part of a cell.
_SEPARATORS = "\t;,|"
_DECLARED = re.compile(r'"?sep=(.)"?[,;\t]*\n', re.IGNORECASE)
_BINARY = re.compile("[\x00-\x08\x0e-\x19]")
_STRAY_CONTROLS = 20
_SAMPLE = 256 * 1024


def table(text: str, row_limit: RowLimit) -> Table | None:
    """Parse the text as a table, or return None if it is not one."""
    if len(_BINARY.findall(text, 0, 1000)) > _STRAY_CONTROLS or text.lstrip().startswith("<"):
        return None
    # The limit on the file's size already bounds a cell.
    csv.field_size_limit(2**31 - 1)
    text = re.sub(r"\r+\n?", "\n", text).replace("\n\ufeff", "\n").replace("\0", "").rstrip("\x1a")
    if declared := _DECLARED.match(text):
        text = text[declared.end() :]
    separator = declared[1] if declared else max(_SEPARATORS, key=lambda s: _fit(text[:_SAMPLE], s))
    known, lined_up, _ = _fit(text[:_SAMPLE], separator)
    # Prose has commas too.
    if not known and (lined_up < 0.5 or "\n" not in text.strip()):
        return None
    if text.count("\n") >= row_limit.limits.items:
        # A cell can hold line breaks, so only the rows themselves can be counted.
        _check_length(text, separator, row_limit)
    rows = _rows(text, separator)
    found = table_in(rows, semicolons=separator == ";")
    if found and found.rows:
        _check_widths(rows, found, separator, ended=text.endswith("\n"))
    return found


def _check_length(text: str, separator: str, row_limit: RowLimit) -> None:
    """Refuse too many rows without keeping them."""
    limits, rows = row_limit.limits, _split(text, separator)
    top = list(islice(rows, TOP))
    start = heading_row(top) or 0
    head = top[start][1] if top else []
    most = limits.items if row_limit.applies_to(filter(None, head)) else limits.rows
    count = start + 1
    items = -1 if top[start + 1 :] and holds_units(top[start + 1][1]) else 0
    for count, (_, cells) in enumerate(islice(chain(top[start + 1 :], rows), limits.rows), start + 2):  # noqa: B007
        items += is_in_body(cells, head)
        if items > most and not may_be_footer(cells):
            check_items(items, limits)
    check_rows(count, limits)


def _split(text: str, separator: str, **dialect: Any) -> Iterator[Row]:
    lines = chain.from_iterable(map(StringIO, _blocks(text)))
    for number, row in enumerate(csv.reader(lines, delimiter=separator, skipinitialspace=True, **dialect), 1):
        if any(cells := [cell.strip() or None for cell in row]):
            yield number, cells


def _blocks(text: str) -> Iterator[str]:
    """Yield blocks of whole lines, because StringIO uses four bytes for each character that it is given."""
    start = 0
    while start < len(text):
        end = text.find("\n", start + _SAMPLE) + 1 or len(text)
        yield text[start:end]
        start = end


def _fit(sample: str, separator: str) -> tuple[int, float, int]:
    """Score a separator. The right one gives known headings, and rows as wide as the headings."""
    rows = list(islice(_split(sample, separator), TOP))
    if (start := heading_row(rows)) is None:
        return 0, 0, 0
    head = rows[start][1]
    known = {headings.field_of(cell) for cell in head if cell} - {None}
    return len(known), sum(len(cells) == len(head) for _, cells in rows[start:]) / len(rows), len(head)


def _rows(text: str, separator: str) -> list[Row]:
    rows: list[Row] = []
    try:
        rows.extend(_split(text, separator, strict=True))
    except csv.Error as error:
        # Scripts that join cells themselves leave quotes as they are. That is safe if the rows line up.
        dialects: list[dict[str, Any]] = [{"quoting": csv.QUOTE_NONE}] if separator == "\t" else []
        if "end of data" not in str(error) and not re.search(rf'"[^"\n]*\n[^"]*"[^"\n{separator}]', text):
            dialects.append({})
        for dialect in dialects:
            with suppress(csv.Error):
                loose = list(_split(text, separator, **dialect))
                if len({len(cells) for _, cells in loose[heading_row(loose) or 0 :]}) == 1:
                    return loose
        raise UnusableError(
            "unreadable",
            f"A quotation mark in row {rows[-1][0] + 1 if rows else 1:,} is not closed where its cell ends. "
            "If the file is cut off, export it again; else double the quotation marks inside the cell.",
        ) from None
    return rows


def _check_widths(rows: list[Row], found: Table, separator: str, ended: bool) -> None:
    """Refuse a row with too many or too few cells, which would shift values into the wrong columns."""
    head = rows[heading_row(rows) or 0][1]
    wanted = set(found.numbers)
    body = [(number, cells) for number, cells in rows if number in wanted]
    widths = Counter(len(cells) for _, cells in body)
    # Some programs leave out the empty cells at the end of every row. Then no row ends in one.
    trimmed = all(cells[-1] is not None for _, cells in body)
    for (number, cells), (_, following) in pairwise([*body, (0, [])]):
        if filled(cells[len(head) :]) or (
            len(cells) > len(head) and widths[len(head)] > len(body) / 2 and head[-1]
        ):
            advice = f"Put quotation marks around a cell that holds {separator!r}."
            raise row_width_error(number, len(cells), len(head), advice)
        if not filled(head[len(cells) :]):
            continue
        if number == rows[-1][0] and not ended and widths[len(cells)] == 1:
            raise row_width_error(number, len(cells), len(head), "The file may be cut off. Export it again.")
        if not trimmed or len(cells) + len(following) == len(head) + 1:
            advice = "Add the missing cells, or put quotation marks around a cell that holds a line break."
            raise row_width_error(number, len(cells), len(head), advice)
