"""How runs and series are referred to in a sentence."""

from datetime import UTC, datetime

from storage.runs import Run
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
