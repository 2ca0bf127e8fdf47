"""Our own format, `runcompare/1`: one JSON object, or JSON Lines with an optional header."""

from functools import lru_cache
from typing import Any

from storage.errors import UnusableError
from storage.formats import quantities, values
from storage.formats.configuration import without_secrets
from storage.formats.document import Document
from storage.formats.reader import Found, Reader, at
from storage.formats.values import BadValueError
from storage.labels import TEXT_LABELS, read_labels
from storage.runs import Check, Item, Notice
from storage.text import composed, listing, preview

FORMAT = "runcompare/1"
_HEADER_FIELDS = {"format", "config", "items", *TEXT_LABELS}
_ITEM_FIELDS = set(Item.__struct_fields__) - {"untested"}
_CHECK_FIELDS = set(Check.__struct_fields__)


def recognises(document: Document) -> bool:
    """Items with no header are ours if they have `checks` or only our fields. Otherwise they are a table."""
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
    if "checks" in names and any(isinstance(_fields(record).get("checks"), dict) for record in records):
        return True
    return names <= _ITEM_FIELDS and not document.mapping


def has_header(document: Document) -> bool:
    return _is_header(_fields(document.records[0]))


def read(document: Document) -> list[Found]:
    if not has_header(document):
        return [read_items(document)]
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
        items = Document({}, values.sequence(header.get("items"), "items"))
    found = read_items(items) if document.whole else read_items(document, start=1)
    warnings = found.warnings + _ignored(header.keys() - _HEADER_FIELDS, "header")
    labels = read_labels({**header, "config": without_secrets(header.get("config"))})
    return [Found(found.items, labels, warnings=warnings)]


def read_items(document: Document, start: int = 0) -> Found:
    items = []
    unknown: set[str] = set()
    for index in range(start, len(document.records)):
        with at(document.place(index)):
            items.append(_item(_fields(values.mapping(document.records[index], "an item")), unknown))
    return Found(items, warnings=_ignored(unknown, "item"))


@lru_cache(maxsize=256)
def _field_name(key: str) -> str:
    return key.strip().lower()


def _fields(record: dict[str, Any]) -> dict[str, Any]:
    return {_field_name(key): value for key, value in record.items()}


def _is_header(fields: dict[str, Any]) -> bool:
    return isinstance(fields.get("items"), list) or not ("id" in fields or "input" in fields)


def _item(fields: dict[str, Any], unknown: set[str]) -> Item:
    unknown.update(fields.keys() - _ITEM_FIELDS)
    item_id = values.identifier(fields.get("id"))
    if item_id is None and fields.get("input") in (None, ""):
        raise BadValueError("id", fields.get("id"), "given when there is no “input”")
    tags = fields.get("tags") or []
    return Item(
        id=item_id or values.id_from_input(fields["input"]),
        input=fields.get("input"),
        output=fields.get("output"),
        expected=fields.get("expected"),
        error=_error(fields.get("error")),
        duration_s=quantities.seconds(fields.get("duration_s"), "duration_s"),
        cost=_dollars(fields.get("cost")),
        tokens=quantities.count(fields.get("tokens"), "tokens"),
        calls=quantities.count(fields.get("calls"), "calls"),
        cached=bool(values.flag(fields.get("cached"), "cached")),
        tags=tuple(dict.fromkeys(filter(None, map(values.text, tags if isinstance(tags, list) else [tags])))),
        checks=tuple(
            _check(composed(name).strip(), value, unknown)
            for name, value in values.mapping(fields.get("checks") or None, "checks").items()
        ),
        passed=values.flag(fields.get("passed"), "passed"),
    )


def _dollars(value: Any) -> float | None:
    number = quantities.written(value)
    if number and quantities.CURRENCIES.get(number.unit, "USD") != "USD":
        raise BadValueError("cost", value, "in US dollars")
    return quantities.money(value, "cost")


def _error(value: Any) -> str | None:
    if not value or values.is_unknown(value) or str(value).strip().lower() == "false":
        return None
    return "The call failed." if value is True else values.text(value)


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
    if not fields:
        return ()
    names = listing([f"“{preview(name, 30)}”" for name in sorted(fields)])
    return (Notice("ignored_fields", f"Not read, because {FORMAT} has no such {where} field: {names}."),)


READER = Reader("runcompare", recognises, read)
