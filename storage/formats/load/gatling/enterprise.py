"""Reads the file in which the Gatling Enterprise source hands over a run. The format is internal."""

import math
import re
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta, Struct
from msgspec.structs import replace

from storage.errors import UnusableError
from storage.formats.common.byte_stream import ByteStream
from storage.formats.load.found import FoundLoad
from storage.formats.load.names import TextCodes, bare_name, script_names
from storage.formats.load.summaries import by_request, summary_names, summary_run, whole_json
from storage.model.load import ALL_REQUESTS, INTERVAL_PERCENTS, Intervals, LoadTotals, Threshold
from storage.model.runs import Notice

FORMAT = "gatling-enterprise"

_START = re.compile(rf'\{{"format":"{FORMAT}"')
_PERCENTS = len(INTERVAL_PERCENTS)
_UNKNOWN_TIMES = [math.nan] * _PERCENTS
_TOLERANCE = 0.02
_Count = Annotated[int, Meta(ge=0, le=2**53)]
_NO_INTERVALS = Notice(
    "no_intervals",
    "Gatling Enterprise's figures over time do not add up to the run's, so only its totals are used.",
)


class Row(Struct, array_like=True):
    """The figures of one request, named by its groups and itself. That of all requests has no path."""

    path: list[str]
    ok: _Count
    failed: _Count
    mean_ms: _Count | None
    percentiles_ms: Annotated[list[_Count], Meta(min_length=_PERCENTS, max_length=_PERCENTS)] | None

    @property
    def requests(self) -> int:
        return self.ok + self.failed

    @property
    def name(self) -> str:
        return " / ".join(map(bare_name, self.path))


class Report(Struct):
    """The figures of the time from `start_s` to `end_s`."""

    start_s: _Count
    end_s: _Count
    total: Row
    rows: list[Row]


class Export(Struct, tag_field="format", tag=FORMAT):
    whole: Report
    parts: list[Report]
    started_at: float | None
    ramp_up_s: _Count
    ramp_down_s: _Count
    assertions: list[tuple[str, bool]]
    """Each one's message, and whether it held."""
    warnings: list[Notice]


def recognises(head: str) -> bool:
    return bool(_START.match(head))


def read(stream: ByteStream) -> list[FoundLoad]:
    try:
        export = msgspec.convert(whole_json(stream), Export)
    except msgspec.ValidationError:
        raise UnusableError(
            "bad_value", "The report holds a figure that cannot be right, such as a negative count."
        ) from None
    whole, messages = export.whole, script_names("assertion")
    names = summary_names(row.name for row in whole.rows)
    requests = by_request(
        ((row.name, _totals(row, whole.end_s)) for row in whole.rows if row.requests), names
    )
    found = summary_run(replace(_totals(whole.total, whole.end_s), by_request=requests), names)
    found = found.with_traffic(
        started_at=export.started_at,
        ramp_up_s=export.ramp_up_s,
        ramp_down_s=export.ramp_down_s,
        thresholds=tuple(Threshold(messages.text(text), "", not held) for text, held in export.assertions),
    ).with_notices(*export.warnings)
    if not _add_up(export.parts, whole):
        return [found.with_notices(_NO_INTERVALS)]
    return [found.with_traffic(intervals=_intervals(export.parts, names, found.traffic.names))]


def _totals(row: Row, duration_s: int) -> LoadTotals:
    at = dict(zip(INTERVAL_PERCENTS, map(float, row.percentiles_ms or ()), strict=False))
    return LoadTotals(
        row.requests,
        row.failed,
        mean_ms=row.mean_ms,
        p50_ms=at.get(50),
        p90_ms=at.get(90),
        p95_ms=at.get(95),
        p99_ms=at.get(99),
        max_ms=at.get(100),
        duration_s=duration_s or None,
        throughput_rps=row.requests / duration_s if duration_s else None,
    )


def _add_up(parts: list[Report], whole: Report) -> bool:
    """Return whether the parts hold the run's requests and failures, none missing and none twice."""
    sums = sum(part.total.requests for part in parts), sum(part.total.failed for part in parts)
    return all(part.start_s < part.end_s for part in parts) and all(
        abs(counted - expected) <= _TOLERANCE * expected
        for counted, expected in zip(sums, (whole.total.requests, whole.total.failed), strict=True)
    )


def _intervals(parts: list[Report], names: TextCodes, known: tuple[str, ...]) -> Intervals:
    codes = {name: code for code, name in enumerate(known)}
    table = [
        (part.start_s, part.end_s, code, row.requests, row.failed, row.mean_ms, *_times(row))
        for part in parts
        for row in (part.total, *part.rows)
        if (code := ALL_REQUESTS if row is part.total else codes.get(names.text(row.name))) is not None
    ]
    values = np.array(table, np.float64)
    start, end, name, requests, errors, mean = values[:, :-_PERCENTS].T
    return Intervals(
        start.astype(np.float32),
        end.astype(np.float32),
        name.astype(np.int16),
        requests.astype(np.int64),
        errors.astype(np.int64),
        mean.astype(np.float32),
        values[:, -_PERCENTS:].astype(np.float32).ravel(),
    )


def _times(row: Row) -> list[float]:
    return sorted(row.percentiles_ms or _UNKNOWN_TIMES)
