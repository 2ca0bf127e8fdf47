"""A short name for each run of a comparison, different from the others."""

from collections.abc import Sequence
from string import ascii_uppercase

from storage.runs import Run
from storage.text import shorten

_LONGEST = 40


def labels_for(runs: Sequence[Run]) -> tuple[str, ...]:
    by_variant = shared_file(runs) is not None
    names = [shorten(run.variant if by_variant and run.variant else run.name, _LONGEST) for run in runs]
    tagged = [f"{name} ({runs[n].short_id or ascii_uppercase[n]})" for n, name in enumerate(names)]
    labels = [tag if names.count(name) > 1 else name for name, tag in zip(names, tagged, strict=True)]
    return tuple(labels if len(set(labels)) == len(labels) else tagged)


def shared_file(runs: Sequence[Run]) -> str | None:
    """The first part of the runs' names, if they are variants under one name."""
    stems = {run.name.removesuffix(f":{run.variant}") if run.variant else None for run in runs}
    return stems.pop() if len(stems) == 1 and len(runs) > 1 else None
