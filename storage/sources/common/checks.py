"""Converts a platform's scores into the checks of `runcompare/1`."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from statistics import fmean
from typing import Any, NamedTuple

from storage.text import preview

_VERDICTS = {"yes": True, "pass": True, "true": True, "no": False, "fail": False, "false": False}


class Result(NamedTuple):
    """What one scorer made of one item. With neither a verdict nor a score it is unscored."""

    name: str
    passed: bool | None = None
    score: float | None = None
    reason: str | None = None


def broken(name: str, error: str | None) -> Result:
    return Result(name, reason=f"The scorer failed: {error}" if error else "The scorer failed.")


def result(name: str, value: Any, reason: str | None) -> Result:
    """Read a value. A number is a score, even if it is 1 or 0."""
    if value is None or isinstance(value, bool):
        return Result(name, value, None, reason)
    if isinstance(value, int | float):
        return Result(name, None, value, reason)
    if isinstance(value, str) and value.strip().lower() in _VERDICTS:
        return Result(name, _VERDICTS[value.strip().lower()], None, reason)
    # A category such as "formal" is neither good nor bad, but a reader should see it.
    return Result(name, reason=": ".join(filter(None, [preview(value, 200), reason])))


def labelled(name: str, label: str | None, score: float | None, reason: str | None) -> Result:
    """Read a result that has a label, a score or both."""
    read = result(name, label, reason)
    # A score of 1 or 0 beside a verdict only repeats it.
    return read if read.passed is not None and score == read.passed else read._replace(score=score)


def checks_of(results: Iterable[Result], pass_at: Mapping[str, float] = {}) -> dict[str, dict[str, Any]]:
    """Return the checks by name. `pass_at` has the score that passes, by name in lower case."""
    by_name = defaultdict(list)
    for one in results:
        by_name[one.name].append(one)
    return {name: _merged(parts, pass_at.get(name.lower())) for name, parts in sorted(by_name.items())}


def _merged(parts: list[Result], threshold: float | None) -> dict[str, Any]:
    """Merge results with one name, which a retrieval scorer gives per document. All must pass."""
    verdicts = [
        part.score >= threshold
        if part.passed is None and part.score is not None and threshold is not None
        else part.passed
        for part in parts
    ]
    scores = [part.score for part in parts if part.score is not None]
    return {
        "passed": False if False in verdicts else None if None in verdicts else True,
        "score": fmean(scores) if len(scores) == len(parts) else None,
        "reason": "\n".join(dict.fromkeys(part.reason for part in parts if part.reason)) or None,
        **({"threshold": threshold} if scores and threshold is not None else {}),
    }
