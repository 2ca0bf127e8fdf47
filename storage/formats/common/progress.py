"""How a reader says how far it is."""

import os
from collections.abc import Callable
from io import BufferedReader

Progress = Callable[[float], None]
"""Is told the share of the file that has been read. A format that is parsed whole tells nothing."""


def unwatched(share: float) -> None:
    """For when nobody is waiting."""


def share_read(raw: BufferedReader) -> float:
    size = os.fstat(raw.fileno()).st_size
    return min(raw.tell() / size, 1) if size else 0
