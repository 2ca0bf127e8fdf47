"""Progress reporting for readers."""

import os
from collections.abc import Callable
from io import BufferedReader

Progress = Callable[[float], None]
"""A callback that receives the fraction of the file read so far. Formats parsed whole never call it."""


def ignore_progress(share: float) -> None:
    """Ignore progress. This is the default callback."""


def share_read(raw: BufferedReader) -> float:
    size = os.fstat(raw.fileno()).st_size
    return min(raw.tell() / size, 1) if size else 0
