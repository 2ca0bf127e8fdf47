"""Reads and uploads files in a process with little memory and little disk, and prints what became of each."""

import asyncio
import json
import resource
import sys
from pathlib import Path

from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer

from bot.runs import read_files
from handlers.api.bodies import receive_files
from storage.errors import UserError
from storage.formats.common.limits import MEGABYTE, Limits
from storage.formats.common.result_file import ResultFile

MEMORY = 300 * MEGABYTE
DISK = 8 * MEGABYTE


def read(path, limits):
    runs, _ = read_files.prepare_file(ResultFile(Path(path), "run"), {}, Limits(**limits))
    return f"read {sum(one.run.totals.items for one in runs)}"


async def upload(path, limits, encoding):
    async def take(request):
        try:
            async with receive_files(request, limits["bytes"]) as files:
                return web.Response(text=f"read {files[0].path.stat().st_size}")
        except UserError as error:
            return web.Response(text=f"{error.code}: {error}")

    app = web.Application()
    app.router.add_post("/", take)
    async with TestClient(TestServer(app, lingering_time=0)) as client:
        with Path(path).open("rb") as body:
            return await (await client.post("/", data=body, headers={"Content-Encoding": encoding})).text()


def outcome(path, limits, encoding):
    try:
        return asyncio.run(upload(path, limits, encoding)) if encoding else read(path, limits)
    except UserError as error:
        return f"{error.code}: {error}"


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_FSIZE, (DISK, DISK))
    print(json.dumps({name: outcome(*case) for name, case in json.load(sys.stdin).items()}))
