"""The names that readers give to variants, items and tags."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from storage.formats.common import values
from storage.model.runs import Item
from storage.text import preview, short_hash


def slug(text: str) -> str:
    return re.sub(r"[^\w.]+", "-", text.lower()).strip("-.")[:40]


def distinct(stems: Iterable[str]) -> list[str]:
    """The same names, with a number added to one that is taken."""
    names: dict[str, None] = {}
    for stem in stems:
        name, number = stem or "run", 1
        while name in names:
            number += 1
            name = f"{stem or 'run'}-{number}"
        names[name] = None
    return list(names)


def brief(text: str, length: int) -> str:
    """Short, and still different for different texts."""
    short = preview(text, length)
    return short if short == text else f"{short} #{short_hash(text, 6)}"


def tags_of(metadata: Any) -> tuple[str, ...]:
    """The short texts in an item's metadata."""
    tags = (
        part if key in ("tag", "tags") else f"{key}:{part}"
        for key, value in (metadata.items() if isinstance(metadata, dict) else ())
        for part in (value if isinstance(value, list) else [value])
        if isinstance(part, str) and 0 < len(part) <= 80 and not key.startswith("_")
    )
    return tuple(dict.fromkeys(tags))


def told_apart(items: list[Item]) -> list[Item]:
    """Items that share a name and differ in their input are no repeats."""
    inputs: dict[str, set[str]] = defaultdict(set)
    for item in items:
        inputs[item.id].add(short_hash(item.input, 12))
    return [
        replace(item, id=f"{item.id} · {values.id_from_input(item.input)}")
        if len(inputs[item.id]) > 1
        else item
        for item in items
    ]
