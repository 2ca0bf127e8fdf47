"""The service as a process of its own."""

import asyncio
import os
import re
import sys

from tests.support.paths import ROOT


class Replica:
    def __init__(self, world, *wrapper, **settings):
        """`wrapper` is a command that runs the service's."""
        self._world, self._wrapper, self._settings = world, wrapper, settings
        self.log = world.folder / f"replica-{id(self)}.log"
        self.url = self.process = None

    async def start(self):
        self.log.touch()
        seen = self.log.stat().st_size
        with self.log.open("ab") as log:
            self.process = await asyncio.create_subprocess_exec(
                *(*self._wrapper, sys.executable, "-m", "tests.support.serve"),
                cwd=self._world.folder,
                env=os.environ | self._world.environment | {"PYTHONPATH": str(ROOT)} | self._settings,
                stderr=log,
            )
        async with asyncio.timeout(90):
            while not (found := re.search(rb"Listening on (\S+);", self.log.read_bytes()[seen:])):
                assert self.process.returncode is None, self.log.read_text()
                await asyncio.sleep(0.05)
        self.url = found[1].decode()

    async def kill(self):
        if self.process and self.process.returncode is None:
            self.process.kill()
            await self.process.wait()
