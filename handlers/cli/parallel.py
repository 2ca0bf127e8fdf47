"""Reads a command's files with a progress display, using several processes if the files are large."""

import gc
import multiprocessing
import os
import sys
import threading
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from ctypes import Array, c_double
from functools import partial
from typing import Protocol, TypeVar

from bot.processes import CrashedError, start_child
from handlers.cli.progress import show_progress, watching
from storage.formats.common.limits import MEGABYTE
from storage.formats.common.progress import Progress
from storage.formats.common.result_file import ResultFile

_Result = TypeVar("_Result", covariant=True)
_MIN_BYTES_PER_PROCESS = 8 * MEGABYTE
_MAX_PROCESSES = 4
_fractions: "Array[c_double]"
"""In a worker, this is the fraction of each file read so far, in memory shared with the parent."""


class _Read(Protocol[_Result]):
    def __call__(self, file: ResultFile, /, *, progress: Progress) -> _Result: ...


def read_sequentially(read: _Read[_Result], files: Sequence[ResultFile]) -> list[_Result]:
    results = []
    for file in files:
        with show_progress(f"Reading {file.base_name}") as progress:
            results.append(read(file, progress=progress))
    return results


def read_in_parallel(
    read: _Read[_Result], files: Sequence[ResultFile], meanwhile: Callable[[], None]
) -> list[_Result]:
    """Read the files in parallel if that is faster. `meanwhile` is called while the workers are reading."""
    if (size := _processes_for(files)) < 2:
        return read_sequentially(read, files)
    context = multiprocessing.get_context("fork")
    fractions = context.RawArray(c_double, len(files))
    workers = ProcessPoolExecutor(size, context, _init_worker, (fractions,))
    try:
        # Python warns about the idle threads of NumPy's linear algebra library, which is fork-safe.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            results = workers.map(partial(_read_one, read), files, range(len(files)))
        with watching(f"Reading {len(files)} files", lambda: sum(fractions) / len(files)):
            meanwhile()
            return list(results)
    except BrokenProcessPool:
        raise CrashedError(
            "worker_crashed",
            "Reading crashed, most likely for lack of memory. Split the runs, or add memory.",
        ) from None
    except BaseException:
        # After an error or Ctrl-C, do not wait for the other files.
        for process in multiprocessing.active_children():
            process.kill()
        raise
    finally:
        workers.shutdown(cancel_futures=True)


def _processes_for(files: Sequence[ResultFile]) -> int:
    """Return how many processes to use.

    Only forking starts fast enough to help, and it is safe only on Linux with no other thread running.
    """
    if sys.platform != "linux" or threading.active_count() > 1 or multiprocessing.active_children():
        return 1
    size = sum(file.path.stat().st_size for file in files if file.path.is_file())
    return min(len(files), len(os.sched_getaffinity(0)), size // _MIN_BYTES_PER_PROCESS, _MAX_PROCESSES)


def _init_worker(fractions: "Array[c_double]") -> None:
    global _fractions
    _fractions = fractions
    # Garbage collection would write to every page shared with the parent, and so copy it.
    gc.freeze()
    start_child()


def _read_one(read: _Read[_Result], file: ResultFile, position: int) -> _Result:
    return read(file, progress=partial(_fractions.__setitem__, position))
