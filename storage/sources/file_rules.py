"""The rules that the folder and S3 sources share: which paths count, and how a run is identified."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from storage.errors import NotFoundError, UserError
from storage.formats.common.result_file import ResultFile
from storage.sources.options import Options
from storage.sources.source import NotFinishedError
from storage.text import one_line, shorten

OPTION_KEYS = ("include", "quiet_seconds")
"""The keys of a source's table that `Rules` reads."""
MAX_DEPTH = 4
VERSION_DIGITS = 16

_VERSIONED = re.compile(rf"(.+)@([0-9a-f]{{{VERSION_DIGITS}}})", re.DOTALL)
_ESCAPES_ROOT = re.compile(r"^[/\\]|^[a-z]:[/\\]|://|(^|[/\\])\.\.([/\\]|$)|[\0\ud800-\udfff]", re.IGNORECASE)
# This matches hidden files, Office's locks, unfinished downloads and copies, and tempfile's names.
_TEMPORARY = re.compile(
    r"^[.~]|~$|\.(tmp|temp|part|partial|crdownload|download|inprogress)(\.|$)|^(?-i:tmp[a-z0-9_]{8})(\.|$)"
    r"|^(_temporary|__MACOSX)$",
    re.IGNORECASE,
)


class Rules:
    """One source's settings, and its errors. Paths are relative to the source's root."""

    def __init__(self, options: Options) -> None:
        self.source = options.name
        self._include = options.texts("include", ["*"])
        self.quiet_s = options.number("quiet_seconds", 60, most=86_400)

    def includes(self, path: str) -> bool:
        names = (path, path.rpartition("/")[2])
        return any(fnmatchcase(name, pattern) for pattern in self._include for name in names)

    def refused_error(self) -> UserError:
        # The id is not quoted: a URL can hold a password.
        return UserError(
            "bad_run_id",
            f"A run of the source {self.source} is named by a relative path that stays inside its folder, "
            "such as nightly/results.json. This id is not one.",
        )

    def missing_error(self, path: str) -> NotFoundError:
        return NotFoundError(
            "unknown_run",
            f"The source {self.source} has no result file at “{shorten(path, 120)}”. "
            "Give its path from the source's folder.",
        )

    def unfinished_error(self, path: str) -> NotFinishedError:
        return NotFinishedError(
            "not_finished",
            f"{shorten(path, 120)} is still being written. It counts as finished once it holds "
            f"something and has not changed for {self.quiet_s:g} s.",
        )


def overwritten_error(path: str) -> NotFoundError:
    return NotFoundError(
        "unknown_run",
        f"{shorten(path, 120)} has been overwritten, and that run is gone. Give each run a file of its own.",
    )


def split_id(run_id: str) -> tuple[str, str | None]:
    """Return an id's path, and the version of the file if it names one."""
    versioned = _VERSIONED.fullmatch(run_id)
    return (versioned[1], versioned[2]) if versioned else (run_id, None)


def stays_inside(path: str) -> bool:
    return bool(path.strip()) and not _ESCAPES_ROOT.search(path)


def is_temporary(name: str) -> bool:
    return bool(_TEMPORARY.search(name))


def named_after(folder: Path, found: Sequence[ResultFile]) -> list[ResultFile]:
    """Return the results named after their folder, as `results.json` is. Such a folder is a run folder."""
    name = one_line(folder.name)
    return [one for one in found if one.run_name == name and not one.path.name.startswith(f"{name}.")]
