"""A project's stated requirements, held against whole-run totals."""

from collections.abc import Iterator
from typing import NamedTuple

from bot.analysis.comparison import Comparison
from bot.analysis.figures import figure
from bot.analysis.metrics import ROUNDING, Unit
from storage.text import count


class Miss(NamedTuple):
    text: str
    certain: bool
    """False where the figure is unknown, so that the requirement is neither met nor missed."""


class _Requirement(NamedTuple):
    key: str
    total: str
    noun: str
    unit: Unit
    is_sum: bool = False


_REQUIREMENTS = (
    _Requirement("min_pass_rate", "pass_rate", "percentage passed", "rate"),
    _Requirement("max_errors", "errors", "error count", "count", is_sum=True),
    _Requirement("max_cost", "total_cost", "total cost", "dollars", is_sum=True),
    _Requirement("max_duration_s", "avg_duration_s", "average duration", "seconds"),
)
_FOR_LOAD = (
    _Requirement("max_error_rate", "error_rate", "error rate", "rate"),
    _Requirement("max_errors", "errors", "error count", "count", is_sum=True),
    _Requirement("max_p95_ms", "p95_ms", "p95", "ms"),
    _Requirement("max_p99_ms", "p99_ms", "p99", "ms"),
    _Requirement("min_throughput_rps", "throughput_rps", "throughput", "rps"),
)


def misses(comparison: Comparison, run: int) -> list[Miss]:
    return [*_totals(comparison, run), *_regressions(comparison, run)]


def _totals(comparison: Comparison, run: int) -> Iterator[Miss]:
    totals, label, reruns = comparison.runs[run].totals, comparison.labels[run], len(comparison.sides[run])
    for one in _FOR_LOAD if totals.load else _REQUIREMENTS:
        limit: float | None = getattr(comparison.policy, one.key)
        if limit is None:
            continue
        least = one.key.startswith("min_")
        wanted = f"the {'minimum' if least else 'maximum'} of {figure(limit, one.unit)}"
        value: float | None = getattr(totals.load or totals, one.total)
        noun = f"{one.noun} a run" if one.is_sum and reruns > 1 else one.noun
        if value is None:
            yield Miss(f"{label}'s {noun} is unknown, so it cannot be held to {wanted}.", False)
            continue
        value /= reruns if one.is_sum else 1
        if (limit - value if least else value - limit) > ROUNDING * max(limit, 1e-6):
            shown = figure(value, one.unit)
            side = ("just " if shown == figure(limit, one.unit) else "") + ("below" if least else "above")
            yield Miss(f"{label}'s {noun} is {shown}, {side} {wanted}.", True)
        elif one.is_sum and one.total in totals.missing:
            yield Miss(f"{label}'s {noun} is known only in part, so it cannot be held to {wanted}.", False)


def _regressions(comparison: Comparison, run: int) -> Iterator[Miss]:
    limit = comparison.policy.max_regressed
    if limit is None or not run or comparison.load:
        return
    candidate = comparison.candidates[run - 1]
    number, verb = (
        (candidate.got_worse, "got worse")
        if candidate.regressed is None
        else (candidate.regressed, "regressed")
    )
    if number > limit:
        label = comparison.labels[run]
        yield Miss(f"{count(number, 'item')} {verb} in {label}, above the maximum of {limit:,}.", True)
