"""Writes CSV that is safe from formula injection."""

import csv
import io
from collections.abc import Iterable

Cell = str | float | int | None

_FORMULA = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def lines(cells: Iterable[Iterable[Cell]]) -> bytes:
    """Encode rows of cells as UTF-8 CSV."""
    text = io.StringIO()
    csv.writer(text).writerows(map(_escape_formula, line) for line in cells)
    return text.getvalue().encode()


def _escape_formula(cell: Cell) -> Cell:
    """Prefix an apostrophe to text that a spreadsheet would run as a formula, and replaces NULs."""
    if not isinstance(cell, str):
        return cell
    cell = cell.replace("\0", "\ufffd")
    return f"'{cell}" if cell.lstrip().startswith(_FORMULA) or cell.startswith(("\t", "\r")) else cell
