"""Classifies a model server's error. Its free text may quote items or the key, so it is never passed on."""

import re
from collections.abc import Mapping
from typing import Any

import openai

_BY_STATUS = {
    401: "the server refused OPENAI_API_KEY",
    403: "OPENAI_API_KEY may not use this model",
    404: "the server does not know the model in RUNCOMPARE_AI_MODEL, or the path in OPENAI_BASE_URL",
    413: "the request is too large for the server; lower RUNCOMPARE_AI_MAX_TOKENS",
    429: "the server's rate limit or quota was reached",
}
# The patterns here are matched against lower-case words with single spaces between them.
_BY_WORDS = {
    "content_filter|content_policy_violation|content management policy": (
        "the server's content filter refused the prompt"
    ),
    "context_length_exceeded|exceed_context_size_error|maximum context length|prompt is too long"
    "|(longer than|exceeds) the (available )?context|input token count [0-9 ]*exceeds": (
        "the request is too long for the model's context; enlarge that, or lower RUNCOMPARE_AI_MAX_TOKENS"
    ),
    "max_(completion_)?tokens is too large|maximum allowed number of output tokens": (
        "the model does not allow so long an answer; lower RUNCOMPARE_AI_MAX_TOKENS"
    ),
    "api key (not valid|expired)|pass a valid api key": _BY_STATUS[401],
    "credit balance is too low": "the account has no credit left",
    "invalid_json_schema|invalid schema|json_schema is not supported": "the server refused the JSON schema",
}
_UNKNOWN_FIELD = (
    r"(unknown|unrecognized|unsupported) (name|field|parameter|request arguments? supplied) {0}\b"
    r"|\b{0} is (not supported|unsupported)|extra_forbidden loc body {0}\b"
)
_NO_CAUSE = "the server refused the request"
_CODE = re.compile(r"[A-Za-z_]{3,40}")


class Refusal:
    """An HTTP error from the model's server."""

    def __init__(self, error: openai.APIStatusError, prompt: str, key: str) -> None:
        self._status = error.status_code
        self._error = _error_in(error.body)
        self._prompt, self._key = _words(prompt), key.lower()
        self._message = _words(str(self._error.get("message") or self._error.get("detail") or ""))
        names = (self._error.get(field) for field in ("code", "status", "type"))
        self._codes = [name for name in names if isinstance(name, str) and _CODE.fullmatch(name)]

    @property
    def is_opaque(self) -> bool:
        """Tell whether this is a bad request for which the server gave neither a code nor a known cause."""
        return self._status == 400 and not self._codes and self._cause() == _NO_CAUSE

    def rejects(self, field: str) -> bool:
        """Tell whether the server refused this field of the request as one that it does not take."""
        if self._status not in (400, 422):
            return False
        named = self._error.get("param") == field
        unknown = not {"unknown_parameter", "unsupported_parameter"}.isdisjoint(self._codes)
        return (named and unknown) or self._message_matches(_UNKNOWN_FIELD.format(field))

    def describe(self, request: Mapping[str, object]) -> str:
        """Return the cause, with the status, the error's code and the field of `request` that it names."""
        details = [f"HTTP {self._status}"]
        details += [f"code {code}" for code in self._codes if not self._is_private(code.lower())][:1]
        param = re.split(r"\W", str(self._error.get("param")))[0]
        details += [f"param {field}" for field in request if field == param or self.rejects(field)]
        return f"{self._cause()} ({', '.join(details)})"

    def _cause(self) -> str:
        if self._status in _BY_STATUS:
            return _BY_STATUS[self._status]
        for pattern, cause in _BY_WORDS.items():
            if any(re.fullmatch(pattern, code) for code in self._codes) or self._message_matches(pattern):
                return cause
        return _NO_CAUSE if self._status < 500 else "the model's server failed"

    def _message_matches(self, pattern: str) -> bool:
        """Tell whether the error message matches the pattern.

        A phrase that is also in the prompt does not count, because the server may be quoting an item.
        """
        return any(match[0] not in self._prompt for match in re.finditer(pattern, self._message))

    def _is_private(self, code: str) -> bool:
        return code in self._prompt or code in self._key or self._key in code


def _error_in(body: object) -> Mapping[str, Any]:
    """Extract the error object from a response body.

    Servers give it as an object or a string, under "error" or not, and Gemini within a list.
    """
    match body:
        case [inner, *_] | {"error": dict() | str() as inner}:
            return _error_in(inner)
        case dict():
            return body
    return {"message": body}


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+", re.sub(r"\\+[nrt]", " ", text).lower()))
