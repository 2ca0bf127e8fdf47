"""From a path as typed (a file, a folder, `FILE#2`) to result files."""

import os.path
import re
from dataclasses import dataclass
from pathlib import Path

from storage.errors import NotFoundError
from storage.text import one_line

_SUFFIX = re.compile(r"(\.(json|jsonl|ndjson|txt|log))?(\.gz)?$", re.IGNORECASE)
_RESULT_NAME = re.compile(r"[^.].*\.(json|jsonl|ndjson)(\.gz)?", re.IGNORECASE)
_SAYS_NOTHING = {"results", "result", "output", "points", "simulation"}


@dataclass(frozen=True)
class ResultFile:
    path: Path
    name: str | None
    """What its owner calls it; an upload's `path` is a temporary one."""
    pick: str | None = None
    """A run's number, from 1, or its variant."""

    @property
    def run_name(self) -> str:
        *folders, file = re.split(r"[/\\]", self.name or "")
        stem = one_line(_SUFFIX.sub("", file))
        folder = one_line(folders[-1]).strip(".") if folders else ""
        return folder if folder and stem.lower() in _SAYS_NOTHING else stem or "run"


def find_files(typed: str) -> list[ResultFile] | None:
    """None if there is no such path. A folder stands for its JSON files, in the order of their names."""
    name, pick = typed, None
    if not _exists(name):
        name, _, pick = typed.rpartition("#")
        if not _exists(name):
            return None
    path = Path(name)
    if not path.is_dir():
        return [_local(path, pick)]
    files = sorted(p for p in path.iterdir() if _RESULT_NAME.fullmatch(p.name) and p.is_file())
    if not files:
        raise NotFoundError(
            "no_file", f"The folder {name} holds no .json or .jsonl file. Name the file itself."
        )
    return [_local(file, pick) for file in files]


def require_files(typed: list[str]) -> list[ResultFile]:
    files = []
    for name in typed:
        found = find_files(name)
        if found is None:
            raise NotFoundError("no_file", f"There is no file or folder at {name}. Check the path.")
        files += found
    return files


def _exists(name: str) -> bool:
    # Unlike Path.exists, this is false for "" and for a run's name that is too long to be a path.
    return os.path.exists(name)  # noqa: PTH110


def _local(path: Path, pick: str | None) -> ResultFile:
    name = path.name
    if _SUFFIX.sub("", name).lower() in _SAYS_NOTHING:
        name = f"{path.parent.resolve().name}/{name}"
    return ResultFile(path, one_line(name), pick)
