"""From a file's bytes to parsed JSON, however it was compressed, encoded or saved."""

import codecs
import gzip
import json
import math
import re
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from storage.errors import UnusableError
from storage.formats.archive import Archive
from storage.formats.limits import MEGABYTE, read_within, too_large
from storage.formats.tables.records import table_of
from storage.formats.tables.table import Table
from storage.text import preview

__all__ = [
    "MEGABYTE",
    "Document",
    "decoded",
    "is_json",
    "parse",
    "parse_text",
    "too_large",
    "unpacked",
    "unwrapped",
]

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

    def place(self, index: int) -> str:
        return f"line {self.lines[index]:,}" if self.lines else f"item {index + 1:,}"

    @property
    def first(self) -> dict[str, Any]:
        return self.records[0] if self.records and isinstance(self.records[0], dict) else {}

    @cached_property
    def table(self) -> Table | None:
        """The sheet, or the JSON laid out as one."""
        return self.sheet or table_of(self.whole, self.records, self.lines)


def unpacked(path: Path, max_bytes: int) -> bytes:
    """The file's content, gunzipped if need be. Reading stops at the limit."""
    with path.open("rb") as raw:
        stream = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
        try:
            content = read_within(stream, max_bytes)
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise UnusableError(
                "unreadable", "The gzip data is damaged or cut off. Compress the file again."
            ) from None
    if content is None:
        raise too_large(max_bytes)
    return content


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


def parse(content: bytes) -> Document | None:
    """JSON or JSON Lines; None for a file with nothing in it."""
    return parse_text(unwrapped(decoded(content)))


def parse_text(text: str) -> Document | None:
    if not text or text.isspace():
        return None
    if not is_json(text):
        raise UnusableError(
            "unknown_format",
            f"This is not JSON or JSON Lines: it starts with “{preview(text, 30)}”. "
            "Send the JSON that the tool writes.",
        )
    try:
        value = _json(text)
    except json.JSONDecodeError as error:
        if error.msg == "Extra data":
            return _json_lines(text)
        raise _broken(error, error.lineno) from None
    return Document(value, [value]) if isinstance(value, dict) else Document({}, value)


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


def _json_lines(text: str) -> Document:
    records, numbers = [], []
    # Not splitlines(): it also breaks at characters that JSON allows inside a string.
    for number, line in enumerate(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1):
        # Joining files leaves their byte order marks in the middle.
        if line := line.lstrip("\ufeff").strip():
            try:
                records.append(_json(line))
            except json.JSONDecodeError as error:
                raise _broken(error, number) from None
            numbers.append(number)
    return Document({}, records, numbers)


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
