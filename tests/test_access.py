"""Who is let in, and where a limited project can be seen."""

import json
import time

import pytest
from slack_sdk.signature import SignatureVerifier

from tests.support.runs import run
from tests.support.world import buttons_of, listed_ids, text_of, title_of


@pytest.mark.parametrize(("secret", "age", "status"), [(None, 0, 200), ("wrong", 0, 401), (None, 600, 401)])
async def test_signatures_and_timestamps(http_world, secret, age, status):
    world = http_world
    body, stamp = json.dumps({"type": "url_verification", "challenge": "x"}), str(int(time.time()) - age)
    signature = SignatureVerifier(secret or world.workspace.signing_secret).generate_signature(
        timestamp=stamp, body=body
    )
    headers = {
        "X-Slack-Request-Timestamp": stamp,
        "X-Slack-Signature": signature,
        "Content-Type": "application/json",
    }
    async with world.session.post(f"{world.url}/slack/events", data=body, headers=headers) as reply:
        assert reply.status == status


async def test_only_the_installed_workspace(either_world):
    world = either_world
    await world.store(run("a"), run("b"))
    foreign = world.you.command_payload(world.channel, "/compare", "a b") | {"team_id": "TOTHER"}
    assert "Only members" in text_of(await world.answer_to(world.you.send_command(world.channel, foreign)))
    await world.restart(runcompare_teams="TOTHER")
    assert title_of(await world.answer_to(world.you.send_command(world.channel, foreign))).startswith(
        "b vs a"
    )


async def test_a_guest_from_another_organisation_sees_no_items(either_world):
    world = either_world
    await world.store(run("a"), run("b", failing=[3]))
    summary = await world.command("a b")
    guest = world.sandbox.add_person("guest")
    guest.team_id = "TOTHER"
    for label in ("Regressed", "Export", "Explore chart", "Pin b"):
        refusal = await world.answer_to(guest.press(summary, label))
        assert (refusal["visible_to"], "Only members" in text_of(refusal), guest.modals) == (
            guest.id,
            True,
            [],
        )
    mention = await guest.say(world.channel, "@runcompare a b")
    await world.command("list")
    assert (world.thread(mention), len(world.thread(summary))) == ([], 1)


async def test_a_limited_project_is_nowhere_else(world):
    inside, outside = world.workspace.add_channel("legal"), world.channel
    await world.store(
        run("secret-a", project="Legal"), run("secret-b", failing=[3], project="Legal"), run("open")
    )
    await world.command("subscribe Legal")
    old = await world.command("secret-a secret-b")
    opened = await world.press(old, "Regressed")
    await world.configure(f'[projects.legal]\nchannels = ["{inside.id}"]')

    for text in (
        "secret-a secret-b",
        "r1 r2",
        "secret-x",
        "list",
        "list Legal",
        "help",
        "trend Legal",
        "pin r1",
        "Legal/latest",
    ):
        said = await world.refusal(text)
        assert "secret-" not in said.replace(f"“{text.split()[0]}”", "").replace("“secret-a”", ""), (
            text,
            said,
        )
    assert "limited to other channels" in await world.refusal("subscribe legal")
    assert "secret" not in text_of(await world.you.open_home())
    assert "limited to other channels" in text_of(await world.press(opened, "Open"))
    for label in ("Regressed", "Export"):
        assert "limited to other channels" in text_of(await world.answer_to(world.you.press(old, label)))
    for channel, offered in ((outside, 1), (inside, 3)):
        form = await world.changed(world.you.say(channel, "/compare"))
        assert len(await world.you.search(form, "Baseline")) == offered

    assert (await world.upload(run("secret-c", project="Legal"), channel=outside.id)).body["error"][
        "code"
    ] == "not_in_this_channel"
    assert (await world.upload(run("secret-c", project="Legal"))).body["channels"] == []
    allowed = await world.command("secret-a secret-b", inside)
    assert (buttons_of(allowed)[0], listed_ids(await world.press(allowed, "Regressed"))) == (
        "Regressed 1",
        ["q003"],
    )
