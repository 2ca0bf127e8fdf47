"""The source for an S3 bucket that jobs upload their result files to."""

import asyncio
import itertools
import os
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from storage.errors import UserError
from storage.formats.common.result_file import ResultFile
from storage.sources import file_rules, http
from storage.sources.file_rules import Rules, overwritten_error, split_id, stays_inside
from storage.sources.options import Options
from storage.sources.s3.bucket import Bucket, Entry, Objects
from storage.sources.s3.copies import Copies
from storage.sources.s3.object_names import is_usable, possible_runs
from storage.sources.source import Fetched, SourceRun
from storage.sources.tree import Tree, paths_of, results_in

_SECRET_KEYS = {"access_key", "access_key_id", "secret_key", "secret_access_key", "token"}
_TIE_BREAK_S = 1e-6


class S3Source:
    """A run's id is its object's path and a hash of its ETag.

    A poll goes by names. A fetch copies the object and its neighbours into a folder, where the folder
    source's rules say which run it is.
    """

    def __init__(self, options: Options) -> None:
        for key in options.table.keys() & _SECRET_KEYS:
            raise options.error(
                key,
                "does not belong in a file. Remove it, and set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.",
            )
        options.allow("bucket", "prefix", "url", "region", *file_rules.OPTION_KEYS, *http.OPTION_KEYS)
        self._bucket, self._rules = Bucket(options, os.environ), Rules(options)
        last = PurePosixPath(self._bucket.prefix).name
        # A run can be named after its folder, and so after the root.
        self._root_name = last if is_usable(f"{last}/results.json") else self._bucket.name
        self._written_at: dict[Entry, float] = {}
        self._ties: dict[float, Iterator[int]] = defaultdict(itertools.count)

    async def list_finished(self, limit: int) -> list[SourceRun]:
        return await asyncio.to_thread(self._list, limit)

    async def fetch(self, run_id: str, folder: Path) -> Fetched:
        return await asyncio.to_thread(self._fetch, run_id, folder)

    def _list(self, limit: int) -> list[SourceRun]:
        with self._bucket.open() as objects:
            entries = {one.path: one for one in objects.under("", recursive=True) if is_usable(one.path)}
        # Moving an object gives it a new time. It keeps the old one here, so that it is not announced again.
        gone = {
            (one.name, one.version): at
            for one, at in self._written_at.copy().items()
            if one.path not in entries
        }
        times = {one: gone.get((one.name, one.version)) or self._time_of(one) for one in entries.values()}
        self._written_at = times
        runs = [
            SourceRun(f"{path}@{entries[path].version}", name, times[entries[path]])
            for path, name, companions in possible_runs(entries, self._root_name)
            if self._rules.includes(path) and self._finished([entries[one] for one in (path, *companions)])
        ]
        return sorted(runs, key=lambda run: (run.finished_at, run.id), reverse=True)[:limit]

    def _time_of(self, entry: Entry) -> float:
        """Return when an object was written. No two get the same time.

        S3 has whole seconds, and a run with another's name and time would be taken for a moved one.
        """
        if (known := self._written_at.get(entry)) is not None:
            return known
        # The store's clock can be ahead of ours.
        at = min(entry.modified_at, time.time())
        return self._written_at.setdefault(entry, at + next(self._ties[at]) * _TIE_BREAK_S)

    def _finished(self, entries: list[Entry]) -> bool:
        """Return whether a run's file, which comes first, holds something and all its files are quiet."""
        return bool(entries[0].size) and time.time() - max(map(self._time_of, entries)) >= self._rules.quiet_s

    def _fetch(self, run_id: str, folder: Path) -> Fetched:
        typed, version = split_id(run_id)
        if not stays_inside(typed):
            raise self._rules.refused_error()
        path, root = PurePosixPath(typed).as_posix(), folder / self._root_name
        with self._bucket.open() as objects:
            entries = self._beside(objects, path)
            if version and path in entries and entries[path].version != version:
                raise overwritten_error(path)
            copies = Copies(objects, root)
            copies.add_around(path, entries)
            tree = Tree(root, self._rules)
            result = self._result(tree, path, entries.get(path), listed=bool(version))
            own = [entries[tree.relative(one)] for one in paths_of(result)]
            if not self._finished(own):
                raise self._rules.unfinished_error(own[0].path)
            self._bucket.check_size(sum(entry.size for entry in own))
            for entry in own:
                copies.complete(entry)
        return Fetched(f"{own[0].path}@{own[0].version}", [result])

    def _beside(self, objects: Objects, path: str) -> dict[str, Entry]:
        """Return the objects of the folder that `path` is in, or else of the folder that it is."""
        folder, slash, _ = path.rpartition("/")
        found = objects.under(folder + slash, recursive=False) if is_usable(path) else []
        if not any(one.path == path for one in found):
            found = objects.under(f"{path}/", recursive=False)
        if not (entries := {one.path: one for one in found if is_usable(one.path)}):
            raise self._rules.missing_error(path)
        return entries

    def _result(self, tree: Tree, path: str, entry: Entry | None, *, listed: bool) -> ResultFile:
        try:
            return tree.named(path)
        except UserError:
            if entry and not entry.size:
                raise self._rules.unfinished_error(path) from None
            if not listed:
                raise
        # A poll lists each form of a run, such as k6's points.csv and points.json. One of them is the run.
        file = tree.root / path
        name = ResultFile(file, f"{file.parent.name}/{file.name}").run_name
        namesakes = [one for one in results_in(file.parent) if one.run_name == name]
        if len(namesakes) != 1:
            raise self._rules.missing_error(path)
        return namesakes[0]
