"""A result file, and what can be inferred from its name."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from storage.model.runs import Notice, Reading
from storage.text import one_line

# These suffixes are removed from run names. True means that such a file in a folder counts as results.
SUFFIXES = {
    "json": True, "jsonl": True, "ndjson": True, "eval": True, "csv": True, "tsv": True, "xlsx": True,
    "txt": False, "log": False, "jtl": False, "xml": False,
}  # fmt: skip

_SUFFIX = re.compile(rf"(\.({'|'.join(SUFFIXES)}))?(\.gz)?$", re.IGNORECASE)

GENERIC_NAMES = {"results", "result", "output", "points", "simulation", "run_stats", "results_stats"}
# This matches the names that tools and export buttons generate.
_AUTOMATIC = re.compile(
    r"(\.?latest_test_run|test_run|report|export|data|batch)([ _-]*\(?\d[\d_-]*\)?)?"
    r"|(.*_)?\d{4}-\d\d-\d\dT\d\d-\d\d.*|\d{12}[A-Z0-9]{8}_.*"
)


@dataclass(frozen=True)
class Shared:
    """What a table takes from the tables that it is compared with."""

    reading: Reading = field(default=(), hash=False)
    tentative: bool = False
    """Whether the table will be read again if it leaves a unit open, which is then not refused."""


@dataclass(frozen=True)
class ResultFile:
    path: Path
    name: str | None
    """The name that the user knows the file by. An upload's `path` is only temporary."""
    pick: str | None = None
    """The run to select from the file: its number, counted from 1, or its variant."""
    companions: tuple["ResultFile", ...] = ()
    """The other files that belong to the same run."""
    mapping: tuple[tuple[str, str], ...] = ()
    """The user's corrections of a table's guessed columns, from `read_mapping`."""
    shared: Shared = Shared()
    warnings: tuple[Notice, ...] = ()
    """What a source had to assume when it wrote the file."""

    @property
    def base_name(self) -> str:
        return re.split(r"[/\\]", self.name or "")[-1]

    @property
    def folder(self) -> str:
        """The part of the name before `base_name`."""
        return (self.name or "").removesuffix(self.base_name)

    @property
    def run_name(self) -> str:
        stem = stem_of(self.base_name)
        folder = one_line(re.split(r"[/\\]", self.folder[:-1])[-1]).strip(".")
        return folder if folder and stem.lower() in GENERIC_NAMES else stem or "run"

    @property
    def has_generic_name(self) -> bool:
        """Whether `run_name` is a default or generated name, rather than one that a person chose."""
        name = self.run_name
        return not self.name or name.lower() in GENERIC_NAMES or bool(_AUTOMATIC.fullmatch(name))


def is_result_name(name: str) -> bool:
    """Return whether the name has a result suffix. Hidden files and Excel's lock files do not count."""
    suffix = _SUFFIX.search(name)
    wanted = suffix is not None and SUFFIXES.get((suffix[2] or "").lower(), False)
    return wanted and not name.startswith((".", "~$"))


def stem_of(name: str) -> str:
    return one_line(_SUFFIX.sub("", name))
