"""The shape of the report, whoever writes it. It is stored: add fields with defaults, never rename one."""

from typing import Literal, NamedTuple

from msgspec import Struct

ReadingKind = Literal["wording", "regression", "improvement"]
READINGS = {
    "changed": "A real change",
    "small_shift": "Real, but smaller than the margin",
    "suspected": "Suspected, not established",
    "equivalent": "Equivalent, within the margin",
    "unresolved": "Too uncertain to call",
    None: "Its scale has no known margin, so it has no vote",
}


class Fact(NamedTuple):
    text: str
    essential: bool = False
    """Bad news, which is shown whatever the model picks."""
    without_items: str | None = None
    """What the model is told where no item text may leave, if that differs."""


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
    over_time: bool = False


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
    of_load: bool = False
