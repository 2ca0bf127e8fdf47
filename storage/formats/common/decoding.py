"""Turns bytes into text. This is the only module that knows about character encodings.

charset-normalizer names the encoding from a sample, so that a large file can be streamed. A file has one
encoding, and a byte that is invalid in it becomes U+FFFD.
"""

import codecs
import math
import re
from collections.abc import Iterable, Iterator
from itertools import chain

from charset_normalizer import CharsetMatches, from_bytes

_WIDE = ["utf_16", "utf_32", "utf_16_le", "utf_16_be"]
# Latin-1 covers the five bytes that Windows-1252 leaves undefined.
_ASCII_BASED = ["utf_8", "cp1252", "latin_1"]
_START_BYTES = 256
_SAMPLE_BYTES = 1 << 16

# The library rules an encoding out if the sample ends inside a character, so samples are trimmed.
_WHOLE_WIDE_CHARACTERS = re.compile(rb"(?:....)*..[^\xd8-\xdb]{2}|.*", re.DOTALL)
_LAST_UTF8_CHARACTER = re.compile(rb"[\xc2-\xf4][\x80-\xbf]{0,2}\Z")
_NON_ASCII = re.compile(rb"[\x80-\xff]")
_STARTS_IN_LATIN = re.compile(r"[\t-\xff].*[\t-\xff]", re.DOTALL)


def decode(data: bytes) -> str:
    """Return the text of a whole file, without a byte order mark."""
    return "".join(decode_chunks([data])).lstrip("\ufeff")


def decode_chunks(chunks: Iterable[bytes]) -> Iterator[str]:
    """Yield the text of a file that arrives in chunks. Where the chunks are cut does not affect the text."""
    for encoding, part in _parts_by_encoding(chunks):
        yield from codecs.iterdecode(part, encoding, "replace")


def utf8_chunks(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield the text of `decode_chunks` as UTF-8. Valid UTF-8 is passed through, which is faster."""
    for encoding, part in _parts_by_encoding(chunks):
        if encoding == "ascii":
            yield from part
        elif encoding == "utf_8":
            yield from _valid_utf8(part)
        else:
            yield from map(str.encode, codecs.iterdecode(part, encoding, "replace"))


def _valid_utf8(chunks: Iterable[bytes]) -> Iterator[bytes]:
    rest = b""
    for chunk in chunks:
        data = rest + chunk
        text, used = codecs.utf_8_decode(data, "replace")
        yield text.encode() if "\ufffd" in text else data[:used]
        rest = data[used:]
    yield rest.decode(errors="replace").encode()


def _parts_by_encoding(chunks: Iterable[bytes]) -> Iterator[tuple[str, Iterable[bytes]]]:
    """Yield any leading chunks that are plain ASCII, then the file's encoding with the remaining chunks."""
    rest = filter(None, chunks)
    data = _extend(b"", rest, _START_BYTES)
    encoding = _wide_encoding(data[:_START_BYTES])
    if encoding is None:
        data = data.removeprefix(codecs.BOM_UTF8)
        # ASCII reads the same in all the other encodings, so the sample starts at the first other byte.
        while data.isascii():
            yield "ascii", [data]
            if not (data := next(rest, b"")):
                return
        start = next(_NON_ASCII.finditer(data)).start()
        data = _extend(data, rest, start + _SAMPLE_BYTES)
        encoding = _ascii_based_encoding(data[start : start + _SAMPLE_BYTES])
    yield encoding, chain([data], rest)


def _wide_encoding(start: bytes) -> str | None:
    """Return the UTF-16 or UTF-32 encoding of a file that starts with these bytes, if it has one."""
    sample = next(_WHOLE_WIDE_CHARACTERS.finditer(start))[0]
    for match in _detect(sample, ["utf_8", *_WIDE], rated_bytes=_START_BYTES):
        # Nearly any bytes are also valid UTF-16 for Chinese, which the library may rate above unusual ASCII.
        if match.bom or _STARTS_IN_LATIN.match(str(match)):
            return match.encoding if match.encoding in _WIDE else None
    return None


def _ascii_based_encoding(sample: bytes) -> str:
    whole = _LAST_UTF8_CHARACTER.sub(b"", sample) or sample
    # Only the leading space is rated, so the first valid encoding wins. Rating the text itself would take
    # valid but odd UTF-8 for Windows-1252.
    return _detect(b" " + whole, _ASCII_BASED, rated_bytes=1)[0].encoding


def _detect(sample: bytes, encodings: list[str], rated_bytes: int) -> CharsetMatches:
    """Return the encodings in which the sample is valid, ranked by how natural its first bytes read."""
    return from_bytes(
        sample,
        cp_isolation=encodings,
        steps=1,
        chunk_size=rated_bytes,
        threshold=math.inf,
        preemptive_behaviour=False,
    )


def _extend(data: bytes, chunks: Iterator[bytes], size: int) -> bytes:
    """Append chunks to `data` until it has `size` bytes or the chunks run out."""
    while len(data) < size and (chunk := next(chunks, b"")):
        data += chunk
    return data
