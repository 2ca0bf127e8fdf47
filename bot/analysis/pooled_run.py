"""Builds the single run that represents several pooled reruns."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from storage.model.runs import Notice, Run, Totals
from storage.text import as_text, count, listing, preview


def pooled_run(runs: Sequence[Run], totals: Totals) -> Run:
    """Return a run with these totals.

    It keeps a branch, commit, link or pull request only if all share it.
    """
    first = runs[0]
    names = [run.name for run in runs]
    if len(set(names)) < len(names):
        names = [run.short_id or run.name for run in runs]
    shared = {
        field: getattr(first, field) if len({getattr(run, field) for run in runs}) == 1 else None
        for field in ("branch", "commit", "link", "pull_request")
    }
    return replace(
        first,
        **shared,
        id=None,
        name="+".join(names),
        variant=None,
        status=next((run.status for run in runs if run.status != "completed"), "completed"),
        totals=totals,
        warnings=tuple(
            dict.fromkeys([*_notices(runs), *(warning for run in runs for warning in run.warnings)])
        ),
    )


def _notices(runs: Sequence[Run]) -> Iterator[Notice]:
    yield Notice("pooled", f"Its totals add up {count(len(runs), 'run')}.")
    keys = sorted({key for run in runs for key in run.config})
    if differing := [preview(key, 30) for key in keys if len({as_text(r.config.get(key)) for r in runs}) > 1]:
        yield Notice("pooled_unlike", f"Its runs are not reruns: they differ in {listing(differing)}.")
