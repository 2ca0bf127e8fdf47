"""From a file's bytes to parsed JSON, however it was compressed, encoded or saved."""

import codecs
import gzip
import json
import math
import re
import zlib
from dataclasses import dataclass
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import Any

import msgspec

from storage.errors import UnusableError
from storage.formats.archive import Archive
from storage.formats.limits import MEGABYTE, Limits, check_depth, gunzipped, too_deep, too_large
from storage.formats.outline import check_lines, check_lists
from storage.formats.tables.records import table_of
from storage.formats.tables.table import Table
from storage.text import preview

_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_FENCED = re.compile(r"(\s*)```\w*(\r?\n.*)```\s*", re.DOTALL)
_COMMENTS = re.compile(r"(\s*+(//|#).*\n)+")
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True)
class Document:
    """What a reader is given: one JSON object (`whole`), a sequence of records, a sheet or an archive."""

    whole: dict[str, Any]
    records: list[Any]
    lines: list[int] | None = None
    sheet: Table | None = None
    archive: Archive | None = None
    name: str = ""
    """The file's name, without its folder."""
    companions: tuple[tuple[str, bytes], ...] = ()
    mapping: tuple[tuple[str, str], ...] = ()
    limits: Limits = Limits()  # noqa: RUF009

    def place(self, index: int) -> str:
        return f"line {self.lines[index]:,}" if self.lines else f"item {index + 1:,}"

    @property
    def first(self) -> dict[str, Any]:
        return self.records[0] if self.records and isinstance(self.records[0], dict) else {}

    @cached_property
    def table(self) -> Table | None:
        """The sheet, or the JSON laid out as one."""
        return self.sheet or table_of(self.whole, self.records, self.lines)


def unpacked(path: Path, limits: Limits) -> bytes:
    """The content of a file that has passed `check_size`, gunzipped if need be."""
    content = BytesIO()
    with path.open("rb") as raw:
        stream = gunzipped(raw)
        try:
            # The file may still be growing.
            while content.tell() <= limits.bytes and (part := stream.read(MEGABYTE)):
                content.write(part)
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise UnusableError(
                "unreadable", "The gzip data is damaged or cut off. Compress the file again."
            ) from None
    if content.tell() > limits.bytes:
        raise too_large(limits.bytes)
    return content.getvalue()


def unwrapped(text: str) -> str:
    """Without the code fence of a chat, or comments above JSON. Line numbers stay as they are."""
    if fenced := _FENCED.fullmatch(text):
        text = fenced[1] + fenced[2]
    if (comments := _COMMENTS.match(text)) and is_json(text[comments.end() :]):
        return "\n" * comments[0].count("\n") + text[comments.end() :]
    return text


def is_json(text: str) -> bool:
    """By how it starts. A table's first cell can open with a bracket too, as in `[provider] prompt`."""
    return bool(re.match(r'\s*(\{|\[\s*([\[\]{"]|-?\d+\s*[,\]]\s*[\d\]]|$))', text))


def parse(content: bytes, limits: Limits) -> Document | None:
    """JSON or JSON Lines; None for a file with nothing in it."""
    return parse_text(unwrapped(decoded(content)), limits)


def parse_text(text: str, limits: Limits) -> Document | None:
    if not text or text.isspace():
        return None
    if not is_json(text):
        raise UnusableError(
            "unknown_format",
            f"This is not JSON or JSON Lines: it starts with “{preview(text, 30)}”. "
            "Send the JSON that the tool writes.",
        )
    check_lists(text, limits)
    try:
        value = parse_json(text, limits)
    except json.JSONDecodeError as error:
        if error.msg == "Extra data":
            return _json_lines(text, limits)
        raise _broken(error, error.lineno) from None
    whole, records = (value, [value]) if isinstance(value, dict) else ({}, value)
    return Document(whole, records, limits=limits)


def parse_line(line: str, number: int, limits: Limits) -> list[Any]:
    """Its record, or nothing for an empty line."""
    # Joining files leaves their byte order marks in the middle.
    if not (line := line.lstrip("\ufeff").strip()):
        return []
    try:
        return [parse_json(line, limits)]
    except json.JSONDecodeError as error:
        raise _broken(error, number) from None


def parse_json(text: str, limits: Limits) -> Any:
    try:
        value = _json(text)
    except RecursionError:
        raise too_deep(limits) from None
    if text.count("{") + text.count("[") > limits.depth:
        check_depth([value], limits)
    return value


def decoded(content: bytes) -> str:
    """Unicode as its byte order mark or its first character shows, else UTF-8, else Windows-1252."""
    encoding = next((name for bom, name in _BOMS if content.startswith(bom)), None)
    if encoding is None and b"\0" in content[:2]:
        encoding = "utf-16-be" if content[0] == 0 else "utf-16-le"
    if encoding:
        return content.decode(encoding, "replace")
    try:
        return content.decode("utf-8").lstrip("\ufeff")
    except UnicodeDecodeError:
        return content.removeprefix(codecs.BOM_UTF8).decode("cp1252", "replace")


def _json_lines(text: str, limits: Limits) -> Document:
    check_lines(text, limits)
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    records, numbers, number, start = [], [], 1, 0
    # Not splitlines(): it breaks at characters that JSON allows inside a string, and keeps every empty line.
    for line in re.finditer(".+", text):
        number, start = number + line.start() - start, line.end()
        for record in parse_line(line[0], number, limits):
            records.append(record)
            numbers.append(number)
    return Document({}, records, numbers, limits=limits)


def _json(text: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:
        pass
    # The slower reader accepts the bare NaN and the lone surrogates of real files, and places errors.
    value = json.loads(text, parse_constant=lambda _: None, parse_float=_finite, parse_int=_integer)
    if _SURROGATE_ESCAPE.search(text):
        return json.loads(_SURROGATE.sub("\ufffd", json.dumps(value, ensure_ascii=False)))
    return value


def _finite(text: str) -> float | None:
    number = float(text)
    return number if math.isfinite(number) else None


def _integer(text: str) -> int | str:
    return int(text) if len(text) < 1000 else text


def _broken(error: json.JSONDecodeError, line: int) -> UnusableError:
    cut_off = error.msg.startswith("Unterminated") or error.pos >= len(error.doc.rstrip())
    cause = "it ends too early, so the file may be cut off" if cut_off else error.msg.removesuffix(" at")
    return UnusableError(
        "unreadable",
        f"The JSON is broken at line {line:,}, column {error.colno:,} ({cause}). Export the file again.",
    )
