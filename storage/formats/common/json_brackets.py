"""Finds the brackets of JSON text that arrives in chunks, many times faster than parsing it.

Up to the first error in the text, it agrees with a parser on what is inside a string.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_QUOTE, _BACKSLASH, _OPEN, _CLOSE = b'"\\{}'
_CURLY = 0x20
"""The bit by which a square bracket differs from a curly one."""


class Brackets(NamedTuple):
    positions: NDArray[np.intp]
    opens: NDArray[np.bool_]
    levels: NDArray[np.intp]
    """How many brackets are open after each."""


class BracketScanner:
    def __init__(self) -> None:
        self.level = 0
        self._quoted = self._escaped = False

    def scan(self, chunk: bytes) -> Brackets:
        """Return the brackets outside strings in the next chunk of UTF-8, which must not be empty."""
        data = np.frombuffer(chunk, np.uint8)
        curly = data | _CURLY
        positions = np.flatnonzero((curly == _OPEN) | (curly == _CLOSE))
        # The quotation marks are many, so they are counted 64 bytes at a time.
        words = np.packbits(self._quotes(data), bitorder="little").view("<u8")
        before = np.cumsum(np.bitwise_count(words), dtype=np.uint8) + self._quoted
        word, bit = positions >> 6, (positions & 63).astype(np.uint64)
        positions = positions[(before[word] - np.bitwise_count(words[word] >> bit)) & 1 == 0]
        opens = curly[positions] == _OPEN
        levels = self.level + np.cumsum(opens * 2 - 1)
        self._quoted = bool(before[-1] & 1)
        self.level = int(levels[-1]) if len(levels) else self.level
        return Brackets(positions, opens, levels)

    def _quotes(self, data: NDArray[np.uint8]) -> NDArray[np.bool_]:
        """Mark the quotation marks that are not escaped, in an array that is padded to whole words."""
        quotes = np.zeros((len(data) // 64 + 1) * 64, np.bool_)
        np.equal(data, _QUOTE, out=quotes[: len(data)])
        slashes = np.flatnonzero(data == _BACKSLASH)
        if self._escaped:
            slashes = np.append(-1, slashes)
        # In a row of backslashes, the first and every second one escapes the next character.
        firsts = np.maximum.accumulate(np.where(np.diff(slashes, prepend=-3) > 1, slashes, -1))
        escaped = slashes[(slashes - firsts) & 1 == 0] + 1
        quotes[escaped] = False
        self._escaped = bool(len(escaped) and escaped[-1] == len(data))
        return quotes
