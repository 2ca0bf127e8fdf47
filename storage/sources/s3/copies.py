"""Copies as much of a bucket's folder to disk as the folder source's rules need to see."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from storage.errors import UnusableError
from storage.formats.common.limits import MEGABYTE
from storage.formats.load import files as load
from storage.formats.load.companions import role_in, run_key
from storage.sources.s3.bucket import DeniedError, Entry, Objects
from storage.sources.s3.object_names import companions_among

_MOST_NEIGHBOURS = 30
# A format is recognised by less than the first, and pairing reads no file that is larger than the second.
_HEAD_BYTES, _PAIRED_BYTES = MEGABYTE // 8, 8 * MEGABYTE


class Copies:
    """Local copies of objects. One that has not been completed may hold only its start."""

    def __init__(self, objects: Objects, root: Path) -> None:
        self._objects, self._root = objects, root
        self._whole: set[Entry] = set()

    def add_around(self, path: str, entries: Mapping[str, Entry]) -> None:
        """Copy those of one folder's `entries` that can bear on the run at `path`."""
        nearest = _nearest(entries, path)
        for entry in nearest:
            # An archived or forbidden neighbour matters only if it is the run's. Completing it then fails.
            with suppress(*() if entry is nearest[0] else (UnusableError, DeniedError)):
                self._add(entry)
        paired = {
            entry: copy
            for entry in nearest
            if load.recognises(copy := self._root / entry.path) or role_in(entry.name)
        }
        if any(role_in(entry.name) or not load.is_run(copy) for entry, copy in paired.items()):
            for entry in paired:
                if entry.size <= _PAIRED_BYTES:
                    with suppress(UnusableError, DeniedError):
                        self.complete(entry)

    def complete(self, entry: Entry) -> None:
        if entry not in self._whole:
            self._objects.download(entry, self._root / entry.path, entry.size)
            self._whole.add(entry)

    def _add(self, entry: Entry) -> None:
        copy = self._root / entry.path
        copy.parent.mkdir(parents=True, exist_ok=True)
        if entry.size <= _HEAD_BYTES:
            self.complete(entry)
        else:
            self._objects.download(entry, copy, _HEAD_BYTES)
            # Pairing must not take the start of a large file for all of a small one.
            os.truncate(copy, min(entry.size, _PAIRED_BYTES + 1))


def _nearest(entries: Mapping[str, Entry], path: str) -> list[Entry]:
    """Return the object at `path`, its companions, and the others that are closest by name and in time."""
    main = entries.get(path) or max(entries.values(), key=lambda one: one.modified_at)
    key, companions = run_key(main.name), companions_among([one.name for one in entries.values()])[main.name]

    def distance(one: Entry) -> tuple[bool, bool, bool, float]:
        related = run_key(one.name) == key or (role_in(one.name) is not None and run_key(one.name) <= key)
        return one != main, one.name not in companions, not related, abs(one.modified_at - main.modified_at)

    return sorted(entries.values(), key=distance)[: 1 + len(companions) + _MOST_NEIGHBOURS]
