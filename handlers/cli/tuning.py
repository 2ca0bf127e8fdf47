"""Sets up the process for a command that reads files, computes and exits. Call it before importing NumPy."""

import atexit
import gc
import os

_YOUNG_OBJECTS = 100_000
_REUSED_BYTES = 30 * 1024 * 1024


def tune_for_files() -> None:
    # Nothing here is worth threads, and starting them takes longer than the linear algebra does.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports and parsing make many objects and little garbage, and nothing need be collected on the way out.
    gc.set_threshold(_YOUNG_OBJECTS)
    atexit.register(gc.freeze)
    # Once it has freed a block this large, glibc reuses smaller ones instead of mapping new pages for each.
    bytes(_REUSED_BYTES)
