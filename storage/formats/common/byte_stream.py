"""Reads a file, gzipped or not, within the size limit: whole, in chunks of bytes or in blocks of lines."""

import gzip
import re
import zlib
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from hashlib import sha256
from io import BufferedReader, BytesIO
from pathlib import Path
from tempfile import TemporaryFile
from typing import AnyStr, BinaryIO, cast

from storage.errors import UnusableError
from storage.formats.common.decoding import Utf8Chunks, decode, decode_chunks
from storage.formats.common.limits import MEGABYTE, Limits, too_large
from storage.formats.common.progress import Progress, ignore_progress, share_read

_LONGEST_LINE = 64 * MEGABYTE
_HEAD_BYTES = 1 << 16
_READ_BYTES = 1 << 18
_CARRIAGE_RETURNS = re.compile(r"\r{1,3}\n|\r")
_BAD_GZIP = "The gzip data is damaged or cut off. Compress the file again."


class _TruncatedError(UnusableError):
    """The gzip data ends early. Everything before that point has been yielded."""


class ByteStream:
    """A single pass over a file, which also computes its digest and notes whether it is cut off."""

    def __init__(
        self, path: Path, limits: Limits, progress: Progress = ignore_progress, chunk_bytes: int = MEGABYTE
    ) -> None:
        self.cut_off = False
        self.limits = limits
        self.size = 0
        self.hash = sha256()
        """The hash of the decompressed bytes that have been read so far."""
        self._chunks = self._hashed(_read_chunks(path, limits, progress, chunk_bytes))

    @property
    def digest(self) -> str:
        """The SHA-256 of the whole decompressed file. Any unread part is read first."""
        for _ in self._chunks:
            pass
        return self.hash.hexdigest()

    def close(self) -> None:
        self._chunks.close()

    def chunks(self) -> Iterator[bytes]:
        return self._chunks

    def utf8_blocks(self, longest_line: int) -> Iterator[bytes]:
        """Yield the text as UTF-8, in blocks of whole lines whose line endings are unchanged."""
        return _whole_lines(iter(Utf8Chunks(self._chunks)), b"\n", b"\r", longest_line)

    def blocks(self) -> Iterator[str]:
        """Yield blocks of lines that each end in a line feed. An unterminated last line is its own block."""
        for block in map(_normalise, _whole_lines(decode_chunks(self._chunks), "\n", "\r", _LONGEST_LINE)):
            end = block.rfind("\n") + 1
            if end:
                yield block[:end]
            if block[end:].strip():
                yield block[end:]

    def _hashed(self, chunks: Generator[bytes, None, None]) -> Generator[bytes, None, None]:
        with closing(chunks):
            try:
                for chunk in chunks:
                    self.hash.update(chunk)
                    self.size += len(chunk)
                    yield chunk
            except _TruncatedError:
                self.cut_off = True


def read_bytes(path: Path, limits: Limits) -> bytes:
    """Return the whole decompressed file. Call `check_size` first, so that a gzip bomb costs no memory."""
    content = BytesIO()
    content.writelines(_read_chunks(path, limits))
    return content.getvalue()


@contextmanager
def open_utf8(path: Path, limits: Limits, *, verbatim: bool) -> Iterator[BinaryIO]:
    """Open the file's text as UTF-8, for reading at any offset. Unless it is `verbatim`, that is a copy."""
    if verbatim:
        with path.open("rb") as raw:
            yield cast(BinaryIO, gzip.GzipFile(fileobj=raw)) if _is_gzip(raw) else raw
    else:
        with TemporaryFile() as copy:
            copy.writelines(Utf8Chunks(_read_chunks(path, limits)))
            yield copy


def read_head(path: Path) -> tuple[bytes, str]:
    """Return the start of the file, both as bytes and as text."""
    with closing(ByteStream(path, Limits(), chunk_bytes=_HEAD_BYTES)) as stream:
        start = next(stream.chunks(), b"")
    return start, _normalise(decode(start))


def check_size(paths: Iterable[Path], limits: Limits) -> None:
    """Refuse files whose decompressed sizes add up to more than the limit, without holding their content."""
    size = 0
    for path in paths:
        # A missing or damaged file is reported later, by its reader.
        with suppress(OSError, UnusableError), path.open("rb") as raw:
            for part in map(len, _read_chunks(path, limits)) if _is_gzip(raw) else [path.stat().st_size]:
                if (size := size + part) > limits.bytes:
                    raise too_large(limits.bytes)


def _read_chunks(
    path: Path, limits: Limits, progress: Progress = ignore_progress, chunk_bytes: int = MEGABYTE
) -> Generator[bytes, None, None]:
    """Yield the decompressed file. The limit is checked here too, because the file may still be growing."""
    size, truncated = 0, False
    with path.open("rb") as raw:
        stream = gzip.GzipFile(fileobj=raw) if _is_gzip(raw) else raw
        while not truncated:
            parts, room = [], chunk_bytes
            try:
                # Unlike read(), read1() loses nothing that came before the point where gzip data ends.
                while room and (part := stream.read1(min(room, _READ_BYTES))):
                    parts.append(part)
                    room -= len(part)
            except EOFError:
                truncated = True
            except (zlib.error, gzip.BadGzipFile):
                raise UnusableError("unreadable", _BAD_GZIP) from None
            if not parts:
                break
            if (size := size + chunk_bytes - room) > limits.bytes:
                raise too_large(limits.bytes)
            yield b"".join(parts)
            progress(share_read(raw))
    if truncated:
        raise _TruncatedError("unreadable", _BAD_GZIP)


def _is_gzip(raw: BufferedReader) -> bool:
    return raw.peek(2)[:2] == b"\x1f\x8b"


def _whole_lines(chunks: Iterator[AnyStr], lf: AnyStr, cr: AnyStr, longest_line: int) -> Iterator[AnyStr]:
    """Regroup chunks into blocks of whole lines. Only the last block can lack a line ending."""
    rest = lf[:0]
    for chunk in chunks:
        data = rest + chunk
        # Carriage returns at the very end may belong to a line feed in the next chunk.
        end = (data.rfind(lf) + 1) or (data.rstrip(cr).rfind(cr) + 1)
        block, rest = data[:end], data[end:]
        del chunk, data
        if block:
            yield block
        if len(rest) > longest_line:
            raise UnusableError(
                "unreadable", f"A line is over {longest_line // MEGABYTE} MB long. Export the file again."
            )
    if rest:
        yield rest


def _normalise(text: str) -> str:
    """Turn every line ending into a line feed, and drop the byte order marks that joining files leaves."""
    if "\r" in text:
        plain = text.replace("\r\n", "\n")
        text = _CARRIAGE_RETURNS.sub("\n", text) if "\r" in plain else plain
    return text.replace("\ufeff", "")
