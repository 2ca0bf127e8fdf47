"""One attempt at a job, with the logic that keeps a post from being lost or sent twice."""

import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeVar

from bot.commands.request import Request
from bot.context import Context
from bot.delivery.slack import BusyError, File, RefusedError, Slack, UnclearError, key_of
from bot.jobs import Answer
from bot.views.blocks import Json, Message
from storage.database import outbox
from storage.database.restoring import Restore

Sent = TypeVar("Sent")

# Within this time, the runs that were lost have been fetched again and the stale batches have been ended.
_CHECKED_AFTER_RESTORE_S = 48 * 3600


@dataclass(frozen=True)
class Timing:
    """The timeouts and intervals of delivery, in seconds."""

    send_timeout: int = 10
    lease: float = 30
    poll: float = 2
    first_retry: float = 1
    longest_retry: float = 60
    give_up_after: float = 24 * 3600
    chart_wait: float = 5
    """How long a post waits for its chart."""
    chart_poll: float = 0.4
    drain: float = 15
    pace: float = 1
    """The interval between posts in one channel."""
    upkeep: float = 60
    patience: float = 10
    """How long a person's request may wait before they are told why."""


class Posted(NamedTuple):
    ts: str
    before_restore: Json | None = None
    """The message, if it was posted in the time that a restore lost."""


class LaterError(Exception):
    """The job cannot continue yet, although nothing is wrong. It goes back to the outbox to wait."""

    def __init__(self, wait_s: float) -> None:
        self.wait_s = wait_s


@dataclass(frozen=True)
class Attempt:
    context: Context
    slack: Slack
    timing: Timing
    job: outbox.Job

    def request(self, payload: Answer) -> Request:
        """Return a request with which to queue what answers this job's asker."""
        assert payload.asker
        return Request(f"answer:{self.job.key}", self.job.channel, payload.asker, payload.thread_ts)

    @property
    def restore_to_check(self) -> Restore | None:
        """The restore before which this job's work may already have been done."""
        restore, job = self.context.restore, self.job
        if not restore or job.created_at > restore.restored_at + _CHECKED_AFTER_RESTORE_S:
            return None
        is_new_request = job.created_at > restore.restored_at and job.key.startswith(("command:", "event:"))
        return None if is_new_request else restore

    async def save(self) -> None:
        async with self.context.database.write() as connection:
            await outbox.save(connection, self.job, self.timing.lease)

    async def end(self, state: outbox.Ending = "done", error: str | None = None) -> None:
        async with self.context.database.write() as connection:
            await outbox.end(connection, self.job, state, error)

    async def record_sending(self) -> None:
        """Save the progress, noting that a request to Slack may be in flight from now on."""
        self.job.progress["sending_at"] = time.time()
        await self.save()

    async def once(
        self,
        send: Callable[[], Awaitable[str]],
        thread_ts: str | None,
        prepare: Callable[[], Awaitable[None]] | None = None,
        matches: Callable[[Json], bool] | None = None,
        resembles: Callable[[Json], bool] | None = None,
    ) -> Posted:
        """Call `send`, unless its message is already there, from an earlier attempt or from before a restore.

        By default the message is known by the job's key. `resembles` knows it without the job's progress.
        """
        job, progress, timeout = self.job, self.job.progress, self.timing.send_timeout
        matches = matches or (lambda message: key_of(message) == job.key)
        if sent_at := progress.get("sending_at"):
            if sent_at > time.time() + timeout:
                # The clock has gone back.
                sent_at = progress["sending_at"] = time.time()
            # The earlier request may still be in flight.
            if (wait := sent_at + timeout - time.time()) > 0:
                raise LaterError(wait)
        if restore := self.restore_to_check:
            since = min(restore.backed_up_at, job.created_at)
            found = await self.slack.find(
                job.channel, thread_ts, resembles or matches, since, restore.restored_at
            )
            if found:
                return Posted(found["ts"], found)
        if sent_at and (
            found := await self.slack.find(job.channel, thread_ts, matches, min(job.created_at, sent_at))
        ):
            return Posted(found["ts"])
        if prepare:
            await prepare()
        await self.record_sending()
        try:
            return Posted(await send())
        except (RefusedError, BusyError):
            progress["sending_at"] = sent_at
            raise
        except UnclearError:
            # Slack may still be processing a request that timed out, so wait two more timeouts before looking
            # for it.
            if time.time() - progress["sending_at"] >= self.timing.send_timeout:
                progress["sending_at"] = time.time() + self.timing.send_timeout
            raise

    async def post_once(self, *versions: Message, thread_ts: str | None = None) -> str:
        posted = await self.once(lambda: self.post(versions, thread_ts), thread_ts)
        if posted.before_restore:
            # Its buttons may lead to a comparison that was lost.
            await first_accepted(versions, partial(self.update, posted.ts))
        return posted.ts

    async def post(self, versions: Sequence[Message], thread_ts: str | None) -> str:
        """Post the first version that Slack accepts. Call this only through `once`."""
        channel, key = self.job.channel, self.job.key
        return await first_accepted(versions, lambda one: self.slack.post(channel, one, key, thread_ts))

    async def update(self, ts: str, message: Message) -> bool:
        """Edit a message in the job's channel. Return False if someone has deleted it."""
        try:
            await self.slack.update(self.job.channel, ts, message)
        except RefusedError as refusal:
            if refusal.code != "message_not_found":
                raise
            return False
        return True

    async def share_once(
        self, make: Callable[[], Awaitable[Sequence[File]]], note: Message, thread_ts: str | None
    ) -> None:
        """Share files as one message, exactly once. `make` is called only if they have not arrived yet."""
        channel, titles = self.job.channel, dict[str, str]()
        uploaded: list[str] = self.job.progress.setdefault("files", [])

        async def prepare() -> None:
            titles.update({await self.slack.upload(file): file.title for file in await make()})
            uploaded.extend(titles)

        async def send() -> str:
            await self.slack.complete_upload(titles, channel, thread_ts, note)
            return ""

        def has_our_file(message: Json) -> bool:
            return any(file.get("id") in uploaded for file in message.get("files", ()))

        def has_our_note(message: Json) -> bool:
            return bool(message.get("files")) and _words(message.get("blocks")) == _words(note.blocks)

        await self.once(send, thread_ts, prepare, has_our_file, has_our_note)


async def first_accepted(versions: Sequence[Message], send: Callable[[Message], Awaitable[Sent]]) -> Sent:
    """Send the first version of a message, falling back to the next whenever Slack refuses its blocks."""
    for version in versions[:-1]:
        try:
            return await send(version)
        except RefusedError as refusal:
            if refusal.image_not_ready or not refusal.bad_content:
                raise
    return await send(versions[-1])


def _words(node: object) -> str:
    """Return the text in some blocks, without the ids that Slack adds."""
    if isinstance(node, dict):
        return node["text"] if isinstance(node.get("text"), str) else _words(list(node.values()))
    return "".join(map(_words, node)) if isinstance(node, list) else ""
