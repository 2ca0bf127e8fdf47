"""Handles results that a user's own evaluator named, where the file does not say which way is better."""

import dataclasses
from collections.abc import Set

from msgspec.structs import replace

from storage.formats.common.found import Found
from storage.formats.evals.wording import quoted
from storage.formats.tables.hints import is_flaw, is_metadata
from storage.formats.tables.mapping import Pairs
from storage.model.runs import Item, Notice


def with_assumed_direction(items: list[Item], names: Set[str]) -> tuple[list[Item], tuple[Notice, ...]]:
    """Say what is assumed of the checks of these names, and leave out those named like a flaw or a size."""
    if not names:
        return items, ()
    numbers = {check.name for item in items for check in item.checks if check.score is not None}
    unclear = {name for name in names if may_be_worse_when_higher(name, numbers=name in numbers)}
    notices = []
    if kept := names - unclear:
        notices.append(_assumed(kept))
    if unclear:
        text = f"Not compared, because higher may not be better: {quoted(unclear)}."
        notices.append(Notice("direction_unknown", text))
        items = [replace(one, checks=tuple(c for c in one.checks if c.name not in unclear)) for one in items]
    return items, tuple(notices)


def may_be_worse_when_higher(name: str, *, numbers: bool) -> bool:
    """Tell whether a result is named like a flaw or a size, so that no direction is safe to assume."""
    return is_flaw(name) or is_metadata(name, numbers)


def confirmed(found: Found, mapping: Pairs) -> Found:
    """Return the run without the notices of those assumptions that a mapping states."""
    stated = {name for field, name in mapping if field in ("score", "check", "duration_s")}
    warnings = []
    for notice in found.warnings:
        if stated.isdisjoint(notice.names):
            warnings.append(notice)
        elif rest := set(notice.names) - stated:
            warnings.append(_assumed(rest))
    return dataclasses.replace(found, warnings=tuple(warnings))


def _assumed(names: Set[str]) -> Notice:
    text = f"The file does not say which way is better for {quoted(names)}. Higher, or true, is assumed."
    return Notice("direction_assumed", text, tuple(sorted(names)))
