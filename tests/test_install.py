"""From a wheel and from a git URL, in clean environments outside the checkout: `make test-install`."""

import asyncio
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.support.runs import run
from tests.support.world import block_of

ROOT = Path(__file__).parents[1]
pytestmark = pytest.mark.skipif(
    not os.environ.get("RUNCOMPARE_TEST_INSTALL"), reason="it downloads packages: run make test-install"
)


def pip(python, *arguments):
    subprocess.run([sys.executable, "-m", "pip", "--python", python, "--quiet", *arguments], check=True)


@pytest.fixture(params=["wheel", "git"])
def command(request, tmp_path):
    """The wheel gets the pinned requirements, as a deployment does; the git URL gets the newest."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    python = tmp_path / "env/bin/python"
    if request.param == "git":
        pip(python, "install", "--no-compile", f"git+{ROOT.as_uri()}")
    else:
        pip(python, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
        (wheel,) = tmp_path.glob("*.whl")
        tops = {
            name.partition("/")[0] for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name
        }
        assert tops == {"bot", "handlers", "sandbox", "storage"}
        pip(python, "install", "--no-compile", "--no-deps", "--requirement", ROOT / "requirements.txt", wheel)
        pip(python, "check")
    return python.with_name("runcompare")


async def test_demo_and_serve_work_beside_a_users_own_bot_and_storage(command, idle_world):
    world, folder = idle_world, idle_world.folder / "work"
    (folder / "storage").mkdir(parents=True)
    for name in ("bot.py", "handlers.py", "storage/__init__.py"):
        (folder / name).write_text("raise SystemExit('This is the user s own file')")
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | world.environment

    async def start(*arguments):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        process = await asyncio.create_subprocess_exec(command, *arguments, cwd=folder, env=env, **pipes)
        line = (await asyncio.wait_for(process.stdout.readline(), 180)).decode()
        return process, re.search(r"http://[\d.:]+", line) or pytest.fail(line)

    demo, url = await start("demo", "--no-browser")
    try:
        for path in ("/", "/static/app.js"):
            async with world.session.get(url[0] + path) as page:
                assert page.status == 200
    finally:
        demo.terminate()
        await demo.communicate()

    service, url = await start("serve")
    try:
        await world.attach(url[0])
        await world.store(run("a"), run("b", failing=[3]))
        summary = await world.command("a b")
        assert block_of(summary, "image")
        assert (
            len(world.workspace.files_of(await world.reply_to(summary, world.you.press(summary, "Export"))))
            == 2
        )
    finally:
        service.terminate()
        await service.communicate()
    assert (demo.returncode, service.returncode) == (0, 0)


def test_the_pins_name_no_host():
    assert "://" not in (ROOT / "requirements.txt").read_text()
