"""Which rows of which runs make up each entry of the item list, worst first."""

from dataclasses import dataclass
from enum import IntFlag
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from storage.columns import Ints
from storage.packing import pack, unpack

VERSION = 1


class Mark(IntFlag):
    """What is true of an item in one run. The values are stored."""

    PRESENT = 1
    FAILED = 2
    ERRORED = 4
    FLAKY = 8
    REGRESSED = 16
    IMPROVED = 32
    GOT_WORSE = 64
    UNMATCHED = 128
    OUTPUT_CHANGED = 256
    CHECK_CHANGED = 512
    CRITICAL = 1024
    NEW_ERROR = 2048


class Filter(NamedTuple):
    label: str
    mark: Mark


# The keys stand in the buttons of old messages.
FILTERS = {
    "critical": Filter("Critical", Mark.CRITICAL),
    "worse": Filter("Got worse", Mark.GOT_WORSE),
    "regressed": Filter("Regressed", Mark.REGRESSED),
    "improved": Filter("Improved", Mark.IMPROVED),
    "failed": Filter("Failed", Mark.FAILED),
    "errored": Filter("Errored", Mark.ERRORED),
    "output": Filter("Output changed", Mark.OUTPUT_CHANGED),
    "check": Filter("A check changed", Mark.CHECK_CHANGED),
    "flaky": Filter("Flaky", Mark.FLAKY),
    "unmatched": Filter("Unmatched", Mark.UNMATCHED),
    "all": Filter("All items", Mark.PRESENT),
}


@dataclass(frozen=True)
class ItemIndex:
    marks: NDArray[np.uint16]
    """By entry and run."""
    starts: NDArray[np.int32]
    rows: NDArray[np.int32]
    """Cell `entry * runs + run` owns `rows[starts[cell] : starts[cell + 1]]`."""

    def entries(self, filter_key: str) -> Ints:
        return selected(self.marks, FILTERS[filter_key].mark)

    def rows_of(self, entry: int, run: int) -> list[int]:
        cell = entry * self.marks.shape[1] + run
        rows: list[int] = self.rows[self.starts[cell] : self.starts[cell + 1]].tolist()
        return rows

    def to_bytes(self) -> bytes:
        return pack(VERSION, vars(self))

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls(**unpack(VERSION, data))


def selected(marks: NDArray[np.uint16], mark: Mark) -> Ints:
    return np.flatnonzero(np.any(marks & mark.value, axis=1))
