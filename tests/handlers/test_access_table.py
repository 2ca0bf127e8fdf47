"""Walks every command, button, question and route through the table in docs/operations.md."""

import copy
import json
import re

import pytest

from bot.actions import Action, Form
from bot.commands.table import SUB_COMMANDS
from bot.views import picker
from handlers.api.routes import api_routes
from handlers.api.slots import UploadSlots
from handlers.slack.routes import ROUTES, find_route
from tests.support import ci, databases
from tests.support.model import failure
from tests.support.paths import ROOT
from tests.support.runs import flagged, item, jsonl, run
from tests.support.tokens import limited
from tests.support.world import TOKEN, text_of, until_true, versus

# The start of each row's heading, and the commands, controls and events that it stands for.
IN_SLACK = {
    "Read what is posted": {Action.LINK},
    "List, compare": {
        *("/", "/list", "/trend", "/log", "/settings", "/help", "home"),
        *(Action.COMMAND, Action.PICK, Action.FIND, Form.PICKER, Action.DRAW, Form.EXPLORE, Action.RETRY),
    },
    "Open, search": {
        *(Action.OPEN, Action.PUSH, Action.UPDATE, Action.REFINE, Action.SHARE, "export", Form.QUESTION),
        *("form search", "question"),
    },
    "Mark items": {Action.MARK, Form.NOTE, "/subscribe", "/unsubscribe"},
    "Pin, accept": {
        *("/pin", "/unpin", "/exclude", "/include", Action.SUMMARY_MENU, Form.ACCEPT, Action.UNDO, Form.MUTE),
        *(Action.UNMUTE, Action.SETTINGS, "form settings", Form.COLUMNS),
    },
    "Send runs": {"files"},
}
BY_API = {
    "List, compare": ["GET /runs", "GET /compare?run={a}&run={b}", "GET /log", "GET /runs/{a}"],
    "Open, search": ["GET /runs/{a}/items", "GET /compare/items?run={a}&run={b}"],
    "Send runs": ["POST /runs?project={project}", "POST /notifications"],
    "Finish a run": [
        *("PUT /runs/{running}/items/1", "POST /runs/{running}/complete"),
        *("GET /runs/{running}", "GET /compare?run={running}&gate=true"),
    ],
    "Delete runs": ["POST /runs/{a}/resend", "DELETE /runs/{a}"],
    "Read the metrics": ["GET /metrics"],
}
PLACES = {
    "See a limited": "legal",
    "See files that were sent in a private": "inside",
    "See files that were sent in a direct": "direct",
}


def cell(row, column):
    lines = (ROOT / "docs/operations.md").read_text().partition("## Access\n\n")[2].partition("\n\n")[0]
    headings, _, *rows = [[one.strip() for one in line.split("|")[1:-1]] for line in lines.splitlines()]
    assert len(rows) == len(IN_SLACK | BY_API) + len(PLACES)
    (found,) = [one for one in rows if one[0].startswith(row)]
    return found[headings.index(column)]


def name_of(payload):
    if "command" in payload:
        verb = payload["text"].split()[0]
        return f"/{verb if verb in SUB_COMMANDS else ''}"
    if event := payload.get("event"):
        return "home" if "tab" in event else "files" if "files" in event else "question"
    route = find_route(payload)
    if route.id in (Form.SEARCH, Form.SETTINGS) and isinstance(route.id, Form):
        return f"form {route.id}"
    return "export" if '"export' in str(payload.get("actions", [{}])[0].get("selected_option")) else route.id


async def use_everything(world):
    """A member does all that can be done in Slack. Each step waits for its effect."""
    you, channel = world.you, world.channel

    async def submit(state=None):
        assert await you.submit(state) == {}
        await world.settle()

    await ci.main_line(world)
    _, post = await ci.job(world, ci.nightly(ci.BROKEN, link="https://ci.example/1"), pull_request="4")
    for text in ("r1 r2", "list", "trend", "help", "pin r1", "unpin r1", "exclude r1", "include r1", "log"):
        await world.command(text)
    await you.press(post, "Open the job")
    await world.answer_to(you.press(await world.command("nightyl"), "nightly"))
    listed = await world.press(await world.press(post, "Regressed"), "Next page")
    await world.changed(you.type(listed, "Search", "Question", enter=True))
    opened = await world.press(await world.changed(you.submit()), "Open")
    await world.press(await world.press(await world.press(opened, "Share"), "Acceptable"), "Add a note")
    await submit({"note": ["Fine"]})
    await world.press(await ci.mute(world, post), "Unmute")
    you.close_modal(everything=True)
    await ci.accept(world, post)
    await world.answer_to(you.press(world.now(post), "Undo acceptance"))
    findings = world.thread(post)[0]
    await you.press(findings, "Retry")
    await world.workspace.until(lambda: "AI failed again" in channel.messages[-1]["text"])
    for surface, label in ((findings, "Explore"), (post, "Export")):
        await world.reply_to(post, you.press(world.now(surface), label))
    await world.press(world.now(post), "Explore chart")
    await submit()
    await you.type(await world.press(findings, "Ask"), "question", "which items broke?")
    await submit()
    await you.say(channel, "@runcompare why?", post["ts"])
    await until_true(lambda: len(world.sql("select 1 from questions")) == 2)
    await world.settle()
    await world.answer_to(you.press(world.now(post), "Pin"))
    assert await ci.set_settings(world, max_errors="3") == {}
    form = await world.press(await you.open_home(), "Compare runs")
    for field, name in ((picker.BASELINE, "r1"), (picker.CANDIDATES, "r2")):
        (option,) = await you.search(form, field, name)
        await you.choose(form, field, option["text"]["text"])
    await submit()
    await world.store(flagged(2), flagged(9), name="table", project="shop", dataset="t")
    await world.press(channel.posts[-1], "Check columns")
    await submit()
    await world.send(channel, run("sent"))
    await world.command("unsubscribe shop")


async def replay(world, kind, payload, person, until=""):
    """Sends a member's request again as another person's, and returns what they are shown."""
    payload, before = copy.deepcopy(payload), len(world.workspace.calls)
    if "command" in payload:
        payload = person.command_payload(world.channel, "/compare", payload["text"])
        payload["team_id"] = person.team_id
    elif "event" in payload:
        payload["event"] |= {"user": person.id, "team": person.team_id, "ts": f"{before}.1"}
    else:
        payload["user"] = {"id": person.id, "username": person.name, "team_id": person.team_id}
        payload["trigger_id"] = person.command_payload(world.channel, "", "")["trigger_id"]
        payload |= {"response_url": None} if "response_url" in payload else {}
    answer = await world.sandbox.transport.deliver(kind, payload)

    def shown():
        calls = [arguments for method, arguments in world.workspace.calls[before:] if method != "users.info"]
        return json.dumps([answer, calls]) if answer or calls else ""

    if name_of(payload) != Action.LINK:
        await until_true(lambda: shown() and until in shown())
    await world.settle()
    return shown()


@pytest.mark.slow
async def test_everything_in_slack(ai_world, model, monkeypatch):
    world, sent, transport = ai_world, [], ai_world.sandbox.transport
    model.reply = lambda _brief: failure(400)
    deliver = transport.deliver

    async def recording(kind, payload, retry=None):
        if not payload.get("event", {}).get("bot_id") and "subtype" not in payload.get("event", {}):
            sent.append((kind, copy.deepcopy(payload)))
        return await deliver(kind, payload, retry)

    with monkeypatch.context() as sandbox_only:
        sandbox_only.setattr(transport, "deliver", recording)
        await use_everything(world)
    rows = {name: row for row, names in IN_SLACK.items() for name in names}
    requests = {name_of(payload): (kind, payload) for kind, payload in sent}
    assert set(requests) == set(rows)
    assert {f"/{verb}" for verb in SUB_COMMANDS} <= set(requests)
    assert {
        find_route(payload) for _, payload in sent if "trigger_id" in payload or "value" in payload
    } >= set(ROUTES)
    assert {cell(row, "Member") for row in IN_SLACK} == {"yes", "approvers"}

    people = {column: world.sandbox.add_person(column.lower()) for column in ("Guest", "Outsider", "Member")}
    world.workspace.guests.add(people["Guest"].id)
    people["Outsider"].team_id = "TOTHER"
    await world.command("pin r1")
    await world.configure(f'[projects.shop]\napprovers = ["{world.you.id}"]')
    for name, (kind, payload) in requests.items():
        for column, refusal in (("Guest", "Guests can read"), ("Outsider", "Only members")):
            stored = databases.everything(world.database_url)
            shown = await replay(world, kind, payload, people[column])
            assert (refusal in shown) == (cell(rows[name], column) == "no"), (name, column, shown)
            assert not re.search("nightly|Question|shop", shown), (name, column)
            assert databases.everything(world.database_url) == stored, (name, column)

    logged = await ci.logged(world)
    for name in (name for name in requests if cell(rows[name], "Member") == "approvers"):
        await replay(world, *requests[name], people["Member"], until="Only the approvers")
    assert await ci.logged(world) == logged

    # The same requests, once the project is limited to another channel.
    await world.configure('[projects.shop]\nchannels = ["C0ELSEWHERE"]')
    before = len(world.workspace.calls)
    for name in sorted(requests):
        await replay(world, *requests[name], world.you)
    assert not re.search(r"nightly \(|Question \d|q00|85\.00%", str(world.workspace.calls[before:]))
    assert await ci.logged(world) == logged


async def with_tokens(world):
    secrets, toml = {"Full token": TOKEN}, ""
    inside = world.workspace.add_channel("inside")
    for column, push_only in (("Project token", False), ("Push-only token", True)):
        secrets[column], table = limited(column[:4], "shop", "legal", push_only=push_only)
        toml += table
    for project in ("shop", "other"):
        toml += f'[sources.{project}]\ntype = "folder"\npath = "."\nproject = "{project}"\npoll_seconds = 0\n'
    toml += "".join(f'[projects.{name}]\nchannels = ["{inside.id}"]\n' for name in ("legal", "board"))
    await world.configure(toml)
    return secrets, inside


def test_the_api_has_no_other_route():
    asked = [re.sub(r"\?.*", "", one).split() for requests in BY_API.values() for one in requests]
    asked = {(method, re.sub(r"{\w+}|1", "{}", path)) for method, path in asked}
    routes = {(one.method, re.sub(r"{\w+}", "{}", one.path)) for one in api_routes(UploadSlots(1, 1))}
    assert asked == routes | {("GET", "/metrics")}


@pytest.mark.both_databases
@pytest.mark.parametrize("column", ["Full token", "Project token", "Push-only token"])
async def test_every_route(world, column):
    secret = (await with_tokens(world))[0][column]
    await world.store(run("first", project="other"))
    await world.command("pin r1")

    async def is_served(request, project, ids):
        method, path = request.format(project=project, **ids).split()
        bodies = {"/notifications": json.dumps({"source": project, "run": "x"}), "/items/1": jsonl([item(1)])}
        data = next((body for end, body in bodies.items() if path.endswith(end)), None)
        data = json.dumps(run("new")) if "?project" in path else data
        url = world.url + (path if path == "/metrics" else f"/api/v1{path}")
        async with world.session.request(
            method, url, data=data, headers={"Authorization": f"Bearer {secret}"}
        ) as reply:
            assert reply.status in (200, 201, 202, 204, 403, 404, 409), await reply.text()
            is_list = method == "GET" and path in ("/runs", "/log") and project == "other"
            return reply.ok and (not is_list or '"other"' in await reply.text())

    for project, sender in (("shop", secret), ("shop", TOKEN), ("other", TOKEN)):
        a, b = await world.store(
            run("a", project=project),
            run(f"b{sender == secret}", project=project),
            commit=f"c{len(world.sql('select 1 from runs'))}",
        )
        begun = await world.upload(b"", token=sender, status="running", name="batch", project=project)
        ids = {"a": a, "b": b, "running": begun.body["runs"][0]["id"]}
        allowed = {
            "yes": True,
            "no": False,
            "its projects": project == "shop",
            "its own runs": sender == secret,
        }
        for row, requests in BY_API.items():
            for request in requests:
                assert await is_served(request, project, ids) == allowed[cell(row, column)], (
                    request,
                    project,
                )


async def test_what_is_limited_or_private(world):
    (secrets, inside), other = await with_tokens(world), world.sandbox.add_person("other")
    guest = world.sandbox.add_person("guest")
    world.workspace.guests.add(guest.id)
    outsider = world.sandbox.add_person("outsider")
    outsider.team_id = "TOTHER"
    await world.store(run("legal", project="legal"), run("board", project="board"))
    await world.send(inside, run("inside", project="shop"))
    await world.send(world.you.direct, run("direct", project="shop"))
    where = {"in its channels": inside, "in that channel": inside, "the sender": world.you.direct}

    for row, name in PLACES.items():
        channel = where[cell(row, "Member")]
        assert versus(await world.command(name, channel)) == name
        assert "There is no run" in text_of(await world.command(name, world.channel, other))
        for column, person in (("Guest", guest), ("Outsider", outsider)):
            answer = await world.send(inside, text=name, person=person)
            assert (cell(row, column), answer["visible_to"], name in text_of(answer)) == (
                "no",
                person.id,
                False,
            )
        for column, secret in secrets.items():
            for typed in (name, "board") if name == "legal" else (name,):
                allowed = {"yes": True, "no": False, "its projects": typed == "legal"}[cell(row, column)]
                ((run_id,),) = world.sql("select id from runs where name = ?", typed)
                assert ((await world.api("GET", f"/runs/r{run_id}", secret)).status == 200) == allowed, (
                    row,
                    column,
                )
