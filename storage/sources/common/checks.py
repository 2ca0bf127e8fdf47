"""Converts a platform's scores into the checks of `runcompare/1`."""

from collections.abc import Iterable
from statistics import fmean
from typing import Any, NamedTuple

from storage.sources.common.records import grouped
from storage.text import preview

_VERDICTS = {"yes": True, "pass": True, "true": True, "no": False, "fail": False, "false": False}


class Result(NamedTuple):
    """What one scorer made of one item. With neither a verdict nor a score it is unscored."""

    name: str
    passed: bool | None = None
    score: float | None = None
    reason: str | None = None
    threshold: float | None = None
    is_stated: bool = False
    """Whether the scorer said "pass" or "fail". A "yes" or a "true" can be good or bad."""


def broken(name: str, error: str | None) -> Result:
    return Result(name, reason=f"The scorer failed: {error}" if error else "The scorer failed.")


def result(name: str, value: Any, reason: str | None) -> Result:
    """Read a value. A number is a score, even if it is 1 or 0."""
    if value is None or isinstance(value, bool):
        return Result(name, value, None, reason)
    if isinstance(value, int | float):
        return Result(name, None, value, reason)
    if isinstance(value, str) and (word := value.strip().lower()) in _VERDICTS:
        return Result(name, _VERDICTS[word], None, reason, is_stated=word in ("pass", "fail"))
    # A category such as "formal" is neither good nor bad, but a reader should see it.
    return Result(name, reason=": ".join(filter(None, [preview(value, 200), reason])))


def labelled(name: str, label: str | None, score: float | None, reason: str | None) -> Result:
    """Read a result that has a label, a score or both."""
    read = result(name, label, reason)
    # A score of 1 or 0 beside a verdict only repeats it.
    return read if read.passed is not None and score == read.passed else read._replace(score=score)


def checks_of(results: Iterable[Result]) -> dict[str, dict[str, Any]]:
    by_name = grouped((one.name, one) for one in results)
    return {name: _merged(by_name[name]) for name in sorted(by_name)}


def _merged(parts: list[Result]) -> dict[str, Any]:
    """Merge results with one name, which a retrieval scorer gives per document. All must pass."""
    verdicts = [part.passed for part in parts]
    scores = [part.score for part in parts if part.score is not None]
    threshold = next((part.threshold for part in parts if part.threshold is not None), None)
    return {
        "passed": False if False in verdicts else None if None in verdicts else True,
        "score": fmean(scores) if len(scores) == len(parts) else None,
        "reason": "\n".join(dict.fromkeys(part.reason for part in parts if part.reason)) or None,
        **({} if threshold is None else {"threshold": threshold}),
    }
