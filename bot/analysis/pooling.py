"""Reruns pooled into one side of a comparison. Each rerun's attempt at an item becomes a repeat."""

import dataclasses
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from bot.analysis.matching import Items, Pairing
from bot.analysis.totals import totals_of
from storage.columns import Columns
from storage.runs import Notice, Run, Totals
from storage.text import as_text, count, listing, preview


def pool(side: Sequence[tuple[Run, Columns]]) -> tuple[Run, Columns]:
    if len(side) == 1:
        return side[0]
    columns = joined([one for _, one in side])
    return pooled_run([run for run, _ in side], totals_of(columns)), columns


def pooled_run(runs: Sequence[Run], totals: Totals) -> Run:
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
        warnings=tuple(dict.fromkeys([*_notices(runs), *(one for run in runs for one in run.warnings)])),
    )


def _notices(runs: Sequence[Run]) -> Iterator[Notice]:
    yield Notice("pooled", f"Its totals add up {count(len(runs), 'run')}.")
    keys = sorted({key for run in runs for key in run.config})
    if unlike := [preview(key, 30) for key in keys if len({as_text(r.config.get(key)) for r in runs}) > 1]:
        yield Notice("pooled_unlike", f"Its runs are not reruns: they differ in {listing(unlike)}.")


def joined(parts: Sequence[Columns]) -> Columns:
    first = Items(parts[0])
    return Columns.joined([dataclasses.replace(part, ids=_ids_as_in(first, part)) for part in parts])


def _ids_as_in(first: Items, part: Columns) -> list[str]:
    """A rerun may have given the same inputs new ids."""
    pairing, ids = Pairing(first, Items(part)), list(part.ids)
    for ours, theirs in zip(pairing.in_base.tolist(), pairing.in_cand.tolist(), strict=True):
        ids[theirs] = first.ids[ours]
    return ids
