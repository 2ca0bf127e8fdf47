"""A load run's requests and figures as immutable values. Times are seconds since the run's start.

All of this is stored under these field names: add fields with defaults, never rename.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec
from msgspec import Struct

from storage.model.packing import pack, unpack

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

VERSION = 1
ALL_REQUESTS = -1
"""The name code of the `History` rows that cover all requests together."""
INTERVAL_PERCENTS = (0, 25, 50, 75, 80, 85, 90, 95, 99, 99.9, 99.99, 100)
"""The percentiles that each row of `Intervals` holds."""


class LoadTotals(Struct, frozen=True):
    """The totals of a run, or of one request name. None means unknown. Times include failed requests."""

    requests: int | None = None
    errors: int | None = None
    mean_ms: float | None = None
    p50_ms: float | None = None
    p90_ms: float | None = None
    p95_ms: float | None = None
    p99_ms: float | None = None
    max_ms: float | None = None
    duration_s: float | None = None
    throughput_rps: float | None = None
    """Requests per second. For a single request name, too, it is taken over the whole run."""
    cpu_percent: float | None = None
    users: int | None = None
    """The peak number of concurrent users."""
    exact: bool = False
    """Whether the percentiles are nearest-rank ones from the samples, rather than the tool's own."""
    by_request: dict[str, LoadTotals] = {}
    first_token_ms: float | None = None
    """The median time to an LLM's first token, over the successful requests."""

    def figure(self, name: str) -> float | None:
        value: float | None = getattr(self, name, None)
        return value

    @property
    def error_rate(self) -> float | None:
        return self.errors / self.requests if self.requests and self.errors is not None else None


class Threshold(Struct, frozen=True):
    """A limit that the test's own script set, such as `p(95)<120` on `http_req_duration{name:search}`."""

    metric: str
    condition: str
    """Empty if `metric` states the whole limit, as a Gatling assertion does."""
    breached: bool | None


class CheckCount(Struct, frozen=True):
    name: str
    passes: int
    fails: int


class ErrorGroup(Struct, frozen=True):
    """The failures that share one error message."""

    message: str
    count: int
    began_s: float | None
    by_request: dict[str, int]
    """Empty for failures outside any request, which the run's `errors` do not count."""


class Samples(NamedTuple):
    """One entry per request sent, ordered by start time."""

    at_s: NDArray[np.float32]
    name: NDArray[np.uint16]
    """An index into `Traffic.names`."""
    duration_ms: NDArray[np.float32]
    ok: NDArray[np.bool_]
    message: NDArray[np.uint16]
    """An index into `Traffic.messages`; 0, the empty message, exactly where `ok`."""


class Curve(NamedTuple):
    """A time series in time order. Each value holds until the next."""

    at_s: NDArray[np.float32]
    value: NDArray[np.float32]


class History(NamedTuple):
    """The tool's own figures over time, sorted by name and then time. NaN means unknown.

    The counts and the mean cover the time since that name's previous row, or since the start.
    """

    at_s: NDArray[np.float32]
    name: NDArray[np.int16]
    """An index into `Traffic.names`, or `ALL_REQUESTS`."""
    requests: NDArray[np.int64]
    errors: NDArray[np.int64]
    mean_ms: NDArray[np.float32]
    p50_ms: NDArray[np.float32]
    p95_ms: NDArray[np.float32]
    p99_ms: NDArray[np.float32]


class Intervals(NamedTuple):
    """The tool's own figures for successive parts of the run, which cover all of it. NaN means unknown.

    Each part has a row for all requests, and rows for the names that occur in it.
    """

    at_s: NDArray[np.float32]
    end_s: NDArray[np.float32]
    name: NDArray[np.int16]
    """An index into `Traffic.names`, or `ALL_REQUESTS`."""
    requests: NDArray[np.int64]
    errors: NDArray[np.int64]
    mean_ms: NDArray[np.float32]
    percentiles_ms: NDArray[np.float32]
    """The times at `INTERVAL_PERCENTS`, in whole milliseconds, row after row."""


_TABLES: dict[str, Any] = {
    "samples": Samples,
    "history": History,
    "intervals": Intervals,
    "users": Curve,
    "cpu": Curve,
}


class _Facts(Struct, frozen=True, kw_only=True, eq=False):
    """The part of `Traffic` that is stored as JSON."""

    started_at: float | None = None
    """The Unix time of the start, if the file records it."""
    duration_s: float | None = None
    names: tuple[str, ...] = ()
    messages: tuple[str, ...] = ("",)
    reported: LoadTotals | None = None
    """The tool's own figures, where the file has no samples."""
    cumulative_percentiles: bool = False
    """Whether the history's percentiles cover the run so far, which hides late changes.

    Otherwise they cover about ten seconds.
    """
    cpu_of: str | None = None
    """The machine or process whose CPU was measured, as the file names it. None if it does not."""
    thresholds: tuple[Threshold, ...] = ()
    checks: tuple[CheckCount, ...] = ()
    dropped_iterations: int | None = None
    errors: tuple[ErrorGroup, ...] = ()
    """The error groups, most frequent first."""
    first_token_ms: float | None = None
    ramp_up_s: float = 0.0
    ramp_down_s: float = 0.0
    """How much of its start and of its end the test itself says to leave out."""


class Traffic(_Facts, frozen=True, kw_only=True, eq=False):
    """All that is stored of a load run. It has either `samples` or `reported`."""

    samples: Samples | None = None
    history: History | None = None
    intervals: Intervals | None = None
    users: Curve | None = None
    cpu: Curve | None = None
    """CPU usage during the run, in percent."""

    def to_bytes(self) -> bytes:
        facts = msgspec.structs.asdict(self)
        columns = {
            f"{key}.{field}": column
            for key in _TABLES
            if (table := facts.pop(key)) is not None
            for field, column in table._asdict().items()
        }
        return pack(VERSION, {**columns, "facts": [msgspec.json.encode(facts).decode()]})

    @classmethod
    def from_bytes(cls, data: bytes) -> Traffic:
        columns = unpack(VERSION, data)
        tables = {
            key: table(*(columns[f"{key}.{field}"] for field in table._fields))
            for key, table in _TABLES.items()
            if f"{key}.at_s" in columns
        }
        return cls(**msgspec.structs.asdict(msgspec.json.decode(columns["facts"][0], type=_Facts)), **tables)
