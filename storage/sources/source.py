"""What a source is. Other packages program against these names, so they only gain optional fields."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, runtime_checkable

from storage.errors import ConflictError, NotFoundError, UnusableError, UserError
from storage.formats.common.result_file import ResultFile
from storage.model.labels import Labels
from storage.sources.options import Options

__all__ = [
    "Fetched",
    "NotFinishedError",
    "NotFoundError",
    "Options",
    "ResultFile",
    "RetryLaterError",
    "RunSource",
    "SourceDownError",
    "SourceRun",
    "UnusableError",
    "UserError",
]


@dataclass(frozen=True)
class SourceRun:
    id: str
    """Names one finished content: other results under the same name get another id."""
    name: str
    finished_at: float
    """Seconds since the epoch."""
    project: str | None = None
    dataset: str | None = None


@dataclass(frozen=True)
class Fetched:
    id: str
    """As `list_finished` gives it, however the run was asked for, so that it is stored only once."""
    files: Sequence[ResultFile]
    labels: Labels = field(default_factory=dict)
    """They override the files' own."""


@runtime_checkable
class RunSource(Protocol):
    """Calls may overlap, and must not block the event loop. A source is never closed: hold nothing open."""

    async def list_finished(self, limit: int) -> list[SourceRun]:
        """The newest runs that have ended, well or badly, newest first."""

    async def fetch(self, run_id: str, folder: Path) -> Fetched:
        """`run_id` may be any text from a notification. `folder` is empty, and the caller removes it."""


class RetryLaterError(UserError):
    """The same call may well succeed later."""


class SourceDownError(RetryLaterError):
    """The source cannot be reached, or does not let us in."""


class NotFinishedError(RetryLaterError, ConflictError):
    """The run exists, and is still being written."""
