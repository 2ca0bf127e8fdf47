"""Presents JSON records and a workbook's sheets as the headers and batches of a delimited table."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from io import BytesIO
from itertools import chain, islice
from typing import Any, Literal

import numpy as np

from storage.errors import UnusableError
from storage.formats.common.archive import Archive
from storage.formats.common.byte_stream import ByteStream
from storage.formats.common.json_text import parse_line
from storage.formats.common.limits import Limits
from storage.formats.load.csv.cells import DecimalMark, decimal_marks
from storage.formats.load.csv.header import Header, key_of
from storage.formats.load.csv.table import Batch, check_distinct
from storage.formats.load.summaries import parse_whole
from storage.formats.load.texts import Texts
from storage.formats.tables import workbook
from storage.formats.tables.table import Table as Sheet

SAMPLE_ROWS = 300
_BATCH_ROWS = 20_000
_BETWEEN = re.compile(r"[\s,]*")

Record = tuple[int, dict[str, Any]]
"""A record's line or row, and its values by title."""

_key_of = lru_cache(maxsize=1024)(key_of)


def json_header(head: str) -> Header | None:
    """Return a header for the first objects of JSON Lines, or of a list."""
    text, decoder, end = head.lstrip().removeprefix("["), json.JSONDecoder(), 0
    found: list[dict[str, Any]] = []
    with suppress(ValueError, RecursionError):
        while len(found) < SAMPLE_ROWS and (gap := _BETWEEN.match(text, end)):
            record, end = decoder.raw_decode(text, gap.end())
            if not isinstance(record, dict):
                return None
            found.append(record)
    titles = list(dict.fromkeys(chain.from_iterable(found)))[:SAMPLE_ROWS]
    return (
        _header(titles, ([one.get(title) for title in titles] for one in found), "record") if found else None
    )


def json_records(stream: ByteStream) -> Iterator[Record]:
    blocks = stream.blocks()
    first = next((block for block in blocks if block.strip()), "")
    blocks = chain([first], blocks)
    is_list = first.lstrip().startswith("[")
    values = parse_whole("".join(blocks), stream.limits) if is_list else _json_lines(blocks, stream)
    for number, record in enumerate(values, 1):
        if not isinstance(record, dict):
            raise UnusableError(
                "bad_value", f"Record {number:,} is not an object, as the others are. Remove it."
            )
        yield number, record


def sheets(content: bytes, limits: Limits, most_rows: int | None = None) -> list[Sheet]:
    """Return the tables of a workbook, or none for another archive."""
    if not workbook.is_workbook(archive := Archive(BytesIO(content), limits)):
        return []
    return workbook.tables(archive, limits, most_rows)


def sheet_header(sheet: Sheet) -> Header:
    return _header(sheet.headings, sheet.rows[:SAMPLE_ROWS], "row")


def sheet_records(sheet: Sheet) -> Iterator[Record]:
    for number, cells in zip(sheet.numbers, sheet.rows, strict=True):
        yield number, dict(zip(sheet.headings, cells, strict=True))


def batches(
    records: Iterator[Record], header: Header, numbers: Sequence[str | None], texts: Sequence[str | None]
) -> Iterator[Batch]:
    keys = [key for key in (*numbers, *texts) if key]
    check_distinct(header, keys)
    while part := list(islice(records, _BATCH_ROWS)):
        rows = [{_key_of(title): value for title, value in record.items()} for _, record in part]
        values = {key: [row.get(key) for row in rows] for key in keys}
        # Only numbers that were typed as text can have another decimal mark.
        marks = decimal_marks(
            {key: [v for v in values[key] if isinstance(v, str)] for key in numbers if key}, ","
        )
        columns = {key: Texts.of([_cell(one, marks.get(key)) for one in values[key]]) for key in keys}
        yield Batch(header, marks, {**columns}, np.arange(len(rows)), [number for number, _ in part].copy)


def _json_lines(blocks: Iterable[str], stream: ByteStream) -> Iterator[Any]:
    number = 0
    for block in blocks:
        try:
            for line in block.removesuffix("\n").split("\n"):
                yield from parse_line(line, number := number + 1, stream.limits)
        except UnusableError:
            if block.endswith("\n"):
                raise
            stream.cut_off = True


def _header(titles: list[str], rows: Iterable[list[Any]], noun: Literal["record", "row"]) -> Header:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([_cell(one)[:200] for one in row] for row in rows)
    return Header(titles, ",", [], text.getvalue().split("\n"), noun=noun)


def _cell(value: Any, mark: DecimalMark = None) -> str:
    if mark == "," and isinstance(value, float):
        return str(value).replace(".", ",")
    return "" if value is None else str(value)
