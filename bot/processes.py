"""Runs heavy work in other processes, so that it never delays an acknowledgement."""

import asyncio
import multiprocessing
import os
import signal
import threading
import time
from bisect import bisect
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from queue import LifoQueue, PriorityQueue
from typing import Any, NamedTuple, Protocol, TypeVar, TypeVarTuple

from storage.formats.common.limits import MEGABYTE, ExhaustedError

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")

SMALL_IMPORT = MEGABYTE
_LARGEST_IN_POOL = (SMALL_IMPORT, 32 * MEGABYTE)
_IMPORTED_BYTES_PER_S = 10 * MEGABYTE
_NICENESS = 5


class Runner(Protocol):
    async def run(self, function: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result: ...


class Inline:
    """Runs work in this process. This suits the command line, where no other request is waiting."""

    async def run(self, function: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        return function(*arguments)


class CrashedError(ExhaustedError, BrokenProcessPool):
    """The worker process died while it was running the function."""


class Pool:
    """A pool of worker processes, which start when first needed and are replaced if they die."""

    def __init__(self, size: int, niceness: int = 0) -> None:
        self._waiters = ThreadPoolExecutor(size, "pool")
        self._waiting: PriorityQueue[_Call] = PriorityQueue()
        self._workers = [_Worker(niceness) for _ in range(size)]
        # The most recently used worker is reused first, because it has already done its imports.
        self._idle: LifoQueue[_Worker] = LifoQueue()
        for worker in self._workers:
            self._idle.put(worker)

    async def run(self, function: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        return await self.run_yielding(0, partial(function, *arguments))

    async def run_yielding(self, seconds: float, work: Callable[[], Result]) -> Result:
        """Run the work. While it waits, it lets that which comes within so many seconds go first."""
        result: Future[Result] = Future()
        self._waiting.put(_Call(time.monotonic() + seconds, work, result))
        self._waiters.submit(self._run_next)
        return await asyncio.wrap_future(result)

    def close(self) -> None:
        """End the processes without waiting for their work, which nobody awaits any more."""
        self._waiters.shutdown(wait=False, cancel_futures=True)
        for worker in self._workers:
            worker.close()
        self._waiters.shutdown()

    def _run_next(self) -> None:
        call = self._waiting.get()
        if not call.result.set_running_or_notify_cancel():
            return
        worker = self._idle.get()
        try:
            finish = partial(call.result.set_result, worker.run(call.work))
        except BaseException as error:
            finish = partial(call.result.set_exception, error)
        self._idle.put(worker)
        finish()


class Importers:
    """The pools that read files, by their size, so that a small file never waits for a large one."""

    def __init__(self) -> None:
        self._pools = Pool(1), Pool(1, _NICENESS), Pool(2, _NICENESS)

    def sized(self, size: int) -> Runner:
        return _Yielding(self._pools[bisect(_LARGEST_IN_POOL, size)], size / _IMPORTED_BYTES_PER_S)

    async def run(self, function: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        """Run work of unknown size, as if it were large."""
        return await self._pools[-1].run(function, *arguments)

    def close(self) -> None:
        for pool in self._pools:
            pool.close()


class _Yielding(NamedTuple):
    pool: Pool
    seconds: float

    async def run(self, function: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        return await self.pool.run_yielding(self.seconds, partial(function, *arguments))


@dataclass(order=True)
class _Call:
    turn: float
    work: Callable[[], Any] = field(compare=False)
    result: Future[Any] = field(compare=False)


class _Worker:
    """One process with its own executor, because in a shared executor one crash fails every pending call."""

    def __init__(self, niceness: int) -> None:
        self._niceness = niceness
        self._executor = self._new_executor()
        self._pid: int | None = None
        self._busy = self._closed = False

    def run(self, work: Callable[[], Result]) -> Result:
        # Retry once: the process may have been killed from outside, or have died before this call.
        for _ in range(2):
            try:
                self._pid = self._pid or self._executor.submit(os.getpid).result()
                self._busy = True
                return self._executor.submit(work).result()
            except BrokenProcessPool:
                if self._closed:
                    break
                self._executor.shutdown()
                self._executor, self._pid = self._new_executor(), None
            finally:
                self._busy = False
        raise CrashedError(
            "worker_crashed",
            "The process that worked on this crashed twice, most likely for lack of memory. "
            "Split the run, or give the service more memory.",
        )

    def close(self) -> None:
        self._closed = True
        if self._busy and self._pid:
            with suppress(ProcessLookupError):
                os.kill(self._pid, signal.SIGTERM)
        self._executor.shutdown()

    def _new_executor(self) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), start_child, (self._niceness,))


def start_child(niceness: int = 0) -> None:
    """Initialise a worker process, so that it ignores Ctrl-C and exits when its parent does."""
    # Ctrl-C reaches the whole process group; the service decides when its workers stop.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    if niceness and os.name == "posix":
        os.nice(niceness)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
