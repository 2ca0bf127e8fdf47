"""Runs heavy work in other processes, so that it never delays an acknowledgement."""

import asyncio
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from queue import LifoQueue
from typing import Protocol, TypeVar, TypeVarTuple

from storage.formats.common.limits import ExhaustedError

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")


class Runner(Protocol):
    async def run(self, function: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result: ...


class Inline:
    """For the command line, where nobody else is waiting."""

    async def run(self, function: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        return function(*arguments)


class CrashedError(ExhaustedError, BrokenProcessPool):
    """The process that had the work died."""


class Pool:
    """Processes start when first needed, and are replaced if one dies.

    Each is an executor of its own: in a shared one, a single death fails the work of all.
    """

    def __init__(self, size: int) -> None:
        self._waiters = ThreadPoolExecutor(size, "pool")
        # The one that was used last has paid for its imports.
        self._idle: LifoQueue[ProcessPoolExecutor] = LifoQueue()
        for _ in range(size):
            self._idle.put(_new_worker())

    async def run(self, function: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        work = partial(self._in_worker, function, *arguments)
        return await asyncio.get_running_loop().run_in_executor(self._waiters, work)

    def close(self) -> None:
        self._waiters.shutdown(cancel_futures=True)
        while not self._idle.empty():
            self._idle.get().shutdown()

    def _in_worker(self, function: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        worker = self._idle.get()
        try:
            # The first death may have come from outside, or before this work.
            for _ in range(2):
                try:
                    return worker.submit(function, *arguments).result()
                except BrokenProcessPool:
                    worker.shutdown()
                    worker = _new_worker()
        finally:
            self._idle.put(worker)
        raise CrashedError(
            "worker_crashed",
            "The process that worked on this crashed twice, most likely for lack of memory. "
            "Split the run, or give the service more memory.",
        )


def _new_worker() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), start_child)


def start_child() -> None:
    # Ctrl-C reaches the whole process group; the service decides when its workers stop.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
