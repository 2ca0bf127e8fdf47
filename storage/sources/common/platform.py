"""The base of a source that reads experiments from a platform which does not say when they end."""

import asyncio
import re
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from storage.errors import NotFoundError, UserError
from storage.formats.common.result_file import ResultFile
from storage.model.labels import MAX_NAME, Labels
from storage.sources.common import records
from storage.sources.common.records import Record
from storage.sources.common.scoring import SCORING_KEYS, Scoring
from storage.sources.common.server import PlatformServer
from storage.sources.common.watched import WATCH_KEYS, Progress, WatchedSource
from storage.sources.http import OPTION_KEYS, Client
from storage.sources.options import Options
from storage.sources.source import Fetched, NotFinishedError, SourceRun
from storage.text import short_hash, shorten

_Experiment = TypeVar("_Experiment")
_T = TypeVar("_T")
UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class Download(NamedTuple):
    labels: Labels
    items: list[Record]
    """The items that have ended, in an order that is the same each time. `checks` is a list of `Result`."""
    whole: bool
    """False if the platform shows that there are more to come."""


class PlatformSource(WatchedSource, Generic[_Experiment]):
    """A subclass reads its platform's API. `_Experiment` is its own record of an experiment."""

    server_type: ClassVar[type[PlatformServer]]
    scope_key: ClassVar[str]
    """The key that names the datasets or projects to read. Without it, all are read."""
    always_higher: ClassVar[bool] = False
    """Whether the platform itself takes a higher score for a better one."""
    id_pattern: ClassVar[re.Pattern[str]]

    def __init__(self, options: Options) -> None:
        self.options, self.server = options, self.server_type(options)
        options.allow("url", self.scope_key, *SCORING_KEYS, *WATCH_KEYS, *OPTION_KEYS)
        super().__init__(options)
        self.scope = options.texts(self.scope_key, [])
        self.scoring = Scoring(options, always_higher=self.always_higher)

    @abstractmethod
    async def newest(self, client: Client, limit: int) -> list[SourceRun]:
        """Return at least the newest `limit` experiments, in any order."""

    @abstractmethod
    async def find(self, client: Client, run_id: str) -> tuple[SourceRun, _Experiment] | None:
        """Return an experiment, unless it does not exist or is outside `scope`."""

    @abstractmethod
    async def activity(self, client: Client, experiment: _Experiment) -> tuple[list[Any], float]:
        """Return values that change with the items and scores, none if it is empty, and its latest time."""

    @abstractmethod
    async def download(self, client: Client, run: SourceRun, experiment: _Experiment) -> Download: ...

    async def list_finished(self, limit: int) -> list[SourceRun]:
        if limit < 1:
            return []
        async with self.server.connect() as client:
            # An experiment that is added between two pages can push another onto both.
            runs = {run.id: run for run in await self.newest(client, limit)}
        return sorted(runs.values(), key=lambda run: -run.finished_at)[:limit]

    async def progress(self, run_id: str) -> Progress:
        async with self.server.connect() as client:
            run, experiment = await self._require(client, run_id)
            parts, moved_at = await self.activity(client, experiment)
        mark = await asyncio.to_thread(short_hash, parts, 16) if parts else ""
        return Progress(run, mark, max(moved_at, run.finished_at), client.requests)

    async def fetch(self, run_id: str, folder: Path) -> Fetched:
        async with self.server.connect() as client:
            run, experiment = await self._require(client, run_id)
            labels, items, whole = await self.download(client, run, experiment)
        if not items:
            raise NotFinishedError(
                "run_not_finished",
                f"The {self.server.platform} experiment {shorten(run.name, 60)} has no results yet.",
            )
        labels, path = {**labels, "status": "completed" if whole else "stopped"}, folder / "experiment.jsonl"
        warnings = await asyncio.to_thread(self.scoring.apply, items)
        await asyncio.to_thread(records.start_file, path, labels)
        self.server.check_size(await asyncio.to_thread(records.append, path, items))
        return Fetched(run.id, [ResultFile(path, path.name, warnings=warnings)], labels)

    def in_scope(self, name: str | None) -> bool:
        return not self.scope or name in self.scope

    def chosen(self, names: Mapping[str, str]) -> dict[str, str]:
        """Return those to read of the platform's datasets or projects, as names by id."""
        noun = self.scope_key.removesuffix("s")
        if missing := [name for name in self.scope if name not in names.values()]:
            raise NotFoundError(
                f"unknown_{noun}",
                f"{self.server.url} has no {noun} “{shorten(missing[0], 80)}”. "
                f"Create it, or correct {self.options.key(self.scope_key)}.",
            )
        return {key: name for key, name in names.items() if self.in_scope(name)}

    async def _require(self, client: Client, run_id: str) -> tuple[SourceRun, _Experiment]:
        # The id goes into an address or a filter, so it must be validated first.
        if not self.id_pattern.fullmatch(run_id := run_id.strip()):
            raise UserError(
                "bad_run_id",
                f"A run of the source {self.options.name} is named by the id of its {self.server.platform} "
                "experiment. This is not such an id.",
            )
        if found := await self.find(client, run_id):
            return found
        raise NotFoundError(
            "unknown_run",
            f"The source {self.options.name} has no experiment {shorten(run_id, 60)}. "
            f"Check the id, and {self.options.key(self.scope_key)}.",
        )


def listed(run_id: str, name: str | None, at: float, project: str, dataset: str | None) -> SourceRun:
    name, project = shorten((name or "").strip() or run_id, MAX_NAME), shorten(project, MAX_NAME)
    return SourceRun(run_id, name, at, project, dataset and shorten(dataset, MAX_NAME))


def names_of(run: SourceRun) -> dict[str, str | None]:
    return {"name": run.name, "project": run.project, "dataset": run.dataset}


def batches(values: Sequence[_T], size: int = 50) -> Iterator[Sequence[_T]]:
    """Split ids into as many as fit in an address."""
    return (values[start : start + size] for start in range(0, len(values), size))
