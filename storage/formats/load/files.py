"""Reads a load test's result file, and the files that come with it, into runs."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from storage.errors import UnusableError, UserError
from storage.formats.common.byte_stream import ByteStream, check_size
from storage.formats.common.limits import Limits
from storage.formats.common.progress import Progress, unwatched
from storage.formats.common.result_file import ResultFile
from storage.formats.common.values import BadValueError
from storage.formats.load import cpu, request_table
from storage.formats.load.companions import SUFFIXES, base_name, companions_of, has_load_suffix, run_key
from storage.formats.load.detect import NOT_RUNS, Kind, kind_of
from storage.formats.load.found import FoundLoad
from storage.formats.load.gatling import binary_log, text_log
from storage.formats.load.jmeter import csv_log, samples, xml_log
from storage.formats.load.k6 import points, summary
from storage.formats.load.locust import history, json_stats, stats
from storage.formats.load.names import without_queries
from storage.model.runs import Notice
from storage.text import shorten

__all__ = [
    "SUFFIXES",
    "FoundLoad",
    "LoadContents",
    "companions_of",
    "is_run",
    "read_load",
    "recognises",
    "runs_among",
]

_READERS: dict[str, Callable[[ByteStream, Kind], list[FoundLoad]]] = {
    "gatling-text": lambda stream, _: text_log.read(stream),
    "gatling-binary": lambda stream, _: binary_log.read(stream),
    "jmeter-csv": lambda stream, kind: samples.runs_of(_jmeter_rows(stream, kind), stream.limits),
    "jmeter-xml": lambda stream, kind: samples.runs_of(_jmeter_rows(stream, kind), stream.limits),
    "k6-json": lambda stream, _: points.read_json(stream),
    "k6-csv": lambda stream, kind: points.read_csv(stream, kind.table),
    "locust-csv": lambda stream, kind: stats.read_stats(stream, kind.table),
    "locust-json": lambda stream, _: json_stats.read(stream),
    "request-table": lambda stream, kind: request_table.read(stream, kind.table),
}
# In this order: the history gives the clock that the failures and the CPU are placed by.
_COMPANIONS = {
    "locust-history": ("locust-csv",),
    "locust-failures": ("locust-csv", "locust-json"),
    "k6-summary": ("k6-json", "k6-csv"),
    "perfmon": None,
    "cpu": None,
}
"""The formats that each kind of companion adds to; None for all."""
_FULLER = {
    "k6-csv": ("k6-json",),
    "k6-summary": ("k6-json", "k6-csv"),
    "locust-json": ("locust-csv",),
    "request-table": ("locust-csv", "locust-json"),
}
_CUT_OFF = Notice(
    "cut_off", "The file ends in the middle of a record, so the run was cut off. Its whole records are kept."
)


class LoadContents(NamedTuple):
    format: str
    runs: list[FoundLoad]
    digest: str


def recognises(path: Path) -> bool:
    """Whether the file comes from a load test. For one that is not a run, `read_load` says what to send."""
    return _kind_name(path) is not None


def is_run(path: Path) -> bool:
    """False for a companion, such as Locust's history. This tells apart the files of one upload."""
    return _kind_name(path) not in (None, *NOT_RUNS)


def runs_among(paths: Sequence[Path]) -> list[Path]:
    """The load runs of a folder. Where it has one run in several forms, only the fullest of them."""
    kinds = {path: _kind_name(path) for path in paths if has_load_suffix(path.name)}
    runs = {path: kind for path, kind in kinds.items() if kind not in (None, *NOT_RUNS)}
    forms = {(run_key(path.name), kind) for path, kind in runs.items()}
    return sorted(
        path
        for path, kind in runs.items()
        if not any((run_key(path.name), fuller) in forms for fuller in _FULLER.get(kind or "", ()))
    )


def read_load(
    file: ResultFile, companions: Sequence[ResultFile], limits: Limits, progress: Progress = unwatched
) -> LoadContents:
    """Every run of the file, whatever `file.pick` says. Errors do not name the file: the caller does.

    A companion that cannot be used costs the run only what it would have added, with a notice.
    """
    kind = kind_of(file.path)
    if kind is None or kind.name in NOT_RUNS:
        unknown = "This is not a result file of Gatling, JMeter, k6 or Locust, nor a table of requests."
        raise UnusableError("unknown_format", NOT_RUNS[kind.name] if kind else unknown)
    usable = _in_order(companions, kind)
    check_size([file.path, *(companion.path for companion, _ in usable)], limits)
    with _opened(file, limits, progress) as stream:
        if kind.name == "k6-summary":
            format_name, found = summary.read(stream)
            runs = [found]
        else:
            format_name, runs = kind.name, _READERS[kind.name](stream, kind)
        digest = stream.digest
    if stream.cut_off:
        runs[-1] = replace(runs[-1], labels={**runs[-1].labels, "status": "stopped"}).noting(_CUT_OFF)
    digests = []
    for companion, its_kind in usable:
        try:
            with _opened(companion, limits, unwatched) as stream:
                runs = _with_companion(runs, companion, its_kind, stream)
                digests.append(stream.digest)
        except (UnusableError, OSError) as error:
            runs = [found.noting(_unused(companion, error)) for found in runs]
    if digests:
        digest = sha256("".join([digest, *sorted(digests)]).encode()).hexdigest()
    return LoadContents(format_name, runs, digest)


def _kind_name(path: Path) -> str | None:
    try:
        kind = kind_of(path)
    except (UserError, OSError):
        return None
    return kind.name if kind else None


@contextmanager
def _opened(file: ResultFile, limits: Limits, progress: Progress) -> Iterator[ByteStream]:
    with closing(ByteStream(file.path, limits, progress)) as stream:
        try:
            yield stream
        except BadValueError as error:
            raise UnusableError(
                "bad_value", f"In the summary, {without_queries(str(error))}. Export the file again."
            ) from None


def _jmeter_rows(stream: ByteStream, kind: Kind) -> Iterator[samples.Rows]:
    return csv_log.rows(stream, kind.header) if kind.header else xml_log.rows(stream)


def _in_order(companions: Sequence[ResultFile], run: Kind) -> list[tuple[ResultFile, Kind | None]]:
    """Those that may add to a run of this kind. One of no known kind comes last, to be reported."""
    ranked: list[tuple[int, ResultFile, Kind | None]] = []
    for companion in companions:
        try:
            kind = kind_of(companion.path, maybe_cpu=True)
        except (UnusableError, OSError):
            kind = None
        if kind is None:
            # Any tool may leave a summary.json.
            if ".json" not in base_name(companion.name or ""):
                ranked.append((len(_COMPANIONS), companion, kind))
        elif kind.name in _COMPANIONS and run.name in (_COMPANIONS[kind.name] or (run.name,)):
            ranked.append((list(_COMPANIONS).index(kind.name), companion, kind))
    ranked.sort(key=lambda entry: (entry[0], entry[1].name or ""))
    return [(companion, kind) for _, companion, kind in ranked]


def _with_companion(
    runs: list[FoundLoad], file: ResultFile, kind: Kind | None, stream: ByteStream
) -> list[FoundLoad]:
    if kind is None:
        raise UnusableError(
            "unknown_format",
            "It is in no known format. CPU readings need the columns “time” and “cpu_percent”.",
        )
    if kind.name == "locust-history":
        return [history.with_history(runs[0], stream, kind.table)]
    if kind.name == "locust-failures":
        return [stats.with_failures(runs[0], stream, kind.table)]
    if kind.name == "k6-summary":
        return [summary.with_summary(runs[0], stream)]
    if kind.name == "perfmon":
        readings, notices = samples.cpu_readings(_jmeter_rows(stream, kind)), []
    else:
        readings, notices = cpu.read_table(stream, kind.table), cpu.zone_notices(kind.table)
    return [_with_cpu(found, readings, notices, file) for found in runs]


def _with_cpu(found: FoundLoad, readings: cpu.Readings, notices: list[Notice], file: ResultFile) -> FoundLoad:
    try:
        if found.traffic.cpu is not None:
            raise UnusableError("bad_value", "The run has its CPU from another file.")
        return cpu.with_cpu(found, readings, base_name(file.name or "")).noting(*notices)
    except UnusableError as error:
        return found.noting(_unused(file, error))


def _unused(file: ResultFile, error: UnusableError | OSError) -> Notice:
    name = shorten(file.name, 80) if file.name else "A file that came with the run"
    cause = error.message if isinstance(error, UnusableError) else f"{error.strerror}."
    return Notice("companion_unused", f"{name} was left out. {cause}")
