"""From a result file of either kind to runs with their totals. The service does this in worker processes."""

from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from bot.analysis.load import totals as load_totals
from bot.analysis.totals import totals_of
from storage.columns import Columns
from storage.errors import UnusableError
from storage.formats import files
from storage.formats.limits import Limits
from storage.formats.load import files as load_files
from storage.formats.paths import ResultFile
from storage.labels import Labels
from storage.load import Traffic
from storage.packing import decode_item, item_lines, pack_items
from storage.runs import Item, Run, Totals

Numbers = Columns | Traffic


class Loaded(NamedTuple):
    run: Run
    numbers: Numbers
    items: list[Item]
    """Empty for a load run, and where their text was not asked for."""


class Prepared(NamedTuple):
    """A run, ready to store."""

    run: Run
    numbers: bytes
    batches: list[bytes]


def read(file: ResultFile, labels: Labels, limits: Limits, *, with_text: bool) -> tuple[list[Loaded], str]:
    """The file's runs, and a digest of its content."""
    if load_files.recognises(file.path):
        return _read_load(file, labels, limits)
    contents = files.read_file(file, labels, limits.bytes)
    return [
        Loaded(*measure(run, items), items if with_text else []) for run, items in contents.runs
    ], contents.digest


def unpacked(run: Run, numbers: bytes) -> Numbers:
    return Traffic.from_bytes(numbers) if run.kind == "load" else Columns.from_bytes(numbers)


def measure(run: Run, items: list[Item]) -> tuple[Run, Columns]:
    columns = Columns.of(items)
    return replace(run, totals=totals_of(columns)), columns


def prepare_file(file: ResultFile, labels: Labels, limits: Limits) -> tuple[list[Prepared], str]:
    runs, digest = read(file, labels, limits, with_text=True)
    return [_prepared(*one) for one in runs], digest


def prepare_chunk(run: Run, path: Path, limits: Limits) -> tuple[Prepared, str]:
    found, digest = files.read_chunk(path, limits.bytes)
    return _prepared(*measure(replace(run, warnings=found.warnings), found.items), found.items), digest


def prepare_batch(run: Run, batches: list[bytes]) -> Prepared:
    items = [decode_item(line) for batch in batches for line in item_lines(batch)]
    return _prepared(*measure(run, items), items)


def _prepared(run: Run, numbers: Numbers, items: list[Item]) -> Prepared:
    return Prepared(run, numbers.to_bytes(), list(pack_items(items)))


def _read_load(file: ResultFile, labels: Labels, limits: Limits) -> tuple[list[Loaded], str]:
    with files.naming(file):
        if labels.get("status") == "running":
            raise UnusableError(
                "bad_label", "A load test is sent whole, once it has ended. Leave out the status."
            )
        contents, runs = load_files.read_load(file, file.companions, limits.bytes), []
        for found in files.picked(contents.runs, file.pick):
            load = load_totals.totals_of(found.traffic)
            totals = Totals(items=load.requests or 0, errors=load.errors or 0, load=load)
            run = replace(files.labelled(found, contents.format, file, labels), kind="load", totals=totals)
            runs.append(Loaded(run, found.traffic, []))
    return runs, contents.digest
