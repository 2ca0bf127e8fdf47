"""What the lists of items and of requests share: menus, search and paging."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from bot.actions import Action, Form, Place
from bot.analysis.comparison import Comparison
from bot.views import blocks
from bot.views.blocks import Json
from storage.text import listing, short_hash, shorten

PAGE = 10
LONGEST_SEARCH = 100
ANY = "any"


class Frame(NamedTuple):
    """What stands above the rows of a list, whether of items or of requests."""

    title: str
    menus: list[Json]
    search_hint: str
    noun: str
    accessory: Json | None = None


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
    paging = paging_buttons(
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


def paging_buttons(back: Place | None, on: Place | None, noun: str = "page") -> list[Json]:
    steps = ((f"‹ Previous {noun}", "previous", back), (f"Next {noun} ›", "next", on))
    return [blocks.button(label, Action.UPDATE.id(name), to.value) for label, name, to in steps if to]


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
        yield choice_menu(place, "candidate", dict(enumerate(comparison.labels[1:], 1)))


def choice_menu(place: Place, field: str, names: Mapping[int, str]) -> Json:
    options = {code: blocks.option(shorten(name, 70), str(code)) for code, name in names.items()}
    first = blocks.option(f"Any {field}", ANY)
    chosen = options.get(getattr(place, field), first)
    return blocks.select(Action.REFINE.id(field), [first, *options.values()], chosen, field.capitalize())
