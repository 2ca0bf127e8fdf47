"""The shape of the report, whoever writes it. It is stored: add fields with defaults, never rename one."""

from typing import Literal

from msgspec import Struct

ReadingKind = Literal["wording", "regression", "improvement"]


class Part(Struct, frozen=True):
    summary: str
    points: tuple[str, ...]
    by_ai: tuple[int, ...] = ()
    """Which points the model wrote."""


class Reading(Struct, frozen=True):
    """What the model made of one item's change."""

    entry: int
    run: int
    item: str
    kind: ReadingKind
    why: str = ""


class Suggestion(Struct, frozen=True):
    """The chart that the report points to."""

    metrics: tuple[str, ...]
    runs: tuple[int, ...]


class Report(Struct, frozen=True):
    author: Literal["rules", "ai"]
    findings: Part
    recommendations: Part
    explore: Part
    chart: Suggestion | None = None
    model: str | None = None
    items_read: int = 0
    items_changed: int = 0
    readings: tuple[Reading, ...] = ()
    problem: str | None = None
    """Why the model's report is missing, if it was asked for."""
