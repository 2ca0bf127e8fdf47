"""What a run keeps of its tool's settings. They are stored and posted, so never a key or a header."""

import re
from collections.abc import Iterator
from typing import Any

from storage.formats.common.short_names import brief
from storage.model.labels import MAX_NAME, Labels
from storage.text import as_text, one_line

# Held against a name's letters alone, so that API_KEY, apiKey and x-api-key are one.
_SECRET_NAME = re.compile(
    r"(api|access|secret|private|subscription|account|license|openai|anthropic|azure)keys?(id)?$|^keys?$|^sig$"
    r"|(?<!eos)(?<!bos)(?<!pad)(?<!stop)(?<!max)token$|secret|passw(or)?d|credential|authori[sz]ation|auth$|bearer"
    r"|cookie|headers?$|connectionstring"
)
_SECRET_VALUE = re.compile(
    r"\b(sk-[\w-]{16,}|(hf|gsk|ghp|lsv2)_\w{16,}|xox[a-z]-[\w-]{10,}|AIza[\w-]{30,}|AKIA[A-Z0-9]{16}"
    r"|Bearer [\w.~+/-]{12,}|eyJ[\w-]{10,}\.[\w.-]{10,})"
)
# Settings that say how the run was driven, not what was tested.
_PLUMBING = re.compile(r"url$|endpoint|proxy|^env$|key$|retries|concurren|connections|timeout|^cache|dir$")


def labels_of(dataset: Any, settings: dict[str, Any], status: str = "completed") -> Labels:
    """A tool's run, with its settings flat and short."""
    labels: Labels = {"status": status, "config": dict(_flat(without_secrets(settings), ""))}
    if dataset and (name := one_line(as_text(dataset))):
        labels["dataset"] = brief(name, MAX_NAME - 10)
    return labels


def without_secrets(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: without_secrets(part) for key, part in value.items() if not _is_secret(key)}
    if isinstance(value, list):
        return [without_secrets(part) for part in value]
    return _SECRET_VALUE.sub("…", plain_address(value)) if isinstance(value, str) else value


def plain_address(text: str) -> str:
    """Without the password or key that a URL in it may carry."""
    if "://" not in text:
        return text
    text = re.sub(r"(?<=://)[^/\s@]+@", "", text)
    return re.sub(r"[?&]([\w-]+)=[^&\s]*", lambda pair: "" if _is_secret(pair[1]) else pair[0], text)


def _letters(name: str) -> str:
    return re.sub(r"[^a-z]", "", name.lower())


def _is_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(_letters(name)))


def _flat(settings: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if value in (None, "", []) or _PLUMBING.search(_letters(key)):
            continue
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, brief(as_text(value), 60) if isinstance(value, str | list) else value
