"""The modal that lists a comparison's items, worst first."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from bot.analysis.comparison import Comparison
from bot.analysis.figures import figure
from bot.analysis.item_index import FILTERS, ItemIndex
from bot.views import blocks, marks
from bot.views.blocks import Json, paragraph, span
from bot.views.diff import laid_out
from bot.views.entry import Entry, Side
from bot.views.places import Action, Form, Place
from storage.reviews import Review
from storage.runs import Item
from storage.text import listing, preview, short_hash, shorten

PAGE = 10
LONGEST_SEARCH = 100
ANY = "any"
COLUMNS = {
    "input": "Input",
    "expected": "Expected",
    "tags": "Tags",
    "output": "Output",
    "checks": "Failed checks and scores",
    "duration": "Duration",
    "cost": "Cost",
    "tokens": "Tokens",
}
USUAL_COLUMNS = ("input", "checks")


class Row(NamedTuple):
    """An item with people's marks on it, by run."""

    place: int
    entry: Entry
    reviews: dict[int, list[Review]]
    earlier: dict[int, list[Review]]
    """On the very same change, in other comparisons."""


class Page(NamedTuple):
    rows: Sequence[Row]
    total: int
    counts: dict[str, int]
    """By filter."""
    columns: Collection[str]


class Frame(NamedTuple):
    """What stands above the rows of a list, whether of items or of requests."""

    title: str
    menus: list[Json]
    search_hint: str
    noun: str
    accessory: Json | None = None


def view(comparison: Comparison, index: ItemIndex, place: Place, page: Page) -> Json:
    options = [blocks.option(label, key) for key, label in COLUMNS.items()]
    columns = blocks.several("multi_static_select", Action.REFINE.id("columns"), options, page.columns)
    frame = Frame(
        FILTERS[place.filter].label,
        list(_menus(comparison, index, place, page)),
        "An id, or words of any text",
        "items",
        {**columns, "placeholder": blocks.plain("Columns")},
    )
    rows = [block for row in page.rows for block in _row(comparison, place, row, page.columns)]
    return framed(comparison, place, frame, rows, len(page.rows), page.total)


def framed(
    comparison: Comparison, place: Place, frame: Frame, rows: Sequence[Json | None], shown: int, total: int
) -> Json:
    first, labels = place.page * PAGE, comparison.labels
    runs = f"{listing(list(labels[1:]))} vs {labels[0]}" if labels[1:] else labels[0]
    found = f" with “{place.search}”" if place.search else ""
    last = first + shown
    extent = (
        f"{first + 1:,}–{last:,} of {total:,}{found}, worst first"
        if shown
        else f"No such {frame.noun}{found}"
    )
    paging = turners(
        place.at(page=place.page - 1) if place.page else None,
        place.at(page=place.page + 1) if last < total else None,
    )
    search = blocks.text_box(Action.REFINE.id("search"), place.search, LONGEST_SEARCH, frame.search_hint)
    # New ids for each place, or Slack would keep showing what was chosen before.
    version = short_hash(place.at(page=0).value, 8)
    body = [
        blocks.actions(frame.menus, f"menus-{version}"),
        blocks.field("Search", search, optional=True, dispatch_action=True, block_id=f"search-{version}"),
        blocks.section(blocks.plain(f"{runs}\n{extent}"), frame.accessory),
        *rows,
        blocks.actions(paging),
    ]
    return blocks.form(blocks.modal(frame.title, body, state=place.value), Form.SEARCH, "Search")


def turners(back: Place | None, on: Place | None, noun: str = "page") -> list[Json]:
    steps = ((f"‹ Previous {noun}", "previous", back), (f"Next {noun} ›", "next", on))
    return [blocks.button(label, Action.UPDATE.id(name), to.value) for label, name, to in steps if to]


def figures(item: Item, wanted: Collection[str]) -> Iterator[str]:
    """Those that are known."""
    known = {
        "duration": item.duration_s is not None and figure(item.duration_s, "seconds"),
        "cost": item.cost is not None and figure(item.cost, "dollars"),
        "tokens": item.tokens is not None and f"{item.tokens:,} token{'s' * (item.tokens != 1)}",
        "calls": item.calls is not None and f"{item.calls:,} call{'s' * (item.calls != 1)}",
        "cached": item.cached and "from a cache",
    }
    return (text for key, text in known.items() if text and key in wanted)


def common_menus(
    comparison: Comparison, place: Place, labels: Mapping[str, str], counts: Mapping[str, int]
) -> Iterator[Json]:
    """`labels` and `counts` are by filter."""
    filters = {
        key: blocks.option(f"{label} ({number:,})", key)
        for key, label in labels.items()
        if (number := counts.get(key, 0)) or key == place.filter
    }
    yield blocks.select(Action.REFINE.id("filter"), list(filters.values()), filters[place.filter], "Filter")
    if comparison.labels[2:]:
        yield _menu(place, "candidate", dict(enumerate(comparison.labels[1:], 1)))


def _menus(comparison: Comparison, index: ItemIndex, place: Place, page: Page) -> Iterator[Json]:
    yield from common_menus(comparison, place, {key: one.label for key, one in FILTERS.items()}, page.counts)
    for field, names in (("check", index.check_names), ("tag", index.tag_names)):
        if names:
            yield _menu(place, field, {code: f"{field.capitalize()}: {n}" for code, n in enumerate(names)})


def _menu(place: Place, field: str, names: Mapping[int, str]) -> Json:
    options = {code: blocks.option(shorten(name, 70), str(code)) for code, name in names.items()}
    first = blocks.option(f"Any {field}", ANY)
    chosen = options.get(getattr(place, field), first)
    return blocks.select(Action.REFINE.id(field), [first, *options.values()], chosen, field.capitalize())


def _row(comparison: Comparison, place: Place, row: Row, columns: Collection[str]) -> Iterator[Json | None]:
    item = row.entry.item
    yield blocks.divider()
    opener = blocks.button("Open", Action.PUSH.id("item"), place.at(entry=row.place, from_list=True).value)
    yield blocks.section(blocks.strong(shorten(item.id, 80)), opener)
    about = {"input": item.input, "expected": item.expected, "tags": ", ".join(item.tags) or None}
    spans = [
        span(f"{'' if key == 'input' else f'{COLUMNS[key]}: '}{preview(value, 160)}\n", italic=True)
        for key, value in about.items()
        if key in columns and value is not None
    ]
    for run, (label, side) in enumerate(zip(comparison.labels, row.entry.sides, strict=True)):
        spans.append(span(f"{chr(10) if run else ''}{label}: {side.status}"))
        if side.move:
            spans += [span(", "), span(side.move, bold=True)]
        if details := " · ".join(_details(side, columns)):
            spans.append(span(f" · {details}"))
        for reviews, suffix in ((row.reviews, ""), (row.earlier, " before")):
            if mark := next(iter(marks.standing(reviews.get(run, ()))), None):
                spans += [
                    span("  "),
                    span(f"{marks.WORDS[mark.judgement]}{suffix}, by {marks.who(mark)}", code=True),
                ]
                break
    yield blocks.rich(paragraph(*spans))


def _details(side: Side, columns: Collection[str]) -> Iterator[str]:
    if not side.attempts:
        return
    item = side.telling
    yield from figures(item, columns)
    if "checks" in columns and (why := cause(item)):
        yield why
    if "output" in columns and item.output is not None:
        yield f"“{preview(item.output if isinstance(item.output, str) else laid_out(item.output), 100)}”"


def cause(item: Item) -> str:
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
