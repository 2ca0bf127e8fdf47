"""Removes API keys, passwords and HTTP headers from a run's configuration, which is stored and posted."""

import re
from functools import lru_cache
from typing import Any

# This is matched against a name's letters only, so that API_KEY, apiKey and x-api-key are treated alike.
_SECRET_NAME = re.compile(
    r"(api|access|private)key|(secret|subscription|account|license|openai|anthropic|azure)keys?(id)?$"
    r"|^keys?$|^sig$|(?<!eos)(?<!bos)(?<!pad)(?<!stop)(?<!max)token$|secret|passw|credential"
    r"|authori[sz]ation|auth$|bearer|cookie|headers?$|connectionstring"
)
# This is matched against the name as written, so that `signing_key` is a secret and `monkey` is not.
_ENDS_IN_KEY = re.compile(r"[_.\- ]key$", re.IGNORECASE)
# A value can hold a client's whole configuration. A secret without quotes or brackets runs to the line's end.
_EMBEDDED_SECRET = re.compile(
    r"""((?:secret|password|authorization|api[_-]?key|token)['"]?\s*[:=]\s*)"""
    r"""(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|([\[{])|.*)""",
    re.IGNORECASE,
)
_IN_BRACKETS = re.compile(r"""([\[{])|([]}])|\\.|"(?:\\.|[^"\\\n])*"|(?<!\w)'(?:\\.|[^'\\\n])*'""")
_KNOWN_KEY_FORMAT = re.compile(
    r"\b(sk-[\w-]{16,}|(hf|gsk|ghp|lsv2)_\w{16,}|xox[a-z]-[\w-]{10,}|AIza[\w-]{30,}|AKIA[A-Z0-9]{16}"
    r"|Bearer [\w.~+/-]{12,}|eyJ[\w-]{10,}\.[\w.-]{10,})"
)


def without_secrets(value: Any) -> Any:
    """Return a copy without the entries that are named as secrets. A secret within a text becomes …"""
    if isinstance(value, str):
        if not _may_hold_secret(value):
            return value
        return _without_embedded(_KNOWN_KEY_FORMAT.sub("…", without_url_secrets(value)))
    if isinstance(value, dict):
        return {key: without_secrets(part) for key, part in value.items() if not is_secret_name(str(key))}
    if isinstance(value, list | tuple):
        return [without_secrets(part) for part in value]
    return value


def is_plain(value: Any, written: str) -> bool:
    """Return True only if `without_secrets` would change nothing. `written` is the value's text or JSON."""
    if _may_hold_secret(written):
        return False
    if type(value) is dict and written.count("{") == 1:
        return not any(map(is_secret_name, value))
    return type(value) is str or "{" not in written


def _may_hold_secret(text: str) -> bool:
    """Return False only if none of the patterns can match.

    This runs on every step of every item, and is many times faster. A single character is found fastest.
    """
    if ":" in text or "=" in text:
        low = text.casefold()
        if (
            "://" in low
            or "key" in low
            or "token" in low
            or "secret" in low
            or "passw" in low
            or "author" in low
        ):
            return True
    return (
        ("-" in text and ("sk-" in text or "xox" in text))
        or ("_" in text and ("hf_" in text or "gsk_" in text or "ghp_" in text or "lsv2_" in text))
        or ("A" in text and ("AIza" in text or "AKIA" in text))
        or ("B" in text and "Bearer " in text)
        or ("J" in text and "eyJ" in text)
    )


def _without_embedded(text: str) -> str:
    parts, start = [], 0
    while found := _EMBEDDED_SECRET.search(text, start):
        parts.append(text[start : found.end(1)] + "…")
        start = _end_of_brackets(text, found.start(2)) if found[2] else found.end()
    return "".join(parts) + text[start:]


def _end_of_brackets(text: str, start: int) -> int:
    """Return where the bracket at `start` is closed. If it never is, all the rest may be the secret."""
    level = 0
    for token in _IN_BRACKETS.finditer(text, start):
        level += bool(token[1]) - bool(token[2])
        if not level:
            return token.end()
    return len(text)


def without_url_secrets(text: str) -> str:
    """Remove the user, the password and secret query parameters from any URL in the text."""
    if "://" not in text:
        return text
    text = re.sub(r"(?<=://)[^/\s]+@", "", text)
    return re.sub(r"[?&]([\w-]+)=[^&\s]*", lambda pair: "" if is_secret_name(pair[1]) else pair[0], text)


@lru_cache(maxsize=1024)
def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(letters_of(name)) or _ENDS_IN_KEY.search(name))


def letters_of(name: str) -> str:
    """Return the name in lower case, without digits or punctuation."""
    return re.sub(r"[^a-z]", "", name.lower())
