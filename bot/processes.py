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
    """Runs work in this process. This suits the command line, where no other request is waiting."""

    async def run(self, function: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        return function(*arguments)


class CrashedError(ExhaustedError, BrokenProcessPool):
    """The worker process died while it was running the function."""


class Pool:
    """A pool of worker processes, which start when first needed and are replaced if they die.

    Each process has its own executor, because in a shared executor one crash fails every pending call.
    """

    def __init__(self, size: int) -> None:
        self._waiters = ThreadPoolExecutor(size, "pool")
        # The most recently used worker is reused first, because it has already done its imports.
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
            # Retry once: the worker may have been killed from outside, or have died before this call.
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
    """Initialise a worker process, so that it ignores Ctrl-C and exits when its parent does."""
    # Ctrl-C reaches the whole process group; the service decides when its workers stop.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
