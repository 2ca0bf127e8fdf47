"""What buttons hold. Old messages keep theirs for ever: add ids and fields, never change one."""

from enum import StrEnum
from typing import Any, Self

import msgspec


class Action(StrEnum):
    """An action id is one of these, a colon, and anything that makes it unique in its block."""

    OPEN = "open"
    """Shows a place in a new modal."""
    PUSH = "push"
    """Shows it on top of the modal that was clicked."""
    UPDATE = "update"
    """Shows it instead of that modal."""
    PIN = "pin"
    COMMAND = "command"
    """Its value is the text of a command."""
    LINK = "link"
    RETRY = "retry"
    """Asks the model again for the report that it is under."""

    def id(self, suffix: object = "") -> str:
        return f"{self}:{suffix}"


class Place(
    msgspec.Struct,
    frozen=True,
    omit_defaults=True,
    rename={"comparison": "c", "filter": "f", "page": "p", "item": "i", "run": "r"},
):
    """A page of an item list; with `item`, that entry; with `run` too, a page of its full text."""

    comparison: str
    filter: str = "all"
    page: int = 0
    item: int | None = None
    run: int | None = None

    def at(self, **changes: Any) -> Self:
        return msgspec.structs.replace(self, **changes)

    @property
    def value(self) -> str:
        return msgspec.json.encode(self).decode()

    @classmethod
    def read(cls, value: str) -> Self:
        return msgspec.json.decode(value, type=cls)
