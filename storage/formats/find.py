"""Resolves a path as the user typed it (a file, a folder or `FILE#2`) to result files."""

import os.path
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from storage.errors import NotFoundError
from storage.formats.common.result_file import GENERIC_NAMES, SUFFIXES, ResultFile, is_result_name, stem_of
from storage.formats.evals import lm_eval
from storage.formats.load import files as load
from storage.text import listing, one_line

_CPU = re.compile("cpu|perfmon", re.IGNORECASE)


def find_files(typed: str) -> list[ResultFile] | None:
    """Return the file, or a folder's result files sorted by name. Return None if the path does not exist."""
    name, pick = typed, None
    if not _exists(name):
        name, _, pick = typed.rpartition("#")
        if not _exists(name):
            return None
    path = Path(name)
    if not path.is_dir():
        return [_local(path, pick, _names_in(path.parent))]
    names = _names_in(path)
    load_runs = load.runs_among([path / n for n in names])
    results = [
        n for n in names if path / n in load_runs or (is_result_name(n) and not load.recognises(path / n))
    ]
    files = _without_companions([_local(path / n, pick, names) for n in results])
    # The other files next to a load test's results are its input data and its reports.
    files = [file for file in files if file.path in load_runs] or files
    if not files:
        kinds = listing([f".{suffix}" for suffix, wanted in SUFFIXES.items() if wanted], len(SUFFIXES))
        raise NotFoundError(
            "no_file",
            f"The folder {name} holds no result file (looked for {kinds}, and load tests' logs). Name "
            "the file itself.",
        )
    return files


def require_files(typed: list[str]) -> list[ResultFile]:
    files = []
    for name in typed:
        found = find_files(name)
        if found is None:
            raise NotFoundError("no_file", f"There is no file or folder at {name}. Check the path.")
        files += found
    return _without_companions(files)


def group_companions(files: list[ResultFile]) -> list[ResultFile]:
    """Group files that arrived together, attaching each companion to the file that it belongs to."""
    mains = []
    for index, file in enumerate(files):
        # If two companions have the same name, the first one after the file belongs to it.
        others = [other for other in files[index + 1 :] + files[:index] if other.folder == file.folder]
        siblings = {other.base_name: other for other in reversed(others)}
        names = _companion_names(file.path, file.base_name, sorted(siblings))
        mains.append(replace(file, companions=file.companions or tuple(siblings[name] for name in names)))
    return _without_companions(mains)


def with_cpu(files: list[ResultFile], cpu: Path) -> list[ResultFile]:
    """Attach this CPU file to each file, replacing any CPU file that was found by name."""
    if not cpu.is_file():
        raise NotFoundError("no_file", f"There is no file at {cpu}. Check --cpu.")
    named = ResultFile(cpu, one_line(cpu.name))
    return [
        replace(
            file,
            companions=(
                *(c for c in file.companions if not _CPU.search(c.base_name) and c.path != cpu),
                named,
            ),
        )
        for file in files
        if file.path != cpu
    ]


def _companion_names(path: Path, name: str, siblings: Sequence[str]) -> list[str]:
    """Return the names of a file's companions.

    A cpu.csv or summary.json is a companion of a load test, but next to evaluations it is a run.
    """
    of_load = load.companions_of(name, siblings)
    return sorted(
        set(of_load if of_load and load.is_run(path) else lm_eval.companions(name, siblings)) - {name}
    )


def _without_companions(files: list[ResultFile]) -> list[ResultFile]:
    taken = {companion.path for file in files for companion in file.companions}
    return [file for file in files if file.path not in taken]


def _names_in(folder: Path) -> list[str]:
    try:
        with os.scandir(folder) as entries:
            return sorted(entry.name for entry in entries if entry.is_file())
    except OSError:
        # A file can be readable in a folder that cannot be listed.
        return []


def _exists(name: str) -> bool:
    # Unlike Path.exists, this is false for "" and for a run's name that is too long to be a path.
    return os.path.exists(name)  # noqa: PTH110


def _local(path: Path, pick: str | None, siblings: list[str]) -> ResultFile:
    folder = f"{path.parent.resolve().name}/" if stem_of(path.name).lower() in GENERIC_NAMES else ""
    companions = tuple(
        ResultFile(path.with_name(name), one_line(folder + name))
        for name in _companion_names(path, path.name, siblings)
    )
    return ResultFile(path, one_line(folder + path.name), pick, companions)
