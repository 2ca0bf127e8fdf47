"""A dictionary-encoded column of text cells."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Texts(NamedTuple):
    """A column held as its distinct values and, for each row, an index into them."""

    distinct: list[str]
    which: NDArray[np.intp]

    @classmethod
    def of(cls, cells: Sequence[str]) -> "Texts":
        places = {cell: place for place, cell in enumerate(dict.fromkeys(cells))}
        return cls(list(places), np.fromiter(map(places.__getitem__, cells), np.intp, len(cells)))

    def cells(self) -> list[str]:
        return [self.distinct[place] for place in self.which.tolist()]

    def where(self, mask: NDArray[np.bool_]) -> "Texts":
        which = self.which[mask]
        occurs = np.bincount(which, minlength=len(self.distinct)) > 0
        return Texts([self.distinct[place] for place in np.flatnonzero(occurs)], (occurs.cumsum() - 1)[which])

    def matching(self, test: Callable[[str], object]) -> NDArray[np.bool_]:
        return np.array([bool(test(cell)) for cell in self.distinct], np.bool_)[self.which]
