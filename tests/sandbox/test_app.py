"""A small Bolt app meets the sandbox's events, Home tab, forms and files, as it would meet Slack's."""

import asyncio
import re
from contextlib import asynccontextmanager

import aiohttp
import pytest
import slackblocks
from aiohttp.test_utils import TestServer
from playwright.async_api import expect
from slack_bolt.async_app import AsyncApp
from slack_sdk.web.async_client import AsyncWebClient

from sandbox.server import open_sandbox
from sandbox.transport import UndeliveredError
from sandbox.workspace import BOT_USER, TEAM_ID, ApiError
from tests.support import independent
from tests.support.blocks import TABLE, actions, button, connected, modal, plain, refusal, section

EITHER = pytest.mark.parametrize("rig", ["socket", "http"], indirect=True)


def manifest(socket_mode):
    scopes = "commands chat:write files:write files:read app_mentions:read im:history im:write"
    tabs = {"home_tab_enabled": True, "messages_tab_enabled": True, "messages_tab_read_only_enabled": False}
    return {
        "features": {"bot_user": {"display_name": "runcompare"}, "app_home": tabs},
        "oauth_config": {"scopes": {"bot": scopes.split()}},
        "settings": {
            "socket_mode_enabled": socket_mode,
            "interactivity": {"is_enabled": True},
            "event_subscriptions": {"bot_events": ["app_mention", "message.im", "app_home_opened"]},
        },
    }


def option(label, description=None):
    return {"text": plain(label), "value": label} | (
        {"description": plain(description)} if description else {}
    )


def field(block_id, kind, element=None, **fields):
    element = {"type": kind, "action_id": "it", **(element or {})}
    return {
        "type": "input",
        "block_id": block_id,
        "label": plain(block_id.title()),
        "element": element,
        **fields,
    }


def span(text, *styles):
    return {"type": "text", "text": text, "style": dict.fromkeys(styles, True)}


RUNS = [option(f"nightly-{n}", f"support-bot · faq · {n} Dec") for n in range(1, 6)]
COLUMNS = [option("Cost", "In dollars"), option("Duration")]
GROUPS = [
    {"label": plain("Changes"), "options": [option("Regressed"), option("Improved")]},
    {"label": plain("Review"), "options": [option("Not reviewed")]},
]
DIFF = {
    "type": "rich_text",
    "elements": [
        {
            "type": "rich_text_quote",
            "elements": [
                span('{\n    "days": '),
                span("14", "strike"),
                span(" "),
                span("30", "bold"),
                span("\n}"),
            ],
        },
        {
            "type": "rich_text_section",
            "elements": [span("يمكنك الإرجاع خلال "), span("أسبوعين", "strike"), span(" شهر.", "bold")],
        },
        {
            "type": "rich_text_section",
            "elements": [{"type": "link", "url": "https://a.example", "text": "Policy"}],
        },
    ],
}
HOME = {
    "type": "home",
    "callback_id": "home",
    "blocks": [
        {"type": "header", "text": plain("Recent runs")},
        section("nightly-5", accessory=button("pick", "Compare", style="primary")),
        {"type": "divider"},
        actions(button("forget", "Forget", style="danger"), {"type": "overflow", "options": RUNS}),
    ],
}


def form(note="note", **fields):
    picker = {"min_query_length": 2, "max_selected_items": 2, "placeholder": plain("Search runs")}
    show = {
        "type": "static_select",
        "action_id": "show",
        "placeholder": plain("Show"),
        "option_groups": GROUPS,
    }
    boxes = {"type": "checkboxes", "action_id": "columns", "options": COLUMNS, "initial_options": COLUMNS[:1]}
    baseline = {
        "type": "external_select",
        "action_id": "base",
        "placeholder": plain("Baseline"),
        "min_query_length": 0,
    }
    return modal(
        field("runs", "multi_external_select", picker, hint=plain("The first is the baseline.")),
        field("find", "plain_text_input", dispatch_action=True, optional=True),
        {**actions(show, baseline, boxes), "block_id": "bar"},
        DIFF,
        field("metrics", "multi_static_select", {"options": COLUMNS, "initial_options": COLUMNS[1:]}),
        field(
            "mark",
            "radio_buttons",
            {"options": [option("Acceptable"), option("Real regression")]},
            optional=True,
        ),
        field("where", "conversations_select", {"filter": {"include": ["public"]}}, optional=True),
        field(note, "plain_text_input", optional=True),
        submit=plain("Save"),
        callback_id="form",
        private_metadata="kept",
        **fields,
    )


class Rig:
    """The app hands each request that it has acknowledged to the test."""

    def __init__(self, sandbox):
        self.sandbox, self.workspace, self.channel, self.you = (
            sandbox,
            sandbox.workspace,
            sandbox.channel,
            sandbox.you,
        )
        self.client = AsyncWebClient(self.workspace.bot_token, f"{sandbox.url}/api/", retry_handlers=[])
        self.client.proxy = None
        self.app = app = AsyncApp(client=self.client, signing_secret=self.workspace.signing_secret)
        self.requests = asyncio.Queue()
        self.answer, self.options, self.asked = {}, RUNS, []
        anything = re.compile("")

        @app.event("app_home_opened")
        async def opened(event, request):
            if event["tab"] == "home":
                await self.client.views_publish(user_id=event["user"], view=HOME)
            self.requests.put_nowait(request)

        @app.event(anything)
        async def heard(request):
            self.requests.put_nowait(request)

        @app.action(anything)
        async def used(ack, body, action, request):
            if action["action_id"] == "pick":
                await self.client.views_open(trigger_id=body["trigger_id"], view=form())
            await ack()
            self.requests.put_nowait(request)

        @app.options(anything)
        async def searched(ack, body):
            self.asked.append(body)
            if self.options is not None:
                await ack(options=[one for one in self.options if body["value"] in one["value"]])

        @app.view("form")
        async def submitted(ack, request):
            await ack(**self.answer)
            self.requests.put_nowait(request)

    async def request(self):
        return await asyncio.wait_for(self.requests.get(), 20)

    async def body(self):
        return (await self.request()).body

    async def open_form(self, person=None):
        person = person or self.you
        trigger_id = person.command_payload(self.channel, "/compare", "")["trigger_id"]
        await self.client.views_open(trigger_id=trigger_id, view=form())
        return person.modals[-1]


@asynccontextmanager
async def served(rig):
    async with TestServer(rig.app.web_app()) as server:
        url, settings = str(server.make_url("/slack/events")), rig.workspace.manifest["settings"]
        settings["interactivity"] |= {"request_url": url, "message_menu_options_url": url}
        settings["event_subscriptions"]["request_url"] = url
        yield


@pytest.fixture
async def rig(request):
    socket_mode = getattr(request, "param", "socket") == "socket"
    async with open_sandbox(manifest(socket_mode)) as sandbox:
        sandbox.workspace.timings.image_delay = 0
        made = Rig(sandbox)
        async with connected(made.app, sandbox) if socket_mode else served(made):
            yield made


async def download(url, token=None):
    async with aiohttp.request(
        "GET", url, headers={"Authorization": f"Bearer {token}"} if token else {}
    ) as response:
        return response.status, response.content_type, await response.read()


@EITHER
async def test_a_mention_arrives_and_can_arrive_again(rig):
    parent = await rig.you.say(rig.channel, "no mention: me@runcompare, @runcompare-dev")
    assert rig.sandbox.events.sent == []
    await rig.you.say(rig.channel, "@RunCompare a<b https://a.example/?x&y.", parent["ts"])
    first = await rig.request()
    event = first.body["event"]
    assert (event["type"], event["thread_ts"], event["user"]) == ("app_mention", parent["ts"], rig.you.id)
    assert event["text"] == f"<@{BOT_USER}> a&lt;b <https://a.example/?x&amp;y>."
    assert (first.body["team_id"], first.body["authorizations"][0]["user_id"]) == (TEAM_ID, BOT_USER)

    await rig.sandbox.events.redeliver(number=2)
    again = await rig.request()
    assert again.body == first.body
    assert again.headers["x-slack-retry-num"] == ["2"]
    assert again.headers["x-slack-retry-reason"][0].endswith("timeout")


async def test_events_need_membership_a_subscription_and_a_scope(rig):
    outside = rig.workspace.add_channel("outside", has_bot=False)
    await rig.you.say(outside, "@runcompare a b")
    assert "not in this channel" in rig.you.sees(outside)[-1]["text"]
    rig.workspace.scopes.remove("app_mentions:read")
    await rig.you.say(rig.channel, "@runcompare a b")
    rig.workspace.manifest["settings"]["event_subscriptions"]["bot_events"].remove("message.im")
    await rig.you.say(rig.you.direct, "a b")
    assert rig.sandbox.events.sent == []


@pytest.mark.parametrize("rig", ["http"], indirect=True)
async def test_an_event_that_was_not_acknowledged_is_retried(rig):
    subscriptions = rig.workspace.manifest["settings"]["event_subscriptions"]
    url = subscriptions.pop("request_url")
    await rig.you.say(rig.channel, "@runcompare a b")
    subscriptions["request_url"] = url
    assert (await rig.request()).headers["x-slack-retry-num"] == ["1"]


@EITHER
async def test_files_in_a_direct_message_need_the_token_and_the_scope(rig, tmp_path):
    (tmp_path / "a.csv").write_bytes(b"id\n1\n")
    await rig.you.send_files(tmp_path / "a.csv", ("b #1é.json", b"{}"), text="@runcompare these")
    event = (await rig.body())["event"]
    assert (event["type"], event["subtype"], event["channel_type"]) == ("message", "file_share", "im")
    assert len(rig.sandbox.events.sent) == 1
    token, (first, second) = rig.workspace.bot_token, event["files"]
    assert (first["name"], first["mimetype"], first["size"]) == ("a.csv", "text/csv", 5)
    assert (await rig.client.files_info(file=first["id"]))["file"] == first | {
        "channels": [],
        "groups": [],
        "ims": [event["channel"]],
    }
    assert (await download(first["url_private"], token))[2] == b"id\n1\n"
    url = second["url_private_download"]
    assert (await download(url, token))[2] == b"{}"

    assert (await download(url))[:2] == (await download(url, "wrong"))[:2] == (200, "text/html")
    rig.workspace.scopes.remove("files:read")
    assert (await download(url, token))[:2] == (200, "text/html")
    assert await refusal(rig.client.files_info(file=first["id"])) == "missing_scope"


async def test_the_bot_reads_only_files_shared_where_it_is(rig):
    await rig.you.say(rig.channel, "@runcompare", files=[("a.csv", b"a")])
    (shared,) = (await rig.body())["event"]["files"]
    assert (await rig.client.files_info(file=shared["id"]))["ok"]
    secret = rig.workspace.add_channel("secret", "private", has_bot=False)
    (hidden,) = (await rig.you.say(secret, "", files=[("b.csv", b"b")]))["files"]
    assert await refusal(rig.client.files_info(file=hidden["id"])) == "file_not_found"


async def test_direct_messages_follow_the_manifest(rig):
    sam, tabs = rig.sandbox.add_person("sam"), rig.workspace.manifest["features"]["app_home"]
    posted = await rig.client.chat_postMessage(channel=sam.id, text="hello")
    opened = await rig.client.conversations_open(users=sam.id)
    assert posted["channel"] == opened["channel"]["id"] == sam.direct.id != rig.you.direct.id
    assert await refusal(rig.client.conversations_open(users="U404")) == "user_not_found"
    assert (
        await refusal(rig.client.files_upload_v2(file=b"x", filename="x", channel=sam.id))
        == "channel_not_found"
    )

    del tabs["messages_tab_read_only_enabled"]
    assert await sam.say(sam.direct, "hi") is None
    tabs["messages_tab_enabled"] = False
    assert await refusal(rig.client.chat_postMessage(channel=sam.id, text="x")) == "messages_tab_disabled"


async def test_the_app_hears_its_own_direct_messages_and_edits(rig):
    heard = asyncio.Queue()
    app = AsyncApp(
        client=rig.client, signing_secret=rig.workspace.signing_secret, ignoring_self_events_enabled=False
    )

    @app.event("message")
    async def note(event):
        heard.put_nowait(event)

    rig.workspace.manifest["settings"]["socket_mode_enabled"] = False
    rig.app = app
    async with served(rig):
        posted = await rig.client.chat_postMessage(channel=rig.you.id, text="one")
        assert (await asyncio.wait_for(heard.get(), 20))["user"] == BOT_USER
        await rig.client.chat_update(channel=posted["channel"], ts=posted["ts"], text="two")
        edit = await asyncio.wait_for(heard.get(), 20)
    assert (edit["subtype"], edit["message"]["text"], edit["previous_message"]["text"]) == (
        "message_changed",
        "two",
        "one",
    )


@EITHER
async def test_the_home_tab(rig):
    home = await rig.you.open_home()
    assert "view" not in (await rig.body())["event"]
    await rig.you.press(home, "Compare")
    click = await rig.body()
    assert (click["container"], click["view"]["callback_id"]) == (
        {"type": "view", "view_id": home["id"]},
        "home",
    )
    assert not {"channel", "response_url", "message"} & set(click)
    assert rig.you.modals[0]["callback_id"] == "form"

    assert (await rig.you.open_home())["id"] == home["id"]
    assert (await rig.body())["event"]["view"]["hash"] == home["hash"]
    assert (
        await refusal(rig.client.views_publish(user_id=rig.you.id, view=HOME, hash=home["hash"]))
        == "hash_conflict"
    )


async def test_limits_of_the_home_tab(rig):
    def publish(view, user=rig.you.id):
        return rig.client.views_publish(user_id=user, view=view)

    def home(*blocks):
        return {"type": "home", "blocks": list(blocks)}

    for legal in (home(*[section()] * 100), HOME, home(*form()["blocks"])):
        await publish(legal)
        independent.check_view(legal)
    for illegal in (home(*[section()] * 101), home(TABLE), modal(), {**HOME, "title": plain("x")}):
        assert await refusal(publish(illegal)) == "invalid_arguments"
    assert await refusal(publish(home(*[section("x" * 3000)] * 90))) == "view_too_large"
    assert await refusal(publish(HOME, "U404")) == "invalid_arguments"
    rig.workspace.manifest["features"]["app_home"]["home_tab_enabled"] = False
    assert await refusal(publish(HOME)) == "not_enabled"


def test_slackblocks_rebuilds_forms_and_suggestions():
    independent.check_view(form())
    independent.check_options({"options": RUNS})
    for check, breach in (
        (independent.check_view, {**form(), "submit": plain("x" * 25)}),
        (independent.check_view, {**form(), "private_metadata": "x" * 3001}),
        (independent.check_view, {"type": "home", "blocks": [section()] * 101}),
        (independent.check_options, {"options": RUNS * 21}),
    ):
        with pytest.raises(slackblocks.InvalidUsageError):
            check(breach)


@EITHER
async def test_an_external_select_asks_the_app(rig):
    view = await rig.open_form()
    assert (await rig.you.search(view, "Runs", "n"), rig.asked) == ([], [])
    assert await rig.you.search(view, "Runs", "y-2") == [RUNS[1]]
    assert (rig.asked[0]["block_id"], rig.asked[0]["view"]["private_metadata"]) == ("runs", "kept")
    assert await rig.you.search(view, "Runs", "absent") == []
    with pytest.raises(LookupError, match="No more than 2"):
        await rig.you.choose(view, "Runs", "nightly-1", "nightly-2", "nightly-3")
    await rig.you.choose(view, "Baseline", "nightly-4")
    assert (await rig.body())["actions"][0]["selected_option"] == RUNS[3]

    rig.options = [option(f"run-{n}") for n in range(101)]
    with pytest.raises(ApiError, match="invalid_options"):
        await rig.you.search(view, "Runs", "run")
    rig.options, rig.workspace.timings.acknowledgement = None, 0.1
    with pytest.raises(UndeliveredError, match="operation_timeout"):
        await rig.you.search(view, "Runs", "run")


@pytest.mark.parametrize("rig", ["http"], indirect=True)
async def test_suggestions_over_http_need_their_own_url(rig):
    del rig.workspace.manifest["settings"]["interactivity"]["message_menu_options_url"]
    with pytest.raises(UndeliveredError, match="dispatch_failed"):
        await rig.you.search(await rig.open_form(), "Runs", "night")


@EITHER
async def test_state_holds_every_control(rig):
    you, view = rig.you, await rig.open_form()
    assert list(await you.submit()) == ["runs"]
    await you.choose(view, "Runs", "nightly-3", "nightly-1")
    await you.choose(view, "Mark", "Real")
    await you.choose(view, "Where", "#evals")
    await you.type(view, "Note", "why")
    assert rig.requests.empty()

    await you.type(view, "Find", "refund", enter=True)
    (action,) = (await rig.body())["actions"]
    assert (action["type"], action["block_id"], action["value"]) == ("plain_text_input", "find", "refund")
    await you.tick(view, "Duration")
    assert (await rig.body())["actions"][0]["selected_options"] == COLUMNS
    await you.tick(view, "Cost", on=False)
    await rig.body()
    await you.choose(view, "Show", "Not reviewed")
    clicked = (await rig.body())["view"]["state"]["values"]

    assert (await you.submit(), you.modals) == ({}, [])
    assert clicked == (await rig.body())["view"]["state"]["values"]
    assert clicked == {
        "runs": {"it": {"type": "multi_external_select", "selected_options": [RUNS[2], RUNS[0]]}},
        "find": {"it": {"type": "plain_text_input", "value": "refund"}},
        "bar": {
            "show": {"type": "static_select", "selected_option": option("Not reviewed")},
            "base": {"type": "external_select", "selected_option": None},
            "columns": {"type": "checkboxes", "selected_options": COLUMNS[1:]},
        },
        "metrics": {"it": {"type": "multi_static_select", "selected_options": COLUMNS[1:]}},
        "mark": {"it": {"type": "radio_buttons", "selected_option": option("Real regression")}},
        "where": {"it": {"type": "conversations_select", "selected_conversation": rig.channel.id}},
        "note": {"it": {"type": "plain_text_input", "value": "why"}},
    }


async def test_input_survives_an_update_only_under_the_same_ids(rig):
    view = await rig.open_form()
    await rig.you.type(view, "Note", "typed")

    async def after(block_id, **element):
        new = modal(field(block_id, "plain_text_input", element), submit=plain("Save"))
        state = (await rig.client.views_update(view_id=view["id"], view=new))["view"]["state"]["values"]
        return next(iter(state[block_id].values()))["value"]

    assert await after("note", initial_value="ignored") == "typed"
    assert await after("note", action_id="other", initial_value="fresh") == "fresh"
    assert await after("note-2", action_id="other") is None
    assert await after("note") is None


@EITHER
async def test_each_answer_to_a_submission(rig):
    you, view = rig.you, await rig.open_form()
    await you.choose(view, "Runs", "nightly-1")

    async def submit(action, **fields):
        rig.answer = {"response_action": action, **fields}
        return await you.submit(), [one["title"]["text"] for one in you.modals]

    assert await submit("errors", errors={"runs": "Choose two"}) == ({"runs": "Choose two"}, ["Title"])
    with pytest.raises(ApiError, match="invalid_errors"):
        await submit("errors", errors={"bar": "Not an input"})
    assert await submit("update", view=form(title=plain("New"))) == ({}, ["New"])
    above = modal(submit=plain("Yes"), callback_id="form")
    assert await submit("push", view=above) == ({}, ["New", "Title"])
    assert you.modals[1]["previous_view_id"] == you.modals[1]["root_view_id"] == view["id"]
    assert await submit("clear") == ({}, [])


async def test_two_people_act_at_once(rig):
    people = [rig.you, rig.sandbox.add_person("sam")]

    async def review(person):
        view = await rig.open_form(person)
        await person.choose(view, "Runs", "nightly-1")
        await person.type(view, "Note", f"by {person.name}")
        await person.submit()

    await asyncio.gather(*map(review, people))
    bodies = [await rig.body() for _ in people]
    notes = {body["user"]["id"]: body["view"]["state"]["values"]["note"]["it"]["value"] for body in bodies}
    assert notes == {person.id: f"by {person.name}" for person in people}

    boxes = actions({"type": "checkboxes", "action_id": "columns", "options": COLUMNS}) | {"block_id": "bar"}
    await rig.client.chat_postMessage(channel=rig.channel.id, text="x", blocks=[boxes])
    for person, box in zip(people, COLUMNS, strict=True):
        await person.tick(rig.channel.posts[0], box["value"])
        assert (await rig.body())["state"]["values"]["bar"]["columns"]["selected_options"] == [box]


async def test_private_replies_show_only_in_a_thread_that_has_begun(rig):
    sam, ts = rig.sandbox.add_person("sam"), (await rig.you.say(rig.channel, "parent"))["ts"]
    await rig.client.chat_postEphemeral(channel=rig.channel.id, user=sam.id, thread_ts=ts, text="early")
    await sam.say(rig.channel, "reply", ts)
    await rig.client.chat_postEphemeral(channel=rig.channel.id, user=sam.id, thread_ts=ts, text="for sam")
    await rig.you.say(rig.channel, "/compare a b", ts)
    assert [message["text"] for message in rig.workspace.unseen] == ["early"]
    assert [message["text"] for message in sam.sees(rig.channel, ts)] == ["reply", "for sam"]
    assert [m["text"] for m in rig.you.sees(rig.channel, ts)] == [
        "reply",
        "/compare is not supported in threads.",
    ]


EXPORTS = {"items.csv": b"id\n1\n", "items.html": b"<p>diff</p>"}


async def export(rig, ts):
    uploads = [{"filename": name, "content": data} for name, data in EXPORTS.items()]
    await rig.client.files_upload_v2(
        file_uploads=uploads, channel=rig.channel.id, thread_ts=ts, initial_comment="Export"
    )


async def test_uploads_to_a_thread_and_permalinks(rig):
    channel, ts = rig.channel.id, (await rig.you.say(rig.channel, "parent"))["ts"]
    await export(rig, ts)
    (reply,) = rig.channel.replies(ts)
    assert (reply["text"], rig.workspace.files_of(reply)) == ("Export", EXPORTS)
    link = (await rig.client.chat_getPermalink(channel=channel, message_ts=reply["ts"]))["permalink"]
    assert link.endswith(f"/archives/{channel}/p{reply['ts'].replace('.', '')}?thread_ts={ts}&cid={channel}")
    assert (
        await refusal(rig.client.chat_getPermalink(channel=channel, message_ts="1.1")) == "message_not_found"
    )


async def test_browser_from_the_home_tab_to_a_form_files_and_a_thread(rig, page, tmp_path):
    dialog, menu = page.get_by_role("dialog"), page.get_by_role("listbox")
    await page.goto(rig.sandbox.url)
    await page.get_by_role("navigation").get_by_role("button", name="runcompare").click()
    await expect(page.get_by_role("tabpanel", name="Home")).to_contain_text("Recent runs")
    await page.get_by_label("More").click()
    await expect(page.get_by_role("button", name="nightly-1")).to_be_in_viewport(ratio=1)
    await page.screenshot(path=tmp_path / "home.png")
    await page.get_by_role("button", name="Compare", exact=True).click()
    await rig.body(), await rig.body()

    runs = dialog.get_by_role("combobox", name="Runs")
    await runs.fill("night")
    await menu.get_by_role("option", name="nightly-3").click()
    await runs.fill("night")
    await expect(menu.get_by_role("option")).to_have_count(4)
    await page.screenshot(path=tmp_path / "picker.png")
    await runs.press("Enter")
    await runs.click()
    await expect(menu).to_contain_text("up to 2 items")
    await runs.press("Escape")
    await dialog.get_by_role("button", name="Remove Duration").click()
    await dialog.get_by_role("combobox", name="Metrics").click()
    await menu.get_by_role("option", name="Cost").click()
    await dialog.get_by_role("radio", name="Acceptable").check()
    await dialog.get_by_role("combobox", name="Where").select_option(label="# evals")
    await dialog.get_by_role("textbox", name="Note").fill("lost with its id")
    await dialog.get_by_role("combobox", name="Show").select_option(label="Improved")
    assert (await rig.body())["actions"][0]["selected_option"] == option("Improved")
    await dialog.get_by_role("checkbox", name="Duration").check()
    assert (await rig.body())["actions"][0]["selected_options"] == COLUMNS
    find = dialog.get_by_role("textbox", name="Find")
    await find.fill("refund")
    await find.press("Enter")
    typed = await rig.body()
    assert typed["view"]["state"]["values"]["note"]["it"]["value"] == "lost with its id"

    await rig.client.views_update(view_id=typed["view"]["id"], view=form("reason"))
    await expect(dialog.get_by_role("textbox", name="Reason")).to_have_value("")
    await expect(find).to_have_value("refund")
    await expect(find).to_be_focused()
    await expect(dialog.locator("blockquote s")).to_have_text("14")
    assert await dialog.locator("blockquote").inner_text() == '{\n    "days": 14 30\n}'
    rig.answer = {"response_action": "errors", "errors": {"reason": "Say why"}}
    await dialog.get_by_role("button", name="Save").click()
    await expect(dialog.get_by_role("alert")).to_have_text("Say why")
    await page.screenshot(path=tmp_path / "form.png")
    values = (await rig.body())["view"]["state"]["values"]
    assert values["runs"]["it"]["selected_options"] == [RUNS[2], RUNS[0]]
    assert values["metrics"]["it"]["selected_options"] == COLUMNS[:1]
    assert values["where"]["it"]["selected_conversation"] == rig.channel.id
    await dialog.get_by_role("button", name="Close all").click()

    await page.get_by_role("tab", name="Messages").click()
    assert (await rig.body())["event"]["tab"] == "messages"
    async with page.expect_file_chooser() as chooser:
        await page.get_by_role("main").get_by_role("button", name="Attach files").click()
    await (await chooser.value).set_files({"name": "run é.json", "mimeType": "text/plain", "buffer": b"{}"})
    await page.get_by_role("textbox", name="Message").press("Enter")
    assert rig.workspace.files_of((await rig.body())["event"]) == {"run é.json": b"{}"}
    await expect(page.get_by_role("link", name="Download run é.json")).to_be_visible()
    await page.screenshot(path=tmp_path / "direct.png")

    ts = (await rig.sandbox.add_person("sam").say(rig.channel, "Is the new model worse?"))["ts"]
    await page.get_by_role("button", name="# evals").click()
    await page.get_by_role("button", name="Reply in thread").click()
    await page.get_by_role("textbox", name="Reply").fill("@runcompare a b")
    await page.keyboard.press("Enter")
    mention = (await rig.body())["event"]
    assert (mention["text"], mention["thread_ts"]) == (f"<@{BOT_USER}> a b", ts)
    await export(rig, ts)
    await rig.client.chat_postEphemeral(channel=rig.channel.id, user=rig.you.id, thread_ts=ts, text="For you")
    await page.goto(
        (await rig.client.chat_getPermalink(channel=rig.channel.id, message_ts=mention["ts"]))["permalink"]
    )
    await expect(page.locator("#replies")).to_contain_text("@runcompare a b")
    await expect(page.get_by_role("button", name="2 replies")).to_be_visible()
    async with page.expect_download() as saved:
        await page.get_by_role("link", name="Download items.html").click()
    assert (await (await saved.value).path()).read_bytes() == EXPORTS["items.html"]
    await page.screenshot(path=tmp_path / "thread.png")
