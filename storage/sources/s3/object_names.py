"""Judges from their names alone which objects may be runs, and which may belong together.

The folder source reads its files to decide. A poll of a bucket may not, so a name in doubt counts as a run,
and fetching it settles the matter.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from storage.formats.common.result_file import ResultFile, is_result_name
from storage.formats.evals import lm_eval
from storage.formats.load.companions import has_load_suffix, role_in, run_key, share_locust_prefix
from storage.sources.file_rules import MAX_DEPTH, is_temporary, named_after, stays_inside

_LONGEST_NAME_BYTES = 255
_CSV = re.compile(r"\.[ct]sv(\.gz)?$", re.IGNORECASE)
_LOAD_RUN = re.compile(r"(^simulation\.log|^points\.(json|csv)|\.jtl|_stats\.csv)(\.gz)?$", re.IGNORECASE)


def is_usable(path: str) -> bool:
    """Return whether a key is a result's, is not temporary, and is safe as a path on disk."""
    *_, name = parts = path.split("/")
    plain = stays_inside(path) and path.isprintable() and "\\" not in path
    return (
        plain
        and all(
            part and len(part.encode()) <= _LONGEST_NAME_BYTES and not is_temporary(part) for part in parts
        )
        and (is_result_name(name) or has_load_suffix(name))
    )


def possible_runs(paths: Iterable[str], root_name: str) -> Iterator[tuple[str, str, list[str]]]:
    """Yield the path, the run's name and the companions' paths of each of these files that may be a run."""
    folders: dict[str, list[str]] = defaultdict(list)
    for path in paths:
        folder, slash, name = path.rpartition("/")
        folders[folder + slash].append(name)
    run_folders: set[Path] = set()
    for folder, names in sorted(folders.items()):
        place = Path(root_name, folder)
        if folder.count("/") > MAX_DEPTH or not run_folders.isdisjoint(place.parents):
            continue
        companions = companions_among(names)
        taken = {one for theirs in companions.values() for one in theirs}
        files = [ResultFile(place / name, f"{place.name}/{name}") for name in names if name not in taken]
        likely = [one for one in files if is_result_name(one.path.name) or _LOAD_RUN.search(one.path.name)]
        if folder and named_after(place, likely):
            run_folders.add(place)
        for file in files:
            yield folder + file.path.name, file.run_name, [folder + one for one in companions[file.path.name]]


def companions_among(names: Sequence[str]) -> dict[str, list[str]]:
    """Return, for each of a folder's files, the others that by their names can only be its companions."""
    parts = defaultdict(list)
    for name in names:
        if role_in(name) and _CSV.search(name) and not _LOAD_RUN.search(name):
            parts[run_key(re.sub(r"(?i)history|failures|exceptions", "", name))].append(name)
    samples = [name for name in names if name.startswith("samples")]
    return {
        name: [
            *lm_eval.companions(name, samples),
            *(part for key in {run_key(name), frozenset()} for part in parts[key] if _goes_with(part, name)),
        ]
        for name in names
    }


def _goes_with(part: str, run: str) -> bool:
    # Beside anything but a load test, a file such as `cpu.csv` may be an evaluation of its own.
    return bool(_LOAD_RUN.search(run)) and (role_in(part) == "cpu" or share_locust_prefix(part, run))
