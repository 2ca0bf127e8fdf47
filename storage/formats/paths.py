"""From a path as typed (a file, a folder, `FILE#2`) to result files."""

import os.path
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType

from storage.errors import NotFoundError
from storage.formats import lm_eval
from storage.text import listing, one_line

# Each leaves a run's name. True where such a file in a folder is taken for results.
SUFFIXES = {
    "json": True, "jsonl": True, "ndjson": True, "eval": True, "csv": True, "tsv": True, "xlsx": True,
    "txt": False, "log": False, "jtl": False, "xml": False,
}  # fmt: skip

_SUFFIX = re.compile(rf"(\.({'|'.join(SUFFIXES)}))?(\.gz)?$", re.IGNORECASE)
_CPU = re.compile("cpu|perfmon", re.IGNORECASE)
_SAYS_NOTHING = {"results", "result", "output", "points", "simulation", "run_stats", "results_stats"}
# As tools and export buttons name their files.
_AUTOMATIC = re.compile(
    r"(\.?latest_test_run|test_run|report|export|data|batch)([ _-]*\(?\d[\d_-]*\)?)?"
    r"|(.*_)?\d{4}-\d\d-\d\dT\d\d-\d\d.*|\d{12}[A-Z0-9]{8}_.*"
)


@dataclass(frozen=True)
class ResultFile:
    path: Path
    name: str | None
    """What its owner calls it; an upload's `path` is a temporary one."""
    pick: str | None = None
    """A run's number, from 1, or its variant."""
    companions: tuple["ResultFile", ...] = ()
    """Other files of the same run."""
    mapping: tuple[tuple[str, str], ...] = ()
    """The user's corrections of a table's guessed columns, from `read_mapping`."""

    @property
    def base_name(self) -> str:
        return re.split(r"[/\\]", self.name or "")[-1]

    @property
    def folder(self) -> str:
        """What stands before `base_name`."""
        return (self.name or "").removesuffix(self.base_name)

    @property
    def run_name(self) -> str:
        stem = _stem(self.base_name)
        folder = one_line(re.split(r"[/\\]", self.folder[:-1])[-1]).strip(".")
        return folder if folder and stem.lower() in _SAYS_NOTHING else stem or "run"

    @property
    def says_nothing(self) -> bool:
        """Whether nobody chose `run_name`."""
        name = self.run_name
        return not self.name or name.lower() in _SAYS_NOTHING or bool(_AUTOMATIC.fullmatch(name))


def is_result_name(name: str) -> bool:
    """Not for hidden files, nor the one that Excel keeps beside an open workbook."""
    suffix = _SUFFIX.search(name)
    wanted = suffix is not None and SUFFIXES.get((suffix[2] or "").lower(), False)
    return wanted and not name.startswith((".", "~$"))


def find_files(typed: str) -> list[ResultFile] | None:
    """None if there is no such path. A folder stands for its result files, in the order of their names."""
    name, pick = typed, None
    if not _exists(name):
        name, _, pick = typed.rpartition("#")
        if not _exists(name):
            return None
    path = Path(name)
    if not path.is_dir():
        return [_local(path, pick, _names_in(path.parent))]
    names = _names_in(path)
    load = _load_readers()
    load_runs = load.runs_among([path / n for n in names])
    results = [
        n for n in names if path / n in load_runs or (is_result_name(n) and not load.recognises(path / n))
    ]
    files = _without_companions([_local(path / n, pick, names) for n in results])
    # Beside a load test's results lie its input data and its reports.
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


def grouped(files: list[ResultFile]) -> list[ResultFile]:
    """Files that arrived together, with each companion moved into the file that it belongs to."""
    mains = []
    for index, file in enumerate(files):
        # Where two have one name, the first that follows the file is its own.
        others = [other for other in files[index + 1 :] + files[:index] if other.folder == file.folder]
        siblings = {other.base_name: other for other in reversed(others)}
        names = _companion_names(file.path, file.base_name, sorted(siblings))
        mains.append(replace(file, companions=file.companions or tuple(siblings[name] for name in names)))
    return _without_companions(mains)


def with_cpu(files: list[ResultFile], cpu: Path) -> list[ResultFile]:
    """In place of any CPU file that was found by its name."""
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
    """A file called cpu.csv or summary.json belongs to a load test, but beside evaluations it is a run."""
    load = _load_readers()
    of_load = load.companions_of(name, siblings)
    return sorted(
        set(of_load if of_load and load.is_run(path) else lm_eval.companions(name, siblings)) - {name}
    )


def _load_readers() -> ModuleType:
    # They import this module.
    from storage.formats.load import files

    return files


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


def _stem(name: str) -> str:
    return one_line(_SUFFIX.sub("", name))


def _exists(name: str) -> bool:
    # Unlike Path.exists, this is false for "" and for a run's name that is too long to be a path.
    return os.path.exists(name)  # noqa: PTH110


def _local(path: Path, pick: str | None, siblings: list[str]) -> ResultFile:
    folder = f"{path.parent.resolve().name}/" if _stem(path.name).lower() in _SAYS_NOTHING else ""
    companions = tuple(
        ResultFile(path.with_name(name), one_line(folder + name))
        for name in _companion_names(path, path.name, siblings)
    )
    return ResultFile(path, one_line(folder + path.name), pick, companions)
