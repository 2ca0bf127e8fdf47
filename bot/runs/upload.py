"""What an upload asks for, and what it is answered with."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from hashlib import sha256
from typing import NamedTuple, Self

import msgspec

from bot.projects import GateOptions
from storage.errors import UserError
from storage.formats.common.result_file import ResultFile
from storage.model.labels import MAX_NAME, Labels
from storage.model.runs import Notice, Run
from storage.text import one_line, shorten

_CHANNEL_ID = re.compile(r"[CGD][A-Z0-9]{2,20}")
_MOST_SHARDS = 1000


class Shard(NamedTuple):
    batch: str
    number: int
    """It counts from 1 or from 0, as CI systems differ."""
    total: int

    @classmethod
    def parse(cls, text: str, batch: str) -> Self:
        found = re.fullmatch(r"([0-9]{1,4})/([0-9]{1,4})", text.strip())
        if not found or not max(int(found[1]), 1) <= int(found[2]) <= _MOST_SHARDS:
            raise UserError(
                "bad_shard",
                f"“{shorten(text, 40)}” is not a shard. Write 2/3 for the second of three; there can be "
                f"{_MOST_SHARDS:,}.",
            )
        if not 0 < len(one_line(batch)) <= MAX_NAME:
            raise UserError(
                "bad_shard",
                f"A shard needs a batch of up to {MAX_NAME} characters that all shards of the run share, "
                "such as the pipeline's id.",
            )
        return cls(one_line(batch), int(found[1]), int(found[2]))


class SentInSlack(NamedTuple):
    """Who may see the runs of a file that was attached to a message. The fields are those of `Run`."""

    private: bool = False
    owner: str | None = None
    from_slack: bool = True


@dataclass(frozen=True)
class UploadOptions:
    """The options of an upload: everything except its files."""

    labels: Labels
    announce: bool
    channel: str | None = None
    baseline: str | None = None
    idempotency_key: str | None = None
    finished_at: float | None = None
    """The original finish time of an old run from a source, so that it does not become the newest run."""
    require_finished: bool = False
    """Whether to refuse a log that is still being written, instead of storing it as a stopped run."""
    gate: GateOptions | None = None
    """The options with which the sender will judge the runs, so that their post gives the same result."""
    shard: Shard | None = None
    amend: str | None = None
    """The name of the run whose items these replace."""
    subset: bool = False
    token: str | None = None
    """The name of the limited API token that sends it."""
    sent_in_slack: SentInSlack | None = None

    def __post_init__(self) -> None:
        check_channel_id(self.channel)
        if self.shard and self.amend:
            raise UserError("usage", "A shard cannot amend a run. Send the shard again under its number.")
        if self.labels.get("status") == "running" and (self.shard or self.amend):
            raise UserError("usage", "A shard or a retry is sent once it has ended. Leave out the status.")


def check_channel_id(channel: str | None) -> None:
    if channel and not _CHANNEL_ID.fullmatch(channel):
        raise UserError(
            "bad_channel",
            f"“{shorten(channel, 40)}” is not a channel id. Ids look like C0123456789; "
            "Slack shows one at the bottom of the channel's details.",
        )


@dataclass
class Receipt:
    """The result of an upload. `created` is false if every file was already stored."""

    runs: list[Run] = field(default_factory=list)
    created: bool = False
    channels: list[str] = field(default_factory=list)
    """The channels for which a post was queued."""
    warnings: list[Notice] = field(default_factory=list)
    upload_keys: list[str] = field(default_factory=list)
    baseline_id: int | None = None
    """The run that `UploadOptions.baseline` resolved to."""
    shards: list[int] = field(default_factory=list)
    """For a shard, the numbers of all that have come."""


def size_of(files: Iterable[ResultFile]) -> int:
    return sum(file.path.stat().st_size + size_of(file.companions) for file in files)


def unpacked_size(compressed: Iterable[bytes]) -> int:
    """Estimate the size of stored parts, to choose the pool that reads them."""
    return 10 * sum(map(len, compressed))


def key_of(identity: object) -> str:
    """Return the stored key by which the same upload, shard or batch is recognised."""
    return sha256(msgspec.json.encode(identity, order="sorted")).hexdigest()
