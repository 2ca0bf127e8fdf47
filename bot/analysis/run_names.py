"""Names runs and series in messages."""

from collections.abc import Sequence
from datetime import UTC, datetime
from string import ascii_uppercase

from storage.model.runs import Run
from storage.text import shorten

_MAX_LABEL = 40


def describe_run(run: Run) -> str:
    return shorten(run.name, 60) + (f" ({run.short_id})" if run.short_id else "")


def describe_series(run: Run) -> str:
    return " · ".join(shorten(part, 40) for part in (run.project, run.dataset, run.variant) if part)


def origin(run: Run) -> list[str]:
    """Return a phrase for each of the run's branch, pull request and commit that is known."""
    parts = {"branch": run.branch, "pull request": run.pull_request, "commit": (run.commit or "")[:10]}
    return [f"{word} {shorten(value, 60)}" for word, value in parts.items() if value]


def when(run: Run) -> str:
    """Format the time at which the run finished, or else was created."""
    moment = datetime.fromtimestamp(run.finished_at or run.created_at or 0, UTC)
    return f"{moment:%Y-%m-%d %H:%M} UTC"


def name_to_type(run: Run) -> str:
    """Return how to refer to the run in a command: its name if that is simple, otherwise its id."""
    simple = all(character.isalnum() or character in "-_.:/" for character in run.name)
    return run.name if simple and len(run.name) <= 40 else str(run.short_id)


def labels_for(runs: Sequence[Run]) -> tuple[str, ...]:
    """Return a short, unique label for each run. An id or a letter tells equal names apart."""
    by_variant = shared_stem(runs) is not None
    names = [shorten(run.variant if by_variant and run.variant else run.name, _MAX_LABEL) for run in runs]
    tagged = [f"{name} ({runs[n].short_id or ascii_uppercase[n]})" for n, name in enumerate(names)]
    labels = [tag if names.count(name) > 1 else name for name, tag in zip(names, tagged, strict=True)]
    return tuple(labels if len(set(labels)) == len(labels) else tagged)


def shared_stem(runs: Sequence[Run]) -> str | None:
    """Return the name that the runs share if they are all variants of it, otherwise None."""
    stems = {run.name.removesuffix(f":{run.variant}") if run.variant else None for run in runs}
    return stems.pop() if len(stems) == 1 and len(runs) > 1 else None
