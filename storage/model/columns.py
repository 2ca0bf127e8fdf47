"""An evaluation run's numbers, stored apart from its text so that a comparison never reads outputs."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from itertools import accumulate, chain
from operator import attrgetter
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from storage.model.packing import pack, unpack
from storage.model.runs import Item
from storage.model.traits import output_shapes, traits_of
from storage.text import fingerprint, fingerprints

VERSION = 1
UNKNOWN = -1

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
_Key = TypeVar("_Key", str, int)
_Member = TypeVar("_Member")
_MISSING, _EMPTY = np.uint64(fingerprint(None)), np.uint64(fingerprint(""))
_NUMBERS = {"duration": "duration_s", "cost": "cost", "tokens": "tokens", "calls": "calls"}
"""The field of `Item` that each numeric column holds."""
_FAMILIES = ("check", "tag", "trait", "usage")
"""The prefixes of the columns that have any number of entries for a row."""


def _no_ints() -> Ints:
    return np.zeros(0, np.int64)


def _no_floats() -> Floats:
    return np.zeros(0)


@dataclass(frozen=True)
class Columns:
    """A run as parallel arrays. A row is one attempt at an item.

    Verdicts are 1, 0 or UNKNOWN. An unknown number is NaN.
    """

    ids: list[str]
    check_names: list[str]
    tag_names: list[str]

    # One entry per row. `item` indexes `ids`; a hash is 0 where there is no text.
    item: Ints
    input_hash: NDArray[np.uint64]
    output_hash: NDArray[np.uint64]
    output_length: NDArray[np.int32]
    output_flags: NDArray[np.int8]
    group_hash: NDArray[np.uint64]
    outcome: NDArray[np.int8]
    error: Bools
    cached: Bools
    untested: Bools
    duration: Floats
    cost: Floats
    tokens: Floats
    calls: Floats

    # One entry per check. Rows with an error have none.
    check_row: Ints
    check_name: Ints
    check_passed: NDArray[np.int8]
    check_score: Floats
    check_threshold: Floats

    # One entry per tag.
    tag_row: Ints
    tag_name: Ints

    # One entry per trait.
    trait_names: list[str] = field(default_factory=list)
    trait_row: Ints = field(default_factory=_no_ints)
    trait_name: Ints = field(default_factory=_no_ints)
    trait_value: Ints = field(default_factory=_no_ints)

    # One entry per row that has its tokens in and out. The names are models, with "" for the run's own.
    usage_names: list[str] = field(default_factory=list)
    usage_row: Ints = field(default_factory=_no_ints)
    usage_name: Ints = field(default_factory=_no_ints)
    usage_input: Floats = field(default_factory=_no_floats)
    usage_output: Floats = field(default_factory=_no_floats)
    usage_cost: Floats = field(default_factory=_no_floats)
    """It is stored as unknown, and worked out for each comparison, so that its runs have the same prices."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Give unpickled arrays NumPy's own types. With their copies, `ufunc.at` is many times slower."""
        for name, column in state.items():
            vars(self)[name] = column.view(column.dtype.str) if isinstance(column, np.ndarray) else column

    @property
    def estimated_cost(self) -> Floats:
        by_row = np.full(len(self.item), np.nan)
        by_row[self.usage_row] = self.usage_cost
        return by_row

    @classmethod
    def of(cls, items: Sequence[Item]) -> Self:
        error = np.array([item.error is not None for item in items], np.bool_)
        checks, check_row, check = _flatten([item.checks if item.error is None else () for item in items])
        tags, tag_row, tag = _flatten([item.tags for item in items])
        ids, item_codes = _factorize([item.id for item in items])
        check_names, check_codes = _factorize([one.name for one in checks])
        tag_names, tag_codes = _factorize(tags)
        check_passed = _verdicts([one.passed for one in checks])[check]

        # This mirrors `Item.outcome`. Each assignment overrides those before it.
        outcome, reported = np.full(len(items), UNKNOWN, np.int8), _verdicts([item.passed for item in items])
        outcome[check_row[check_passed == 1]] = 1
        outcome[check_row[check_passed == 0]] = 0
        outcome[reported != UNKNOWN] = reported[reported != UNKNOWN]
        outcome[error] = 0
        outputs = [item.output for item in items]
        output_length, output_flags = output_shapes(outputs)
        return cls(
            ids=ids,
            check_names=check_names,
            tag_names=tag_names,
            item=item_codes,
            input_hash=hashes_of([item.input for item in items]),
            output_hash=hashes_of(outputs),
            output_length=output_length,
            output_flags=output_flags,
            group_hash=hashes_of([item.group for item in items]),
            outcome=outcome,
            error=error,
            cached=np.array([item.cached for item in items], np.bool_),
            untested=np.array([item.untested for item in items], np.bool_),
            **{column: _numbers(items, name) for column, name in _NUMBERS.items()},
            check_row=check_row,
            check_name=check_codes[check],
            check_passed=check_passed,
            check_score=np.array([one.score for one in checks], np.float64)[check],
            check_threshold=np.array([one.threshold for one in checks], np.float64)[check],
            tag_row=tag_row,
            tag_name=tag_codes[tag],
            **_traits(items),
            **_usage(items),
        )

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Concatenate the parts' rows. An id that occurs in several parts becomes a repeat."""
        merged: dict[str, Any] = {}
        for names, codes in (
            ("ids", "item"),
            *((f"{family}_names", f"{family}_name") for family in _FAMILIES),
        ):
            merged[names], recoded = _factorize([name for part in parts for name in getattr(part, names)])
            merged[codes] = recoded[_concatenate_indexes(parts, codes, names)]
        merged |= {
            f"{family}_row": _concatenate_indexes(parts, f"{family}_row", "item") for family in _FAMILIES
        }
        for name in (one.name for one in fields(cls) if one.name not in merged):
            merged[name] = np.concatenate([getattr(part, name) for part in parts])
        return cls(**merged)

    def of_rows(self, rows: Bools) -> Self:
        """Return the chosen rows, with their checks, tags, traits and usage."""
        chosen = {family: rows[getattr(self, f"{family}_row")] for family in _FAMILIES}
        kept: dict[str, Any] = {
            name: column[chosen.get(name.partition("_")[0], rows)]
            if isinstance(column, np.ndarray)
            else column
            for name, column in vars(self).items()
        }
        items, kept["item"] = np.unique(kept["item"], return_inverse=True)
        kept |= {f"{family}_row": np.cumsum(rows)[kept[f"{family}_row"]] - 1 for family in _FAMILIES}
        kept["ids"] = [self.ids[item] for item in items]
        return type(self)(**kept)

    @property
    def shared_ids(self) -> list[str]:
        """Return the ids whose attempts have different inputs."""
        if len(self.ids) == len(self.item):
            return []
        highest = np.zeros(len(self.ids), np.uint64)
        np.maximum.at(highest, self.item, self.input_hash)
        other = (self.input_hash != 0) & (self.input_hash != highest[self.item])
        return [self.ids[item] for item in np.unique(self.item[other])]

    def to_bytes(self) -> bytes:
        return pack(VERSION, vars(self))

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        columns = unpack(VERSION, data)
        # Columns that an earlier release did not store are filled with NaN.
        for column in _NUMBERS.keys() - columns.keys():
            columns[column] = np.full(len(columns["item"]), np.nan)
        columns.setdefault("check_threshold", np.full(len(columns["check_row"]), np.nan))
        columns.setdefault("group_hash", np.zeros(len(columns["item"]), np.uint64))
        columns.setdefault("output_length", np.full(len(columns["item"]), UNKNOWN, np.int32))
        columns.setdefault("output_flags", np.zeros(len(columns["item"]), np.int8))
        return cls(**columns)


def _traits(items: Sequence[Item]) -> dict[str, Any]:
    found, rows, values = traits_of(items)
    names, codes = _factorize(found)
    return {"trait_names": names, "trait_row": rows, "trait_name": codes, "trait_value": values}


def _usage(items: Sequence[Item]) -> dict[str, Any]:
    rows = [
        n for n, item in enumerate(items) if item.input_tokens is not None and item.output_tokens is not None
    ]
    used = [items[row] for row in rows]
    names, codes = _factorize([item.model or "" for item in used])
    return {
        "usage_names": names,
        "usage_row": np.array(rows, np.int64),
        "usage_name": codes,
        "usage_input": _numbers(used, "input_tokens"),
        "usage_output": _numbers(used, "output_tokens"),
        "usage_cost": np.full(len(rows), np.nan),
    }


def _factorize(names: Sequence[_Key]) -> tuple[list[_Key], Ints]:
    """Return the distinct names in order of first appearance, and each name's index among them."""
    distinct = list(dict.fromkeys(names))
    if len(distinct) == len(names):
        return distinct, np.arange(len(names))
    codes = dict(zip(distinct, range(len(distinct)), strict=True))
    return distinct, np.fromiter(map(codes.__getitem__, names), np.int64, len(names))


def _flatten(groups: list[tuple[_Member, ...]]) -> tuple[list[_Member], Ints, Ints]:
    """Flatten groups of members, such as the checks of each item.

    Returns a list of members and two arrays. For each member of each group, the arrays hold the group's index
    and the member's index in the list. Readers give many items the same tuple object, whose members are
    listed only once.
    """
    identities = list(map(id, groups))
    distinct, which = list(dict(zip(identities, groups, strict=True)).values()), _factorize(identities)[1]
    sizes = np.fromiter(map(len, distinct), np.int64, len(distinct))
    rows = np.repeat(np.arange(len(groups)), sizes[which])
    shifts = np.cumsum(sizes)[which] - np.cumsum(sizes[which])
    return list(chain.from_iterable(distinct)), rows, np.arange(len(rows)) + shifts[rows]


def _concatenate_indexes(parts: Sequence[Columns], column: str, target: str) -> Ints:
    """Concatenate the parts' `column`, which indexes `target`, offset to fit the concatenated `target`."""
    starts = accumulate((len(getattr(part, target)) for part in parts), initial=0)
    return np.concatenate([getattr(part, column) + start for part, start in zip(parts, starts, strict=False)])


def _numbers(items: Sequence[Item], name: str) -> Any:
    return np.fromiter(map(attrgetter(name), items), np.float64, len(items))


def hashes_of(values: list[object]) -> NDArray[np.uint64]:
    """Return each value's fingerprint, or 0 for one that is missing or empty."""
    if values and values[0] is None and values.count(None) == len(values):
        return np.zeros(len(values), np.uint64)
    hashes = np.frombuffer(fingerprints(values), ">u8").astype(np.uint64)
    hashes[(hashes == _MISSING) | (hashes == _EMPTY)] = 0
    return hashes


def _verdicts(values: list[bool | None]) -> NDArray[np.int8]:
    return np.array([UNKNOWN if value is None else value for value in values], np.int8)
