"""Turns bytes into text. This is the only module that knows about character encodings.

A file has one encoding, which is named from a sample so that a large file can be streamed. A byte that is
invalid in it becomes U+FFFD.
"""

import codecs
import json
import math
import re
from collections.abc import Iterable, Iterator
from itertools import chain

_SAMPLE_BYTES = 1 << 16
_NON_ASCII = re.compile(rb"[\x80-\xff]")
_CUT_CHARACTER = re.compile(rb"(?<=.)[\xc2-\xf4][\x80-\xbf]{0,2}\Z", re.DOTALL)


def decode(data: bytes) -> str:
    """Return the text of a whole file, without a byte order mark."""
    return "".join(decode_chunks([data])).lstrip("\ufeff")


def decode_chunks(chunks: Iterable[bytes]) -> Iterator[str]:
    """Yield the text of a file that arrives in chunks. Where the chunks are cut does not affect the text."""
    for encoding, parts in _by_encoding(chunks):
        yield from codecs.iterdecode(parts, encoding, "replace")


class Utf8Chunks:
    """The text of `decode_chunks` as UTF-8. Bytes that already are that are passed on, which is faster."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = chunks
        self.verbatim = True
        """Whether the text so far is the file's own bytes."""

    def __iter__(self) -> Iterator[bytes]:
        chunks = filter(None, self._chunks)
        first = _at_least(4, b"", chunks)
        self.verbatim = not first.startswith(codecs.BOM_UTF8)
        for encoding, parts in _by_encoding(chain([first], chunks)):
            if encoding == "ascii":
                yield from filter(None, parts)
            elif encoding == "utf_8":
                yield from filter(None, self._checked(parts))
            else:
                self.verbatim = False
                yield from map(str.encode, codecs.iterdecode(parts, encoding, "replace"))

    def _checked(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        rest = b""
        for chunk in chain(chunks, [b""]):
            data = rest + chunk
            try:
                used = len(data) if data.isascii() else codecs.utf_8_decode(data, "strict", not chunk)[1]
                yield data[:used]
            except UnicodeDecodeError:
                self.verbatim = False
                text, used = codecs.utf_8_decode(data, "replace", not chunk)
                yield text.encode()
            rest = data[used:]


def _by_encoding(chunks: Iterable[bytes]) -> Iterator[tuple[str, Iterable[bytes]]]:
    """Yield each chunk of ASCII at the start of the file, and then all the others with their encoding."""
    rest = filter(None, chunks)
    data = _at_least(4, b"", rest)
    # The standard library knows UTF-16 and UTF-32 by a byte order mark, or by the first character.
    encoding: str = json.detect_encoding(data)
    if encoding.startswith("utf-8"):
        data = data.removeprefix(codecs.BOM_UTF8)
        # ASCII reads the same in UTF-8 and Windows-1252, so the sample starts at the first other byte.
        while data.isascii():
            yield "ascii", [data]
            if not (data := next(rest, b"")):
                return
        start = next(_NON_ASCII.finditer(data)).start()
        data = _at_least(start + _SAMPLE_BYTES, data, rest)
        encoding = _encoding_of(data[start : start + _SAMPLE_BYTES])
    yield encoding, chain([data], rest)


def _encoding_of(sample: bytes) -> str:
    """Return the first encoding in which the sample is valid. Latin-1 has the bytes that Windows-1252 lacks.

    Only a leading space is rated: by how natural the text looks, odd UTF-8 would pass for Windows-1252.
    """
    from charset_normalizer import from_bytes

    return from_bytes(
        b" " + sample[:-4] + _CUT_CHARACTER.sub(b"", sample[-4:]),
        cp_isolation=["utf_8", "cp1252", "latin_1"],
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        preemptive_behaviour=False,
    )[0].encoding


def _at_least(size: int, data: bytes, chunks: Iterator[bytes]) -> bytes:
    """Append chunks to `data` until it has `size` bytes or the chunks run out."""
    while len(data) < size and (chunk := next(chunks, b"")):
        data += chunk
    return data
