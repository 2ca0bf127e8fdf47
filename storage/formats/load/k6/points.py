"""Reads k6's --out json and --out csv. A request is one `http_req_duration` point, written at its end."""

import re
from array import array
from collections import Counter
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Annotated, Any

import msgspec
import numpy as np

from storage.errors import UnusableError
from storage.formats.common.byte_stream import ByteStream
from storage.formats.common.limits import Limits, check_depth, too_deep
from storage.formats.load.csv.header import Header
from storage.formats.load.csv.table import Table
from storage.formats.load.found import FoundLoad, no_requests_error
from storage.formats.load.k6.summary import ONLY_HTTP, with_script_results
from storage.formats.load.k6.thresholds import is_breached
from storage.formats.load.names import UNNAMED, script_names
from storage.formats.load.recorder import Recorder, peaks
from storage.model.load import Threshold

_KIND = re.compile(r'"type"\s*:\s*"(Metric|Point)"')
_FIRST_KEY = re.compile(r'\s*\{\s*"(type|metric|data)"')
_KEPT = frozenset(("http_req_duration", "vus", "checks", "dropped_iterations"))
_TAGS = ("name", "url", "method", "status", "error", "expected_response", "check")


class _Line(msgspec.Struct, gc=False):
    type: str
    data: msgspec.Raw
    metric: str = ""


class _Point(msgspec.Struct, gc=False):
    time: datetime
    value: Annotated[float, msgspec.Meta(ge=0, le=1e12)]
    tags: dict[str, str | int | bool | None] | None = None


class _Metric(msgspec.Struct):
    name: str
    thresholds: list[Any] | None = None


_line = msgspec.json.Decoder(_Line).decode
_point = msgspec.json.Decoder(_Point).decode
_metric = msgspec.json.Decoder(_Metric).decode


def recognises_json(head: str) -> bool:
    first = head.lstrip().partition("\n")[0]
    return bool(_FIRST_KEY.match(first) and _KIND.search(first) and '"data"' in first and '"metric"' in first)


def recognises_csv(header: Header) -> bool:
    return header.has("metricname", "timestamp", "metricvalue") and bool(
        header.first("expectedresponse", "extratags", "errorcode", "proto")
        or {"http_reqs", "http_req_duration", "vus"} & set(header.sample("metricname"))
    )


def read_json(stream: ByteStream) -> list[FoundLoad]:
    points = _Points(stream.limits)
    number, limits = 0, stream.limits
    for block in stream.blocks():
        for text in block.removesuffix("\n").split("\n"):
            number += 1
            try:
                if len(text) > 2 * limits.depth and text.count("{") + text.count("[") > limits.depth:
                    check_depth([msgspec.json.decode(text)], limits)
                _add_line(points, _line(text))
            except RecursionError:
                raise too_deep(limits) from None
            except msgspec.DecodeError as error:
                if not block.endswith("\n"):
                    stream.cut_off = True
                elif text.strip():
                    raise UnusableError(
                        "unreadable",
                        f"Line {number:,} is not one of k6's points ({error}). "
                        "Remove it, or export the file again.",
                    ) from None
    return [points.run()]


def read_csv(stream: ByteStream, header: Header) -> list[FoundLoad]:
    points = _Points(stream.limits)
    keys = [tag.replace("_", "") for tag in _TAGS]
    for batch in Table(stream, header, ("timestamp", "metricvalue"), ("metricname", *keys)):
        batch = batch.where(batch.column("metricname").matching(lambda name: name.strip() in _KEPT))
        times, values = batch.times("timestamp").tolist(), batch.amounts("metricvalue").tolist()
        tags = (dict(zip(_TAGS, row, strict=True)) for row in zip(*map(batch.texts, keys), strict=True))
        for metric, time, value, own in zip(batch.texts("metricname"), times, values, tags, strict=True):
            points.add(metric.strip(), time, value, own)
    return [points.run()]


def _add_line(points: "_Points", line: _Line) -> None:
    if line.type == "Metric":
        declared = _metric(line.data)
        points.thresholds += [
            (declared.name, one) for one in declared.thresholds or () if isinstance(one, str)
        ]
    elif line.metric in _KEPT:
        point = _point(line.data)
        time = point.time if point.time.tzinfo else point.time.replace(tzinfo=UTC)
        points.add(line.metric, time.timestamp() * 1000, point.value, point.tags or {})


class _Points:
    def __init__(self, limits: Limits) -> None:
        self.thresholds: list[tuple[str, str]] = []
        self._requests = Recorder(limits)
        self._user_times, self._users = array("d"), array("f")
        self._check_names = script_names("check")
        self._checks: Counter[tuple[int, bool]] = Counter()
        self._dropped = 0.0

    def add(self, metric: str, time: float, value: float, tags: Mapping[str, Any]) -> None:
        if metric == "http_req_duration":
            requests, failure = self._requests, _failure(tags)
            message = 0 if failure is None else requests.messages[failure]
            requests.add(time - value, value, requests.names[_name(tags)], message)
        elif metric == "checks":
            self._checks[self._check_names[str(tags.get("check") or UNNAMED)], value != 0] += 1
        elif metric == "vus":
            self._user_times.append(time)
            self._users.append(value)
        else:
            self._dropped += value

    def run(self) -> FoundLoad:
        if not self._requests:
            raise no_requests_error(ONLY_HTTP)
        found = self._requests.run().with_notices(*self._check_names.notices())
        order = np.argsort(self._user_times, kind="stable")
        at_s = np.asarray(self._user_times)[order] / 1000 - (found.traffic.started_at or 0)
        checks = [
            (name, self._checks[code, True], self._checks[code, False])
            for code, name in enumerate(self._check_names.texts)
        ]
        found = found.with_traffic(users=peaks(at_s, np.asarray(self._users)[order]))
        counted = with_script_results(found, (), checks, round(self._dropped)).traffic
        thresholds = [Threshold(*one, is_breached(*one, counted)) for one in dict.fromkeys(self.thresholds)]
        return with_script_results(found, thresholds, checks, round(self._dropped))


def _name(tags: Mapping[str, Any]) -> str:
    """Return a request's name.

    A URL is prefixed with its method unless that is GET, but a name from the script is not.
    """
    name, method = str(tags.get("name") or tags.get("url") or "").strip(), tags.get("method")
    if name.startswith(("http://", "https://")) and method and (method := str(method).strip()) != "GET":
        return f"{method} {name}"
    return name


def _failure(tags: Mapping[str, Any]) -> str | None:
    expected = tags.get("expected_response")
    if expected == "true":
        return None
    expected, status = str(expected).strip().lower(), str(tags.get("status", "")).strip()
    if expected not in ("true", "false"):
        # k6 has no such tag before 0.31, so this applies the rule that later versions use.
        if not status.isdigit():
            raise UnusableError(
                "bad_value",
                "A request has neither an “expected_response” nor a “status” tag, so failures cannot be "
                "counted. Keep both in k6's systemTags.",
            )
        expected = "true" if status[0] in "23" else "false"
    if expected == "true":
        return None
    error = str(tags.get("error") or "").strip()
    return error or (f"HTTP {status}" if status.strip("0") else "")
