"""What a format's reader is, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass

from storage.formats.common.found import Found
from storage.formats.evals.document import Document


@dataclass(frozen=True)
class Reader:
    name: str
    recognises: Callable[[Document], bool]
    read: Callable[[Document], list[Found]]
