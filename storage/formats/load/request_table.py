"""Reads a plain table of requests from any other tool, with columns for time, name, duration and ok."""

import re
from dataclasses import replace

import numpy as np

from storage.errors import UnusableError
from storage.formats.common.byte_stream import ByteStream
from storage.formats.load.csv.header import Header
from storage.formats.load.csv.table import Table
from storage.formats.load.found import FoundLoad
from storage.formats.load.recorder import Recorder
from storage.formats.load.texts import Texts
from storage.model.labels import Labels, read_labels
from storage.model.runs import Notice

_UNITS = {"": None, "ms": 1, "s": 1000, "seconds": 1000}
_TIMES = {
    stem + unit: factor
    for stem in ("starttime", "start", "startedat", "timestamp", "time")
    for unit, factor in _UNITS.items()
}
_DURATIONS = {
    stem + unit: factor
    for stem in ("duration", "responsetime", "elapsed", "latency")
    for unit, factor in _UNITS.items()
}
_NAMES = ("name", "request", "requestname", "endpoint", "url")
_OUTCOMES = ("ok", "success", "failed")
_EVALUATION_COLUMN = re.compile(
    r"input|output|expected|prompt|question|answer|completion|score|grade|passed|model|tokens|cost"
    r"|^(response|reference|target|correct)$"
)
_LABEL = re.compile(r"#\s*(status|dataset)\s*:\s*(.*?)[\s,;]*", re.IGNORECASE)
# This is the range 1954 to 2119 in the day numbers that spreadsheets store dates as.
_DAY_NUMBERS_MS = (20_000_000, 80_000_000)


def recognises(header: Header) -> bool:
    complete = all(header.first(*keys) for keys in (_TIMES, _NAMES, _DURATIONS, _OUTCOMES))
    return complete and not any(map(_EVALUATION_COLUMN.search, header.keys))


def read(stream: ByteStream, header: Header) -> list[FoundLoad]:
    time, name, duration, outcome = (
        header.first(*keys) or "" for keys in (_TIMES, _NAMES, _DURATIONS, _OUTCOMES)
    )
    error = header.first("error", "message")
    recorder = Recorder(stream.limits)
    for batch in Table(stream, header, (time, duration, "users"), (name, outcome, "method", error)):
        failed = batch.flags(outcome) == (outcome == "failed")
        messages = np.zeros(len(batch), np.uint16)
        messages[failed] = recorder.messages.of(batch.column(error).where(failed))
        names = batch.column(name)
        if header.has("method"):
            names = Texts.of(list(map("{} {}".format, batch.texts("method"), names.cells())))
        recorder.extend(
            batch.times(time, small_unit_ms=_TIMES[time] or 1000),
            batch.amounts(duration) * (_DURATIONS[duration] or 1),
            recorder.names.of(names),
            messages,
            batch.amounts("users", required=False),
        )
    rows, starts, ends = recorder.spans()
    if _TIMES[time] is None and _DAY_NUMBERS_MS[0] < starts[0] < _DAY_NUMBERS_MS[1]:
        raise UnusableError(
            "bad_value",
            f"“{header.title(time)}” may hold a spreadsheet's day numbers. Save it as dates and times, or, "
            "if these are seconds, name the column “time_s”.",
        )
    found = replace(recorder.run((rows, starts, ends)), labels=_labels(header))
    if _DURATIONS[duration] is None and np.median(ends - starts) < 5:
        text = (
            f"“{header.title(duration)}” was read as milliseconds. For seconds, name the column “duration_s”."
        )
        found = found.with_notices(Notice("assumed_unit", text))
    return [found]


def _labels(header: Header) -> Labels:
    """Read labels from lines such as `# status: stopped` above the table."""
    lines = (_LABEL.fullmatch(line.strip()) for line in header.above)
    return read_labels({line[1].lower(): line[2] for line in lines if line})
