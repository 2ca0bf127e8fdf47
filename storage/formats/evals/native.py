"""Reads the native format, `runcompare/1`: one JSON object, or JSON Lines with an optional header."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from typing import Any

import msgspec

from storage.errors import UnusableError
from storage.formats.common import quantities, traces, values
from storage.formats.common.found import Found, at
from storage.formats.common.limits import check_items
from storage.formats.common.long_lists import entries_of, length_of
from storage.formats.common.secret_filter import without_secrets
from storage.formats.common.values import BadValueError
from storage.formats.evals.document import Document
from storage.formats.evals.native_plain import plain_item
from storage.formats.evals.reader import Reader
from storage.model.labels import TEXT_LABELS, read_labels
from storage.model.runs import Check, Item, Notice
from storage.text import composed, listing, preview

FORMAT = "runcompare/1"
_HEADER_FIELDS = {"format", "config", "items", *TEXT_LABELS}
_ITEM_FIELDS = set(Item.__struct_fields__) - {"untested", "no_steps"}
TABLE_FIELDS = {
    "group": "a text or a number",
    "steps": "a list of objects, each with a “kind” of tool, model, retrieval or user",
    "context": "a list of passages",
    "link": "an http(s) address",
    "input_tokens": "a whole number",
    "output_tokens": "a whole number",
    "model": "a name",
}
"""Item fields that are also usual columns, each with its shape. In any other shape, one is left unread.

With no header and no `checks`, a file that has one is a table.
"""
_CHECK_FIELDS = set(Check.__struct_fields__)


def recognises(document: Document) -> bool:
    """Return whether the document is in the native format.

    Items without a header must have `checks`, or only native fields. Otherwise they are a table.
    """
    first = _fields(document.first)
    if not first:
        return False
    if _is_header(first):
        if "format" in first:
            return str(first["format"]).strip().lower().startswith("runcompare/")
        items = first["items"] if isinstance(first.get("items"), list) else document.records[1:2]
        if not items:
            return isinstance(first.get("items"), list)
        return any(isinstance(item, dict) and not _is_header(_fields(item)) for item in items)
    records = [record for record in document.records if isinstance(record, dict)]
    names = set(map(_field_name, set().union(*records)))
    if "checks" in names and has_checks(records):
        return True
    return names <= _ITEM_FIELDS - TABLE_FIELDS.keys() and not document.mapping


def has_checks(records: list[Any]) -> bool:
    return any(isinstance(one, dict) and isinstance(_fields(one).get("checks"), dict) for one in records)


def has_table_field(record: dict[str, Any]) -> bool:
    return not TABLE_FIELDS.keys().isdisjoint(_fields(record))


def has_header(document: Document) -> bool:
    return _is_header(_fields(document.records[0]))


def read(document: Document) -> list[Found]:
    if not has_header(document):
        return [read_items(document)]
    header = read_header(document)
    if not document.whole:
        return [read_items(document, header, start=1)]
    records = _fields(document.whole).get("items") or []
    return [read_items(Document({}, records, limits=document.limits), header)]


def read_header(document: Document) -> Found:
    """Return the header's labels and warnings, with no items."""
    header = _fields(document.records[0])
    if str(header.get("format", FORMAT)).strip().lower() != FORMAT:
        raise UnusableError(
            "unknown_format",
            f"The format is “{preview(header['format'], 40)}”, and this version reads {FORMAT}. "
            "Upgrade runcompare.",
        )
    if header.get("items") and not document.whole:
        raise UnusableError("bad_value", "The file holds several whole runs. Send each as a file of its own.")
    with at("the header"):
        values.sequence(header.get("items"), "items")
    labels = read_labels({**header, "config": without_secrets(header.get("config"))})
    return Found([], labels, warnings=_ignored(header.keys() - _HEADER_FIELDS, "header"))


def read_items(document: Document, header: Found | None = None, start: int = 0) -> Found:
    check_items(length_of(document.records) - start, document.limits)
    items = []
    unknown: set[str] = set()
    for index, record in islice(enumerate(entries_of(document.records)), start, None):
        if not (item := plain_item(msgspec.json.encode(record))):
            with at(document.place(index)):
                item = read_item(record, unknown)
        items.append(item)
    return with_header(header or Found([]), items, unknown)


def with_header(header: Found, items: list[Item], unknown: set[str]) -> Found:
    return replace(header, items=items, warnings=_ignored(unknown, "item") + header.warnings)


@lru_cache(maxsize=256)
def _field_name(key: str) -> str:
    return key.strip().lower()


def _fields(record: dict[str, Any]) -> dict[str, Any]:
    return {_field_name(key): value for key, value in record.items()}


def _is_header(fields: dict[str, Any]) -> bool:
    return isinstance(fields.get("items"), list) or not ("id" in fields or "input" in fields)


def read_item(record: Any, unknown: set[str]) -> Item:
    """Read one item, adding the names of any fields that the format does not define to `unknown`."""
    fields = _fields(values.mapping(record, "an item"))
    unknown.update(fields.keys() - _ITEM_FIELDS)
    item_id = values.identifier(fields.get("id"))
    if item_id is None and fields.get("input") in (None, ""):
        raise BadValueError("id", fields.get("id"), "given when there is no “input”")
    tags, shaped = fields.get("tags") or [], _shaped(fields)
    unknown.update(name for name, value in shaped.items() if value is None and fields[name] not in (None, ""))
    tokens, used = quantities.count(fields.get("tokens"), "tokens"), shaped.get("input_tokens")
    made = shaped.get("output_tokens")
    return Item(
        id=item_id or values.id_from_input(fields["input"]),
        input=fields.get("input"),
        output=fields.get("output"),
        expected=fields.get("expected"),
        error=values.error(fields.get("error")),
        duration_s=quantities.seconds(fields.get("duration_s"), "duration_s"),
        cost=_dollars(fields.get("cost")),
        tokens=values.total_tokens(tokens, used, made),
        calls=quantities.count(fields.get("calls"), "calls"),
        cached=bool(values.flag(fields.get("cached"), "cached")),
        tags=values.tags(tags if isinstance(tags, list) else [tags]),
        checks=tuple(
            _check(composed(name).strip(), value, unknown)
            for name, value in values.mapping(fields.get("checks") or None, "checks").items()
        ),
        passed=values.flag(fields.get("passed"), "passed"),
        group=values.identifier(shaped.get("group")),
        input_tokens=used,
        output_tokens=made,
        model=values.text(shaped.get("model")),
        **traces.trace_of(shaped.get("steps"), shaped.get("context"), shaped.get("link")),
    )


def _shaped(fields: dict[str, Any]) -> dict[str, Any]:
    """Read those of the `TABLE_FIELDS` that the item has. One of another shape becomes None."""
    return {name: read(fields[name]) for name, read in _SHAPES.items() if name in fields}


def _whole(value: Any) -> int | None:
    try:
        return quantities.count(value, "tokens")
    except BadValueError:
        return None


_SHAPES: dict[str, Callable[[Any], Any]] = {
    "group": lambda value: None if isinstance(value, dict | list | bool) else value,
    "steps": traces.steps_of,
    "context": traces.passages_of,
    "link": traces.link_of,
    "input_tokens": _whole,
    "output_tokens": _whole,
    "model": lambda value: value if isinstance(value, str) else None,
}


def _dollars(value: Any) -> float | None:
    number = quantities.parse_number(value)
    if number and quantities.CURRENCIES.get(number.unit, "USD") != "USD":
        raise BadValueError("cost", value, "in US dollars")
    return quantities.money(value, "cost")


def _check(name: str, value: Any, unknown: set[str]) -> Check:
    if isinstance(value, dict):
        fields = _fields(value)
        unknown.update(f"checks.*.{key}" for key in fields.keys() - _CHECK_FIELDS)
        return Check(
            name,
            values.flag(fields.get("passed"), f"{name}.passed"),
            quantities.score(fields.get("score"), f"{name}.score"),
            values.text(fields.get("reason")),
            quantities.score(fields.get("threshold"), f"{name}.threshold"),
        )
    if isinstance(value, bool) or values.is_flag_word(value):
        return Check(name, passed=values.flag(value, name))
    try:
        return Check(name, score=quantities.score(value, name))
    except BadValueError:
        raise BadValueError(name, value, "true, false, a number, null or an object") from None


def _ignored(fields: set[str], where: str) -> tuple[Notice, ...]:
    misshapen = sorted(fields & TABLE_FIELDS.keys()) if where == "item" else []
    texts = [f"“{name}” is not read where it is not {TABLE_FIELDS[name]}." for name in misshapen]
    if names := listing([f"“{preview(name, 30)}”" for name in sorted(fields.difference(misshapen))]):
        texts.insert(0, f"Not read, because {FORMAT} has no such {where} field: {names}.")
    return (Notice("ignored_fields", " ".join(texts)),) if texts else ()


READER = Reader("runcompare", recognises, read, (("items",),))
