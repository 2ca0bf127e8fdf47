"""Builds short names for variants, items and tags."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from sys import intern
from typing import Any

from msgspec.structs import replace

from storage.formats.common import values
from storage.model.runs import Item
from storage.text import preview, short_hash


def slug(text: str) -> str:
    return re.sub(r"[^\w.]+", "-", text.lower()).strip("-.")[:40]


def unique_names(stems: Iterable[str]) -> list[str]:
    """Return the names, with a number appended to each one that is already taken."""
    names: dict[str, None] = {}
    for stem in stems:
        name, number = stem or "run", 1
        while name in names:
            number += 1
            name = f"{stem or 'run'}-{number}"
        names[name] = None
    return list(names)


def abbreviate(text: str, length: int) -> str:
    """Shorten a text, adding a hash so that different texts stay different."""
    short = preview(text, length)
    return short if short == text else f"{short} #{short_hash(text, 6)}"


def tags_of(metadata: Any) -> tuple[str, ...]:
    """Return tags made from the short strings in an item's metadata."""
    tags: dict[str, None] = {}
    for key, value in metadata.items() if isinstance(metadata, dict) else ():
        for part in value if isinstance(value, list) else (value,):
            if isinstance(part, str) and 0 < len(part) <= 80 and not key.startswith("_"):
                tags[intern(part if key in ("tag", "tags") else f"{key}:{part}")] = None
    return tuple(tags)


def disambiguate_ids(items: list[Item]) -> list[Item]:
    """Extend the ids of items that share an id but differ in input, so that they do not count as repeats."""
    inputs: dict[str, set[str]] = defaultdict(set)
    attempts = Counter(item.id for item in items)
    for item in items:
        if attempts[item.id] > 1:
            inputs[item.id].add(short_hash(item.input, 12))
    return [
        replace(item, id=f"{item.id} · {values.id_from_input(item.input)}")
        if len(inputs.get(item.id, ())) > 1
        else item
        for item in items
    ]
