"""The modal for one item: its input, and each run's output and checks. Nothing is cut without saying so."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from bot.analysis.comparison import Comparison
from bot.analysis.figures import figure
from bot.analysis.item_index import FILTERS
from bot.findings.report import Reading
from bot.views import blocks
from bot.views.blocks import Json, paragraph, span
from bot.views.entry import Entry, Side
from bot.views.item_list import turners
from bot.views.places import Action, Place
from storage.runs import Check, Item
from storage.text import count, listing, one_line, preview, shorten

# Sized so that five runs, written wholly in emoji and escaped as JSON, stay under a view's 250 kB.
_EXCERPT = 900
_CHECKS = 8
_REASON = 160
_PIECES_A_PAGE = 10


def view(comparison: Comparison, place: Place, entry: Entry, total: int, readings: Sequence[Reading]) -> Json:
    assert place.item is not None
    item = entry.item
    where = [
        f"{FILTERS[place.filter].label}: {place.item + 1:,} of {total:,}",
        listing([shorten(t, 40) for t in item.tags]),
    ]
    body = [blocks.header(shorten(item.id, 150)), blocks.context(" · ".join(filter(None, where)))]
    body += [_excerpt(name, value) for name, value in _question(item)]
    for position, (label, side) in enumerate(zip(comparison.labels, entry.sides, strict=True)):
        body += [blocks.divider(), *_side(label, side, item, place.at(run=position))]
        body += [_reading(reading) for reading in readings if reading.run == position]
    back = place.at(item=place.item - 1) if place.item else None
    on = place.at(item=place.item + 1) if place.item + 1 < total else None
    return blocks.modal("Item", [*body, blocks.actions(turners(back, on, "item"))], close="Back")


def full_text(comparison: Comparison, place: Place, entry: Entry) -> Json:
    """Everything that one run recorded of the item, in pages."""
    assert place.run is not None
    parts = [
        (name if not number else None, piece)
        for name, value in _everything(entry.sides[place.run])
        for number, piece in enumerate(blocks.pieces(_laid_out(value)))
    ]
    pages = max(-(-len(parts) // _PIECES_A_PAGE), 1)
    page = min(place.page, pages - 1)
    shown = [
        blocks.rich(paragraph(span(name, bold=True)) if name else None, blocks.preformatted(piece))
        for name, piece in parts[page * _PIECES_A_PAGE :][:_PIECES_A_PAGE]
    ]
    paging = turners(
        place.at(page=page - 1) if page else None, place.at(page=page + 1) if page + 1 < pages else None
    )
    where = f"{shorten(entry.item.id, 80)} · {comparison.labels[place.run]} · page {page + 1:,} of {pages:,}"
    return blocks.modal("Full text", [blocks.context(where), *shown, blocks.actions(paging)], close="Back")


def _reading(reading: Reading) -> Json:
    kind = {
        "wording": "a change of wording",
        "regression": "a real regression",
        "improvement": "an improvement",
    }
    return blocks.rich(
        paragraph(span("The AI's reading: ", bold=True), span(f"{kind[reading.kind]}. {reading.why}".strip()))
    )


def _question(item: Item) -> list[tuple[str, Any]]:
    return [
        (name, value)
        for name, value in (("Input", item.input), ("Expected", item.expected))
        if value is not None
    ]


def _side(label: str, side: Side, first: Item, place: Place) -> Iterator[Json | None]:
    move = [span(", "), span(side.move, bold=True)] if side.move else []
    yield blocks.rich(paragraph(span(label, bold=True), span(f"   {side.status}"), *move))
    if not side.attempts:
        return
    item = side.telling
    repeat = [f"Repeat {side.attempts.index(item) + 1:,} of {side.repeats:,}"] if side.repeats > 1 else []
    yield blocks.context(" · ".join([*repeat, *_figures(item)]))
    texts = [
        (f"{name}, in this run", value)
        for name, value in _question(item)
        if (name, value) not in _question(first)
    ]
    texts += _answer(item)
    length = 2 * _EXCERPT // max(len(texts), 2)
    yield from (_excerpt(name, value, length) for name, value in texts)

    checks = sorted(item.checks, key=lambda check: check.passed is not False)
    lines = [_check(check) for check in checks[:_CHECKS]]
    if checks[_CHECKS:]:
        lines.append(paragraph(span(f"and {count(len(checks) - _CHECKS, 'more check')}", italic=True)))
    if lines:
        yield blocks.rich(paragraph(span("Checks", bold=True)), blocks.bullets(lines))

    cut = (
        len(checks) > _CHECKS
        or any(len(_laid_out(value)) > _EXCERPT for _, value in _question(item))
        or any(len(_laid_out(value)) > length for _, value in texts)
        or any(len(one_line(check.reason or "")) > _REASON for check in checks)
    )
    if cut or side.repeats > 1:
        label = "Read every repeat" if side.repeats > 1 else "Read in full"
        yield blocks.actions([blocks.button(label, Action.PUSH.id("text"), place.value)])


def _answer(item: Item) -> list[tuple[str, Any]]:
    error = [("Error", item.error)] if item.error else []
    return error if error and item.output is None else [("Output", item.output), *error]


def _figures(item: Item) -> Iterator[str]:
    if item.duration_s is not None:
        yield figure(item.duration_s, "seconds")
    if item.cost is not None:
        yield figure(item.cost, "dollars")
    if item.tokens is not None:
        yield count(item.tokens, "token")
    if item.calls is not None:
        yield count(item.calls, "call")
    if item.cached:
        yield "from a cache"


def _check(check: Check) -> Json:
    reason = f" · {preview(check.reason, _REASON)}" if check.reason else ""
    return paragraph(
        span(shorten(check.name, 40), bold=check.passed is False), span(f": {_result(check)}{reason}")
    )


def _result(check: Check) -> str:
    verdict = {True: "✓ passed", False: "✗ failed", None: ""}[check.passed]
    score = "" if check.score is None else f"score {check.score:.4g}"
    return ", ".join(filter(None, (verdict, score))) or "unscored"


def _excerpt(name: str, value: Any, length: int = _EXCERPT) -> Json:
    text = _laid_out(value)
    note = f"  (the first {length:,} of {len(text):,} characters)" if len(text) > length else ""
    if not text.strip():
        return blocks.rich(
            paragraph(span(name, bold=True), span("  none" if value is None else "  empty", italic=True))
        )
    title = [span(name, bold=True), *([span(note, italic=True)] if note else [])]
    return blocks.rich(paragraph(*title), blocks.preformatted(text[:length]))


def _everything(side: Side) -> Iterator[tuple[str, Any]]:
    shown: list[tuple[str, Any]] = []
    for number, item in enumerate(side.attempts, 1):
        prefix = f"Repeat {number:,}: " if side.repeats > 1 else ""
        if _question(item) != shown:
            shown = _question(item)
            yield from shown
        yield from ((prefix + name, value) for name, value in _answer(item))
        if item.checks:
            lines = [f"{c.name}: {_result(c)}" + (f"\n  {c.reason}" if c.reason else "") for c in item.checks]
            yield f"{prefix}Checks", "\n".join(lines)


def _laid_out(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if value and isinstance(value, dict) and all(isinstance(part, str) for part in value.values()):
        return "\n".join(f"{key}: {value[key]}" for key in sorted(value))
    return json.dumps(value, indent=2, sort_keys=True, ensure_ascii=False)
