"""Reads Locust's --json, which has additive counts per request, by rounded response time and by second."""

import re
from collections import Counter, defaultdict
from typing import Annotated

import msgspec
import numpy as np
from msgspec.structs import replace

from storage.errors import UnusableError
from storage.formats.common.byte_stream import ByteStream
from storage.formats.load.found import FoundLoad, no_requests_error
from storage.formats.load.names import request_names
from storage.formats.load.summaries import summary_run, whole_json
from storage.model.load import ALL_REQUESTS, History, LoadTotals

_START = re.compile(r'\s*\[\s*\{\s*"(name|method|last_request_timestamp|start_time|num_\w+)"')
_Count = Annotated[int, msgspec.Meta(ge=0, le=10**12)]
_Amount = Annotated[float, msgspec.Meta(ge=0, le=1e15)]


class _Entry(msgspec.Struct):
    name: str
    start_time: _Amount
    num_requests: _Count
    num_failures: _Count
    total_response_time: _Amount
    max_response_time: _Amount
    response_times: dict[_Amount, _Count]
    method: str | None = None
    last_request_timestamp: _Amount | None = None
    num_reqs_per_sec: dict[_Count, _Count] = {}
    num_fail_per_sec: dict[_Count, _Count] = {}


def recognises(head: str) -> bool:
    return bool(_START.match(head)) and '"num_requests"' in head and '"num_failures"' in head


def read(stream: ByteStream) -> list[FoundLoad]:
    try:
        entries = msgspec.convert(whole_json(stream), list[_Entry], strict=False)
    except msgspec.ValidationError as error:
        raise UnusableError(
            "bad_value", f"This does not match Locust's JSON format ({error}). Export the file again."
        ) from None
    if not (entries := [entry for entry in entries if entry.num_requests]):
        raise no_requests_error()
    start = min(entry.start_time for entry in entries)
    duration = max(max(entry.last_request_timestamp or 0 for entry in entries) - start, 0) or None
    names = request_names()
    groups: dict[str, list[_Entry]] = defaultdict(list)
    for entry in entries:
        groups[names.text(f"{entry.method or ''} {entry.name}")].append(entry)
    each = {name: _totals(groups[name], duration) for name in sorted(groups)}
    found = summary_run(replace(_totals(entries, duration), by_request=each), names)
    series = {ALL_REQUESTS: entries} | {code: groups[name] for code, name in enumerate(each)}
    return [found.with_traffic(started_at=start, history=_history(series, start))]


def _totals(entries: list[_Entry], duration: float | None) -> LoadTotals:
    times: Counter[float] = Counter()
    for entry in entries:
        times.update(entry.response_times)
    count, timed = sum(entry.num_requests for entry in entries), times.total()
    totals = LoadTotals(
        count,
        sum(entry.num_failures for entry in entries),
        duration_s=duration,
        throughput_rps=count / duration if duration else None,
    )
    if not timed:
        return totals
    values = sorted(times)
    # This is Locust's own rank formula, so that this file and the CSV of the same run agree.
    ranks = [int(timed * share) for share in (0.5, 0.9, 0.95, 0.99)]
    places = np.searchsorted(np.cumsum([times[value] for value in values]), ranks, side="right")
    p50, p90, p95, p99 = (values[place] for place in places)
    mean = sum(entry.total_response_time for entry in entries) / timed
    longest = max(entry.max_response_time for entry in entries)
    return replace(totals, mean_ms=mean, p50_ms=p50, p90_ms=p90, p95_ms=p95, p99_ms=p99, max_ms=longest)


def _history(series: dict[int, list[_Entry]], start: float) -> History | None:
    rows = []
    for code, entries in series.items():
        requests: Counter[int] = Counter()
        errors: Counter[int] = Counter()
        for entry in entries:
            requests.update(entry.num_reqs_per_sec)
            errors.update(entry.num_fail_per_sec)
        # A row covers the time since the previous one, so the end of an idle period needs a row too.
        ends = requests.keys() | errors.keys()
        ends |= {second - 1 for second in ends if second > start}
        rows += [(second + 1 - start, code, requests[second], errors[second]) for second in sorted(ends)]
    if not rows:
        return None
    at_s, name, counts, failures = np.array(rows).T
    unknown = np.full(len(rows), np.nan, np.float32)
    return History(
        at_s.astype(np.float32),
        name.astype(np.int16),
        counts.astype(np.int64),
        failures.astype(np.int64),
        *[unknown] * 4,
    )
