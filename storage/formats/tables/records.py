"""Flattens JSON into a table. A nested object gives columns such as `usage.total_tokens`."""

import re
from collections.abc import Iterator
from typing import Any

from storage.errors import UnusableError
from storage.formats.tables import cells, headings, hints
from storage.formats.tables.json_rows import Json, JsonRows, rows_in, unnested
from storage.formats.tables.row_limit import RowLimit
from storage.formats.tables.table import Table, check_area

_KEPT_WHOLE = ("input", "output", "expected", "error")
_NAMES = ("name", "key", "metric")
_GRADES = {"score", "passed", "pass", "success", "value"}
_MOST_COLUMNS = 2000
_ROWS_SAMPLED = 1000
_LIST_OF_ATTEMPTS = re.compile(r"attempt|trial|retries|runs|repeat|samples|iteration|history")
_LIST_OF_CHECKS = re.compile(r"check|criteri|rubric|assert|expectation|requirement|grade|judg|eval|rule")


def table_of(whole: Json, records: list[Any], lines: list[int] | None, row_limit: RowLimit) -> Table | None:
    rows = rows_in(whole) if whole else JsonRows(unnested(records), {})
    if not rows.rows or not isinstance(rows.rows[0], dict):
        return None
    row_limit.check(len(rows.rows), _names(rows.rows))
    lines = lines if rows.rows is records else None
    # Where every item has criteria of its own, their words would make too many columns.
    return _table(rows, lines, by_position=False) or _table(rows, lines, by_position=True)


def _names(rows: list[Any]) -> Iterator[str]:
    """Yield the keys of all rows, and the nested headings of the first."""
    records = [row for row in rows if isinstance(row, dict)]
    yield from set().union(*records)
    yield from {name for record in records[:_ROWS_SAMPLED] for name, _, _ in _cells(record, "", False)}


def _table(found: JsonRows, lines: list[int] | None, *, by_position: bool) -> Table | None:
    noun, numbers = ("line", lines) if lines else ("item", list(range(1, len(found.rows) + 1)))
    positions: dict[str, int] = {}
    names: list[str] = []
    rows, sparse = [], set()
    for number, record in zip(numbers, found.rows, strict=True):
        if not isinstance(record, dict):
            raise UnusableError("bad_value", f"In {noun} {number:,}, an item should be an object. Remove it.")
        row = {}
        for name, value, listed in _cells(record, "", by_position):
            if (position := positions.setdefault(name.strip().lower(), len(positions))) == len(names):
                names.append(name.strip())
            # An empty cell of a listed check would say that the item does not have that check.
            row[position] = ("n/a" if listed else None) if value in ("", None) else value
            if listed:
                sparse.add(position)
        rows.append(row)
        if len(names) > _MOST_COLUMNS:
            return None
    if not names:
        return None
    check_area(len(rows), len(names))
    grid = [[row.get(position) for position in range(len(names))] for row in rows]
    return Table(
        names, grid, numbers, noun, from_json=True, about=found.about, key=found.key, sparse=frozenset(sparse)
    )


def _cells(record: Json, prefix: str, by_position: bool) -> Iterator[tuple[str, Any, bool]]:
    """Yield each cell's heading and value, and whether it is the result of a check in a list."""
    for key, value in record.items():
        nested = isinstance(value, list | dict)
        whole = not nested or (headings.key(key) != "result" and headings.field_of(key) in _KEPT_WHOLE)
        if isinstance(value, list) and not whole and (checks := _checks_in(key, value, by_position)):
            for name, cell, _ in _cells(checks, f"{prefix}{key}.", by_position):
                yield name, cell, headings.check_name(name)[1] in ("check", "score")
        elif isinstance(value, dict) and not whole:
            yield from _cells(value, f"{prefix}{key}.", by_position)
        else:
            yield prefix + key, value, False


def _checks_in(key: str, entries: list[Any], by_position: bool) -> Json:
    """Return the entries of a list of checks by their names, or nothing if the list holds other things."""
    checks: Json = {}
    for number, entry in enumerate(entries, 1):
        if not isinstance(entry, dict) or not (found := _named_check(entry) or _other_check(key, entry)):
            return {}
        stem, parts = found
        name = stem = str(number) if by_position or not stem else stem
        for repeat in range(2, len(checks) + 2):
            name = f"{stem} {repeat}" if name in checks else name
        checks[name] = parts
    return checks


def _named_check(entry: Json) -> tuple[str, Json] | None:
    name = next((entry[key] for key in _NAMES if isinstance(entry.get(key), str)), None)
    if not name or not _GRADES & entry.keys():
        return None
    return name, {key: value for key, value in entry.items() if key not in _NAMES}


def _other_check(key: str, entry: Json) -> tuple[str, Json] | None:
    """Read an entry that has one verdict, whatever its keys. Its first text is its name."""
    if _LIST_OF_ATTEMPTS.search(key.lower()):
        return None
    of_checks = bool(_LIST_OF_CHECKS.search(key.lower()))
    flags = [name for name, value in entry.items() if cells.is_verdict_word(value)]
    stated = [name for name in flags if hints.is_listed_check(f".{name}")]
    verdicts = stated or [name for name in flags if of_checks and (hints.is_merit(name) or not flags[1:])]
    roles = {name: headings.check_name(name) for name in entry if name not in flags}
    parts = {
        role: entry[name] for name, (stem, role) in roles.items() if role and role != "check" and not stem
    }
    if verdicts:
        known = stated or hints.is_merit(verdicts[0]) or headings.field_of(verdicts[0]) == "status"
        parts["passed" if known else verdicts[0]] = entry[verdicts[0]]
    elif not (of_checks and "score" in parts):
        return None
    texts = (entry[name] for name, (_, role) in roles.items() if not role and isinstance(entry[name], str))
    return next(texts, ""), parts
