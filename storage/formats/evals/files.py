"""Reads an evaluation file of any known format into named, labelled runs."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from hashlib import file_digest, sha256
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from storage.errors import UnusableError
from storage.formats.common.archive import Archive
from storage.formats.common.byte_stream import check_size, read_bytes
from storage.formats.common.decoding import decode
from storage.formats.common.found import Found
from storage.formats.common.limits import Limits, check_items
from storage.formats.common.result_file import ResultFile
from storage.formats.common.short_names import slug, unique_names
from storage.formats.evals import (
    azure,
    braintrust,
    custom_results,
    deepeval,
    inspect_ai,
    junit,
    langsmith,
    lm_eval,
    native,
    openai_evals,
    plain_table,
    promptfoo,
    promptfoo_csv,
    pydantic_evals,
    ragas,
    swe_bench,
    tau_bench,
    terminal_bench,
    unread,
)
from storage.formats.evals.document import Document, is_json, parse, parse_text, strip_fence_and_comments
from storage.formats.evals.reader import Reader
from storage.formats.evals.xml_tree import is_xml, parse_xml
from storage.formats.labelling import build_run, errors_naming_file, select_runs
from storage.formats.tables import delimited, workbook
from storage.formats.tables.mapping import Pairs
from storage.formats.tables.row_limit import RowLimit
from storage.formats.tables.table import Table
from storage.model.labels import Labels
from storage.model.runs import Notice, Results
from storage.text import listing, preview

if TYPE_CHECKING:
    from hashlib import _Hash

_JSON_TOOLS = (
    promptfoo.READER,
    inspect_ai.READER,
    deepeval.READER,
    pydantic_evals.READER,
    lm_eval.READER,
    openai_evals.READER,
    *unread.READERS,
)
# Readers are tried in order. The native format comes after the tools whose rows could pass for its own.
# The plain table reader takes what is left.
FIRST_READERS = (*_JSON_TOOLS, native.READER)
"""The readers that know their format by the first entries of a long list."""
READERS = (
    *FIRST_READERS,
    promptfoo_csv.READER,
    junit.READER,
    terminal_bench.READER,
    tau_bench.READER,
    swe_bench.READER,
    braintrust.READER,
    langsmith.READER,
    azure.READER,
    ragas.READER,
    plain_table.READER,
)
_TRIED = listing([*dict.fromkeys(one.name for one in READERS if one not in unread.READERS)], len(READERS))
_ZIP, _OLD_OFFICE, _PARQUET = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1\x15"


@dataclass(frozen=True)
class Contents:
    runs: list[Results]
    digest: str


class Chunk(NamedTuple):
    found: Found
    digest: str


def read_file(file: ResultFile, labels: Labels, limits: Limits) -> Contents:
    """Read all runs of a file, or the one that `file.pick` selects. `labels` override the file's own."""
    with errors_naming_file(file):
        check_size([one.path for one in (file, *file.companions)], limits)
        companions = _companions(file, limits)
        with _opened(file, limits) as (documents, digest):
            documents = [replace(document, companions=companions) for document in documents]
            runs = runs_in(documents, file, labels, limits)
        return Contents(runs, digest_of(digest, companions, file.mapping))


def runs_in(documents: list[Document], file: ResultFile, labels: Labels, limits: Limits) -> list[Results]:
    documents = [
        replace(document, name=file.base_name, mapping=file.mapping, shared=file.shared, limits=limits)
        for document in documents
    ]
    try:
        format_name, found = _read(documents[0]) if len(documents) == 1 else _read_sheets(documents)
    except UnusableError as error:
        if error.code != "no_items":
            raise
        raise UnusableError("unknown_format", f"{error.message} Formats tried: {_TRIED}.") from None
    check_items(sum(len(one.items) for one in found), limits)
    runs = [
        Results(build_run(one, format_name, file, labels, limits), one.items)
        for one in select_runs(found, file.pick)
    ]
    if any(not items and run.status == "completed" for run, items in runs):
        raise UnusableError("empty", "The file holds no items. Check that the run wrote its results.")
    return runs


def read_tables(file: ResultFile, limits: Limits) -> list[Table]:
    """Return the file's sheets, or its JSON laid out as a table."""
    with errors_naming_file(file), _opened(file, limits) as (documents, _):
        return [one.table for one in documents if one.table]


def read_chunk(path: Path, limits: Limits) -> Chunk:
    """Read a chunk of native-format items for a running batch."""
    with errors_naming_file(ResultFile(path, None)):
        check_size([path], limits)
        content = read_bytes(path, limits)
        document = parse(content, limits)
        if document is None or not document.records:
            raise UnusableError("empty", "The chunk holds no items. Send JSON Lines, one item a line.")
        if reader := tool_of(document):
            raise UnusableError(
                "unknown_format",
                f"These are {reader.name} results, and a chunk holds items in runcompare's own format. "
                "Upload the file whole once the run has finished.",
            )
        if native.recognises(document) and native.has_header(document):
            raise UnusableError(
                "bad_value",
                "The chunk starts with a header. Send only items: labels are set when the run is created.",
            )
        return Chunk(native.read_items(document), sha256(content).hexdigest())


def tool_of(document: Document) -> Reader | None:
    """Return the reader for the tool that wrote this JSON, if it is recognised."""
    return next((tool for tool in _JSON_TOOLS if tool.recognises(document)), None)


def _companions(file: ResultFile, limits: Limits) -> tuple[tuple[str, bytes], ...]:
    companions = []
    for companion in file.companions:
        with errors_naming_file(companion):
            companions.append((companion.base_name, read_bytes(companion.path, limits)))
    return tuple(sorted(companions))


def digest_of(digest: "_Hash", companions: tuple[tuple[str, bytes], ...], mapping: Pairs) -> str:
    """Add the companions and the column mapping to the content's hash, since they also determine the items.

    The digest is stored, so this calculation must not change.
    """
    if companions or mapping:
        digest.update(json.dumps([mapping, [(n, sha256(c).hexdigest()) for n, c in companions]]).encode())
    return digest.hexdigest()


@contextmanager
def _opened(file: ResultFile, limits: Limits) -> Iterator[tuple[list[Document], "_Hash"]]:
    """Give the file's one document, or one for each sheet of a workbook, and the hash of its content."""
    row_limit = RowLimit(limits, file.mapping, file.shared)
    with file.path.open("rb") as raw:
        # An archive stays on disk, unless it is gzipped too.
        content = b"" if raw.peek().startswith(_ZIP) else read_bytes(file.path, limits)
        if content.startswith(_ZIP):
            yield _archived(BytesIO(content), row_limit), sha256(content)
        elif raw.peek().startswith(_ZIP):
            digest = file_digest(raw, sha256)
            yield _archived(raw, row_limit), digest
        else:
            documents, digest = [_document(content, row_limit)], sha256(content)
            del content
            yield documents, digest


def _archived(file: BinaryIO, row_limit: RowLimit) -> list[Document]:
    archive = Archive(file, row_limit.limits)
    if not workbook.is_workbook(archive):
        return [Document({}, [], archive=archive)]
    sheets = workbook.tables(archive, row_limit.limits, row_limit=row_limit)
    return [Document({}, [], sheet=sheet) for sheet in sheets] or [Document({}, [])]


def _document(content: bytes, row_limit: RowLimit) -> Document:
    limits = row_limit.limits
    if content.startswith(_OLD_OFFICE):
        raise UnusableError(
            "unknown_format", "This is an .xls workbook, or one with a password. Save it as .xlsx or CSV."
        )
    if content.startswith(_PARQUET):
        raise UnusableError(
            "unknown_format",
            "This is a Parquet file. Save it as CSV or JSON Lines, such as with pandas: "
            "read_parquet(FILE).to_csv(…).",
        )
    text = strip_fence_and_comments(decode(content))
    if is_json(text) or not text or text.isspace():
        return parse_text(text, limits) or Document({}, [])
    if is_xml(text):
        return Document({}, [], xml=parse_xml(text, limits))
    if sheet := delimited.table(text, row_limit):
        return Document({}, [], sheet=sheet)
    raise _unknown_format()


def _read(document: Document) -> tuple[str, list[Found]]:
    if not (document.records or document.sheet or document.archive or document.xml is not None):
        return native.READER.name, [Found([])]
    for reader in READERS:
        if reader.recognises(document):
            found = [custom_results.confirmed(one, document.mapping) for one in reader.read(document)]
            return reader.name, found or [Found([])]
    if any(isinstance(value, int | float | dict) for value in document.whole.values()):
        keys = listing([f"“{preview(key, 30)}”" for key in document.whole])
        raise UnusableError(
            "no_items",
            f"This JSON has no list of items, and appears to hold only totals or settings: {keys}. "
            "Write a list with an object for each item, which has its id and its result.",
        )
    raise _unknown_format()


def _read_sheets(documents: list[Document]) -> tuple[str, list[Found]]:
    """Read each sheet of items as a run. Other sheets, such as notes and averages, are skipped."""
    formats, sheets, refusals = [], {}, {}
    for document in documents:
        title = document.sheet.title if document.sheet else ""
        try:
            format_name, found = _read(document)
        except UnusableError as error:
            if error.code not in ("no_items", "no_column", "empty"):
                raise
            refusals[title] = error
        else:
            formats.append(format_name)
            sheets[title] = found
    if not sheets:
        raise next(iter(refusals.values()))
    runs = [(title, one) for title, found in sheets.items() for one in found]
    if len(sheets) > 1:
        variants = unique_names(slug(f"{title} {one.variant or ''}") for title, one in runs)
        runs = [(title, replace(one, variant=v)) for (title, one), v in zip(runs, variants, strict=True)]
    names = listing([f"“{title}”" for title in refusals])
    left_out = (Notice("sheets", f"No results of items were found in the sheet {names}."),) if names else ()
    return formats[0], [replace(one, warnings=one.warnings + left_out) for _, one in runs]


def _unknown_format() -> UnusableError:
    return UnusableError(
        "unknown_format",
        f"This is in no format that runcompare reads (tried {_TRIED}). "
        "Send the file as the tool wrote it, or a table with headings and one row for each item.",
    )
