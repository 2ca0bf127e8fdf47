"""Removes API keys, passwords and HTTP headers from a run's configuration, which is stored and posted."""

import re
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
    r"""(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\[[^][]*]|\{[^{}]*}|.*)""",
    re.IGNORECASE,
)
_KNOWN_KEY_FORMAT = re.compile(
    r"\b(sk-[\w-]{16,}|(hf|gsk|ghp|lsv2)_\w{16,}|xox[a-z]-[\w-]{10,}|AIza[\w-]{30,}|AKIA[A-Z0-9]{16}"
    r"|Bearer [\w.~+/-]{12,}|eyJ[\w-]{10,}\.[\w.-]{10,})"
)


def without_secrets(value: Any) -> Any:
    """Return a copy without the entries that are named as secrets. A secret within a text becomes …"""
    if isinstance(value, dict):
        return {key: without_secrets(part) for key, part in value.items() if not is_secret_name(str(key))}
    if isinstance(value, list | tuple):
        return [without_secrets(part) for part in value]
    if isinstance(value, str):
        return _EMBEDDED_SECRET.sub(r"\1…", _KNOWN_KEY_FORMAT.sub("…", without_url_secrets(value)))
    return value


def without_url_secrets(text: str) -> str:
    """Remove the user, the password and secret query parameters from any URL in the text."""
    if "://" not in text:
        return text
    text = re.sub(r"(?<=://)[^/\s]+@", "", text)
    return re.sub(r"[?&]([\w-]+)=[^&\s]*", lambda pair: "" if is_secret_name(pair[1]) else pair[0], text)


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(letters_of(name)) or _ENDS_IN_KEY.search(name))


def letters_of(name: str) -> str:
    """Return the name in lower case, without digits or punctuation."""
    return re.sub(r"[^a-z]", "", name.lower())
