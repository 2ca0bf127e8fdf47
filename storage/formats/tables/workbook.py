"""Reads the sheets of an .xlsx workbook."""

import re
import warnings
from collections.abc import Iterator
from datetime import date, time, timedelta
from itertools import islice
from typing import Any

from storage.errors import UserError
from storage.formats.common.archive import Archive, damaged_archive_error
from storage.formats.common.limits import (
    MEGABYTE,
    ROWS_ALWAYS_READ,
    Limits,
    check_items,
    check_rows,
    too_large,
)
from storage.formats.tables.row_limit import RowLimit
from storage.formats.tables.table import TOP, Row, Table, table_in

# A cell takes this much memory, even an empty one that the file leaves out.
_CELL_BYTES = 8
_LAST_ROW = 1 << 20
_FILLED_ROW_END = re.compile(rb"</c>(?<!<v></v></c>)(?<!/></c>)(?:<c [^>]*/>)*+</row>")


def is_workbook(archive: Archive) -> bool:
    return "xl/workbook.xml" in archive.names


def tables(
    archive: Archive, limits: Limits, most_rows: int | None = None, row_limit: RowLimit | None = None
) -> list[Table]:
    """Return the tables of the visible sheets. A formula gives the value that was saved with it."""
    from storage.formats.tables.sheets import visible_sheets

    archive.verify()
    try:
        # openpyxl warns about styles and extensions that it would lose when saving.
        with warnings.catch_warnings(action="ignore"):
            visible = list(visible_sheets(archive.file))
            if row_limit:
                _check_lengths(archive, visible, row_limit)
            sheets: dict[str, list[Row]] = {}
            for sheet, _ in visible:
                room = limits.rows - sum(map(len, sheets.values()))
                sheets[sheet.title] = list(islice(_rows(sheet, limits.bytes), most_rows or room + 1))
                check_rows(sum(map(len, sheets.values())), limits)
    except (UserError, MemoryError):
        raise
    except Exception:
        # openpyxl passes on whatever its zip and XML readers raise.
        raise damaged_archive_error() from None
    return [table for title, rows in sheets.items() if (table := table_in(rows, title))]


def _check_lengths(archive: Archive, sheets: list[tuple[Any, str]], row_limit: RowLimit) -> None:
    """Refuse too many rows by the sheets' XML, which is many times faster than parsing it."""
    limits, items = row_limit.limits, 0
    for sheet, member in sheets:
        rows = sum(len(_FILLED_ROW_END.findall(text)) for text in _whole_rows(archive.parts(member)))
        # A short sheet may hold notes or averages.
        if rows > ROWS_ALWAYS_READ:
            top = list(islice(_rows(sheet, limits.bytes), TOP))
            if (table := table_in(top)) and row_limit.applies_to(table.headings):
                check_items(items := items + rows - (len(top) - len(table.rows)), limits)


def _whole_rows(parts: Iterator[bytes]) -> Iterator[bytes]:
    rest = b""
    for part in parts:
        text, end, rest = (rest[-MEGABYTE:] + part).rpartition(b"</row>")
        yield text + end


def _rows(sheet: Any, max_bytes: int) -> Iterator[Row]:
    size = 0
    for number, row in enumerate(sheet.iter_rows(values_only=True), 1):
        if (size := size + (len(row) + 1) * _CELL_BYTES) > max_bytes:
            raise too_large(max_bytes)
        if number > _LAST_ROW:
            raise damaged_archive_error()
        cells = list(map(_cell, row))
        while cells and cells[-1] is None:
            cells.pop()
        if cells:
            yield number, cells


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return value.replace("_x000D_", "").replace("\r\n", "\n").strip() or None
    if isinstance(value, timedelta):
        return f"{value.total_seconds():.6f}s"
    return value.isoformat() if isinstance(value, date | time) else value
