"""The public interface for sources. Plug-ins depend on these names, so they only gain optional fields."""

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
    """The id of one finished set of results. Different results under the same name get another id."""
    name: str
    finished_at: float
    """The time at which the run finished, in seconds since the epoch."""
    project: str | None = None
    dataset: str | None = None


@dataclass(frozen=True)
class Fetched:
    id: str
    """The id that `list_finished` gives, however the run was requested, so that it is stored only once."""
    files: Sequence[ResultFile]
    labels: Labels = field(default_factory=dict)
    """Labels that override those in the files."""


@runtime_checkable
class RunSource(Protocol):
    """A source of runs.

    Calls may overlap, and must not block the event loop. A source is never closed, so it must hold nothing
    open.
    """

    async def list_finished(self, limit: int) -> list[SourceRun]:
        """Return the newest runs that have ended, successfully or not, newest first."""

    async def fetch(self, run_id: str, folder: Path) -> Fetched:
        """Fetch a run's files.

        `run_id` may be any text from a notification. `folder` is empty, and the caller removes it.
        """


class RetryLaterError(UserError):
    """The same call may succeed later."""


class SourceDownError(RetryLaterError):
    """The source cannot be reached, or denies access."""


class NotFinishedError(RetryLaterError, ConflictError):
    """The run exists, and is still being written."""
