"""Finds the result files under one folder, never leaving it. All functions here do blocking I/O."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from storage.errors import UserError
from storage.formats.common.result_file import ResultFile
from storage.formats.find import find_files
from storage.sources.file_rules import MAX_DEPTH, Rules, is_temporary, named_after, stays_inside
from storage.text import listing, shorten

_NOT_UNICODE = re.compile("[\ud800-\udfff]")


def paths_of(result: ResultFile) -> list[Path]:
    """Return the path of the file, then those of its companions."""
    return [result.path, *(one.path for one in result.companions)]


def results_in(folder: Path) -> list[ResultFile]:
    try:
        return find_files(str(folder)) or []
    except (UserError, PermissionError, FileNotFoundError):
        return []


class Tree:
    def __init__(self, root: Path, rules: Rules) -> None:
        self.rules = rules
        self.root = root.resolve(strict=True)
        # A root that cannot be listed is an error, whereas such a subfolder is skipped.
        os.scandir(self.root).close()

    def relative(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def results(self) -> Iterator[ResultFile]:
        """Yield all result files.

        Symbolic links are skipped, because their targets are either outside the root or found under their own
        names.
        """
        waiting = [(self.root, 0)]
        while waiting:
            folder, depth = waiting.pop()
            found = self._results_in(folder)
            yield from filter(self._included, found)
            # Below a run folder there are only reports and attachments.
            if depth < MAX_DEPTH and not (depth and named_after(folder, found)):
                with suppress(PermissionError, FileNotFoundError):
                    waiting += [(one, depth + 1) for one in folder.iterdir() if _plain(one) and one.is_dir()]

    def named(self, typed: str) -> ResultFile:
        """Find a result by the relative path of its file, of a companion or of its run folder."""
        if not stays_inside(typed):
            raise self.rules.refused_error()
        path = Path(os.path.realpath(self.root / typed))
        if not path.is_relative_to(self.root):
            raise self.rules.refused_error()
        found = []
        if not any(map(is_temporary, path.relative_to(self.root).parts)):
            if os.path.isdir(path):  # noqa: PTH112 (unlike Path.is_dir, it takes a name that is too long)
                found = list(filter(self._included, self._results_in(path)))
                found = named_after(path, found) or found
            else:
                beside = filter(self._included, self._results_in(path.parent))
                found = [result for result in beside if path in paths_of(result)]
        if not found:
            raise self.rules.missing_error(typed)
        if len(found) > 1:
            choices = listing([shorten(self.relative(result.path), 80) for result in found])
            raise UserError("ambiguous_run", f"“{shorten(typed, 120)}” could be {choices}. Name one of them.")
        return found[0]

    def _results_in(self, folder: Path) -> list[ResultFile]:
        if not os.path.isdir(folder):  # noqa: PTH112
            return []
        return [
            result
            for result in results_in(folder)
            if _plain(result.path)
            and all(Path(os.path.realpath(path)).is_relative_to(self.root) for path in paths_of(result))
        ]

    def _included(self, result: ResultFile) -> bool:
        return self.rules.includes(self.relative(result.path))


def _plain(path: Path) -> bool:
    return not (is_temporary(path.name) or _NOT_UNICODE.search(path.name) or path.is_symlink())
