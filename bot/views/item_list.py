"""The modal that lists a comparison's items, worst first."""

from collections.abc import Iterator, Sequence

from bot.analysis.comparison import Comparison
from bot.analysis.item_index import FILTERS
from bot.views import blocks
from bot.views.blocks import Json, paragraph, span
from bot.views.entry import Entry, Side
from bot.views.places import Action, Place
from storage.text import listing, preview, shorten

PAGE = 10


def view(comparison: Comparison, place: Place, entries: Sequence[Entry], total: int) -> Json:
    first = place.page * PAGE
    labels = comparison.labels
    runs = f"{listing(list(labels[1:]))} vs {labels[0]}" if labels[1:] else labels[0]
    extent = (
        f"{first + 1:,}–{first + len(entries):,} of {total:,}, worst first" if entries else "No such items"
    )
    rows = [
        block
        for position, entry in enumerate(entries, first)
        for block in _row(comparison, place.at(item=position, page=0), entry)
    ]
    paging = turners(
        place.at(page=place.page - 1) if place.page else None,
        place.at(page=place.page + 1) if first + PAGE < total else None,
    )
    return blocks.modal(
        FILTERS[place.filter].label,
        [
            blocks.section(blocks.plain(f"{runs}\n{extent}"), _filters(comparison, place)),
            *rows,
            blocks.actions(paging),
        ],
    )


def turners(back: Place | None, on: Place | None, noun: str = "page") -> list[Json]:
    steps = ((f"‹ Previous {noun}", "previous", back), (f"Next {noun} ›", "next", on))
    return [blocks.button(label, Action.UPDATE.id(name), to.value) for label, name, to in steps if to]


def _filters(comparison: Comparison, place: Place) -> Json:
    options = {
        key: blocks.option(f"{one.label} ({number:,})", Place(place.comparison, key).value)
        for key, one in FILTERS.items()
        if (number := comparison.item_counts.get(key, 0)) or key == place.filter
    }
    return blocks.select(Action.UPDATE.id("filter"), list(options.values()), options[place.filter])


def _row(comparison: Comparison, place: Place, entry: Entry) -> Iterator[Json | None]:
    item = entry.item
    yield blocks.divider()
    yield blocks.section(
        blocks.strong(shorten(item.id, 80)), blocks.button("Open", Action.PUSH.id("item"), place.value)
    )
    spans = [] if item.input is None else [span(preview(item.input, 160) + "\n", italic=True)]
    for position, (label, side) in enumerate(zip(comparison.labels, entry.sides, strict=True)):
        spans.append(span(f"{chr(10) if position else ''}{label}: {side.status}"))
        if side.move:
            spans += [span(", "), span(side.move, bold=True)]
        if cause := _cause(side):
            spans.append(span(f" · {cause}"))
    yield blocks.rich(paragraph(*spans))


def _cause(side: Side) -> str:
    if not side.attempts:
        return ""
    item = side.telling
    if item.error:
        return preview(item.error, 120)
    if failed := [check for check in item.checks if check.passed is False]:
        reason = f": {preview(failed[0].reason, 120)}" if failed[0].reason else ""
        more = f" (and {len(failed) - 1:,} more)" if failed[1:] else ""
        return f"{shorten(failed[0].name, 30)}{reason}{more}"
    scores = [
        f"{shorten(c.name, 30)} {c.score:.4g}"
        for c in item.checks
        if c.passed is None and c.score is not None
    ]
    return listing(scores, 3)
