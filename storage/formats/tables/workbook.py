"""Reads the sheets of an .xlsx workbook."""

import warnings
from collections.abc import Iterator
from datetime import date, time, timedelta
from itertools import islice
from typing import Any, BinaryIO

from storage.errors import UserError
from storage.formats.common.archive import Archive, damaged_archive_error
from storage.formats.common.limits import Limits, check_rows, too_large
from storage.formats.tables.table import Row, Table, table_in

# A cell takes this much memory, even an empty one that the file leaves out.
_CELL_BYTES = 8
_LAST_ROW = 1 << 20


def is_workbook(archive: Archive) -> bool:
    return "xl/workbook.xml" in archive.names


def tables(file: BinaryIO, limits: Limits, most_rows: int | None = None) -> list[Table]:
    """Return the tables of the visible sheets. A formula gives the value that was saved with it."""
    import openpyxl

    try:
        # openpyxl warns about styles and extensions that it would lose when saving.
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
            sheets: dict[str, list[Row]] = {}
            for sheet in (one for one in book.worksheets if one.sheet_state == "visible"):
                room = limits.rows - sum(map(len, sheets.values()))
                sheets[sheet.title] = list(islice(_rows(sheet, limits.bytes), most_rows or room + 1))
                check_rows(sum(map(len, sheets.values())), limits)
    except (UserError, MemoryError):
        raise
    except Exception:
        # openpyxl passes on whatever its zip and XML readers raise.
        raise damaged_archive_error() from None
    return [table for title, rows in sheets.items() if (table := table_in(rows, title))]


def _rows(sheet: Any, max_bytes: int) -> Iterator[Row]:
    # Some programs declare a size that is too small, which would hide rows.
    sheet.reset_dimensions()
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
