"""Who is let in, and where a limited project can be seen."""

import json
import time

import pytest
from slack_sdk.signature import SignatureVerifier

from sandbox.faults import Fault
from tests.support.runs import run
from tests.support.world import buttons_of, listed_ids, text_of, versus

pytestmark = [pytest.mark.both_databases, pytest.mark.slow]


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
    assert versus(await world.answer_to(world.you.send_command(world.channel, foreign))) == "b vs a"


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
    for files in ([], [("c.json", json.dumps(run("c")).encode())]):
        mention = await guest.say(world.channel, "@runcompare a b", files=files)
        refusal = await world.workspace.until(lambda: world.channel.messages[-1].get("visible_to"))
        assert (refusal, "Only members" in text_of(world.channel.messages[-1])) == (guest.id, True)
    await world.command("list")
    assert (world.thread(mention), len(world.thread(summary))) == ([], 1)


async def test_a_mention_that_names_no_team_is_refused_in_a_shared_channel(world):
    await world.you.say(world.channel, "@runcompare help")
    sent = world.sandbox.events.sent[-1] | {"is_ext_shared_channel": True}
    await world.workspace.until(lambda: world.channel.messages[1:])
    del sent["event"]["team"]
    assert "did not say which" in text_of(await world.answer_to(world.sandbox.events.redeliver(sent)))


@pytest.fixture
async def grid(idle_world):
    """An Enterprise Grid workspace with a summary in its channel, whose app lacks users:read."""
    world = idle_world
    world.workspace.enterprise_id, world.workspace.other_workspaces = "E0OURS", {"T0SISTER"}
    await world.start()
    world.workspace.scopes.remove("users:read")
    await world.store(run("a"), run("b", failing=[3]))
    await world.command("a b")
    return world


async def test_on_enterprise_grid_the_organisations_id_is_ours(grid):
    grid.you.team_id = "E0OURS"
    assert listed_ids(await grid.press(grid.channel.posts[0], "Regressed")) == ["q003"]
    mention = await grid.you.say(grid.channel, "@runcompare b a")
    assert versus((await grid.workspace.until(lambda: grid.thread(mention)))[0]) == "a vs b"
    typed_next_door = grid.you.command_payload(grid.channel, "/compare", "a b") | {"team_id": "T0SISTER"}
    await grid.settle()
    assert versus(await grid.answer_to(grid.you.send_command(grid.channel, typed_next_door))) == "b vs a"


async def test_on_enterprise_grid_a_click_can_name_another_workspace(grid, caplog):
    (summary,), grid.you.team_id = grid.channel.posts, "T0SISTER"
    assert "If T0SISTER is part of" in text_of(await grid.answer_to(grid.you.press(summary, "Regressed")))
    assert "T0SISTER" in caplog.text
    assert "Add the users:read scope" in (await grid.cli("doctor", env=grid.environment)).out
    grid.workspace.scopes.append("users:read")
    assert listed_ids(await grid.press(summary, "Regressed")) == ["q003"]


@pytest.mark.parametrize("trouble", [{"delay_s": 4}, {"status": 429}, {"status": 500}])
async def test_on_enterprise_grid_a_failed_lookup_asks_to_try_again(grid, trouble):
    (summary,), grid.you.team_id = grid.channel.posts, "T0SISTER"
    grid.workspace.scopes.append("users:read")
    await grid.restart()
    grid.faults.add(Fault("users.info", **trouble))
    assert "Try again" in text_of(await grid.answer_to(grid.you.press(summary, "Regressed")))
    assert listed_ids(await grid.press(summary, "Regressed")) == ["q003"]


@pytest.mark.parametrize("team", ["E0THEIRS", "T0THEIRS"])
async def test_on_enterprise_grid_outsiders_are_still_refused(grid, team):
    grid.workspace.scopes.append("users:read")
    outsider = grid.sandbox.add_person("outsider")
    outsider.team_id = team
    assert "Only members" in text_of(await grid.answer_to(outsider.press(grid.channel.posts[0], "Regressed")))


async def test_events_arrive_over_http_once_the_address_is_verified(http_world):
    world = http_world
    mention = await world.you.say(world.channel, "@runcompare help")
    await world.workspace.until(lambda: world.channel.messages[-1] is not mention)
    assert world.sandbox.transport.verified_url == f"{world.url}/slack/events"
    assert "Event Subscriptions" in (await world.cli("manifest", "--url", "https://example.com")).err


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
