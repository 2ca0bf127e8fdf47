"""The interface of a source whose runs can change under one id. It is not public."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

from storage.sources.options import Options
from storage.sources.source import SourceRun

WATCH_KEYS = ("quiet_seconds", "watch_hours")


class Progress(NamedTuple):
    """How far a run has come."""

    run: SourceRun
    mark: str
    """A text that changes whenever the run's items or scores do. It is empty if there are no items."""
    moved_at: float
    """The last time that the platform records for the run. A score may have come later."""
    requests: int
    """How many requests it took to find this out."""


class WatchedSource(ABC):
    reports_end: ClassVar[bool] = False
    """Whether the platform says when a run has ended.

    If not, `list_finished` has every run, and `fetch` gives the status `stopped` to one that lacks items.
    """

    def __init__(self, options: Options) -> None:
        self.quiet_s = options.number("quiet_seconds", 120, most=86_400)
        self.watch_s = options.number("watch_hours", 24, most=720) * 3600

    @abstractmethod
    async def progress(self, run_id: str) -> Progress:
        """Look at a run, with fewer requests than a fetch takes."""
