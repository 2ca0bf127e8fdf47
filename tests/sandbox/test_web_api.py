"""The sandbox refuses what Slack would, which is what gives the other tests their worth."""

import asyncio

import aiohttp
import pytest
import slackblocks
from playwright.async_api import expect
from slack_bolt.async_app import AsyncApp
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient

from handlers.slack.manifest import manifest
from sandbox.server import open_sandbox
from tests.support import independent
from tests.support.blocks import TABLE, actions, button, connected, modal, plain, refusal, section

OPTION = {"text": plain("One"), "value": "1"}
GROUP = {"label": plain("Group"), "options": [OPTION]}
NOTE = {
    "type": "input",
    "block_id": "note",
    "label": plain("Note"),
    "element": {"type": "plain_text_input", "action_id": "text"},
}


@pytest.fixture
async def sandbox():
    async with open_sandbox(manifest("/compare", None)) as opened:
        yield opened


@pytest.fixture
def client(sandbox):
    made = AsyncWebClient(sandbox.workspace.bot_token, f"{sandbox.url}/api/", retry_handlers=[])
    made.proxy = None
    return made


def trigger(sandbox):
    return sandbox.you.command_payload(sandbox.channel, "/compare", "")["trigger_id"]


LIMITS = {
    "blocks": (50, lambda n: [section()] * n),
    "section": (3000, lambda n: [section("x" * n)]),
    "header": (150, lambda n: [{"type": "header", "text": plain("x" * n)}]),
    "context": (10, lambda n: [{"type": "context", "elements": [plain("x")] * n}]),
    "actions": (25, lambda n: [actions(*(button(str(k)) for k in range(n)))]),
    "label": (75, lambda n: [actions(button(label="x" * n))]),
    "value": (2000, lambda n: [actions(button(value="x" * n))]),
    "checkboxes": (10, lambda n: [actions({"type": "checkboxes", "options": [OPTION] * n})]),
    "groups": (100, lambda n: [actions({"type": "static_select", "option_groups": [GROUP] * n})]),
    "placeholder": (150, lambda n: [actions({"type": "external_select", "placeholder": plain("x" * n)})]),
    "description": (
        75,
        lambda n: [
            actions({"type": "radio_buttons", "options": [{**OPTION, "description": plain("x" * n)}]})
        ],
    ),
    "multi": (100, lambda n: [section(accessory={"type": "multi_static_select", "options": [OPTION] * n})]),
    "hint": (2000, lambda n: [{**NOTE, "hint": plain("x" * n)}]),
    "overflow": (5, lambda n: [actions({"type": "overflow", "action_id": "a", "options": [OPTION] * n})]),
}


@pytest.mark.parametrize(("limit", "build"), LIMITS.values(), ids=LIMITS)
async def test_limits_agree_with_slackblocks(sandbox, client, limit, build):
    await client.chat_postMessage(channel=sandbox.channel.id, text="x", blocks=build(limit))
    independent.check_message({"blocks": build(limit)})
    too_much = build(limit + 1)
    assert (
        await refusal(client.chat_postMessage(channel=sandbox.channel.id, text="x", blocks=too_much))
        == "invalid_blocks"
    )
    with pytest.raises(slackblocks.InvalidUsageError):
        independent.check_message({"blocks": too_much})


@pytest.mark.parametrize(
    ("blocks", "error"),
    [
        ([section("")], "invalid_blocks"),
        ([section(block_id="a")] * 2, "invalid_blocks"),
        ([actions(button(), button())], "invalid_blocks"),
        ([section(colour="red")], "invalid_blocks"),
        ([actions({"type": "multi_static_select", "options": [OPTION]})], "invalid_blocks"),
        (
            [actions({"type": "static_select", "options": [OPTION], "option_groups": [GROUP]})],
            "invalid_blocks",
        ),
        (
            [
                actions(
                    {
                        "type": "static_select",
                        "option_groups": [GROUP],
                        "initial_option": {**OPTION, "value": "2"},
                    }
                )
            ],
            "invalid_blocks",
        ),
        ([actions(button(style="default"))], "invalid_blocks"),
        ([TABLE, TABLE], "invalid_blocks"),
        ([{"type": "alert", "text": plain("x")}], "invalid_blocks"),
        ([section("x" * 3000)] * 4, "msg_blocks_too_long"),
    ],
)
async def test_illegal_messages(sandbox, client, blocks, error):
    assert (
        await refusal(client.chat_postMessage(channel=sandbox.channel.id, text="x", blocks=blocks)) == error
    )
    assert sandbox.workspace.invalid


@pytest.mark.parametrize(
    ("view", "error"),
    [
        (modal(TABLE), "invalid_arguments"),
        ({"type": "home", "blocks": []}, "invalid_arguments"),
        (modal(NOTE), "invalid_arguments"),
        (modal(title=plain("x" * 25)), "invalid_arguments"),
        (modal(*[section()] * 101), "invalid_arguments"),
        (modal(*[section("x" * 3000)] * 90), "view_too_large"),
    ],
)
async def test_illegal_views(sandbox, client, view, error):
    assert await refusal(client.views_open(trigger_id=trigger(sandbox), view=view)) == error


async def test_tokens_scopes_and_membership(sandbox, client):
    workspace = sandbox.workspace
    public, private = (workspace.add_channel(kind, kind, has_bot=False) for kind in ("public", "private"))
    assert await refusal(client.auth_test(token="wrong")) == "invalid_auth"
    assert await refusal(client.chat_postMessage(channel=public.id, text="x")) == "not_in_channel"
    assert await refusal(client.chat_postMessage(channel=private.id, text="x")) == "channel_not_found"
    assert await refusal(client.conversations_join(channel=private.id)) == "channel_not_found"
    workspace.scopes.append("chat:write.public")
    posted = await client.chat_postMessage(channel=public.id, text="x")
    assert await refusal(client.conversations_history(channel=public.id)) == "not_in_channel"
    assert (
        await refusal(client.chat_update(channel=public.id, ts=posted["ts"], text="x" * 4001))
        == "msg_too_long"
    )
    workspace.scopes.remove("files:write")
    assert await refusal(client.files_upload_v2(file=b"x", filename="x")) == "missing_scope"


async def test_history_hides_metadata_unless_asked(sandbox, client):
    channel, metadata = sandbox.channel.id, {"event_type": "a", "event_payload": {"key": "k"}}
    await client.chat_postMessage(channel=channel, text="x", metadata=metadata)
    assert (await client.conversations_history(channel=channel))["messages"][0]["metadata"] == {
        "event_type": "a"
    }
    assert (await client.conversations_history(channel=channel, include_all_metadata=True))["messages"][0][
        "metadata"
    ] == metadata


async def test_a_fresh_image_is_refused(sandbox, client):
    async def show():
        uploaded = await client.files_upload_v2(file=b"\x89PNG...", filename="a.png")
        image = {"type": "image", "alt_text": "a", "slack_file": {"id": uploaded["file"]["id"]}}
        return await client.chat_postMessage(channel=sandbox.channel.id, text="x", blocks=[image])

    sandbox.workspace.timings.image_delay = 60
    assert await refusal(show()) == "invalid_blocks"
    sandbox.workspace.timings.image_delay = 0
    assert (await show())["ok"]


async def test_an_image_that_only_an_edit_brought_is_broken(sandbox, client):
    sandbox.workspace.timings.image_delay = 0
    channel, file = (
        sandbox.channel.id,
        (await client.files_upload_v2(file=b"\x89PNG.", filename="a.png"))["file"],
    )
    image = {"type": "image", "alt_text": "a", "slack_file": {"id": file["id"]}}

    async def status():
        async with aiohttp.request("GET", f"{sandbox.url}/files/{file['id']}") as reply:
            return reply.status

    posted = await client.chat_postMessage(channel=channel, text="x")
    await client.chat_update(channel=channel, ts=posted["ts"], text="x", blocks=[image])
    assert (await status(), sandbox.workspace.broken_images) == (404, [file["id"]])
    posted = await client.chat_postMessage(channel=channel, text="x", blocks=[image])
    await client.chat_update(channel=channel, ts=posted["ts"], text="y", blocks=[image])
    assert (await status(), sandbox.workspace.broken_images) == (200, [file["id"]])


async def test_edits_have_their_own_limits(sandbox, client):
    posted = await client.chat_postMessage(channel=sandbox.channel.id, text="x")
    edit = {"channel": sandbox.channel.id, "ts": posted["ts"], "text": "y"}
    assert await refusal(client.chat_update(**edit, blocks=[section("x" * 3000)] * 4)) == "msg_too_long"
    for _ in range(49):
        await client.chat_update(**edit)
    assert await refusal(client.chat_update(**edit)) == "ratelimited"


async def test_triggers_and_hashes(sandbox, client):
    used = trigger(sandbox)
    view = (await client.views_open(trigger_id=used, view=modal()))["view"]
    assert await refusal(client.views_open(trigger_id=used, view=modal())) == "exchanged_trigger_id"
    await client.views_update(view_id=view["id"], hash=view["hash"], view=modal())
    assert (
        await refusal(client.views_update(view_id=view["id"], hash=view["hash"], view=modal()))
        == "hash_conflict"
    )
    sandbox.you.close_modal()
    assert await refusal(client.views_update(view_id=view["id"], view=modal())) == "not_found"
    sandbox.workspace.timings.trigger = 0
    assert await refusal(client.views_open(trigger_id=trigger(sandbox), view=modal())) == "expired_trigger_id"


async def test_pings_and_unfurls_are_noticed(sandbox, client):
    for verbatim in (True, False):
        text = {"type": "mrkdwn", "text": "@here https://a.example <!channel>", "verbatim": verbatim}
        await client.chat_postMessage(
            channel=sandbox.channel.id, text="<@U1>", blocks=[{"type": "section", "text": text}]
        )
    assert sandbox.workspace.pings == ["<@U1>", "<!channel>", "<@U1>", "<!channel>", "@here"]
    assert sandbox.workspace.unfurls == ["https://a.example"]


async def test_the_page_draws_mrkdwn_and_submits_a_form(sandbox, client, page):
    app, submissions = AsyncApp(client=client), asyncio.Queue()

    @app.view("form")
    async def submitted(ack, view):
        await ack()
        submissions.put_nowait(view["state"]["values"])

    def choice(kind):
        element = {"type": kind, "action_id": "it", "options": [{"text": plain(kind), "value": "1"}]}
        return {"type": "input", "block_id": kind, "label": plain("Pick"), "element": element}

    intro = {"type": "section", "text": {"type": "mrkdwn", "text": "*bold* a_b_c &lt;b&gt; `x`"}}
    form = modal(
        intro, NOTE, choice("checkboxes"), choice("radio_buttons"), submit=plain("Save"), callback_id="form"
    )
    async with connected(app, sandbox):
        await page.goto(sandbox.url)
        await client.views_open(trigger_id=trigger(sandbox), view=form)
        await expect(page.locator("dialog .section")).to_have_text("bold a_b_c <b> x")
        await page.get_by_role("button", name="Save").click()
        await expect(page.locator("dialog")).to_contain_text("required field")
        await page.get_by_label("Note").fill("Looks fine")
        await page.get_by_role("checkbox").check()
        await page.get_by_role("radio").check()
        await page.get_by_role("button", name="Save").click()
        await expect(page.locator("dialog")).to_be_hidden()
    values = await submissions.get()
    assert values["note"]["text"]["value"] == "Looks fine"
    assert values["checkboxes"]["it"]["selected_options"][0]["value"] == "1"
    assert values["radio_buttons"]["it"]["selected_option"]["value"] == "1"


async def test_another_bolt_app_meets_the_deadline_the_stack_and_submissions(sandbox, client):
    app, pushes, responses = AsyncApp(client=client), asyncio.Queue(), asyncio.Queue()
    form = modal(NOTE, actions(button("deeper")), submit=plain("Save"), callback_id="form")

    @app.command("/compare")
    async def command(ack, body, respond):
        if body["text"] == "open":
            await client.views_open(trigger_id=body["trigger_id"], view=form)
            await ack()
            responses.put_nowait([(await respond("x")).status_code for _ in range(6)])

    @app.action("deeper")
    async def deeper(ack, body):
        await ack()
        try:
            pushes.put_nowait((await client.views_push(trigger_id=body["trigger_id"], view=form))["ok"])
        except SlackApiError as error:
            pushes.put_nowait(error.response["error"])

    @app.view("form")
    async def submitted(ack, view):
        short = len(view["state"]["values"]["note"]["text"]["value"]) < 3
        await ack(**({"response_action": "errors", "errors": {"note": "Say more"}} if short else {}))

    async with connected(app, sandbox) as you:
        await you.say(sandbox.channel, "/compare open")
        assert await responses.get() == [200] * 5 + [404]
        for expected in (True, True, "push_limit_reached"):
            await you.press(you.modals[-1], "Go")
            assert await pushes.get() == expected
        assert list(await you.submit({})) == ["note"]
        assert await you.submit({"note": ["x"]}) == {"note": "Say more"}
        assert (await you.submit({"note": ["enough"]}), len(you.modals)) == ({}, 2)

        sandbox.workspace.timings.acknowledgement = 0.1
        await you.say(sandbox.channel, "/compare silence")
        assert "operation_timeout" in sandbox.channel.messages[-1]["text"]


async def test_other_sites_cannot_use_the_page(idle_world):
    url = f"{idle_world.sandbox.url}/page/state"
    for headers, status in (({}, 200), ({"Origin": "https://a.example"}, 403), ({"Host": "a.example"}, 403)):
        async with idle_world.session.get(url, headers=headers) as response:
            assert response.status == status
