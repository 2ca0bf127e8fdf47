"""Writes CSV in which no cell runs as a formula."""

import csv
import io
from collections.abc import Iterable

Cell = str | float | int | None

_FORMULA = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def lines(cells: Iterable[Iterable[Cell]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(map(_harmless, line) for line in cells)
    return text.getvalue().encode()


def _harmless(cell: Cell) -> Cell:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    if not isinstance(cell, str):
        return cell
    cell = cell.replace("\0", "\ufffd")
    return f"'{cell}" if cell.lstrip().startswith(_FORMULA) or cell.startswith(("\t", "\r")) else cell
