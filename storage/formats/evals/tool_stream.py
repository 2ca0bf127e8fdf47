"""Reads a tool's large JSON or JSON Lines an entry at a time, so that only the items are kept in memory."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from typing import BinaryIO

from storage.errors import UnusableError, UserError
from storage.formats.common.byte_stream import ByteStream, check_size, open_utf8, read_head
from storage.formats.common.decoding import Utf8Chunks
from storage.formats.common.json_lines import UnreadLines, records_of
from storage.formats.common.json_outline import Outline
from storage.formats.common.limits import Limits, too_large
from storage.formats.common.long_lists import NotStreamedError
from storage.formats.common.progress import Progress
from storage.formats.common.result_file import ResultFile
from storage.formats.evals import files
from storage.formats.evals.document import Document, is_json
from storage.formats.evals.reader import Reader
from storage.model.labels import Labels

CHUNK_BYTES = 1 << 18
_LONG_LISTS = {path for reader in files.FIRST_READERS for path in reader.long_lists}
_MOST_UNPACKED = max(reader.size_factor for reader in files.FIRST_READERS)
_LINES = re.compile(r"\{.*\}\s*\n\s*\{")
_RECORDS_SAMPLED = 20
_FIRST_PASS = 0.25
"""The share of the time that finding the entries takes."""


def stream_file(
    file: ResultFile, labels: Labels, limits: Limits, progress: Progress, chunk_bytes: int = CHUNK_BYTES
) -> files.Contents:
    """Return what `read_file` would, or raise `NotStreamedError`."""
    head = read_head(file.path)[1]
    if file.companions or not is_json(head):
        raise NotStreamedError
    if _LINES.match(head):
        return _stream_lines(file, labels, limits, progress)
    return _stream_json(file, labels, limits, progress, chunk_bytes)


def _stream_json(
    file: ResultFile, labels: Labels, limits: Limits, progress: Progress, chunk_bytes: int
) -> files.Contents:
    widest, outline = limits._replace(bytes=limits.bytes * _MOST_UNPACKED), Outline(_LONG_LISTS, limits)
    stream = ByteStream(file.path, widest, lambda share: progress(share * _FIRST_PASS), chunk_bytes)
    chunks, before = Utf8Chunks(stream.chunks()), _state_of(file)
    if file.path.stat().st_size > widest.bytes:
        raise NotStreamedError
    try:
        with closing(stream):
            for chunk in chunks:
                # The sample by which the encoding is named can come as one longer chunk.
                for start in range(0, len(chunk), 2 * chunk_bytes):
                    outline.feed(chunk[start : start + 2 * chunk_bytes])
    except UserError:
        raise NotStreamedError from None
    if stream.cut_off or not outline.paths:
        raise NotStreamedError
    with (
        _text_of(file, widest, verbatim=chunks.verbatim, before=before) as text,
        outline.parsed(text, lambda share: progress(_FIRST_PASS + share * (1 - _FIRST_PASS))) as value,
    ):
        document = Document.of(value, limits)
        reader = _reader_of(document)
        if not outline.paths <= set(reader.long_lists):
            raise NotStreamedError
        if stream.size > limits.bytes * reader.size_factor:
            raise too_large(limits.bytes)
        runs = files.runs_in([document], file, labels, limits)
    return files.Contents(runs, files.digest_of(stream.hash, (), file.mapping))


def _stream_lines(file: ResultFile, labels: Labels, limits: Limits, progress: Progress) -> files.Contents:
    check_size([file.path], limits)
    with closing(ByteStream(file.path, limits, progress, CHUNK_BYTES)) as stream:
        records = records_of(stream)
        try:
            head = list(islice(records, _RECORDS_SAMPLED))
        except UnusableError:
            raise NotStreamedError from None
        document = Document({}, [*head, UnreadLines(records)], limits=limits)
        if len(head) < _RECORDS_SAMPLED or () not in _reader_of(Document({}, head)).long_lists:
            raise NotStreamedError
        try:
            runs = files.runs_in([document], file, labels, limits)
        except UnusableError:
            # Broken JSON further on is reported first.
            for _ in records:
                pass
            raise
    return files.Contents(runs, files.digest_of(stream.hash, (), file.mapping))


def _reader_of(document: Document) -> Reader:
    for reader in files.FIRST_READERS:
        if reader.recognises(document):
            return reader
    raise NotStreamedError


@contextmanager
def _text_of(file: ResultFile, limits: Limits, *, verbatim: bool, before: object) -> Iterator[BinaryIO]:
    """Open the text for the second pass. What comes of a file that has changed since the first is void."""
    try:
        with open_utf8(file.path, limits, verbatim=verbatim) as text:
            yield text
    except OSError:
        raise NotStreamedError from None
    finally:
        if _state_of(file) != before:
            raise NotStreamedError


def _state_of(file: ResultFile) -> object:
    status = file.path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns
