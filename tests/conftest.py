import gc
import os
import shutil
from contextlib import asynccontextmanager
from pathlib import Path

import aiohttp
import pytest
from hypothesis import HealthCheck, settings
from playwright.async_api import async_playwright, expect

from handlers.app import Pools, open_pools
from handlers.slack.manifest import manifest
from sandbox.server import open_sandbox
from tests.support import databases
from tests.support.model import open_fake_model
from tests.support.platforms import STAND_INS
from tests.support.workers import InProcess
from tests.support.world import World

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
expect.set_options(timeout=30_000)

CORPUS = os.environ.get("RUNCOMPARE_CORPUS")
SPECS = os.environ.get("RUNCOMPARE_SPECS")
SCREENSHOTS = os.environ.get("RUNCOMPARE_SCREENSHOTS")
_OWN_PREFIXES = (
    *("SLACK_", "RUNCOMPARE_", "OPENAI_", "GITHUB_", "GITLAB_", "AWS_"),
    *("BRAINTRUST_", "GATLING_", "LANGCHAIN_", "LANGFUSE_", "LANGSMITH_", "PHOENIX_"),
)


def _lacking(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch):
    """A developer's real tokens and database, and the CI system's labels, must not reach a test."""
    for name in list(os.environ):
        if name.startswith(_OWN_PREFIXES) or name in (
            "DATABASE_URL",
            "PORT",
        ):
            monkeypatch.delenv(name)
    monkeypatch.setenv("SLACK_API_URL", "http://127.0.0.1:9/api/")


@pytest.fixture(scope="session")
def corpus():
    if not CORPUS or not Path(CORPUS, "eval", "expected.json").exists():
        _lacking("RUNCOMPARE_CORPUS does not name a folder of real result files")
    return Path(CORPUS, "eval").resolve()


@pytest.fixture(scope="session")
def specs():
    if not SPECS or not Path(SPECS, "langfuse.yaml").exists():
        _lacking("RUNCOMPARE_SPECS does not name a folder with the vendors' OpenAPI files")
    return Path(SPECS).resolve()


@pytest.fixture
async def page():
    """A tab in the system's Chromium. An error in a page's script fails the test."""
    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not chromium:
        _lacking("Chromium is not on PATH")
    quiet = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--disable-quic",
    ]
    errors = []
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=chromium, args=quiet)
        tab = await browser.new_page(viewport={"width": 1400, "height": 1020})
        tab.on("pageerror", lambda error: errors.append(error))
        yield tab
        await browser.close()
    assert errors == []


@pytest.fixture
def screenshots(tmp_path):
    return Path(SCREENSHOTS).resolve() if SCREENSHOTS else tmp_path


@pytest.fixture(scope="session")
def real_pools():
    with open_pools() as opened:
        yield opened


@pytest.fixture
def pools(request):
    if request.node.get_closest_marker("real_workers") or "page" in request.fixturenames:
        return request.getfixturevalue("real_pools")
    return Pools(InProcess(), InProcess())


@pytest.fixture
def postgresql():
    if not databases.POSTGRESQL:
        _lacking("RUNCOMPARE_TEST_POSTGRESQL does not name a PostgreSQL server")
    with databases.fresh_postgresql() as url:
        yield url


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Whatever needs Chromium or PostgreSQL is slow. The longest go first, so that no worker ends alone."""
    for item in items:
        if item.get_closest_marker("long") or not {"page", "postgresql"}.isdisjoint(item.fixturenames):
            item.add_marker(pytest.mark.slow)
    items.sort(key=lambda item: not item.get_closest_marker("first"))


def pytest_collection_finish():
    """The imported libraries are millions of objects, which every full collection would go through again."""
    gc.freeze()
    gc.set_threshold(20_000)


def pytest_sessionfinish():
    """On its way out, pytest collects garbage five times, which would take ten seconds."""
    gc.freeze()


def pytest_generate_tests(metafunc):
    test = metafunc.definition
    chosen = any("database_url" in marker.args[0] for marker in test.iter_markers("parametrize"))
    if "database_url" in metafunc.fixturenames and test.get_closest_marker("both_databases") and not chosen:
        repeat = pytest.mark.long if test.nodeid.startswith("tests/bot/") else pytest.mark.slow
        databases = ["sqlite", pytest.param("postgresql", marks=repeat)]
        metafunc.parametrize("database_url", databases, indirect=True)


@pytest.fixture
def database_url(request, tmp_path):
    if getattr(request, "param", "sqlite") == "sqlite":
        return f"sqlite:///{tmp_path / 'test.db'}"
    return request.getfixturevalue("postgresql")


@asynccontextmanager
async def _world(mode, pools, folder, database_url, *, started=True):
    app = manifest("/compare", "http://127.0.0.1:9" if mode == "http" else None)
    async with open_sandbox(app) as sandbox, aiohttp.ClientSession() as session:
        sandbox.workspace.timings.image_delay = 0
        world = World(sandbox, session, pools, folder, database_url)
        try:
            if started:
                await world.start()
            yield world
        finally:
            await world.stop()
        world.check_everything_sent()


@pytest.fixture
async def world(pools, tmp_path, database_url):
    """In Socket Mode. Afterwards, all that was sent must have been valid, with no ping and no unfurl."""
    async with _world("socket", pools, tmp_path, database_url) as started:
        yield started


@pytest.fixture
async def http_world(pools, tmp_path, database_url):
    async with _world("http", pools, tmp_path, database_url) as started:
        yield started


@pytest.fixture(params=["socket", pytest.param("http", marks=pytest.mark.slow)])
async def either_world(request, pools, tmp_path, database_url):
    async with _world(request.param, pools, tmp_path, database_url) as started:
        yield started


@pytest.fixture
async def idle_world(pools, tmp_path, database_url):
    """The sandbox alone, for a test that starts the service itself."""
    async with _world("socket", pools, tmp_path, database_url, started=False) as idle:
        yield idle


@pytest.fixture
async def model():
    async with open_fake_model() as fake:
        yield fake


@pytest.fixture
async def platform(request, monkeypatch):
    """A platform's stand-in. If its OpenAPI file is at hand, every exchange must have kept to it."""
    async with STAND_INS[request.param]().serving() as stand_in:
        for name, value in stand_in.environment:
            monkeypatch.setenv(name, value)
        yield stand_in
    if SPECS and stand_in.spec:
        assert stand_in.problems(SPECS) == []


@pytest.fixture
async def ai_world(model, idle_world):
    await idle_world.start(openai_base_url=model.url)
    return idle_world
