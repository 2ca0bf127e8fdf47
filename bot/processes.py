"""Runs heavy work in other processes, so that it never delays an acknowledgement."""

import asyncio
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Protocol, TypeVar, TypeVarTuple

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")


class Runner(Protocol):
    async def run(self, function: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result: ...


class Inline:
    """For the command line, where nobody else is waiting."""

    async def run(self, function: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        return function(*arguments)


class Pool:
    """Processes start when first needed, and are replaced if one dies."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._executor = self._new_executor()

    async def run(self, function: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        try:
            return await self._once(function, *arguments)
        except BrokenProcessPool:
            # One death fails all work in the pool, most of it innocent.
            return await self._once(function, *arguments)

    def close(self) -> None:
        self._executor.shutdown(cancel_futures=True)

    async def _once(self, function: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        executor = self._executor
        try:
            return await asyncio.get_running_loop().run_in_executor(executor, function, *arguments)
        except BrokenProcessPool:
            if self._executor is executor:
                self._executor = self._new_executor()
            raise

    def _new_executor(self) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(self._size, multiprocessing.get_context("spawn"), _start_child)


def _start_child() -> None:
    # Ctrl-C reaches the whole process group; the service decides when its workers stop.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
