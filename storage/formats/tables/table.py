"""The `Table` type, and how a table is located among a sheet's titles, empty rows and totals."""

import re
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any

from storage.errors import TooLargeError, UnusableError
from storage.formats.common import quantities
from storage.formats.tables import headings
from storage.model.runs import Notice
from storage.text import count, listing, one_line, preview

Row = tuple[int, list[Any]]
"""A row's number as a spreadsheet shows it, and its cells. An empty cell is None."""
TOP = 40
_MOST_CELLS = 100_000_000
_TOTAL = re.compile(
    r"((grand|sub) ?)?(totals?|sum|averages?|avg|mean|median|overall|summary|min|max|std|count)\W*"
)


@dataclass(frozen=True)
class Table:
    headings: list[str]
    rows: list[list[Any]]
    """The data rows, each as wide as the headings."""
    numbers: list[int]
    noun: str = "row"
    title: str = ""
    """The name of the sheet, if the table is from a workbook."""
    semicolons: bool = False
    from_json: bool = False
    about: dict[str, Any] = field(default_factory=dict)
    """The metadata next to the rows in a JSON object."""
    warnings: tuple[Notice, ...] = ()
    key: str = ""
    """The key that the rows stand under in a JSON object."""
    sparse: frozenset[int] = frozenset()
    """The columns that come from lists of checks, in which an empty cell is a check that the item lacks."""

    def place(self, index: int) -> str:
        return f"{self.noun} {self.numbers[index]:,}" + (
            f" of the sheet “{self.title}”" if self.title else ""
        )


def filled(cells: list[Any]) -> int:
    return len(cells) - cells.count(None)


def heading_row(rows: list[Row]) -> int | None:
    """Return the index of the heading row. A title, or pairs such as `Model: small`, can come before it."""
    top = [cells for _, cells in rows[:TOP]]
    least = max(2, max(map(filled, top), default=0) / 2)
    wide = [index for index, cells in enumerate(top) if filled(cells) >= least]
    for index in wide:
        known = {headings.field_of(cell) for cell in top[index] if isinstance(cell, str)} - {None}
        narrower = all(filled(top[above]) < max(3, filled(top[index])) for above in wide if above < index)
        if narrower and known & {"id", "input"} and len(known) > 1:
            return index
    widest = max(map(filled, top), default=0)
    # A pandas index has no heading.
    return next(
        (index for index in wide if filled(top[index]) >= max(widest - 1, min(widest, 3))),
        wide[0] if wide else None,
    )


def table_in(rows: list[Row], title: str = "", semicolons: bool = False) -> Table | None:
    """Return the table in these non-empty rows, or None if no row can be the headings."""
    if (start := heading_row(rows)) is None:
        return None
    head = rows[start][1]
    body = [(number, cells) for number, cells in rows[start + 1 :] if is_in_body(cells, head)]
    if body and holds_units(body[0][1]):
        units = body.pop(0)[1]
        head = [_with_unit(name, unit) for name, unit in zip_longest(head, units)]
    footer = _footer(body)
    body = body[: len(body) - len(footer)]
    width = max([len(head), *(len(cells) for _, cells in body)])
    check_area(len(body), width)
    names = ["" if cell is None else one_line(str(cell)) for cell in head] + [""] * (width - len(head))
    left_out = listing([f"row {number:,} (“{preview(_first(cells), 20)}”)" for number, cells in footer], 3)
    return Table(
        names,
        [cells + [None] * (width - len(cells)) for _, cells in body],
        [number for number, _ in body],
        title=title,
        semicolons=semicolons,
        warnings=(Notice("footer", f"Left out as totals or notes: {left_out}."),) if footer else (),
    )


def check_area(rows: int, columns: int) -> None:
    """Refuse a table with too many cells.

    Rows are padded to one width, so a small file with one very wide row could use all memory.
    """
    if rows * columns > _MOST_CELLS:
        raise TooLargeError(
            "too_large",
            f"The table has {rows:,} rows of {columns:,} columns, over the limit of {_MOST_CELLS:,} cells. "
            "Remove the columns that hold no results.",
        )


def row_width_error(number: int, cells: int, width: int, advice: str) -> UnusableError:
    return UnusableError(
        "unreadable", f"Row {number:,} has {count(cells, 'cell')}, and there are {width:,} headings. {advice}"
    )


def _first(cells: list[Any]) -> str:
    return str(next(cell for cell in cells if cell is not None))


def _is_unit(cell: Any) -> bool:
    unit = str(cell).strip("()[]").lower()
    return unit == "%" or unit in quantities.SECONDS or unit in quantities.CURRENCIES


def _with_unit(name: Any, unit: Any) -> Any:
    named = any(headings.unit_of(str(name), figure) for figure in ("duration", "cost"))
    return f"{name} {unit}" if name and _is_unit(unit) and not named else name


def holds_units(cells: list[Any]) -> bool:
    """Return whether this is a second heading row of units, such as `ms` under `Latency`."""
    given = [cell for cell in cells if not quantities.is_blank(cell)]
    return quantities.is_blank(cells[0]) and all(
        _is_unit(c) or re.fullmatch(r"[(\[].{1,12}[)\]]", str(c)) for c in given
    )


def is_in_body(cells: list[Any], head: list[Any]) -> bool:
    """Tell whether a row is no comment, and not the headings again, as joining files leaves them."""
    return cells != head and not (str(cells[0]).startswith("# ") and filled(cells) == 1)


def may_be_footer(cells: list[Any]) -> bool:
    """Return False only if neither this row nor one above it can be left out as totals or a note."""
    label = _first(cells).lower()
    return bool(_TOTAL.fullmatch(label)) or (filled(cells) == 1 and " " in label)


def _footer(body: list[Row]) -> list[Row]:
    """Return the last rows if they are totals or notes.

    A note is a lone sentence that follows a gap, or is in a column of ids.
    """
    start = len(body)
    for index in range(len(body) - 1, 0, -1):
        number, cells = body[index]
        label = _first(cells).lower()
        texts = [cell for cell in cells if isinstance(cell, str) and not quantities.is_blank(cell)]
        if _TOTAL.fullmatch(label) and sum(quantities.parse_number(text) is None for text in texts) == 1:
            start = index
        elif filled(cells) > 1 or " " not in label:
            break
        elif number > body[index - 1][0] + 1 or " " not in _first(body[0][1]):
            start = index
    return body[start:]
