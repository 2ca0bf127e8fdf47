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
"""In a history, the name code of the rows that cover every request."""


class LoadTotals(Struct, frozen=True):
    """A run, or one request of it. None is unknown. Durations include those of failed requests."""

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
    """For one request too, over the whole run."""
    cpu_percent: float | None = None
    users: int | None = None
    """The most at once."""
    exact: bool = False
    """The percentiles are nearest ranks of the samples. Otherwise they are the tool's own."""
    by_request: dict[str, LoadTotals] = {}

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
    breached: bool | None


class CheckCount(Struct, frozen=True):
    name: str
    passes: int
    fails: int


class ErrorGroup(Struct, frozen=True):
    message: str
    count: int
    began_s: float | None
    by_request: dict[str, int]
    """Empty for failures outside any request, which the run's `errors` do not count."""


class Samples(NamedTuple):
    """One entry a request, in the order of their starts."""

    at_s: NDArray[np.float32]
    name: NDArray[np.uint16]
    """An index into `Traffic.names`."""
    duration_ms: NDArray[np.float32]
    ok: NDArray[np.bool_]
    message: NDArray[np.uint16]
    """An index into `Traffic.messages`; 0, the empty message, exactly where `ok`."""


class Curve(NamedTuple):
    """Readings in the order of time. Each holds until the next."""

    at_s: NDArray[np.float32]
    value: NDArray[np.float32]


class History(NamedTuple):
    """A tool's own figures over time, by name and then time. NaN is unknown.

    The counts and the mean cover the time since the name's row before, or since the start.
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


_TABLES: dict[str, Any] = {"samples": Samples, "history": History, "users": Curve, "cpu": Curve}


class _Facts(Struct, frozen=True, kw_only=True, eq=False):
    """The part of `Traffic` that is stored as JSON."""

    started_at: float | None = None
    """Seconds since 1970, where the file has a clock."""
    duration_s: float | None = None
    names: tuple[str, ...] = ()
    messages: tuple[str, ...] = ("",)
    reported: LoadTotals | None = None
    """The tool's own figures, where the file has no samples."""
    cumulative_percentiles: bool = False
    """The history's percentiles cover the run so far, which hides late changes; else about ten seconds."""
    cpu_of: str | None = None
    """Whose CPU it is, in the words of its file; None if that does not say."""
    thresholds: tuple[Threshold, ...] = ()
    checks: tuple[CheckCount, ...] = ()
    dropped_iterations: int | None = None
    errors: tuple[ErrorGroup, ...] = ()
    """The most frequent first."""


class Traffic(_Facts, frozen=True, kw_only=True, eq=False):
    """All that is stored of a load run. It has either `samples` or `reported`."""

    samples: Samples | None = None
    history: History | None = None
    users: Curve | None = None
    cpu: Curve | None = None
    """In percent, during the run."""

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
