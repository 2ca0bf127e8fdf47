"""Reads a result file of any known format into named, labelled runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from storage.errors import NotFoundError, UnusableError, UserError
from storage.formats import native, promptfoo
from storage.formats.document import Document, parse, unpacked
from storage.formats.paths import ResultFile
from storage.formats.reader import Found, Reader
from storage.labels import MAX_NAME, Labels, overlay
from storage.runs import Results, Run
from storage.text import count, listing, shorten

# Tried in order. Ours is last, because other tools' rows also have an `id`.
READERS = (promptfoo.READER, native.READER)


@dataclass(frozen=True)
class Contents:
    runs: list[Results]
    digest: str


class Chunk(NamedTuple):
    found: Found
    digest: str


def read_file(file: ResultFile, labels: Labels, max_bytes: int) -> Contents:
    """`labels` override the file's own."""
    with _naming(file):
        content = unpacked(file.path, max_bytes)
        format_name, found = _read(content)
        runs = [_labelled(one, format_name, file, labels) for one in _picked(found, file.pick)]
        if any(not items and run.status == "completed" for run, items in runs):
            raise UnusableError("empty", "The file holds no items. Check that the run wrote its results.")
        return Contents(runs, sha256(content).hexdigest())


def read_chunk(path: Path, max_bytes: int) -> Chunk:
    """Items in our own format, for a running batch."""
    with _naming(ResultFile(path, None)):
        content = unpacked(path, max_bytes)
        document = parse(content)
        if document is None or not document.records:
            raise UnusableError("empty", "The chunk holds no items. Send JSON Lines, one item a line.")
        if (reader := _reader_of(document)) and reader is not native.READER:
            raise UnusableError(
                "unknown_format",
                f"These are {reader.name} results, and a chunk holds items in runcompare's own format. "
                "Upload the file whole once the run has finished.",
            )
        if reader and native.has_header(document):
            raise UnusableError(
                "bad_value",
                "The chunk starts with a header. Send only items: labels are set when the run is created.",
            )
        return Chunk(native.read_items(document), sha256(content).hexdigest())


@contextmanager
def _naming(file: ResultFile) -> Iterator[None]:
    prefix = f"{shorten(file.name, 80)}: " if file.name else ""
    try:
        yield
    except RecursionError:
        raise UnusableError("unreadable", f"{prefix}The JSON is nested too deeply. Flatten it.") from None
    except (FileNotFoundError, PermissionError) as error:
        raise UnusableError(
            "unreadable", f"{prefix}{error.strerror}. Check the path and its access."
        ) from None
    except UserError as error:
        raise type(error)(error.code, prefix + error.message) from None


def _reader_of(document: Document) -> Reader | None:
    return next((reader for reader in READERS if reader.recognises(document)), None)


def _read(content: bytes) -> tuple[str, list[Found]]:
    document = parse(content)
    if document is None or not document.records:
        return native.READER.name, [Found([])]
    if reader := _reader_of(document):
        return reader.name, reader.read(document) or [Found([])]
    raise UnusableError(
        "unknown_format",
        f"This is in no format that runcompare reads (tried {listing([r.name for r in READERS])}). "
        "In runcompare's own format, each item needs an “id” or an “input”.",
    )


def _picked(found: list[Found], pick: str | None) -> list[Found]:
    if pick is None:
        return found
    for number, one in enumerate(found, 1):
        if pick.lower() in (str(number), one.variant):
            return [one]
    choices = listing([f"#{one.variant or number}" for number, one in enumerate(found, 1)], 12)
    raise NotFoundError(
        "unknown_run",
        f"There is no run #{shorten(pick, 40)}. The file holds {count(len(found), 'run')}: {choices}.",
    )


def _labelled(found: Found, format_name: str, file: ResultFile, labels: Labels) -> Results:
    fields = overlay({"name": file.run_name[:MAX_NAME]}, overlay(found.labels, labels))
    if found.variant:
        fields["name"] += f":{found.variant}"
    return Results(
        Run(**fields, variant=found.variant, format=format_name, warnings=found.warnings), found.items
    )
