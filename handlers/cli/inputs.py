"""Resolves command-line names to runs. A name is a path if that exists, and otherwise a stored run."""

import asyncio
import shlex
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from bot.runs import read_files, together
from bot.runs.eligibility import check_count, check_sides, repeated_error
from bot.runs.read_files import Loaded, LoadedSides
from handlers.cli.file_options import FileOptions
from handlers.cli.parallel import read_in_parallel, read_sequentially
from handlers.startup.settings import Settings
from storage.errors import NotFoundError, UserError
from storage.formats.common.result_file import ResultFile
from storage.formats.find import find_files, stray_pairer
from storage.model.runs import Run
from storage.text import preview


def runs_to_show(settings: Settings, typed: Sequence[str], options: FileOptions) -> list[Run]:
    paths = [find_files(name) for name in typed]
    paired = stray_pairer([file for files in paths for file in files or ()])
    paths = [files and list(map(paired, files)) for files in paths]
    companions = _companions(files for files in paths if files)
    stored: list[Run] = []
    if names := [name for name, files in zip(typed, paths, strict=True) if files is None]:
        from handlers.cli.stored import find_stored

        stored = asyncio.run(find_stored(settings, names))
    reader = _Reader(settings, options, with_text=False)
    reader.preload([file for files in paths for file in files or () if file.path not in companions])
    return [
        run
        for files in paths
        for run in ([one.run for one in reader.read(files, companions)] if files else [stored.pop(0)])
    ]


def sides_to_compare(
    settings: Settings, typed: Sequence[str], options: FileOptions, *, with_text: bool, as_gate: bool = False
) -> LoadedSides:
    paths = [_paths(name) for name in typed]
    paired = stray_pairer([file for parts in paths for files in parts or () for file in files])
    paths = [parts and [list(map(paired, files)) for files in parts] for parts in paths]
    stored = LoadedSides([], [])
    if names := [name for name, parts in zip(typed, paths, strict=True) if parts is None]:
        from handlers.cli.stored import load_stored

        all_stored = len(names) == len(typed)
        stored = asyncio.run(
            load_stored(settings, names, all_stored=all_stored, with_text=with_text, as_gate=as_gate)
        )
        if all_stored:
            return stored

    companions = _companions(files for parts in paths for files in parts or ())
    kept = next((one.run for side in stored.sides for one in side if one.run.is_table), None)
    reader, sides = _Reader(settings, options, with_text=with_text, stored=kept), []
    groups = [(files, companions if len(parts) == 1 else ()) for parts in paths if parts for files in parts]
    reader.preload([f for files, skipped in groups for f in files if f.path not in skipped], _import_analysis)
    for parts in paths:
        if parts is None:
            sides.append(stored.sides.pop(0))
        elif len(parts) == 1:
            sides += [[one] for one in reader.read(parts[0], companions)]
        else:
            sides.append([reader.read_one(files) for files in parts])
    if reader.repeated:
        raise repeated_error(reader.repeated[0])
    check_count(len(sides), f" FILE#2 picks one run of a file.{_split_by([side[0].run for side in sides])}")
    check_sides([[one.run for one in side] for side in sides])
    return LoadedSides(sides, [])


def _paths(name: str) -> list[list[ResultFile]] | None:
    """Return the files of one path, or of several paths joined by + for pooling.

    Return None for a stored run.
    """
    if files := find_files(name):
        return [files]
    parts = {part: find_files(part) for part in name.split("+")}
    if not any(parts.values()):
        return None
    if missing := [part for part, found in parts.items() if not found]:
        raise NotFoundError(
            "no_file", f"There is no file or folder at “{missing[0]}”, in {name}. Check the path."
        )
    return [parts[part] or [] for part in name.split("+")]


def _companions(found: Iterable[list[ResultFile]]) -> set[Path]:
    """Return the paths of all companion files. A shell pattern such as results/* lists them as inputs too."""
    return {companion.path for files in found for file in files for companion in file.companions}


def _import_analysis() -> None:
    """Import the analysis while files are read.

    SciPy takes about as long to import as a large file to read.
    """
    import bot.analysis.evals.compare  # noqa: F401


class _Reader:
    def __init__(
        self, settings: Settings, options: FileOptions, *, with_text: bool, stored: Run | None = None
    ) -> None:
        """Tables are read as the `stored` run was."""
        self._stored = stored
        self._settings, self._options, self._with_text = settings, options, with_text
        self._seen: set[tuple[Path, str | None]] = set()
        self._loaded: dict[ResultFile, list[Loaded]] = {}
        self.repeated: list[Run] = []

    def preload(self, files: Sequence[ResultFile], meanwhile: Callable[[], None] = lambda: None) -> None:
        """Read all the files up front, which is faster than reading them one at a time."""
        wanted = list(dict.fromkeys(self._with_options(files)))
        first = self._load(list(map(together.tentative, wanted)), meanwhile)
        self._loaded = dict(zip(wanted, first, strict=True))
        runs = {file: [one.run for one in loaded] for file, loaded in self._loaded.items()}
        others = [run for own in runs.values() for run in own]
        for file, own in runs.items():
            if again := together.to_read_again(file, own, others, self._stored, {}):
                self._loaded[file] = self._load([again], meanwhile)[0]

    def read(self, files: Sequence[ResultFile], skipped: Collection[Path] = ()) -> Iterator[Loaded]:
        for file in self._with_options([file for file in files if file.path not in skipped]):
            for loaded in self._loaded[file]:
                if (identity := (file.path.resolve(), loaded.run.variant)) in self._seen:
                    self.repeated.append(loaded.run)
                self._seen.add(identity)
                yield loaded

    def read_one(self, files: Sequence[ResultFile]) -> Loaded:
        first, *rest = self.read(files)
        if rest:
            raise UserError("usage", f"{files[0].name} holds several runs. To pool one, pick it with FILE#2.")
        return first

    def _load(self, files: Sequence[ResultFile], meanwhile: Callable[[], None]) -> list[list[Loaded]]:
        labels, limits = self._options.labels, self._settings.limits
        read = partial(
            read_files.read,
            labels=labels,
            limits=limits,
            with_text=self._with_text,
            projects=self._settings.config.projects,
        )
        # Passing item text between processes takes longer than reading it here.
        results = (
            read_sequentially(read, files) if self._with_text else read_in_parallel(read, files, meanwhile)
        )
        return [runs for runs, _ in results]

    def _with_options(self, files: Sequence[ResultFile]) -> list[ResultFile]:
        projects, options = self._settings.config.projects, self._options
        return [projects.mapped(file, options.labels) for file in options.apply_to(list(files))]


def _split_by(runs: Sequence[Run]) -> str:
    """Return a sentence on the column that divides a table into runs, or ""."""
    for column in (one for run in runs if run.variant for one in run.reading):
        if column.role == "run" and not column.given:
            return (
                f" Each value of “{preview(column.heading, 30)}” was taken as a run. If they have different "
                f"items, say so with --map {shlex.quote(f'dataset={column.heading}')}."
            )
    return ""
