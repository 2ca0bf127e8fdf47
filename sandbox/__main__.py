"""Runs a sandbox for a service that you start yourself: `runcompare manifest | python -m sandbox`."""

import argparse
import asyncio
import json
import sys
from contextlib import suppress

from sandbox.blockkit import Json
from sandbox.server import open_sandbox


async def _run(manifest: Json, port: int) -> None:
    async with open_sandbox(manifest, port) as sandbox:
        print(f"# Open {sandbox.url}; #{sandbox.channel.name} is {sandbox.channel.id}. Start the app with:")
        for name, value in sandbox.environment.items():
            print(f"export {name}={value}", flush=True)
        await asyncio.Event().wait()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description="A simulated Slack workspace. Reads an app manifest from stdin."
    )
    parser.add_argument("--port", type=int, default=0)
    port = parser.parse_args().port
    with suppress(KeyboardInterrupt):
        asyncio.run(_run(json.load(sys.stdin), port))
