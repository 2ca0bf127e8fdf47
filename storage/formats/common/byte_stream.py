"""A file as a stream of bytes or of whole lines, however it was compressed, encoded or saved."""

import codecs
import gzip
import re
import zlib
from collections.abc import Generator, Iterator
from hashlib import sha256
from itertools import chain
from pathlib import Path

from storage.errors import UnusableError
from storage.formats.common.limits import Limits, gunzipped, too_large
from storage.formats.common.progress import Progress, share_read, unwatched

CHUNK = 1 << 20
LONGEST_LINE = 64 * CHUNK
_HEAD = 1 << 16
_RETURNS = re.compile(r"\r{1,3}\n|\r")


class Source:
    """Read once. After that it knows its digest, and whether its end is missing."""

    def __init__(self, path: Path, limits: Limits, progress: Progress = unwatched) -> None:
        self.cut_off = False
        self.limits, self._progress = limits, progress
        self._hash = sha256()
        self._chunks = self._unpacked(path)

    @property
    def digest(self) -> str:
        for _ in self._chunks:
            pass
        return self._hash.hexdigest()

    def close(self) -> None:
        self._chunks.close()

    def chunks(self) -> Iterator[bytes]:
        return self._chunks

    def blocks(self) -> Iterator[str]:
        """Text in which every line ends in a line feed. A last line that has none comes by itself."""
        rest = b""
        for chunk in _as_utf8(self._chunks):
            data = rest + chunk
            # Carriage returns at the very end may belong to a line feed in the next chunk.
            end = (data.rfind(b"\n") + 1) or (data.rstrip(b"\r").rfind(b"\r") + 1)
            if end:
                yield _text(data[:end])
            rest = data[end:]
            if len(rest) > LONGEST_LINE:
                raise UnusableError(
                    "unreadable", f"A line is over {LONGEST_LINE // CHUNK} MB long. Export the file again."
                )
        lines, end_of_line, last = _text(rest).rpartition("\n")
        if end_of_line:
            yield lines + end_of_line
        if last.strip():
            yield last

    def _unpacked(self, path: Path) -> Generator[bytes, None, None]:
        size = 0
        with path.open("rb") as raw:
            stream = gunzipped(raw)
            while not self.cut_off:
                chunk = bytearray()
                try:
                    # Unlike read(), read1() loses nothing that came before the point where gzip data ends.
                    while len(chunk) < (CHUNK if size else _HEAD) and (part := stream.read1(_HEAD * 4)):
                        chunk += part
                except EOFError:
                    self.cut_off = True
                except (zlib.error, gzip.BadGzipFile):
                    raise UnusableError(
                        "unreadable", "The gzip data is damaged. Compress the file again."
                    ) from None
                if not chunk:
                    return
                size += len(chunk)
                if size > self.limits.bytes:
                    raise too_large(self.limits.bytes)
                self._hash.update(chunk)
                yield bytes(chunk)
                self._progress(share_read(raw))


def head_of(path: Path) -> tuple[bytes, str]:
    """The file's start, as bytes and as text."""
    source = Source(path, Limits())
    start = next(source.chunks(), b"")[:_HEAD]
    source.close()
    data = b"".join(_as_utf8(iter([start])))
    # A character cut in two must not make the rest look like another encoding.
    return start, _text(data if len(start) < _HEAD else data.rstrip(bytes(range(128, 256))))


def _as_utf8(chunks: Iterator[bytes]) -> Iterator[bytes]:
    first = next(chunks, b"")
    if first.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        encoding = "utf-32"
    elif first.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    elif b"\0" in first[:2]:
        encoding = "utf-16-be" if first[0] == 0 else "utf-16-le"
    else:
        return chain([first.removeprefix(codecs.BOM_UTF8)], chunks)
    return (text.encode() for text in codecs.iterdecode(chain([first], chunks), encoding, "replace"))


def _text(data: bytes) -> str:
    try:
        text = data.decode()
    except UnicodeDecodeError:
        # Line by line, because one error message in another encoding must not change every name.
        text = "".join(map(_line, data.splitlines(keepends=True)))
    if "\r" in text:
        plain = text.replace("\r\n", "\n")
        text = _RETURNS.sub("\n", text) if "\r" in plain else plain
    # Joining files leaves their byte order marks in the middle.
    return text.replace("\ufeff", "")


def _line(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("cp1252", "replace")
