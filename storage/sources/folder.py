"""The source for a folder that jobs write their result files to."""

import asyncio
import hashlib
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, TypeVar

from storage.errors import UnusableError
from storage.formats.common.result_file import ResultFile
from storage.sources.file_rules import OPTION_KEYS, VERSION_DIGITS, Rules, overwritten_error, split_id
from storage.sources.options import Options
from storage.sources.source import Fetched, SourceDownError, SourceRun
from storage.sources.tree import Tree, paths_of, results_in
from storage.text import shorten

_T = TypeVar("_T")


class _Stamp(NamedTuple):
    """The file attributes that change when a file is written to."""

    size: int
    modified_ns: int
    changed_ns: int

    @classmethod
    def of(cls, path: Path) -> "_Stamp":
        status = path.stat()
        return cls(status.st_size, status.st_mtime_ns, status.st_ctime_ns)


class _Observation(NamedTuple):
    stamp: _Stamp
    written_at: float
    digest: str | None = None


class FolderSource:
    """A run's id is its file's relative path and content hash, so touching a file does not make a new run.

    Companions must also have stopped changing, but are not part of the id, because one CPU file can serve
    many old runs.
    """

    def __init__(self, options: Options) -> None:
        options.allow("path", *OPTION_KEYS)
        self._options = options
        self._root = options.path("path")
        self._rules = Rules(options)
        self._seen: dict[Path, _Observation] = {}

    async def list_finished(self, limit: int) -> list[SourceRun]:
        return await self._in_thread(lambda tree: self._list(tree, limit))

    async def fetch(self, run_id: str, folder: Path) -> Fetched:
        return await self._in_thread(lambda tree: self._fetch(tree, run_id, folder))

    async def _in_thread(self, work: Callable[[Tree], _T]) -> _T:
        try:
            return await asyncio.to_thread(lambda: work(Tree(self._root, self._rules)))
        except OSError as error:
            raise SourceDownError(
                "source_down",
                f"The source {self._options.name} cannot be read ({error.strerror}). "
                f"Check that {self._options.key('path')} is a folder that is mounted and readable.",
            ) from None

    def _list(self, tree: Tree, limit: int) -> list[SourceRun]:
        results = list(tree.results())
        for gone in self._seen.copy().keys() - {path for result in results for path in paths_of(result)}:
            self._seen.pop(gone, None)
        finished = [(seen[0], result) for result in results if (seen := self._if_quiet(result))]
        finished.sort(key=lambda pair: (pair[0].written_at, pair[1].path), reverse=True)
        runs: list[SourceRun] = []
        for observation, result in finished:
            if len(runs) >= limit:
                break
            if run_id := self._id(tree, result.path, observation):
                runs.append(SourceRun(run_id, result.run_name, observation.written_at))
        return runs

    def _id(self, tree: Tree, path: Path, observation: _Observation) -> str | None:
        """Return the run's id, or None if the file has changed since it was observed."""
        if observation.digest is None:
            try:
                observation = observation._replace(digest=_digest(path))
                if _Stamp.of(path) != observation.stamp:
                    return None
            except FileNotFoundError:
                return None
            except PermissionError:
                # The file is listed anyway, so that fetching it reports the problem.
                return tree.relative(path)
            self._seen[path] = observation
        return f"{tree.relative(path)}@{observation.digest}"

    def _fetch(self, tree: Tree, run_id: str, folder: Path) -> Fetched:
        """Return copies of the files, because the next job may overwrite them before they are read."""
        path, version = split_id(run_id)
        result = tree.named(path)
        relative = tree.relative(result.path)
        before = self._stamps_if_quiet(result)
        copy = _copied(tree, result, folder) if before else None
        if not copy or self._stamps_if_quiet(result) != before:
            raise self._rules.unfinished_error(relative)
        digest = _digest(copy)
        if version and version != digest:
            raise overwritten_error(relative)
        files = [one for one in results_in(copy.parent) if one.path == copy]
        return Fetched(f"{relative}@{digest}", files or [ResultFile(copy, result.name)])

    def _stamps_if_quiet(self, result: ResultFile) -> list[_Stamp]:
        return [observation.stamp for observation in self._if_quiet(result) or ()]

    def _if_quiet(self, result: ResultFile) -> list[_Observation] | None:
        try:
            observations = [self._observe(path) for path in paths_of(result)]
        except FileNotFoundError:
            return None
        quiet = time.time() - max(one.written_at for one in observations) >= self._rules.quiet_s
        # `job > results.json` leaves the file empty for as long as the job runs.
        return observations if quiet and observations[0].stamp.size else None

    def _observe(self, path: Path) -> _Observation:
        stamp, observation = _Stamp.of(path), self._seen.get(path)
        if observation is None or observation.stamp != stamp:
            # A file server's clock can be ahead of ours.
            observation = self._seen[path] = _Observation(stamp, min(stamp.modified_ns / 1e9, time.time()))
        return observation


def _copied(tree: Tree, result: ResultFile, folder: Path) -> Path:
    # The root's name is kept, since a run can be named after it.
    root = folder / tree.root.name
    for path in paths_of(result):
        copy = root / tree.relative(path)
        copy.parent.mkdir(parents=True, exist_ok=True)
        try:
            shutil.copyfile(path, copy)
        except PermissionError:
            name = shorten(tree.relative(path), 120)
            raise UnusableError("unreadable", f"{name} may not be read. Give the service access.") from None
    return root / tree.relative(result.path)


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:VERSION_DIGITS]
