"""Splits a regular block of delimited text into columns with NumPy, with no Python code per row.

The csv module and np.loadtxt both create an object for every text cell, which takes several times as long.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from storage.formats.load.csv.cells import Floats
from storage.formats.load.texts import Texts

_WIDEST = 256
_EXACT_DIGITS = 15
_QUOTE, _LINE_FEED, _POINT, _ZERO = b'"\n.0'
_MIXERS = np.cumprod(np.full(_WIDEST // 8, 0x9E3779B97F4A7C15, np.uint64))


class Grid:
    """The start and end offsets of every cell in a block."""

    def __init__(self, data: bytes, ends: NDArray[np.intp], lines: int) -> None:
        self.rows, self.lines = len(ends), lines
        self._data, self._ends = data, ends
        self._windows = sliding_window_view(np.frombuffer(data + bytes(_WIDEST), np.uint8), _WIDEST)

    @classmethod
    def of(cls, block: str, delimiter: str, width: int) -> "Grid | None":
        """Index a block.

        Return None unless every row has `width` cells and a line ending, and quotes occur only around cells.
        """
        data = block.encode()
        if not data.endswith(b"\n") or b"\0" in data:
            return None
        codes = np.frombuffer(data, np.uint8)
        is_end = codes == _LINE_FEED
        lines = rows = int(np.count_nonzero(is_end))
        is_end |= codes == ord(delimiter)
        ends = np.flatnonzero(is_end)
        if b'"' in data:
            quotes = np.flatnonzero(codes == _QUOTE)
            # Before the first byte, index -1 finds the block's last line feed.
            outer = np.concatenate((quotes[::2] - 1, quotes[1::2] + 1))
            if len(quotes) % 2 or not (is_end[outer] | (codes[outer] == _QUOTE)).all():
                return None
            stretches = np.diff(np.searchsorted(ends, quotes), prepend=0, append=len(ends))
            quoted = np.repeat(np.arange(len(stretches)) % 2 == 1, stretches)
            rows -= int(np.count_nonzero(codes[ends[quoted]] == _LINE_FEED))
            ends = ends[~quoted]
        if len(ends) != rows * width or (codes[ends[width - 1 :: width]] != _LINE_FEED).any():
            return None
        return cls(data, ends.reshape(rows, width), lines)

    def starts_with_digits(self, column: int) -> bool:
        return bool((self._windows[self._spans(column)[0], 0] - _ZERO < 10).all())

    def numbers(self, column: int, *, points: bool) -> Floats | None:
        """Parse a column. Return None unless each cell is only digits or, with `points`, a decimal number."""
        starts, lengths = self._spans(column)
        widest = int(lengths.max())
        if not lengths.all() or widest > 32:
            return None
        cells = self._padded(starts, lengths, widest)
        digits = cells - _ZERO
        is_digit = digits < 10
        others = int(lengths.sum()) - int(np.count_nonzero(is_digit))
        if not others and widest <= _EXACT_DIGITS:
            tens = 10 ** np.arange(widest - 1, -1, -1)
            whole: Floats = ((digits * is_digit) @ tens // tens[lengths - 1]).astype(np.float64)
            return whole
        if others and not (points and others == np.count_nonzero(cells == _POINT)):
            return None
        try:
            return cells.view(f"S{widest}").ravel().astype(np.float64)
        except ValueError:
            return None

    def texts(self, column: int) -> Texts:
        starts, lengths = self._spans(column)
        widest = int(lengths.max())
        if widest <= _WIDEST:
            words = self._padded(starts, lengths, max(-(-widest // 8), 1) * 8).view(np.uint64)
            hashes = (words ^ words >> np.uint64(29)) @ _MIXERS[: words.shape[1]]
            distinct = np.sort(hashes)
            distinct = distinct[np.append(True, distinct[1:] != distinct[:-1])]
            which = np.searchsorted(distinct, hashes)
            firsts = np.full(len(distinct), self.rows)
            np.minimum.at(firsts, which, np.arange(self.rows))
            if (words == words.take(firsts[which], axis=0)).all():
                order = np.argsort(firsts)
                firsts = firsts[order]
                return Texts(self._cells(starts[firsts], lengths[firsts]), np.argsort(order)[which])
        return Texts.of(self._cells(starts, lengths))

    def _spans(self, column: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        before = self._ends[:, column - 1] if column else np.append(-1, self._ends[:-1, -1])
        starts = before + 1
        return starts, self._ends[:, column] - starts

    def _padded(self, starts: NDArray[np.intp], lengths: NDArray[np.intp], width: int) -> NDArray[np.uint8]:
        cells: NDArray[np.uint8] = self._windows[starts, :width]
        cells *= np.tri(width + 1, width, -1, np.uint8).take(lengths, axis=0)
        return cells

    def _cells(self, starts: NDArray[np.intp], lengths: NDArray[np.intp]) -> list[str]:
        spans = zip(starts.tolist(), (starts + lengths).tolist(), strict=True)
        cells = (self._data[start:end].decode() for start, end in spans)
        return [cell[1:-1].replace('""', '"') if cell.startswith('"') else cell.lstrip(" ") for cell in cells]
