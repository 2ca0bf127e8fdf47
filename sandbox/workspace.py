"""Holds the state of the simulated workspace."""

import asyncio
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from sandbox.blockkit import Json
from sandbox.controls import controls_of

TEAM_ID = "T0SANDBOX"
APP_ID = "A0SANDBOX"
BOT_ID = "B0SANDBOX"
BOT_USER = "U0BOT0000"

Found = TypeVar("Found")


class ApiError(Exception):
    """A Web API response with `ok: false`."""

    def __init__(self, code: str, **extra: Any) -> None:
        super().__init__(code)
        self.code = code
        self.extra = extra


@dataclass
class Timings:
    """Time limits and delays, in seconds. The defaults are Slack's."""

    acknowledgement: float = 3
    trigger: float = 3
    response_url: float = 1800
    image_delay: float = 1
    event_retries: tuple[float, ...] = (0, 60, 300)
    """The wait before each retry of an event that was not acknowledged."""


@dataclass
class Channel:
    id: str
    name: str
    kind: Literal["public", "private", "im"] = "public"
    has_bot: bool = True
    archived: bool = False
    messages: list[Json] = field(default_factory=list)
    """Thread replies have a `thread_ts`, and private ones a `visible_to`."""
    user: str | None = None
    """For a direct message with the bot, the id of the person."""
    statuses: dict[str, str] = field(default_factory=dict)
    """What the bot says that it is doing, by thread."""

    @property
    def posts(self) -> list[Json]:
        return [m for m in self.messages if "thread_ts" not in m and "visible_to" not in m]

    def replies(self, ts: str) -> list[Json]:
        return [m for m in self.messages if m.get("thread_ts") == ts and "visible_to" not in m]

    def find(self, ts: object) -> Json | None:
        return next((message for message in self.messages if message["ts"] == ts), None)

    def thread_of(self, ts: object) -> str | None:
        """Return the thread in which a reply to this message belongs."""
        message = self.find(ts)
        return message.get("thread_ts", message["ts"]) if message and "visible_to" not in message else None


@dataclass
class File:
    id: str
    name: str
    length: int
    data: bytes | None = None
    ready_at: float | None = None
    title: str | None = None
    user: str = BOT_USER
    shared_in: Channel | None = None
    posted: bool = False
    """Whether a new message has included the file. Until then, nobody but its uploader can see it."""
    created: int = field(default_factory=lambda: int(time.time()))

    @property
    def ready(self) -> bool:
        return self.ready_at is not None and time.time() >= self.ready_at

    @property
    def is_image(self) -> bool:
        return bool(self.data and self.data.startswith((b"\x89PNG", b"\xff\xd8\xff", b"GIF8")))


@dataclass
class Trigger:
    user: str
    in_view: bool
    channel_id: str | None = None
    issued_at: float = field(default_factory=time.time)
    used: bool = False


@dataclass
class ResponseUrl:
    user: str
    channel: Channel
    clicked: Json | None
    issued_at: float = field(default_factory=time.time)
    uses: int = 0


class Workspace:
    def __init__(self, manifest: Json) -> None:
        self.manifest = manifest
        self.base_url = ""
        self.bot_token = f"xoxb-sandbox-{secrets.token_hex(8)}"
        self.app_token = f"xapp-sandbox-{secrets.token_hex(8)}"
        self.signing_secret = secrets.token_hex(16)
        self.timings = Timings()
        self.channels: dict[str, Channel] = {}
        self.files: dict[str, File] = {}
        self.triggers: dict[str, Trigger] = {}
        self.response_urls: dict[str, ResponseUrl] = {}
        self.modals: dict[str, list[Json]] = {}
        """Each person's stack of views."""
        self.homes: dict[str, Json] = {}
        self.users: dict[str, str] = {}
        """Each person's name, by id."""
        self.teams: dict[str, str] = {}
        """The team id that Slack gives for a person, where it is not this workspace's."""
        self.guests: set[str] = set()
        self.enterprise_id: str | None = None
        """Set it to make the workspace part of an Enterprise Grid organisation."""
        self.other_workspaces: set[str] = set()
        """The ids of that organisation's other workspaces."""
        self.limits = {"chat.update": 50}
        """Rate limits in calls per minute, by method."""
        self.on_event: Callable[[str, Json], object] = lambda _name, _event: None
        """Called with the subscription name and the payload of each event that the bot itself causes."""

        # These records are for tests to inspect.
        self.calls: list[tuple[str, Json]] = []
        self.invalid: list[str] = []
        self.pings: list[str] = []
        self.unfurls: list[str] = []
        self.broken_images: list[str] = []
        """Files that an edit brought into a message. Slack accepts the edit, and shows a broken picture."""
        self.unseen: list[Json] = []
        """Ephemeral replies that Slack accepted but did not show, because their thread had no replies."""

        self.version = 0
        self._changed = asyncio.Event()
        self._last_ts = 0

    @property
    def scopes(self) -> list[str]:
        scopes: list[str] = self.manifest["oauth_config"]["scopes"]["bot"]
        return scopes

    @property
    def commands(self) -> dict[str, Json]:
        return {entry["command"]: entry for entry in self.manifest["features"].get("slash_commands", ())}

    @property
    def bot_name(self) -> str:
        return str(self.manifest["features"]["bot_user"]["display_name"])

    def has_tab(self, tab: str) -> bool:
        """Return whether the app has this tab, which is `home` or `messages`."""
        return bool(self.manifest["features"].get("app_home", {}).get(f"{tab}_tab_enabled"))

    @property
    def takes_direct_messages(self) -> bool:
        read_only = self.manifest["features"].get("app_home", {}).get("messages_tab_read_only_enabled", True)
        return self.has_tab("messages") and not read_only

    def is_outsider(self, user: str) -> bool:
        return self.teams.get(user, TEAM_ID) not in (TEAM_ID, self.enterprise_id, *self.other_workspaces)

    def direct_channel(self, user: str) -> Channel:
        channel = next((channel for channel in self.channels.values() if channel.user == user), None)
        if channel is None:
            channel = self.add_channel("directmessage", "im")
            channel.user = user
        return channel

    def files_of(self, message: Json) -> dict[str, bytes]:
        """Return the bytes of a message's files, by name."""
        return {entry["name"]: self.files[entry["id"]].data or b"" for entry in message.get("files", ())}

    def add_channel(
        self, name: str, kind: Literal["public", "private", "im"] = "public", *, has_bot: bool = True
    ) -> Channel:
        channel = Channel(f"{'D' if kind == 'im' else 'C'}{len(self.channels) + 1:010d}", name, kind, has_bot)
        self.channels[channel.id] = channel
        return channel

    def add_message(self, channel: Channel, **fields: Any) -> Json:
        self._last_ts = max(self._last_ts + 1, time.time_ns() // 1000)
        ts = f"{self._last_ts // 10**6}.{self._last_ts % 10**6:06d}"
        message = {"type": "message", "ts": ts, **{k: v for k, v in fields.items() if v is not None}}
        channel.messages.append(message)
        self.touch()
        return message

    def touch(self) -> None:
        """Record a change, and wake everything that waits in `until`."""
        self.version += 1
        self._changed.set()
        self._changed = asyncio.Event()

    async def until(self, look: Callable[[], Found | None], timeout_s: float = 30) -> Found:
        """Wait until `look` returns a true value, and return that value."""
        async with asyncio.timeout(timeout_s):
            while not (found := look()):
                await self._changed.wait()
        return found


def new_id(prefix: str) -> str:
    return prefix + secrets.token_hex(5).upper()


def with_ids(blocks: list[Json]) -> list[Json]:
    """Give an id to each block and control that lacks one, as Slack does."""
    for block in blocks:
        block.setdefault("block_id", secrets.token_urlsafe(4))
    for _, control in controls_of(blocks):
        control.setdefault("action_id", secrets.token_urlsafe(4))
    return blocks
