"""A delimited table as batches of columns.

NumPy's C reader takes each block that is regular. The csv module takes the others, and places faults.
"""

import csv
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from storage.errors import UnusableError
from storage.formats.load import cells
from storage.formats.load.cells import BadCellError, Floats
from storage.formats.load.header import Header, key_of
from storage.formats.load.names import without_queries
from storage.formats.load.source import CHUNK, Source
from storage.formats.values import BadValueError, flag
from storage.text import preview

_LONGEST_CELL = 16 * CHUNK
_LARGEST = 1e12
_END = "\x1eend of block"
_HALF_WORDS = {"t", "tr", "tru", "f", "fa", "fal", "fals"}


@dataclass(frozen=True)
class Batch:
    header: Header
    mark: str | None
    columns: dict[str, NDArray[Any]]
    rows: NDArray[np.intp]
    lines: Callable[[], list[int]]
    """The line on which each row of the block starts."""

    def __len__(self) -> int:
        return len(self.rows)

    def where(self, mask: NDArray[np.bool_]) -> "Batch":
        columns = {key: column[mask] for key, column in self.columns.items()}
        return replace(self, columns=columns, rows=self.rows[mask])

    def texts(self, key: str | None) -> list[str]:
        """Empty where the table lacks the column."""
        return self.columns[key].tolist() if key in self.columns else [""] * len(self)

    def amounts(self, key: str | None, *, required: bool = True, unit: str = "") -> Floats:
        """Numbers from zero up. Unless they are required, unknown ones are NaN."""
        if key is None or key not in self.columns:
            return np.full(len(self), np.nan)
        values = self._floats(key, lambda cell, mark: cells.number(cell.strip().removesuffix(unit), mark))
        self.check(key, (values < 0) | (values > _LARGEST), f"between 0 and {_LARGEST:g}")
        if required:
            self.check(key, np.isnan(values), "a number")
        return values

    def counts(self, key: str) -> NDArray[np.int64]:
        values = self.amounts(key)
        self.check(key, values % 1 != 0, "a whole number")
        return values.astype(np.int64)

    def times(self, key: str, small_unit_ms: float = 1000) -> Floats:
        """In milliseconds."""
        values = self._floats(key, cells.moment)
        self.check(key, ~((values >= 0) & (values < 1e19)), "a time")
        return cells.milliseconds(values, small_unit_ms)

    def flags(self, key: str) -> NDArray[np.bool_]:
        texts = self.texts(key)
        meanings = {text: _flag(text) for text in set(texts)}
        if None in meanings.values():
            self.check(key, np.array([meanings[text] is None for text in texts]), "true or false")
        return np.fromiter(map(meanings.__getitem__, texts), np.bool_, len(texts))

    def check(self, key: str, wrong: NDArray[np.bool_], wanted: str) -> None:
        if wrong.any():
            self._refuse(key, int(wrong.argmax()), wanted)

    def _floats(self, key: str, parse: Callable[[str, str | None], float]) -> Floats:
        column = self.columns[key]
        if column.dtype != object:
            return column
        texts = column.tolist()
        if all(texts) and (joined := "".join(texts)).isascii() and joined.isdigit():
            return np.array(texts, np.float64)
        read = {}
        for text in dict.fromkeys(texts):
            try:
                read[text] = parse(text, self.mark)
            except BadCellError as error:
                self._refuse(key, texts.index(text), str(error))
        return np.fromiter(map(read.__getitem__, texts), np.float64, len(texts))

    def _refuse(self, key: str, index: int, wanted: str) -> NoReturn:
        shown = preview(without_queries(str(self.columns[key][index])), 40)
        raise UnusableError(
            "bad_value",
            f"In line {self.lines()[self.rows[index]]:,}, “{self.header.title(key)}” should be {wanted}, "
            f"not {f'“{shown}”' if shown else 'empty'}. Correct it and try again.",
        )


class Table:
    """The named columns that the file has. A last row that is cut is left out, and noted in `source`."""

    def __init__(
        self, source: Source, header: Header, numbers: Sequence[str | None], texts: Sequence[str | None]
    ) -> None:
        self._source, self._header = source, header
        keys = header.keys
        self._places = {key: keys.index(key) for key in (*numbers, *texts) if key and key in keys}
        for key in self._places:
            if keys.count(key) > 1:
                raise UnusableError(
                    "bad_value", f"The table has two columns named “{header.title(key)}”. Remove one."
                )
        self._types = [(key, "f8" if key in numbers else "O") for key in self._places]
        sample = [cell for key in self._places if key in numbers for cell in header.sample(key)]
        self._mark = cells.decimal_mark(sample, header.delimiter)

    def __iter__(self) -> Iterator[Batch]:
        csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
        skip = len(self._header.above) + self._header.written
        line, rest = skip + 1, ""
        for block in self._source.blocks():
            *skipped, block = block.split("\n", skip)
            skip -= len(skipped)
            if skip or not block:
                continue
            block, rest = rest + block, ""
            lines = block.split("\n")
            if (batch := self._regular(block, lines, line)) is None:
                rows, starts, used = self._rows(lines, line)
                rest = "\n".join(lines[used:])
                batch = self._batch(rows, starts)
                line += used
            else:
                line += len(lines) - 1
            if len(batch):
                yield batch
        if rest:
            width = len(self._header.titles)
            if sum(text.count(self._header.delimiter) >= width - 1 for text in rest.split("\n")[1:]) > 0:
                raise _unclosed(line)
            self._source.cut_off = True

    def _regular(self, block: str, lines: list[str], line: int) -> Batch | None:
        # A number with an exponent may be a time that a spreadsheet has rounded.
        if self._mark != "." or lines[-1] or not lines[0] or ("+" in block and "e+" in block.lower()):
            return None
        parts = block.split('"')
        if len(parts) % 2 == 0:
            return None
        delimiter = self._header.delimiter
        try:
            read = np.loadtxt(
                # The reader joins the lines of a quoted cell as they are, so they need their ends.
                [f"{text}\n" for text in lines] if "\n" in "".join(parts[1::2]) else lines,
                dtype=self._types,
                delimiter=delimiter,
                quotechar='"',
                comments=None,
                usecols=list(self._places.values()),
                ndmin=1,
            )
        except ValueError:
            return None
        columns = {key: read[key] for key in self._places}
        if (
            "".join(parts[::2]).count(delimiter) != len(read) * (len(self._header.titles) - 1)
            or (len(parts) > 1 and f'{delimiter} "' in block)
            or not all(np.isfinite(columns[key]).all() for key, kind in self._types if kind == "f8")
        ):
            return None
        starts = partial(self._starts, lines, line)
        return Batch(self._header, self._mark, columns, np.arange(len(read)), starts)

    def _starts(self, lines: list[str], line: int) -> list[int]:
        return self._rows(lines, line)[1]

    def _rows(self, lines: list[str], line: int) -> tuple[list[list[str]], list[int], int]:
        """The whole rows, the lines on which they start, and how many lines they take up."""
        unended = bool(lines[-1])
        ended = [f"{text}\n" for text in (lines if unended else lines[:-1])]
        reader = csv.reader([*ended, _END], delimiter=self._header.delimiter, skipinitialspace=True)
        keys, width = self._header.keys, len(self._header.titles)
        first_title = self._header.titles[0].strip()
        rows, starts, used = [], [], 0
        try:
            for row in reader:
                if reader.line_num > len(ended):
                    break
                if unended and reader.line_num == len(ended) and self._is_cut(row):
                    break
                start, used = line + used, reader.line_num
                if not any(map(str.strip, row)):
                    continue
                if row[0].strip() == first_title and list(map(key_of, row)) == keys:
                    continue
                if len(row) != width:
                    row = self._fitted(row, start)
                rows.append(row)
                starts.append(start)
        except csv.Error:
            raise _unclosed(line + used) from None
        return rows, starts, used

    def _is_cut(self, row: list[str]) -> bool:
        """For a last row with no line end, which editors also leave."""
        return self._source.cut_off or len(row) < len(self._header.titles) or row[-1].lower() in _HALF_WORDS

    def _fitted(self, row: list[str], line: int) -> list[str]:
        width = len(self._header.titles)
        if any(map(str.strip, row[width:])):
            raise UnusableError(
                "bad_value",
                f"Line {line:,} has {len(row)} cells, and the table has {width} columns. "
                f"Put quotes around cells that hold “{self._header.delimiter}”, or remove the line.",
            )
        return row[:width] + [""] * (width - len(row))

    def _batch(self, rows: list[list[str]], starts: list[int]) -> Batch:
        columns = {key: np.array([row[at] for row in rows], object) for key, at in self._places.items()}
        return Batch(self._header, self._mark, columns, np.arange(len(rows)), lambda: starts)


def _flag(text: str) -> bool | None:
    if text.strip().lower() in ("ok", "ko"):
        return text.strip().lower() == "ok"
    try:
        return flag(text, "")
    except BadValueError:
        return None


def _unclosed(line: int) -> UnusableError:
    return UnusableError("bad_value", f"A quote in line {line:,} is never closed. Correct it and try again.")
