"""What buttons hold. Old messages keep theirs for ever: add ids and fields, never change one."""

from enum import StrEnum
from typing import Any, Literal, Self

import msgspec

from storage.errors import UserError


class Action(StrEnum):
    """An action id is one of these, a colon, and anything that makes it unique in its block."""

    OPEN = "open"
    """Shows a place in a new modal."""
    PUSH = "push"
    """Shows it on top of the modal that was clicked."""
    UPDATE = "update"
    """Shows it instead of that modal."""
    REFINE = "refine"
    """Sets the named field of the modal's own place."""
    PIN = "pin"
    """The summary's menu: pins the place's run, or does what its `show` says."""
    COMMAND = "command"
    """Its value is the text of a command."""
    LINK = "link"
    RETRY = "retry"
    """Asks the model again for the report that it is under."""
    MARK = "mark"
    SHARE = "share"
    DRAW = "draw"
    """Its value is a `Drawing`."""
    PICK = "pick"
    """Opens the picker."""
    FIND = "find"
    """A menu that searches the runs."""

    def id(self, suffix: object = "") -> str:
        return f"{self}:{suffix}"


class Form(StrEnum):
    """The callback ids of modals that are submitted."""

    SEARCH = "search"
    NOTE = "note"
    EXPLORE = "explore"
    PICKER = "picker"


class FieldError(UserError):
    """A mistake in one field of a form. `code` is the field's id."""


class _Value(msgspec.Struct, frozen=True, omit_defaults=True):
    def at(self, **changes: Any) -> Self:
        return msgspec.structs.replace(self, **changes)

    @property
    def value(self) -> str:
        return msgspec.json.encode(self).decode()

    @classmethod
    def read(cls, value: str) -> Self:
        return msgspec.json.decode(value, type=cls)


_SHORT = {
    "comparison": "c",
    "filter": "f",
    "page": "p",
    "entry": "e",
    "run": "r",
    "show": "v",
    "text_page": "g",
}
_SHORT |= {
    "candidate": "n",
    "check": "k",
    "tag": "t",
    "search": "q",
    "channel": "h",
    "thread": "s",
    "from_list": "l",
    "position": "i",
}


class Place(_Value, frozen=True, omit_defaults=True, rename=_SHORT):
    """A page of an item list; with `entry`, that item; with `show`, another view of either."""

    comparison: str
    filter: str = "all"
    page: int = 0
    entry: int | None = None
    run: int | None = None
    show: Literal["text", "diff", "note", "explore", "export", None] = None
    text_page: int = 0
    candidate: int | None = None
    check: int | None = None
    tag: int | None = None
    search: str = ""
    channel: str | None = None
    thread: str | None = None
    """Where the first click was, which is where charts, exports and shared items go."""
    from_list: bool = False
    position: int | None = None
    """In the list, in place of `entry`, as the first release wrote it."""

    @property
    def listing(self) -> Self:
        return self.at(entry=None, run=None, show=None, text_page=0, from_list=False)


class Drawing(_Value, frozen=True, omit_defaults=True):
    """A chart of a comparison. It is stored in buttons and in the outbox."""

    comparison: str
    metrics: tuple[str, ...] = ()
    runs: tuple[int, ...] = ()
    by: Literal["run", "check", "tag", "distribution", "time", "request"] = "run"
    request: str | None = None
    start_s: float | None = None
    end_s: float | None = None
    """These three are for load runs."""

    @property
    def has_window(self) -> bool:
        return self.start_s is not None or self.end_s is not None


class Origin(_Value, frozen=True, omit_defaults=True):
    """Where the picker was asked for."""

    channel: str | None = None
    response_url: str | None = None
