"""Finds the result files under one folder, never leaving it. All functions here do blocking I/O."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from storage.errors import NotFoundError, UserError
from storage.formats.common.result_file import ResultFile
from storage.formats.find import find_files
from storage.text import listing, one_line, shorten

MAX_DEPTH = 4
_ESCAPES_ROOT = re.compile(r"^[/\\]|^[a-z]:[/\\]|://|(^|[/\\])\.\.([/\\]|$)|[\0\ud800-\udfff]", re.IGNORECASE)
# This matches hidden files, Office's locks, unfinished downloads and copies, and tempfile's names.
_TEMPORARY = re.compile(
    r"^[.~]|~$|\.(tmp|temp|part|partial|crdownload|download|inprogress)(\.|$)|^(?-i:tmp[a-z0-9_]{8})(\.|$)"
    r"|^(_temporary|__MACOSX)$",
    re.IGNORECASE,
)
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
    def __init__(self, source: str, root: Path, include: Sequence[str]) -> None:
        self.source, self.include = source, include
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
            if depth < MAX_DEPTH and not (depth and _named_after(folder, found)):
                with suppress(PermissionError, FileNotFoundError):
                    waiting += [(one, depth + 1) for one in folder.iterdir() if _plain(one) and one.is_dir()]

    def named(self, typed: str) -> ResultFile:
        """Find a result by the relative path of its file, of a companion or of its run folder."""
        if not typed.strip() or _ESCAPES_ROOT.search(typed):
            raise self._refused()
        path = Path(os.path.realpath(self.root / typed))
        if not path.is_relative_to(self.root):
            raise self._refused()
        found = []
        if not any(map(_TEMPORARY.search, path.relative_to(self.root).parts)):
            if os.path.isdir(path):  # noqa: PTH112 (unlike Path.is_dir, it takes a name that is too long)
                found = list(filter(self._included, self._results_in(path)))
                found = _named_after(path, found) or found
            else:
                beside = filter(self._included, self._results_in(path.parent))
                found = [result for result in beside if path in paths_of(result)]
        if not found:
            raise NotFoundError(
                "unknown_run",
                f"The source {self.source} has no result file at “{shorten(typed, 120)}”. "
                "Give its path from the source's folder.",
            )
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
        names = (self.relative(result.path), result.path.name)
        return any(fnmatchcase(name, pattern) for pattern in self.include for name in names)

    def _refused(self) -> UserError:
        # The id is not quoted: a URL can hold a password.
        return UserError(
            "bad_run_id",
            f"A run of the source {self.source} is named by a relative path that stays inside its folder, "
            "such as nightly/results.json. This id is not one.",
        )


def _plain(path: Path) -> bool:
    return not (_TEMPORARY.search(path.name) or _NOT_UNICODE.search(path.name) or path.is_symlink())


def _named_after(folder: Path, found: list[ResultFile]) -> list[ResultFile]:
    """Return the results named after their folder, as `results.json` is. Such a folder is a run folder."""
    name = one_line(folder.name)
    return [one for one in found if one.run_name == name and not one.path.name.startswith(f"{name}.")]
