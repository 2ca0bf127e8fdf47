"""Opens the sheets of a workbook with openpyxl, reading no more than is asked for.

`load_workbook` parses every text first, and every sheet that does not declare its size.
"""

from collections.abc import Iterator
from typing import Any, BinaryIO

from openpyxl.cell.text import Text
from openpyxl.reader.excel import ExcelReader
from openpyxl.styles.stylesheet import apply_stylesheet
from openpyxl.worksheet._read_only import ReadOnlyWorksheet
from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS
from openpyxl.xml.functions import iterparse


class _Sheet(ReadOnlyWorksheet):
    def _get_size(self) -> None:
        """Ignore the declared size. Some programs declare one that is too small, which would hide rows."""


class _Texts:
    """The workbook's shared strings, which are mostly in the order of their first use."""

    def __init__(self, unread: Iterator[str]) -> None:
        self._unread = unread
        self._read: list[str] = []

    def __getitem__(self, index: int) -> str:
        while index >= len(self._read):
            self._read.append(next(self._unread))
        return self._read[index]


def visible_sheets(file: BinaryIO) -> Iterator[tuple[Any, str]]:
    """Yield each sheet with the name of its member in the archive."""
    reader: Any = ExcelReader(file, read_only=True, data_only=True, keep_links=False)
    reader.read_manifest()
    reader.read_workbook()
    apply_stylesheet(reader.archive, reader.wb)
    texts: Any = _Texts(_shared_strings(reader))
    for sheet, part in reader.parser.find_sheets():
        if sheet.state == "visible" and part.target in reader.valid_files and "chartsheet" not in part.Type:
            yield _Sheet(reader.wb, sheet.name, part.target, texts), part.target


def _shared_strings(reader: Any) -> Iterator[str]:
    with reader.archive.open(reader.package.find(SHARED_STRINGS).PartName[1:]) as source:
        for _, node in iterparse(source):
            if node.tag == f"{{{SHEET_MAIN_NS}}}si":
                text: Any = Text.from_tree(node)
                node.clear()
                yield text.content.replace("x005F_", "")
