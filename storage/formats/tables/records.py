"""Flattens JSON into a table. A nested object gives columns such as `usage.total_tokens`."""

from collections.abc import Iterator
from typing import Any

from storage.errors import UnusableError
from storage.formats.tables import headings
from storage.formats.tables.table import Table, check_area

Json = dict[str, Any]
_KEPT_WHOLE = ("input", "output", "expected", "error")
_LISTS = ("results", "items", "rows", "records", "samples", "examples", "cases", "testcases", "tests", "data")
_NAMES = ("name", "key", "metric")
_MOST_COLUMNS = 2000


def table_of(whole: Json, records: list[Any], lines: list[int] | None) -> Table | None:
    about: Json = {}
    if whole:
        records, about = _rows_in(whole)
    if not records or not isinstance(records[0], dict):
        return None
    noun, numbers = ("line", lines) if lines else ("item", list(range(1, len(records) + 1)))
    positions: dict[str, int] = {}
    names: list[str] = []
    rows = []
    for number, record in zip(numbers, records, strict=True):
        if not isinstance(record, dict):
            raise UnusableError("bad_value", f"In {noun} {number:,}, an item should be an object. Remove it.")
        row = {}
        for name, value in _cells(record, ""):
            if (position := positions.setdefault(name.strip().lower(), len(positions))) == len(names):
                names.append(name.strip())
            row[position] = None if value == "" else value
        rows.append(row)
        if len(names) > _MOST_COLUMNS:
            return None
    check_area(len(rows), len(names))
    cells = [[row.get(position) for position in range(len(names))] for row in rows]
    return Table(names, cells, numbers, noun, from_json=True, about=about)


def _rows_in(whole: Json) -> tuple[list[Any], Json]:
    """Return the rows of a file that is one JSON object, and the metadata next to them."""
    if any(
        headings.field_of(key) in ("id", "input") and isinstance(v, str | int) for key, v in whole.items()
    ) and not any(headings.key(key) in _LISTS for key in whole):
        return [whole], {}
    parts = list(whole.values())
    lists = {key: v for key, v in whole.items() if isinstance(v, list) and v and isinstance(v[0], dict)}
    # These are pandas' `split` and by-column layouts.
    if isinstance(names := whole.get("columns"), list) and isinstance(data := whole.get("data"), list):
        if all(isinstance(row, list) and len(row) == len(names) for row in data):
            return [dict(zip(map(str, names), row, strict=True)) for row in data], {}
    elif any(headings.field_of(key) in ("id", "input") for key in whole):
        if all(isinstance(part, list) and len(part) == len(parts[0]) for part in parts):
            return [dict(zip(whole, row, strict=True)) for row in zip(*parts, strict=True)], {}
        if all(isinstance(part, dict) and part.keys() == parts[0].keys() for part in parts):
            return [{key: part[index] for key, part in whole.items()} for index in parts[0]], {}
    if named := [key for name in _LISTS for key in lists if headings.key(key) == name]:
        return lists[named[0]], {key: value for key, value in whole.items() if key != named[0]}
    if len(lists) == 1:
        return next(iter(lists.values())), {key: value for key, value in whole.items() if key not in lists}
    # What remains is a list for each run, or an object for each item.
    if lists:
        return [
            {"run": key, **r} if isinstance(r, dict) else r for key, rows in lists.items() for r in rows
        ], {}
    if inner := next(
        (v for key, v in whole.items() if headings.key(key) in _LISTS and isinstance(v, dict)), None
    ):
        rows, about = _rows_in(inner)
        return rows, {**whole, **about}
    if all(isinstance(part, dict) for part in parts):
        return [{"name": key, **part} for key, part in whole.items()], {}
    return [], {}


def _cells(record: Json, prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, list) and value and all(map(_name_of, value)):
            value = {_name_of(part): {k: v for k, v in part.items() if k not in _NAMES} for part in value}
        if isinstance(value, dict) and (
            headings.key(key) == "result" or headings.field_of(key) not in _KEPT_WHOLE
        ):
            yield from _cells(value, f"{prefix}{key}.")
        else:
            yield prefix + key, record[key]


def _name_of(entry: Any) -> str | None:
    """Return the name of an entry in a list of evaluations, or None if the entry is not one."""
    if not isinstance(entry, dict) or not {"score", "passed", "pass", "success", "value"} & entry.keys():
        return None
    return next((entry[key] for key in _NAMES if isinstance(entry.get(key), str)), None)
