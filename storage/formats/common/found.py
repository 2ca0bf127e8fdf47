"""What a reader of evaluation results returns, and how it says where a bad value stands."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from storage.errors import UnusableError
from storage.formats.common.values import BadValueError
from storage.model.labels import Labels
from storage.model.runs import Item, Notice


@dataclass(frozen=True)
class Found:
    """One run of a file. `variant` tells it from the file's other runs, if there are any."""

    items: list[Item]
    labels: Labels = field(default_factory=dict)
    variant: str | None = None
    warnings: tuple[Notice, ...] = ()
    title: str | None = None
    """What the file's content calls the run. It serves where the file's name says nothing."""


@contextmanager
def at(place: str) -> Iterator[None]:
    """Says where in the file a bad value stands."""
    try:
        yield
    except BadValueError as error:
        raise UnusableError("bad_value", f"In {place}, {error}. Correct it and try again.") from None
