"""The real service against the sandbox, with the few moves that tests make in it."""

import asyncio
import json
from contextlib import AsyncExitStack
from dataclasses import replace
from typing import NamedTuple

from bot.delivery.attempt import Timing
from handlers.app import open_service
from handlers.slack.manifest import manifest
from handlers.startup.settings import Settings
from sandbox.blockkit import walk
from tests.support import databases, independent
from tests.support.command import run_command
from tests.support.runs import attached

TOKEN = "test-token"
QUICK = Timing(send_timeout=2, poll=0.5, first_retry=0.02, pace=0, chart_wait=30, chart_poll=0.05)


class Reply(NamedTuple):
    status: int
    body: dict


def text_of(surface):
    """All that a person can read in a message or a view."""
    return " ".join(node["text"] for node in walk(surface["blocks"]) if isinstance(node.get("text"), str))


def title_of(message):
    return text_of({"blocks": message["blocks"][:1]})


def block_of(message, kind):
    return next((block for block in message["blocks"] if block["type"] == kind), None)


def table_of(message):
    def cell_text(cell):
        return "".join(node["text"] for node in walk(cell) if "text" in node).strip()

    return [[cell_text(cell) for cell in row] for row in block_of(message, "table")["rows"]]


def versus(message):
    """Which runs a summary sets against each other, by its table: "b, c vs a", or only "a"."""
    base, *others = (cell.partition("\n")[0] for cell in table_of(message)[0][1:] if cell != "Change")
    return f"{', '.join(others)} vs {base}" if others else base


def buttons_of(surface):
    return [node["text"]["text"] for node in walk(surface["blocks"]) if node.get("type") == "button"]


def listed_ids(view):
    rows = [b for b in view["blocks"] if b.get("accessory", {}).get("type") == "button"]
    return [row["text"]["text"].strip("*") for row in rows]


class World:
    def __init__(self, sandbox, session, pools, folder, database_url):
        self.sandbox = sandbox
        self.workspace = sandbox.workspace
        self.channel = sandbox.channel
        self.you = sandbox.you
        self.faults = sandbox.faults
        self.session = session
        self.folder = folder
        self.database_url = database_url
        self.url = self.context = None
        self._pools = pools
        self._running = AsyncExitStack()

    @property
    def environment(self):
        own = {
            "DATABASE_URL": self.database_url,
            "RUNCOMPARE_API_TOKEN": f"other, {TOKEN}",
            "PORT": "0",
        }
        return self.sandbox.environment | own

    async def start(self, timing=None, **settings):
        given = {name.lower(): value for name, value in self.environment.items()} | settings
        databases.copy_template(self.database_url)
        chosen = Settings(_env_file=None, **given)
        service = open_service(chosen, "127.0.0.1", self._pools, replace(QUICK, **(timing or {})))
        url, self.context = await self._running.enter_async_context(service)
        await self.attach(url, chosen.runcompare_command)

    async def attach(self, url, command="/compare"):
        self.url = url
        socket_mode = self.workspace.manifest["settings"]["socket_mode_enabled"]
        self.workspace.manifest = manifest(command, None if socket_mode else url)
        if socket_mode:
            await self.workspace.until(lambda: self.sandbox.transport.sockets)

    async def stop(self):
        await self._running.aclose()
        await self.workspace.until(lambda: not self.sandbox.transport.sockets)

    async def restart(self, timing=None, **settings):
        await self.stop()
        await self.start(timing, **settings)

    def sql(self, statement, *parameters):
        return databases.sql(self.database_url, statement, *parameters)

    async def settle(self):
        """Wait until the commands that were acknowledged are recorded, and the outbox is empty."""
        with databases.connected(self.database_url) as sql:
            async with asyncio.timeout(60):
                while (self.context and self.context.pending_commands) or sql(
                    "select 1 from outbox where state = 'pending'"
                ):
                    await asyncio.sleep(0.02)

    async def api(self, method, path, token=TOKEN, headers=None, **options):
        headers = {"Authorization": f"Bearer {token}", **(headers or {})}
        async with self.session.request(
            method, f"{self.url}/api/v1{path}", headers=headers, **options
        ) as response:
            return Reply(response.status, await response.json() if response.status != 204 else {})

    async def upload(self, content, headers=None, token=TOKEN, **query):
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        return await self.api("POST", "/runs", token, data=data, params=query, headers=headers)

    async def store(self, *runs, **query):
        """Uploads each run, waits for its posts, and returns the ids."""
        ids = []
        for run in runs:
            status, body = await self.upload(run, **query)
            assert status == 201, body
            ids += [stored["id"] for stored in body["runs"]]
        await self.settle()
        return ids

    async def cli(self, *arguments, env=None):
        own = {
            "RUNCOMPARE_URL": self.url or "",
            "RUNCOMPARE_API_TOKEN": TOKEN,
            "DATABASE_URL": self.database_url,
        }
        return await run_command(*arguments, cwd=self.folder, env=own | (env or {}))

    async def answer_to(self, action, channel=None):
        """The one message, public or private, that something done in a channel leads to."""
        channel = channel or self.channel
        before = len(channel.messages)
        await action
        await self.workspace.until(lambda: channel.messages[before:])
        await self.settle()
        (message,) = [message for message in channel.messages[before:] if "thread_ts" not in message]
        return message

    async def command(self, text, channel=None, person=None):
        return await self.answer_to(
            (person or self.you).say(channel or self.channel, f"/compare {text}"), channel
        )

    async def send(self, channel, *runs, text="", person=None):
        """Attaches runs to a message to the bot, and returns the answer."""
        before = len(channel.messages)
        words = text if channel.user else f"@runcompare {text}"
        await (person or self.you).say(channel, words, files=list(map(attached, runs)))
        answer, *_ = await self.workspace.until(lambda: channel.messages[before + 1 :])
        await self.settle()
        return answer

    async def refusal(self, text, channel=None):
        message = await self.command(text, channel)
        assert message.get("visible_to") == self.you.id, message["text"]
        return text_of(message)

    async def press(self, surface, label, nth=0, person=None):
        """Presses a control, and returns the view that it leads to."""
        return await self.changed((person or self.you).press(surface, label, nth), person)

    async def accept_first_item(self, summary):
        """Marks the first regressed item, and waits for the summary's edit."""
        await self.press(await self.press(await self.press(summary, "Regressed"), "Open"), "Acceptable")
        await self.settle()

    def thread(self, message):
        return [reply for reply in self.channel.messages if reply.get("thread_ts") == message["ts"]]

    async def reply_to(self, message, action):
        """The one reply in a message's thread that something done leads to."""
        await self.settle()
        before = len(self.thread(message))
        await action
        await self.workspace.until(lambda: self.thread(message)[before:])
        await self.settle()
        (reply,) = self.thread(message)[before:]
        return reply

    async def changed(self, action, person=None):
        """The view on top, once something done has changed it."""
        person = person or self.you
        before = person.modals[-1]["hash"] if person.modals else None
        await action

        def new_view():
            top = person.modals[-1] if person.modals else None
            return top if top and top["hash"] != before and text_of(top) != "Loading…" else None

        return await self.workspace.until(new_view)

    def now(self, message):
        """The message as it stands after edits."""
        return next(one for one in self.channel.messages if one["ts"] == message["ts"])

    async def configure(self, toml, **settings):
        """Restarts with this runcompare.toml."""
        (self.folder / "runcompare.toml").write_text(toml)
        await self.restart(runcompare_config=self.folder / "runcompare.toml", **settings)

    def calls(self, method):
        return [arguments for name, arguments in self.workspace.calls if name == method]

    def check_everything_sent(self):
        assert self.workspace.invalid == []
        assert self.workspace.pings == []
        assert self.workspace.unfurls == []
        assert self.workspace.unseen == []
        assert self.workspace.broken_images == []
        for _, arguments in self.workspace.calls:
            if "view" in arguments:
                independent.check_view(arguments["view"])
            elif "options" in arguments:
                independent.check_options(arguments)
            elif "blocks" in arguments:
                independent.check_message(arguments)


async def until_true(check):
    async with asyncio.timeout(30):
        while not check():
            await asyncio.sleep(0.02)


async def readiness(world):
    async with world.session.get(f"{world.url}/readyz") as reply:
        return reply.status, await reply.json()


async def stalled_upload(url, token=TOKEN):
    """Sends the start of an upload and then nothing. Returns the connection."""
    host, port = url.removeprefix("http://").split(":")
    reader, writer = await asyncio.open_connection(host, port)
    head = f"POST /api/v1/runs HTTP/1.1\r\nHost: {host}\r\nAuthorization: Bearer {token}\r\n"
    writer.write(f'{head}Content-Length: 9999\r\n\r\n{{"id": 1'.encode())
    return reader, writer


async def scrape(world, token=TOKEN):
    async with world.session.get(
        f"{world.url}/metrics", headers={"Authorization": f"Bearer {token}"}
    ) as reply:
        return reply.status, await reply.text()
