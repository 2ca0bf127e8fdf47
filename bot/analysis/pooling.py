"""Reruns pooled into one side of a comparison. Each rerun's attempt at an item becomes a repeat."""

from collections.abc import Iterator, Sequence
from dataclasses import fields

import numpy as np
from msgspec.structs import replace

from bot.analysis.matching import Items, Pairing
from bot.analysis.totals import totals_of
from storage.columns import Columns, Ints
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
    offsets = np.cumsum([0, *(len(part.item) for part in parts)])
    ids, item = _recoded([_ids_as_in(first, part) for part in parts], [part.item for part in parts])
    check_names, check_name = _recoded([p.check_names for p in parts], [p.check_name for p in parts])
    tag_names, tag_name = _recoded([p.tag_names for p in parts], [p.tag_name for p in parts])
    merged = {"ids": ids, "item": item, "check_names": check_names, "check_name": check_name}
    merged |= {"tag_names": tag_names, "tag_name": tag_name}
    for name in (field.name for field in fields(Columns) if field.name not in merged):
        shifts = offsets if name in ("check_row", "tag_row") else None
        merged[name] = np.concatenate(
            [
                getattr(p, name) if shifts is None else getattr(p, name) + shifts[n]
                for n, p in enumerate(parts)
            ]
        )
    return Columns(**merged)  # type: ignore[arg-type]


def _ids_as_in(first: Items, part: Columns) -> list[str]:
    """A rerun may have given the same inputs new ids."""
    pairing, ids = Pairing(first, Items(part)), list(part.ids)
    for ours, theirs in zip(pairing.in_base.tolist(), pairing.in_cand.tolist(), strict=True):
        ids[theirs] = first.ids[ours]
    return ids


def _recoded(names: Sequence[list[str]], columns: Sequence[Ints]) -> tuple[list[str], Ints]:
    codes: dict[str, int] = {}
    recoded = [
        np.array([codes.setdefault(name, len(codes)) for name in own], np.int64)[column]
        for own, column in zip(names, columns, strict=True)
    ]
    return list(codes), np.concatenate(recoded)
