"""Packs the file of a table whose columns were guessed, and reads it again. This runs in worker processes."""

import zlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from bot.projects import Projects
from bot.runs.read_files import Prepared, prepare_file
from storage.database.kept_files import KeptFile
from storage.errors import UnusableError
from storage.formats.common.limits import Limits
from storage.formats.common.result_file import ResultFile
from storage.formats.evals.files import read_tables
from storage.formats.tables.headings import key
from storage.formats.tables.samples import samples_of
from storage.model.columns import Columns
from storage.model.labels import TEXT_LABELS
from storage.model.runs import ColumnRole, Run
from storage.scratch import scratch_folder


def is_mapped(file: ResultFile, column: ColumnRole) -> bool:
    return column.given and key(column.heading) in (key(heading) for _, heading in file.mapping)


def pack(file: ResultFile, runs: Sequence[Run]) -> KeptFile:
    """Compress a file. Only the roles from its own mapping count as given, and not those of its series."""
    columns = {(one.heading, one.role == "id"): one for run in runs for one in run.reading}.values()
    reading = tuple(ColumnRole(one.heading, one.role, is_mapped(file, one)) for one in columns)
    return KeptFile(file.name, reading, zlib.compress(file.path.read_bytes(), 1))


def samples(kept: KeptFile, limits: Limits) -> dict[str, list[str]]:
    """Return some values of each column, by heading."""
    with _unpacked(kept) as file:
        return samples_of(read_tables(file, limits))


def read_again(
    kept: KeptFile, run: Run, roles: Mapping[str, str], limits: Limits, projects: Projects
) -> list[Prepared]:
    """Read all runs of a stored run's file, with its labels and with these roles for the columns it has."""
    labels = {name: value for name in TEXT_LABELS if (value := getattr(run, name))}
    labels["name"] = run.name.removesuffix(f":{run.variant}") if run.variant else run.name
    headings = {one.heading for one in kept.reading} - kept.ignored
    chosen = {heading: role for heading, role in roles.items() if heading in headings}
    given = [(one.role, one.heading) for one in run.reading or kept.reading if one.given]
    # A column can hold the ids and have another role too, of which the form shows the other.
    id_stands = "id" not in chosen.values()
    given = [(role, name) for role, name in given if name not in chosen or (role == "id" and id_stands)]
    pairs = [*given, *((role, name) for name, role in chosen.items())]
    mapping = tuple((role or "ignore", name) for role, name in pairs)
    with _unpacked(kept) as file:
        prepared = prepare_file(replace(file, mapping=mapping), labels, limits, projects=projects)[0]
    if run.variant not in {one.run.variant for one in prepared}:
        _check_split(prepared)
    return prepared


def _check_split(prepared: Sequence[Prepared]) -> None:
    """Refuse to replace a file's runs with ones that cannot be compared with each other."""
    ids = Counter(one for found in prepared for one in Columns.from_bytes(found.numbers).ids)
    if prepared[1:] and max(ids.values()) == 1:
        raise UnusableError(
            "bad_split",
            f"These roles would divide the file into {len(prepared):,} runs with no item in common. "
            "Nothing was changed.",
        )


@contextmanager
def _unpacked(kept: KeptFile) -> Iterator[ResultFile]:
    with scratch_folder() as folder:
        path = folder / "table"
        path.write_bytes(zlib.decompress(kept.data))
        yield ResultFile(path, kept.name)
