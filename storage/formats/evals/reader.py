"""The interface of an evaluation format's reader."""

from collections.abc import Callable
from dataclasses import dataclass

from storage.formats.common.found import Found
from storage.formats.evals.document import Document


@dataclass(frozen=True)
class Reader:
    name: str
    recognises: Callable[[Document], bool]
    read: Callable[[Document], list[Found]]
