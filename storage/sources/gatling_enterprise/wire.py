"""The parts of the API's answers that are read.

A run's system properties and environment variables can hold secrets. They have no field here, so they are
dropped as the answer is decoded.
"""

from datetime import datetime
from typing import Annotated, Generic, TypeVar

from msgspec import Meta, Struct, field

_T = TypeVar("_T")
_Time = Annotated[datetime, Meta(tz=True)]


class Answer(Struct, Generic[_T]):
    data: _T


class Test(Struct):
    id: str = field(name="_id")
    name: str


class Ramps(Struct, rename="camel"):
    ramp_up_seconds: int = 0
    ramp_down_seconds: int = 0


class Instance(Struct):
    count: int


class LoadGenerator(Struct):
    instance: Instance


class Distribution(Struct, rename="camel"):
    load_generators: list[LoadGenerator] = []


class Configuration(Struct, rename="camel"):
    test_id: str
    incremental_id: int
    simulation: str | None = None
    meaningful_time_window: Ramps = field(default_factory=Ramps)
    distribution: Distribution = field(default_factory=Distribution)


class Assertion(Struct):
    message: str
    succeed: bool


class Result(Struct):
    assertions: list[Assertion]


class Outcome(Struct):
    successful: bool


class Step(Struct, rename="camel"):
    started_at: _Time
    ended_at: _Time | None = None


class Timeline(Struct):
    inject: Step | None = None


class Runtime(Struct):
    timeline: Timeline


class ListedRun(Struct):
    id: str = field(name="_id")
    status: str = field(name="_status")
    updated_at: _Time = field(name="_updatedAt")
    configuration: Configuration = field(name="_configuration")


class Run(ListedRun):
    result: Result = field(name="_result")
    runtime: Runtime = field(name="_runtime")
    outcome: Outcome | None = field(name="_outcome", default=None)


class Responses(Struct):
    ok: int
    ko: int


class Count(Struct):
    sent: int
    result: Responses


class Times(Struct):
    """After the mean, the fields are those of `INTERVAL_PERCENTS`, in its order."""

    mean: int
    min: int
    p25: int
    p50: int
    p75: int
    p80: int
    p85: int
    p90: int
    p95: int
    p99: int
    p999: int
    p9999: int
    max: int


class Node(Struct):
    """The whole report, a group or a request."""

    type: str
    count: Count
    name: str = ""
    times: Times | None = field(name="responseTimeInMs", default=None)
    children: list["Node"] = []


class Query(Struct):
    to: int


class Metadata(Struct):
    query: Query


class Report(Struct):
    data: Node
    metadata: Metadata
