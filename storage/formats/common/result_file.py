"""A result file, and what its name says about it."""

import re
from dataclasses import dataclass
from pathlib import Path

from storage.text import one_line

# Each leaves a run's name. True where such a file in a folder is taken for results.
SUFFIXES = {
    "json": True, "jsonl": True, "ndjson": True, "eval": True, "csv": True, "tsv": True, "xlsx": True,
    "txt": False, "log": False, "jtl": False, "xml": False,
}  # fmt: skip

_SUFFIX = re.compile(rf"(\.({'|'.join(SUFFIXES)}))?(\.gz)?$", re.IGNORECASE)

GENERIC_NAMES = {"results", "result", "output", "points", "simulation", "run_stats", "results_stats"}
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
        stem = stem_of(self.base_name)
        folder = one_line(re.split(r"[/\\]", self.folder[:-1])[-1]).strip(".")
        return folder if folder and stem.lower() in GENERIC_NAMES else stem or "run"

    @property
    def has_generic_name(self) -> bool:
        """Whether nobody chose `run_name`."""
        name = self.run_name
        return not self.name or name.lower() in GENERIC_NAMES or bool(_AUTOMATIC.fullmatch(name))


def is_result_name(name: str) -> bool:
    """Not for hidden files, nor the one that Excel keeps beside an open workbook."""
    suffix = _SUFFIX.search(name)
    wanted = suffix is not None and SUFFIXES.get((suffix[2] or "").lower(), False)
    return wanted and not name.startswith((".", "~$"))


def stem_of(name: str) -> str:
    return one_line(_SUFFIX.sub("", name))
