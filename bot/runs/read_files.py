"""Reads evaluation and load-test files into runs with totals. The service calls this in worker processes."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from msgspec.structs import replace

from bot.analysis.evals.prices import has_cost, priced
from bot.analysis.evals.totals import totals_of
from bot.analysis.kinds import Numbers
from bot.analysis.load import totals as load_totals
from bot.conclusions.problems import MainLine
from bot.projects import Projects
from storage.errors import UnusableError
from storage.formats.common.limits import Limits, check_items
from storage.formats.common.long_lists import NotStreamedError
from storage.formats.common.progress import Progress, ignore_progress
from storage.formats.common.result_file import ResultFile
from storage.formats.evals import files
from storage.formats.evals.native_stream import NativeStream
from storage.formats.evals.tool_stream import stream_file
from storage.formats.labelling import build_run, errors_naming_file, select_runs
from storage.formats.load import files as load_files
from storage.model.columns import Columns
from storage.model.exemptions import NO_EXEMPTIONS, Exemptions
from storage.model.item_batches import batch_items, pack_items
from storage.model.labels import Labels
from storage.model.load import Traffic
from storage.model.runs import Item, Notice, Run, Totals
from storage.text import count, shorten

_NO_SETTINGS = Projects()
_BLOCK_ITEMS = 2000
_Kept = TypeVar("_Kept")
_Keep = Callable[[Iterable[Item]], list[_Kept]]
"""A function that consumes the items as they are read, and returns what to keep of their text."""


class Loaded(NamedTuple):
    """A run in memory, ready to compare."""

    run: Run
    numbers: Numbers
    items: list[Item]
    """Empty for a load run, or if the items' text was not requested."""


class LoadedSides(NamedTuple):
    """The sides of a comparison in memory, with what the main line adds to them."""

    sides: list[list[Loaded]]
    earlier: Sequence[Loaded] = ()
    history: Sequence[Loaded] = ()
    main_line: MainLine | None = None
    saved_settings: Mapping[str, Any] | None = None
    exemptions: Exemptions = NO_EXEMPTIONS


class Prepared(NamedTuple):
    """A run with its packed numbers and item batches, ready to store."""

    run: Run
    numbers: bytes
    batches: list[bytes]


def read(
    file: ResultFile,
    labels: Labels,
    limits: Limits,
    *,
    with_text: bool,
    progress: Progress = ignore_progress,
    projects: Projects = _NO_SETTINGS,
) -> tuple[list[Loaded], str]:
    """Return the file's runs, and a digest of its content."""
    runs, digest = _read(file, labels, limits, list if with_text else _discard_items, progress, projects)
    return [Loaded(*one) for one in runs], digest


def measure(run: Run, items: list[Item]) -> tuple[Run, Columns]:
    """Return the run with its totals filled in, and the columns of its items."""
    columns = Columns.of(items)
    return _with_totals(run, columns, _NO_SETTINGS), columns


def prepare_file(
    file: ResultFile,
    labels: Labels,
    limits: Limits,
    progress: Progress = ignore_progress,
    *,
    projects: Projects = _NO_SETTINGS,
) -> tuple[list[Prepared], str]:
    """Return the file's runs packed for storage, and a digest of its content."""
    runs, digest = _read(file, labels, limits, _pack, progress, projects)
    return [Prepared(run, numbers.to_bytes(), batches) for run, numbers, batches in runs], digest


def prepare_chunk(run: Run, path: Path, limits: Limits) -> tuple[Prepared, str]:
    """Return one chunk of a running run packed for storage, and a digest of its content."""
    found, digest = files.read_chunk(path, limits)
    chunk, columns = measure(replace(run, warnings=found.warnings), found.items)
    return Prepared(chunk, columns.to_bytes(), _pack(found.items)), digest


def check_item_limit(run: Run, chunk: Run, limits: Limits) -> None:
    """Raise an error if the chunk would take the run over the item limit.

    Call it only for a new chunk, because one that is sent again adds no items.
    """
    check_items(run.totals.items + chunk.totals.items, limits, "With this chunk the run would be")


def prepare_batch(run: Run, batches: list[bytes], projects: Projects = _NO_SETTINGS) -> Prepared:
    """Merge the chunks of a run that has ended, and pack it for storage."""
    return prepare_blocks(run, map(batch_items, batches), projects)


def prepare_blocks(run: Run, blocks: Iterable[list[Item]], projects: Projects) -> Prepared:
    columns, packed = _read_blocks(blocks, _pack)
    return Prepared(_with_totals(run, columns, projects), columns.to_bytes(), packed)


def prepare_load_shards(run: Run, packed: Sequence[bytes]) -> Prepared:
    """Merge the traffic of load generators that ran side by side, and pack it for storage."""
    from bot.analysis.load.shards import joined

    traffic, notices = joined(list(map(Traffic.from_bytes, packed)))
    run = replace(run, warnings=(*notices, *run.warnings))
    return Prepared(_with_load_totals(run, traffic), traffic.to_bytes(), [])


def _read(
    file: ResultFile,
    labels: Labels,
    limits: Limits,
    keep: _Keep[_Kept],
    progress: Progress,
    projects: Projects,
) -> tuple[list[tuple[Run, Numbers, list[_Kept]]], str]:
    if load_files.recognises(file.path) and not load_files.is_mapped_table(file):
        loads, digest = _read_load(file, labels, limits, progress)
        return [(run, traffic, []) for run, traffic in loads], digest
    runs, digest = _read_evals(file, labels, limits, keep, progress)
    return [(_with_totals(run, columns, projects), columns, kept) for run, columns, kept in runs], digest


def _read_evals(
    file: ResultFile, labels: Labels, limits: Limits, keep: _Keep[_Kept], progress: Progress
) -> tuple[list[tuple[Run, Columns, list[_Kept]]], str]:
    with suppress(NotStreamedError), errors_naming_file(file):
        stream = NativeStream(file, limits, progress)
        columns, kept = _read_blocks(stream, keep)
        return [(stream.run(labels), columns, kept)], stream.digest
    contents = _contents_of(file, labels, limits, progress)
    return [(run, *_read_blocks(_blocks(items), keep)) for run, items in contents.runs], contents.digest


def _contents_of(file: ResultFile, labels: Labels, limits: Limits, progress: Progress) -> files.Contents:
    with suppress(NotStreamedError), errors_naming_file(file):
        return stream_file(file, labels, limits, progress)
    return files.read_file(file, labels, limits)


def _blocks(items: list[Item]) -> Iterator[list[Item]]:
    """Empty the list a block at a time, so that the items' memory is freed as they are packed."""
    items.reverse()
    while items:
        yield [items.pop() for _ in range(min(len(items), _BLOCK_ITEMS))]


def _read_load(
    file: ResultFile, labels: Labels, limits: Limits, progress: Progress
) -> tuple[list[tuple[Run, Traffic]], str]:
    with errors_naming_file(file):
        if labels.get("status") == "running":
            raise UnusableError(
                "bad_label", "A load test is sent whole, once it has ended. Leave out the status."
            )
        contents, runs = load_files.read_load(file, file.companions, limits, progress), []
        for found in select_runs(contents.runs, file.pick):
            run = build_run(found, contents.format, file, labels, limits)
            runs.append((_with_load_totals(run, found.traffic), found.traffic))
    return runs, contents.digest


def _with_load_totals(run: Run, traffic: Traffic) -> Run:
    load = load_totals.totals_of(traffic)
    totals = Totals(items=load.requests or 0, errors=load.errors or 0, load=load)
    return replace(run, kind="load", totals=totals)


def _read_blocks(blocks: Iterable[list[Item]], keep: _Keep[_Kept]) -> tuple[Columns, list[_Kept]]:
    """Build the columns and apply `keep` in one pass, holding only one block's text at a time."""
    parts = [Columns.of([])]

    def items() -> Iterator[Item]:
        for block in blocks:
            parts.append(Columns.of(block))
            yield from block

    kept = keep(items())
    return Columns.joined(parts), kept


def _discard_items(items: Iterable[Item]) -> list[Item]:
    return list(deque(items, maxlen=0))


def _pack(items: Iterable[Item]) -> list[bytes]:
    return list(pack_items(items))


def _with_totals(run: Run, columns: Columns, projects: Projects) -> Run:
    warnings = [notice for notice in run.warnings if notice.code != "shared_ids"]
    if shared := columns.shared_ids:
        text = (
            f"Rows with different inputs share {count(len(shared), 'id')}, such as "
            f"“{shorten(shared[0], 40)}”, and count as repeats. Give each case its own id."
        )
        warnings.append(Notice("shared_ids", text))
    run = replace(run, totals=totals_of(columns), warnings=tuple(warnings))
    return run if has_cost(columns) else priced(run, columns, projects.get(run.project).prices)[0]
