"""How runs and series are referred to in a sentence."""

from collections.abc import Sequence
from datetime import UTC, datetime
from string import ascii_uppercase

from storage.model.runs import Run
from storage.text import shorten


def describe_run(run: Run) -> str:
    return shorten(run.name, 60) + (f" ({run.short_id})" if run.short_id else "")


def describe_series(run: Run) -> str:
    return " · ".join(shorten(part, 40) for part in (run.project, run.dataset, run.variant) if part)


def origin(run: Run) -> list[str]:
    parts = {"branch": run.branch, "pull request": run.pull_request, "commit": (run.commit or "")[:10]}
    return [f"{word} {shorten(value, 60)}" for word, value in parts.items() if value]


def when(run: Run) -> str:
    moment = datetime.fromtimestamp(run.finished_at or run.created_at or 0, UTC)
    return f"{moment:%Y-%m-%d %H:%M} UTC"


def typeable(run: Run) -> str:
    """What to type for this run in a command."""
    simple = all(character.isalnum() or character in "-_.:/" for character in run.name)
    return run.name if simple and len(run.name) <= 40 else str(run.short_id)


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
