"""Writes CSV that is safe from formula injection."""

from collections.abc import Iterable

Cell = str | float | int | None

_FORMULA = frozenset("=+-@＝＋－＠")


def lines(cells: Iterable[Iterable[Cell]]) -> bytes:
    """Encode rows of cells as UTF-8 CSV. `csv.writer` gives the same, but is several times slower on text."""
    written = (
        ["" if cell is None else _text(cell) if isinstance(cell, str) else str(cell) for cell in line]
        for line in cells
    )
    return "".join([('""' if line == [""] else ",".join(line)) + "\r\n" for line in written]).encode()


def _text(cell: str) -> str:
    """Quote a text, prefix an apostrophe if a spreadsheet would run it as a formula, and replace NULs."""
    if "\0" in cell:
        cell = cell.replace("\0", "\ufffd")
    if cell.lstrip()[:1] in _FORMULA or cell[:1] in ("\t", "\r"):
        cell = f"'{cell}"
    if "," in cell or '"' in cell or "\n" in cell or "\r" in cell:
        return '"' + cell.replace('"', '""') + '"'
    return cell
