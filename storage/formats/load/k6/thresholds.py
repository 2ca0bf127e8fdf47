"""Evaluates thresholds by k6's own rules, because its points declare them but omit the outcome."""

import operator
import re

import numpy as np

from storage.model.load import Traffic

_CONDITION = re.compile(
    r"\s*(avg|min|med|max|rate|count|p\((\d+(?:\.\d+)?)\))\s*(<=|>=|===?|!=|<|>)\s*(\d*\.?\d+)\s*", re.ASCII
)
_OPERATORS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "===": operator.eq,
    "!=": operator.ne,
}


def is_breached(metric: str, condition: str, traffic: Traffic) -> bool | None:
    """Return whether the threshold was breached, or None for a metric that is not stored."""
    if not (found := _CONDITION.fullmatch(condition)):
        return None
    figure, percent, comparison, limit = found.groups()
    value = _value(metric, figure, percent, traffic)
    return None if value is None else not _OPERATORS[comparison](value, float(limit))


def _value(metric: str, figure: str, percent: str | None, traffic: Traffic) -> float | None:
    samples = traffic.samples
    assert samples is not None
    if metric == "http_req_duration":
        if figure == "avg":
            return float(samples.duration_ms.mean(dtype=np.float64))
        rank = float(percent) if percent else {"min": 0, "med": 50, "max": 100}.get(figure)
        return None if rank is None or rank > 100 else float(np.percentile(samples.duration_ms, rank))
    count = len(samples.ok)
    judged = sum(check.passes + check.fails for check in traffic.checks)
    figures: dict[tuple[str, str], float | None] = {
        ("http_req_failed", "rate"): int(np.count_nonzero(samples.message)) / count,
        ("http_reqs", "count"): count,
        ("checks", "rate"): sum(check.passes for check in traffic.checks) / judged if judged else None,
        ("dropped_iterations", "count"): traffic.dropped_iterations,
    }
    return figures.get((metric, figure))
