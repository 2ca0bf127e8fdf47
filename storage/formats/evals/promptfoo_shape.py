"""The fields of a promptfoo result that are read. Skipping the others halves the time that parsing takes."""

from typing import Any, Required, TypedDict


class _Usage(TypedDict, total=False):
    total: Any
    prompt: Any
    completion: Any
    numRequests: Any


class _GraderNotes(TypedDict, total=False):
    graderError: Any
    assertionSet: Any


class _Prompt(TypedDict, total=False):
    label: Any
    display: Any


class _Response(TypedDict, total=False):
    output: Any
    error: Any
    cost: Any
    cached: Any
    tokenUsage: _Usage | None
    metadata: Any


_Assertion = TypedDict(
    "_Assertion",
    {
        "pass": Any,
        "score": Any,
        "reason": Any,
        "assertion": Any,
        "namedScores": Any,
        "componentResults": Any,
        "metadata": _GraderNotes | None,
    },
    total=False,
)


# An object that would be left empty does not fit, because an empty one means that nothing was graded.
_Grading = TypedDict(
    "_Grading",
    {
        "pass": Required[Any],
        "score": Any,
        "reason": Any,
        "assertion": Any,
        "namedScores": Any,
        "componentResults": list[_Assertion] | None,
        "metadata": _GraderNotes | None,
    },
    total=False,
)


class Result(TypedDict, total=False):
    promptIdx: Any
    testIdx: Any
    provider: Any
    prompt: _Prompt | None
    testCase: Any
    description: Any
    vars: Any
    response: _Response | None
    gradingResult: _Grading | None
    namedScores: Any
    success: Any
    error: Any
    failureReason: Any
    latencyMs: Any
    cost: Any
    tokenUsage: _Usage | None
