"""Builds and writes the header and the items of `runcompare/1`."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar

from storage.formats.common import values
from storage.formats.common.secret_filter import without_secrets
from storage.formats.common.short_names import tags_of
from storage.formats.evals.wording import brief
from storage.model.labels import MAX_NAME, Labels, is_link, read_labels
from storage.text import shorten

Record = dict[str, Any]
_T = TypeVar("_T")
# Those with a prefix are set by Langfuse's GitHub action.
_ORIGIN_KEYS = {
    "branch": ("branch", "git_branch", "langfuse.branch"),
    "commit": ("commit", "git_commit", "git_sha", "langfuse.git_sha"),
    "pull_request": ("pull_request", "langfuse.pr_url"),
}
_BOOKKEEPING = re.compile(r"__|langfuse\.|(git|revision_id)$")


def labels_of(texts: Mapping[str, str | None], link: str, metadata: Mapping[str, Any]) -> Labels:
    """Return a run's labels. Its metadata is its configuration, but for what says where it came from."""
    config, origin = dict(metadata), {}
    for label, keys in _ORIGIN_KEYS.items():
        given = [config.pop(key) for key in keys if type(config.get(key)) in (str, int)]
        origin[label] = str(next(filter(None, given), ""))
    origin["pull_request"] = origin["pull_request"].rpartition("/")[2]
    return read_labels(
        {
            **{key: shorten(text, MAX_NAME) for key, text in (*texts.items(), *origin.items()) if text},
            "link": link if is_link(link) else None,
            "config": without_secrets(
                {key: one for key, one in config.items() if not _BOOKKEEPING.match(key)}
            ),
        }
    )


def failure(message: Any) -> str:
    """Return the error of a task that failed. A message such as "None" would be read as no error."""
    return brief(values.error(message) or "The task failed.")


def unknown_status(status: str) -> str:
    return f"Its status is “{shorten(status, 40)}”, which is not known to mean success."


def tags(metadata: Any) -> list[str]:
    return list(tags_of(without_secrets(metadata)))


def decoded(value: Any) -> Any:
    """Return the object or list that a text holds as JSON, and any other value as it is."""
    if isinstance(value, str) and value.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def seconds(moment: datetime | None) -> float:
    """Return the seconds since the epoch, or 0. A time with no zone is in UTC."""
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() if moment else 0


def grouped(pairs: Iterable[tuple[str, _T]]) -> dict[str, list[_T]]:
    groups: dict[str, list[_T]] = {}
    for key, value in pairs:
        groups.setdefault(key, []).append(value)
    return groups


def start_file(path: Path, labels: Labels) -> None:
    path.write_bytes(b"")
    append(path, [{"format": "runcompare/1", **labels}])


def append(path: Path, rows: Iterable[Record]) -> int:
    """Add the rows as JSON Lines, and return the file's size. The same rows give the same bytes."""
    with path.open("ab") as file:
        file.writelines(f"{json.dumps(row, ensure_ascii=False)}\n".encode(errors="replace") for row in rows)
        return int(file.tell())
