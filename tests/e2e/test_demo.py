"""The demo as a new user meets it: the command, then a browser."""

import asyncio
import json
import re

import pytest
from playwright.async_api import expect

from handlers.demo import nightly
from tests.support.command import run_command, start_command
from tests.support.paths import ROOT
from tests.support.runs import compare, run
from tests.support.world import until_true

pytestmark = pytest.mark.slow


@pytest.fixture
def printed():
    """The lines with which the demo started."""
    return []


@pytest.fixture
async def page(page, model, tmp_path, printed):
    # The demo must ignore the user's own settings.
    (tmp_path / ".env").write_text("DATABASE_URL=sqlite:///mine.db\nRUNCOMPARE_COMMAND=/mine\n")
    env = {"SLACK_BOT_TOKEN": "xoxb-mine", "OPENAI_BASE_URL": model.url}
    demo = await start_command("demo", "--no-browser", cwd=tmp_path, env=env)
    try:
        printed += (await asyncio.wait_for(demo.stdout.readuntil(b"Ctrl-C"), 60)).decode().splitlines()
        await page.goto(re.search(r"http://\S+", printed[0])[0])
        yield page
    finally:
        if demo.returncode is None:
            demo.terminate()
        _, log = await demo.communicate()
        print(log.decode())
    assert (demo.returncode, log.decode()) == (0, "")
    assert not (tmp_path / "mine.db").exists()
    assert model.requests == []


async def test_browser_from_the_command_to_an_opened_item(page, screenshots):
    posts, modal = page.locator("#messages article"), page.locator("dialog")
    await expect(page.locator(".banner")).to_contain_text("Simulation")
    await expect(posts.first).to_contain_text("small-model is 78% cheaper and 58% faster")
    await expect(posts.first.locator(".picture img")).to_have_js_property("naturalWidth", 1000)
    await posts.first.get_by_role("button", name="1 reply").click()
    await expect(page.locator("#replies")).to_contain_text("Recommendations")
    await page.screenshot(path=screenshots / "summary.png")

    await page.get_by_label("Message").fill("/compare large-model vs SMALL-model")
    await page.keyboard.press("Enter")
    await expect(posts).to_have_count(2)
    await expect(posts.last.locator(".picture img")).to_be_visible()
    await posts.last.get_by_role("button", name="Regressed 2").click()
    await expect(modal).to_contain_text("Sale items get store credit only")
    await modal.get_by_role("combobox", name="Filter").select_option(label="Failed (6)")
    await expect(modal).to_contain_text("1–6 of 6")

    await modal.get_by_role("button", name="Open").first.click()
    await expect(modal.get_by_role("heading", name="sale-return")).to_be_visible()
    for text in (
        "bought a jacket in the winter sale",
        "within 14 days for store credit",
        "refund the full price",
    ):
        await expect(modal).to_contain_text(text)
    await modal.get_by_role("button", name="Back").click()
    await expect(modal.get_by_role("heading", name="Failed")).to_be_visible()


async def follow_the_walk_through(page, printed):
    posts, text = page.locator("#messages article"), (ROOT / "docs/README.md").read_text(encoding="utf-8")
    env = dict(pair.split("=") for pair in next(line for line in printed if "export" in line).split()[1:])
    baseline, pull_request, again, token = re.findall(r"\.venv/bin/runcompare (.*)", text)

    async def job(line):
        return await run_command(*line.split(), cwd=ROOT, env=env)

    await page.get_by_label("Message").fill(re.search(r"```text\n(.*)", text)[1])
    await page.keyboard.press("Enter")
    await expect(posts.last).to_contain_text("subscribed this channel")
    assert (await job(baseline)).code == 0
    await expect(posts.last).to_contain_text("has no baseline")
    failed = await job(pull_request)
    assert (failed.code, "Gate failed." in failed.out) == (1, True)
    await expect(posts.last).to_contain_text("Do not ship")
    await posts.last.get_by_role("button", name="Accept…").click()
    await page.locator("dialog").get_by_label("Reason").fill("Worth it")
    await page.locator("dialog").get_by_role("button", name="Accept").click()
    await expect(posts.last).to_contain_text("Worth it")
    passed = await job(again)
    assert (passed.code, "Gate passed." in passed.out, "Worth it" in passed.out) == (0, True, True)
    assert "push_only = true" in (await job(token)).out


async def test_browser_follows_the_walk_through_finishes_a_batch_and_takes_own_files(page, printed, tmp_path):
    posts = page.locator("#messages article")
    await follow_the_walk_through(page, printed)
    await page.get_by_role("button", name="Finish a batch now").click()
    await expect(posts.last).to_contain_text(re.compile("❌ nightly-7 broke .*cheaper"))

    markup = "<img src=x onerror=alert(1)>"
    (tmp_path / "old.json").write_text(json.dumps(run("mine")))
    (tmp_path / "new.json").write_text(json.dumps(run(markup, failing=[3])))
    await page.locator("input[type=file]").set_input_files([tmp_path / "old.json", tmp_path / "new.json"])
    await expect(posts.last).to_contain_text(f"{markup} shows no change beyond noise. 1 item broke")

    (tmp_path / "broken.json").write_text('{"items": [')
    await page.locator("input[type=file]").set_input_files(tmp_path / "broken.json")
    await expect(page.get_by_role("status")).to_contain_text("broken.json: The JSON is broken")


def test_the_nightly_series_breaks_and_recovers():
    def quality(before, after):
        change = compare(nightly.night(before), nightly.night(after)).candidates[0].metrics["pass_rate"]
        return change.state if change.state == "equivalent" else (change.state, change.direction)

    assert [quality(n, n + 1) for n in (5, 6, 7, 8)] == [
        "equivalent",
        ("changed", "worse"),
        ("changed", "better"),
        "equivalent",
    ]


async def test_the_demo_asks_a_real_model_only_if_told_to(model, tmp_path):
    refused = await run_command("demo", "--no-browser", cwd=tmp_path, env={"RUNCOMPARE_AI": "on"})
    assert (refused.code, "Set OPENAI_API_KEY or OPENAI_BASE_URL" in refused.err) == (2, True)
    env = {"RUNCOMPARE_AI": "on", "OPENAI_BASE_URL": model.url}
    demo = await start_command("demo", "--no-browser", cwd=tmp_path, env=env)
    try:
        await asyncio.wait_for(demo.stdout.readline(), 60)
        await until_true(lambda: model.requests)
    finally:
        demo.terminate()
        await demo.communicate()
    assert model.briefs[0]["candidate"] == "small-model"
