"""Reads a command's files with a progress display, the large ones on several cores."""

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
from handlers.cli.progress import showing, watching
from storage.formats.common.limits import MEGABYTE
from storage.formats.common.progress import Progress
from storage.formats.common.result_file import ResultFile

_Result = TypeVar("_Result", covariant=True)
_WORTH_A_PROCESS = 8 * MEGABYTE
_MOST_PROCESSES = 4
_shares: "Array[c_double]"
"""In a worker: how far each file is read, in memory that its parent sees."""


class _Read(Protocol[_Result]):
    def __call__(self, file: ResultFile, /, *, progress: Progress) -> _Result: ...


def in_turn(read: _Read[_Result], files: Sequence[ResultFile]) -> list[_Result]:
    results = []
    for file in files:
        with showing(f"Reading {file.base_name}") as progress:
            results.append(read(file, progress=progress))
    return results


def at_once(
    read: _Read[_Result], files: Sequence[ResultFile], meanwhile: Callable[[], None]
) -> list[_Result]:
    """As `in_turn`. `meanwhile` is called if this process has to wait for others."""
    if (size := _processes_for(files)) < 2:
        return in_turn(read, files)
    context = multiprocessing.get_context("fork")
    shares = context.RawArray(c_double, len(files))
    workers = ProcessPoolExecutor(size, context, _start, (shares,))
    try:
        # Python warns of the idle threads of NumPy's linear algebra library, which is prepared for a fork.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            results = workers.map(partial(_read_one, read), files, range(len(files)))
        with watching(f"Reading {len(files)} files", lambda: sum(shares) / len(files)):
            meanwhile()
            return list(results)
    except BrokenProcessPool:
        raise CrashedError(
            "worker_crashed",
            "Reading crashed, most likely for lack of memory. Split the runs, or add memory.",
        ) from None
    except BaseException:
        # A refusal or Ctrl-C does not wait for the other files.
        for process in multiprocessing.active_children():
            process.kill()
        raise
    finally:
        workers.shutdown(cancel_futures=True)


def _processes_for(files: Sequence[ResultFile]) -> int:
    """Only a fork starts quickly enough to pay, and it is safe only on Linux and with no other thread."""
    if sys.platform != "linux" or threading.active_count() > 1 or multiprocessing.active_children():
        return 1
    size = sum(file.path.stat().st_size for file in files if file.path.is_file())
    return min(len(files), len(os.sched_getaffinity(0)), size // _WORTH_A_PROCESS, _MOST_PROCESSES)


def _start(shares: "Array[c_double]") -> None:
    global _shares
    _shares = shares
    # Collecting would write to every page that is shared with the parent, and so copy it.
    gc.freeze()
    start_child()


def _read_one(read: _Read[_Result], file: ResultFile, place: int) -> _Result:
    return read(file, progress=partial(_shares.__setitem__, place))
