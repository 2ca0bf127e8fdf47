"""An eval run's numbers, apart from its text, so that comparing never reads outputs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from storage.packing import pack, unpack
from storage.runs import Item
from storage.text import fingerprint

VERSION = 1
UNKNOWN = -1

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]


@dataclass(frozen=True)
class Columns:
    """A row is one attempt at an item. Verdicts are 1, 0 or UNKNOWN; an unknown number is NaN."""

    ids: list[str]
    check_names: list[str]
    tag_names: list[str]

    # One entry a row. `item` indexes `ids`; a hash is 0 where there is no text.
    item: Ints
    input_hash: NDArray[np.uint64]
    output_hash: NDArray[np.uint64]
    outcome: NDArray[np.int8]
    error: Bools
    cached: Bools
    untested: Bools
    duration: Floats
    cost: Floats
    tokens: Floats
    calls: Floats

    # One entry a check. Rows with an error have none.
    check_row: Ints
    check_name: Ints
    check_passed: NDArray[np.int8]
    check_score: Floats
    check_threshold: Floats

    # One entry a tag.
    tag_row: Ints
    tag_name: Ints

    @classmethod
    def of(cls, items: Sequence[Item]) -> Self:
        checks = [(row, c) for row, item in enumerate(items) if item.error is None for c in item.checks]
        tags = [(row, tag) for row, item in enumerate(items) for tag in item.tags]
        ids, item_codes = _coded(item.id for item in items)
        check_names, check_codes = _coded(check.name for _, check in checks)
        tag_names, tag_codes = _coded(tag for _, tag in tags)
        return cls(
            ids=ids,
            check_names=check_names,
            tag_names=tag_names,
            item=item_codes,
            input_hash=_hashes(item.input for item in items),
            output_hash=_hashes(item.output for item in items),
            outcome=_verdicts(item.outcome for item in items),
            error=np.array([item.error is not None for item in items], np.bool_),
            cached=np.array([item.cached for item in items], np.bool_),
            untested=np.array([item.untested for item in items], np.bool_),
            duration=np.array([item.duration_s for item in items], np.float64),
            cost=np.array([item.cost for item in items], np.float64),
            tokens=np.array([item.tokens for item in items], np.float64),
            calls=np.array([item.calls for item in items], np.float64),
            check_row=np.array([row for row, _ in checks], np.int64),
            check_name=check_codes,
            check_passed=_verdicts(check.passed for _, check in checks),
            check_score=np.array([check.score for _, check in checks], np.float64),
            check_threshold=np.array([check.threshold for _, check in checks], np.float64),
            tag_row=np.array([row for row, _ in tags], np.int64),
            tag_name=tag_codes,
        )

    def to_bytes(self) -> bytes:
        return pack(VERSION, vars(self))

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        columns = unpack(VERSION, data)
        # The first release stored no thresholds.
        columns.setdefault("check_threshold", np.full(len(columns["check_row"]), np.nan))
        return cls(**columns)


def _coded(names: Iterable[str]) -> tuple[list[str], Ints]:
    codes: dict[str, int] = {}
    column = np.array([codes.setdefault(name, len(codes)) for name in names], np.int64)
    return list(codes), column


def _hashes(values: Iterable[object]) -> NDArray[np.uint64]:
    return np.array([0 if value in (None, "") else fingerprint(value) for value in values], np.uint64)


def _verdicts(values: Iterable[bool | None]) -> NDArray[np.int8]:
    return np.array([UNKNOWN if value is None else value for value in values], np.int8)
