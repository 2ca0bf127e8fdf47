"""What a run keeps of its tool's settings. They are stored and posted, so never a key or a header."""

import re
from collections.abc import Iterator
from typing import Any

from storage.formats.common.secret_filter import letters_of, without_secrets
from storage.formats.common.short_names import brief
from storage.model.labels import MAX_NAME, Labels
from storage.text import as_text, one_line

# Settings that say how the run was driven, not what was tested.
_PLUMBING = re.compile(r"url$|endpoint|proxy|^env$|key$|retries|concurren|connections|timeout|^cache|dir$")


def labels_of(dataset: Any, settings: dict[str, Any], status: str = "completed") -> Labels:
    """A tool's run, with its settings flat and short."""
    labels: Labels = {"status": status, "config": dict(_flat(without_secrets(settings), ""))}
    if dataset and (name := one_line(as_text(dataset))):
        labels["dataset"] = brief(name, MAX_NAME - 10)
    return labels


def _flat(settings: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if value in (None, "", []) or _PLUMBING.search(letters_of(key)):
            continue
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, brief(as_text(value), 60) if isinstance(value, str | list) else value
