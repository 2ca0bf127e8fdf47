"""Reads a load test's result file and its companion files into runs."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from hashlib import sha256
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from storage.errors import UnusableError, UserError
from storage.formats.common.byte_stream import ByteStream, check_size
from storage.formats.common.limits import Limits
from storage.formats.common.progress import Progress, ignore_progress
from storage.formats.common.result_file import ResultFile
from storage.formats.common.values import BadValueError
from storage.formats.load import artillery, cpu
from storage.formats.load.companions import has_load_suffix, run_key
from storage.formats.load.csv.header import key_of
from storage.formats.load.detect import NOT_RUNS, DetectedFormat, detect_format
from storage.formats.load.found import FoundLoad
from storage.formats.load.gatling import binary_log, enterprise, text_log
from storage.formats.load.jmeter import csv_log, samples, xml_log
from storage.formats.load.k6 import points, summary
from storage.formats.load.locust import history, json_stats, stats
from storage.formats.load.names import without_queries
from storage.formats.load.requests import table as request_table
from storage.formats.load.requests.layout import is_plain
from storage.formats.load.serving import guidellm, vllm
from storage.model.runs import Notice
from storage.text import shorten

_Companion = tuple[ResultFile, DetectedFormat | None]

_READERS: dict[str, Callable[[ByteStream, DetectedFormat], list[FoundLoad]]] = {
    "gatling-text": lambda stream, _: text_log.read(stream),
    "gatling-binary": lambda stream, _: binary_log.read(stream),
    enterprise.FORMAT: lambda stream, _: enterprise.read(stream),
    "jmeter-csv": lambda stream, kind: samples.runs_of(_jmeter_rows(stream, kind), stream.limits),
    "jmeter-xml": lambda stream, kind: samples.runs_of(_jmeter_rows(stream, kind), stream.limits),
    "k6-json": lambda stream, _: points.read_json(stream),
    "k6-csv": lambda stream, kind: points.read_csv(stream, kind.table),
    "locust-csv": lambda stream, kind: stats.read_stats(stream, kind.table),
    "locust-json": lambda stream, _: json_stats.read(stream),
    "request-table": lambda stream, kind: request_table.read(stream, kind.table),
    "artillery": lambda stream, _: artillery.read(stream),
    "vllm": lambda stream, _: vllm.read(stream),
    "guidellm": lambda stream, _: guidellm.read(stream),
}
# The order matters, because failures and CPU readings are aligned to the history's start time.
_COMPANIONS = {
    "locust-history": ("locust-csv",),
    "locust-failures": ("locust-csv", "locust-json"),
    "k6-summary": ("k6-json", "k6-csv"),
    "perfmon": None,
    "cpu": None,
}
"""The formats that each kind of companion applies to. None means all formats."""
_MORE_COMPLETE_FORMATS = {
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
    """Return whether the file comes from a load test. If it is not a run, `read_load` says what to send."""
    return format_of(path) is not None


def is_run(path: Path) -> bool:
    """Return whether the file is a load run, rather than a companion such as Locust's history."""
    return format_of(path) not in (None, *NOT_RUNS)


def is_loose_table(path: Path) -> bool:
    """Return whether a run is a script's own table of requests, which may be a log beside other results."""
    kind = detect_format(path)
    return kind is not None and kind.name == "request-table" and not is_plain(kind.table)


def is_mapped_table(file: ResultFile) -> bool:
    """Return whether the user named a script's column as the id, which makes the table an evaluation."""
    ids = [key_of(column) for field, column in file.mapping if field == "id"]
    header = ids and is_loose_table(file.path) and (kind := detect_format(file.path)) and kind.header
    return bool(header and header.first(*ids))


def runs_among(paths: Sequence[Path]) -> list[Path]:
    """Return the load runs among a folder's files. Of a run in several formats, keep the most complete."""
    kinds = {path: format_of(path) for path in paths if has_load_suffix(path.name)}
    runs = {path: kind for path, kind in kinds.items() if kind not in (None, *NOT_RUNS)}
    forms = {(run_key(path.name), kind) for path, kind in runs.items()}
    return sorted(
        path
        for path, kind in runs.items()
        if not any(
            (run_key(path.name), fuller) in forms for fuller in _MORE_COMPLETE_FORMATS.get(kind or "", ())
        )
    )


def read_load(
    file: ResultFile, companions: Sequence[ResultFile], limits: Limits, progress: Progress = ignore_progress
) -> LoadContents:
    """Read every run of the file, ignoring `file.pick`. The caller adds the file's name to errors.

    A companion that cannot be used is left out, with a notice.
    """
    kind = detect_format(file.path)
    if kind is None or kind.name in NOT_RUNS:
        unknown = "This is not a result file of a known load-test tool, nor a table of requests."
        raise UnusableError("unknown_format", NOT_RUNS[kind.name] if kind else unknown)
    usable = _in_order(companions, kind)
    check_size([file.path, *(companion.path for companion, _ in usable)], limits)
    with opened(file.path, limits, progress) as stream:
        if kind.name == "k6-summary":
            format_name, found = summary.read(stream)
            runs = [found]
        else:
            format_name, runs = kind.name, _READERS[kind.name](stream, kind)
        digest = stream.digest
    if stream.cut_off:
        runs[-1] = replace(runs[-1], labels={**runs[-1].labels, "status": "stopped"}).with_notices(_CUT_OFF)
    digests = []
    for _, alike in groupby(usable, lambda entry: _noun(entry[1])):
        runs, used = _with_best(runs, list(alike), limits)
        digests += used
    if digests:
        digest = sha256("".join([digest, *sorted(digests)]).encode()).hexdigest()
    return LoadContents(format_name, runs, digest)


def format_of(path: Path) -> str | None:
    try:
        kind = detect_format(path)
    except (UserError, OSError):
        return None
    return kind.name if kind else None


@contextmanager
def opened(path: Path, limits: Limits, progress: Progress = ignore_progress) -> Iterator[ByteStream]:
    with closing(ByteStream(path, limits, progress)) as stream:
        try:
            yield stream
        except BadValueError as error:
            raise UnusableError(
                "bad_value", f"In the summary, {without_queries(str(error))}. Export the file again."
            ) from None


def applies_to(companion: str, run: str | None) -> bool:
    """Return whether a companion of this format can belong to a run of that one."""
    formats = _COMPANIONS["locust-failures" if companion == "locust-exceptions" else companion]
    return formats is None or run in formats


def cpu_readings(stream: ByteStream, kind: DetectedFormat) -> cpu.Readings:
    if kind.name == "perfmon":
        return samples.cpu_readings(_jmeter_rows(stream, kind))
    return cpu.read_table(stream, kind.table)


def _jmeter_rows(stream: ByteStream, kind: DetectedFormat) -> Iterator[samples.Rows]:
    return csv_log.rows(stream, kind.header) if kind.header else xml_log.rows(stream)


def _in_order(companions: Sequence[ResultFile], run: DetectedFormat) -> list[_Companion]:
    """Return the companions that apply to this format, in order. Unknown ones come last, to be reported."""
    ranked: list[tuple[int, ResultFile, DetectedFormat | None]] = []
    for companion in companions:
        try:
            kind = detect_format(companion.path, maybe_cpu=True)
        except (UnusableError, OSError):
            kind = None
        if kind is None:
            # Any tool may leave a summary.json.
            if ".json" not in companion.base_name.lower():
                ranked.append((len(_COMPANIONS), companion, kind))
        elif kind.name in _COMPANIONS and applies_to(kind.name, run.name):
            ranked.append((list(_COMPANIONS).index(kind.name), companion, kind))
    ranked.sort(key=lambda entry: entry[0])
    return [(companion, kind) for _, companion, kind in ranked]


def _noun(kind: DetectedFormat | None) -> str:
    return "" if kind is None else "CPU" if kind.name in ("cpu", "perfmon") else kind.name.partition("-")[2]


def _with_best(
    runs: list[FoundLoad], alike: list[_Companion], limits: Limits
) -> tuple[list[FoundLoad], list[str]]:
    """Add to each run the first companion of one kind that fits it. Also return the digests of those read.

    Companions that do not fit are reported only if none does, since they may be another run's.
    """
    outcomes: list[list[FoundLoad | Notice]] = []
    digests = []
    for file, kind in alike:
        try:
            with opened(file.path, limits) as stream:
                outcomes.append(_with_companion(runs, file, kind, stream))
                digests.append(stream.digest)
        except (UnusableError, OSError) as error:
            outcomes.append([_unused(file, error)] * len(runs))
    noun, best = _noun(alike[0][1]), []
    rival = UnusableError(
        "bad_value",
        f"The run has its {noun} from another file, which fits it too. If that is the wrong one, give each "
        "run's files a name of their own.",
    )
    for found, tried in zip(runs, zip(*outcomes, strict=True), strict=True):
        fitting = [
            (file, one) for (file, _), one in zip(alike, tried, strict=True) if isinstance(one, FoundLoad)
        ]
        if not fitting:
            best.append(found.with_notices(*(one for one in tried if isinstance(one, Notice))))
            continue
        (_, first), *others = fitting
        differing = [file for file, one in others if one.traffic.to_bytes() != first.traffic.to_bytes()]
        best.append(first.with_notices(*(_unused(file, rival) for file in differing)))
    return best, digests


def _with_companion(
    runs: list[FoundLoad], file: ResultFile, kind: DetectedFormat | None, stream: ByteStream
) -> list[FoundLoad | Notice]:
    """Return each run with the companion added, or the reason that it does not fit."""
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
    readings = cpu_readings(stream, kind)
    notices = cpu.zone_notices(kind.table) if kind.name == "cpu" else []
    return [_with_cpu(found, readings, notices, file) for found in runs]


def _with_cpu(
    found: FoundLoad, readings: cpu.Readings, notices: list[Notice], file: ResultFile
) -> FoundLoad | Notice:
    try:
        return cpu.with_cpu(found, readings, file.base_name.lower()).with_notices(*notices)
    except UnusableError as error:
        return _unused(file, error)


def _unused(file: ResultFile, error: UnusableError | OSError) -> Notice:
    name = shorten(file.name, 80) if file.name else "A file that came with the run"
    cause = error.message if isinstance(error, UnusableError) else f"{error.strerror}."
    return Notice("companion_unused", f"{name} was left out. {cause}")
