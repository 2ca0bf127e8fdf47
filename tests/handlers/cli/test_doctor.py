"""`doctor`, with and without its sample post."""

import re

import pytest

from sandbox.faults import Fault
from tests.support.model import failure
from tests.support.world import (
    block_of,
    text_of,
)

pytestmark = pytest.mark.both_databases


async def test_doctor(idle_world, model):
    world = idle_world
    env = world.environment | {"OPENAI_BASE_URL": model.url, "DYNO": "web.1"}
    well = await world.cli("doctor", env=env)
    assert (well.code, "blocks.validate accepts" in well.out, "gpt-6-luna answers" in well.out) == (
        0,
        True,
        True,
    ), well
    assert ("local disk of Heroku" in well.out) == world.database_url.startswith("sqlite")
    assert world.calls("chat.postMessage") == []

    world.workspace.manifest["oauth_config"]["scopes"]["bot"].remove("files:read")
    model.reply = lambda _: failure(401)
    (world.folder / "runcompare.toml").write_text('[sources.nightly]\ntype = "folder"\npath = "missing"')
    ill = await world.cli("doctor", env=env | {"SLACK_APP_TOKEN": "xapp-wrong"})
    assert ill.code == 1
    for cause in (
        "lacks files:read",
        "refused SLACK_APP_TOKEN",
        "source nightly cannot be read",
        "refused OPENAI_API_KEY",
    ):
        assert re.search(f"^problem .*{cause}", ill.out, re.MULTILINE), ill.out


async def test_doctor_posts_a_sample(world):
    world.workspace.timings.image_delay = 0.5
    done = await world.cli("doctor", "--post", world.channel.id, env=world.environment)
    assert (done.code, "Ask a second person" in done.out, "Sample: Slack did not" in done.out) == (
        0,
        True,
        False,
    )
    summary, report = world.channel.messages
    assert re.match("❌ sample-after broke 11 of 60 items.*runcompare doctor.*made up", text_of(summary))
    assert (report["thread_ts"], report["text"][:8]) == (summary["ts"], "Findings")
    sent = [world.calls(method)[0] for method in ("chat.postMessage", "chat.update")]
    assert [block_of(one, "image")["slack_file"] for one in sent] == [
        {"id": next(iter(world.workspace.files))}
    ] * 2
    assert "Your click reached runcompare" in text_of(await world.press(summary, "Regressed"))
    assert world.sql("select 1 from runs union all select 1 from outbox") == []


@pytest.mark.slow
async def test_doctor_says_why_its_sample_failed(idle_world):
    world = idle_world

    async def doctor(channel):
        return await world.cli("doctor", "--post", channel, env=world.environment)

    named = await doctor("#evals")
    assert (named.code, "is not a channel id" in named.err) == (2, True)
    private = await doctor(world.workspace.add_channel("private", "private", has_bot=False).id)
    assert (private.code, "/invite @runcompare" in private.out, "second person" in private.out) == (
        1,
        True,
        False,
    )
    world.faults.add(Fault("files.getUploadURLExternal", error="file_uploads_disabled", times=9))
    blocked = await doctor(world.channel.id)
    assert (blocked.code, len(world.channel.posts)) == (1, 1)
    assert re.search("^problem .*the chart.*file_uploads_disabled", blocked.out, re.MULTILINE)
    assert "in the thread" not in next(line for line in blocked.out.splitlines() if "second person" in line)
