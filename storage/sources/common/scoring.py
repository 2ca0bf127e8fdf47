"""Decides what a platform's scores mean. A platform stores a value, and rarely which way is better."""

import math
from collections.abc import Callable, Sequence

from storage.formats.evals.custom_results import may_be_worse_when_higher
from storage.formats.evals.wording import quoted
from storage.formats.tables.hints import is_merit
from storage.model.runs import Notice
from storage.sources.common.checks import Result, checks_of
from storage.sources.common.records import Record, grouped
from storage.sources.options import Options

SCORING_KEYS = ("pass_at", "fail_at", "higher_is_better")
_Rule = Callable[[Result], Result]


class Scoring:
    """A source's settings for its scores, whose names match in any case."""

    def __init__(self, options: Options, *, always_higher: bool) -> None:
        self._options, self._always_higher = options, always_higher
        self._pass_at, self._fail_at = _thresholds(options, "pass_at"), _thresholds(options, "fail_at")
        self._higher = {name.lower() for name in options.texts("higher_is_better", [])}
        if both := self._fail_at.keys() & {*self._pass_at, *self._higher}:
            raise options.error(
                "fail_at", f"says that less of {quoted(both)} is better, and another key more."
            )

    def apply(self, items: Sequence[Record]) -> tuple[Notice, ...]:
        """Replace each item's list of results with its checks, and return what had to be assumed."""
        by_name = grouped((one.name, one) for item in items for one in item["checks"])
        rules = {name: rule for name, results in by_name.items() if (rule := self._rule(name, results))}
        unknown = by_name.keys() - rules.keys()
        numbers = {name for name in unknown if any(one.score is not None for one in by_name[name])}
        left_out = {name for name in unknown if may_be_worse_when_higher(name, numbers=name in numbers)}
        for item in items:
            kept = (one for one in item["checks"] if one.name not in left_out)
            item["checks"] = checks_of(rules.get(one.name, _unchanged)(one) for one in kept)
        return self._notices(unknown - left_out, left_out)

    def _rule(self, name: str, results: list[Result]) -> _Rule | None:
        """Return how to read the results of one scorer, or None if nothing says which way is better."""
        key = name.lower()
        if key in self._fail_at:
            return lambda one: _failing_at(one, self._fail_at[key])
        if key in self._pass_at:
            return lambda one: _passing_at(one, self._pass_at[key])
        if all(one.is_stated or (one.passed is None and one.score is None) for one in results):
            return _unchanged
        if not (self._always_higher or key in self._higher or is_merit(name)):
            return None
        # These platforms store a pass as 1 and a failure as 0.
        return _as_verdict if {one.score for one in results} <= {0, 1, None} else _unchanged

    def _notices(self, assumed: set[str], left_out: set[str]) -> tuple[Notice, ...]:
        advice = f"Set higher_is_better, pass_at or fail_at in [sources.{self._options.name}]."
        notices = []
        if assumed:
            text = f"Higher, or true, is assumed to be better for {quoted(assumed)}. {advice}"
            notices.append(Notice("direction_assumed", text, tuple(sorted(assumed))))
        if left_out:
            text = f"Not compared, because higher may not be better: {quoted(left_out)}. {advice}"
            notices.append(Notice("direction_unknown", text))
        return tuple(notices)


def _unchanged(result: Result) -> Result:
    return result


def _as_verdict(result: Result) -> Result:
    if result.passed is not None or result.score is None:
        return result
    return result._replace(passed=result.score == 1)


def _passing_at(result: Result, threshold: float) -> Result:
    if result.passed is not None or result.score is None:
        return result
    return result._replace(passed=result.score >= threshold, threshold=threshold)


def _failing_at(result: Result, threshold: float) -> Result:
    """Keep only the verdict. The score goes into the reason, because a higher score would count as better."""
    if result.is_stated:
        return result._replace(score=None)
    if result.score is None:
        return result._replace(passed=None if result.passed is None else not result.passed)
    reason = " ".join(filter(None, [f"Scored {result.score:g}; fails at {threshold:g}.", result.reason]))
    return Result(result.name, result.score < threshold, reason=reason)


def _thresholds(options: Options, key: str) -> dict[str, float]:
    values = options.table.get(key, {})
    if not isinstance(values, dict) or not all(
        type(value) in (int, float) and math.isfinite(value) for value in values.values()
    ):
        raise options.error(key, "must give a number for each score's name, such as { name = 0.5 }.")
    return {name.lower(): value for name, value in values.items()}
